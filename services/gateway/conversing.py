"""One line of a chat, from start to end, for a front that is not a terminal."""

import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import aclosing
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from hearth.bus.contract import Question
from hearth.bus.messages.agent import Finished, TurnEvent
from hearth.bus.messages.inference import Image
from hearth.bus.messages.tools import Approve, Verdict
from hearth.configs.errors import UsageError
from hearth.services.gateway import provision, trust_question
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.serving import Download, ensure_embedder, provisioning
from hearth.services.gateway.slash.blocks import Block, Send
from hearth.services.gateway.slash.dispatch import interpret
from hearth.services.gateway.slash.messages import steer_for, turn_for
from hearth.services.gateway.slash.state import ChatState, Front
from hearth.services.lib.images import load_images
from hearth.services.lib.models.catalog import Entry

MOST_ATTACHED = 32


class Message(NamedTuple):
    text: str
    attachment: str = ""
    images: tuple[Image, ...] = ()


def images_of(pictures: Sequence[bytes], notice: Callable[[str], None]) -> tuple[Image, ...]:
    if not pictures:
        return ()
    with tempfile.TemporaryDirectory(prefix="hearth-images-") as folder:
        paths = [Path(folder, f"Image {number}") for number in range(1, len(pictures) + 1)]
        for path, data in zip(paths, pictures, strict=True):
            path.write_bytes(data)
        try:
            return load_images([str(path) for path in paths], notice)
        except UsageError as error:
            raise UsageError(str(error).replace(f"{folder}/", "")) from None


class ServedFront(Front, ABC):
    """An editor or a page, at the other end of a connection."""

    def __init__(self, invocation: Invocation) -> None:
        self.invocation = invocation

    @abstractmethod
    def show(self, shown: Sequence[Block]) -> None: ...

    @abstractmethod
    def observe(self, event: TurnEvent) -> None: ...

    @abstractmethod
    def show_download(self, download: Download) -> None: ...

    @abstractmethod
    async def decide(self, question: Approve) -> Verdict:
        """Ask the person."""

    async def answer(self, question: Question[Any]) -> Verdict | bool:
        if not isinstance(question, Approve):
            return await self.answer(Approve(getattr(question, "text", ""), "")) == "once"
        return "once" if self.invocation.yes and not question.needs_person else await self.decide(question)

    def keys(self) -> list[tuple[str, str]]:
        return []

    async def install(self, entry: Entry) -> None:
        await provisioning(lambda: provision.install(self.invocation, entry), self.show_download)


async def converse(state: ChatState, message: Message, front: ServedFront) -> Finished | None:
    """Run a command or a turn."""
    state.front = front
    with state.steering.open(partial(steer_for, state)):
        return await _converse(state, message, front)


async def _converse(state: ChatState, message: Message, front: ServedFront) -> Finished | None:
    await trust_question.settle(state.invocation, None)  # which takes in what has changed in the settings' files
    front.show(blocks := await interpret(state, message.text))
    finished = None
    for send in (block for block in blocks if isinstance(block, Send)):
        await _provide(state.invocation, front)
        turn, notes = await turn_for(state, send)
        front.show(notes)
        attachment = "\n\n".join(filter(None, (turn.attachment, message.attachment)))
        turn = replace(turn, attachment=attachment, images=turn.images + message.images)
        async with aclosing(state.run_turn(turn)) as events:
            async for event in events:
                front.observe(event)
                front.show(state.observe(event))
                finished = event if isinstance(event, Finished) else finished
    return finished


async def _provide(invocation: Invocation, front: ServedFront) -> None:
    environment = invocation.environment  # which may name the editor's MCP servers
    try:
        await provisioning(lambda: provision.ensure_chat_model(invocation), front.show_download)
    finally:
        invocation.environment = environment
    await ensure_embedder(invocation, front.show_download)
