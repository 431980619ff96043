"""One line of a chat, from start to end, for a front that is not a terminal."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import aclosing
from typing import NamedTuple

from msgspec.structs import replace

from hearth.bus.messages.agent import Finished, TurnEvent
from hearth.bus.messages.inference import Image
from hearth.services.gateway import provision, trust_question
from hearth.services.gateway.serving import OnDownload, ensure_embedder, provisioning
from hearth.services.gateway.slash.blocks import Block, Note, Send
from hearth.services.gateway.slash.dispatch import interpret
from hearth.services.gateway.slash.messages import turn_for
from hearth.services.gateway.slash.state import ChatState

_QUIET_SECONDS = 5.0


class Message(NamedTuple):
    text: str
    attachment: str = ""
    images: tuple[Image, ...] = ()


async def converse(
    state: ChatState,
    message: Message,
    show: Callable[[Sequence[Block]], None],
    observe: Callable[[TurnEvent], None],
    on_download: OnDownload | None = None,
) -> Finished | None:
    """Run a command or a turn."""
    await trust_question.settle(state.invocation, None)  # which takes in what has changed in the settings' files
    show(blocks := await interpret(state, message.text))
    finished = None
    for send in (block for block in blocks if isinstance(block, Send)):
        await _provide(state, show, on_download)
        turn, notes = await turn_for(state, send)
        show(notes)
        attachment = "\n\n".join(filter(None, (turn.attachment, message.attachment)))
        turn = replace(turn, attachment=attachment, images=turn.images + message.images)
        # A connection for each turn, so that the front outlives a supervisor.
        async with (
            state.invocation.connected() as bus,
            aclosing(bus.stream(turn, answerer=state.front.answer)) as events,
        ):
            async for event in events:
                observe(event)
                show(state.observe(event))
                finished = event if isinstance(event, Finished) else finished
    return finished


async def _provide(state: ChatState, show: Callable[[Sequence[Block]], None], on_download: OnDownload | None) -> None:
    slow = Note("Hearth is downloading a model, which happens only once. Its log shows the progress.")
    reminder = asyncio.get_running_loop().call_later(_QUIET_SECONDS, show, [] if on_download else [slow])
    try:
        environment = state.invocation.environment  # which may name the editor's MCP servers
        await provisioning(lambda: provision.ensure_chat_model(state.invocation), on_download)
        state.invocation.environment = environment
        await ensure_embedder(state.invocation, on_download)
    finally:
        reminder.cancel()
