"""The turn driver: one line of a chat from start to end, for every front."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, aclosing, nullcontext
from typing import NamedTuple

from msgspec.structs import replace

from hearth.bus.messages.agent import Finished, Turn, TurnEvent
from hearth.bus.messages.inference import Image
from hearth.configs.errors import HearthError
from hearth.services.gateway.render.blocks import Note, Send
from hearth.services.gateway.session.mentions import turn_for
from hearth.services.gateway.session.slash.dispatch import interpret, interpret_spoken
from hearth.services.gateway.session.state import ChatState


class Message(NamedTuple):
    text: str
    attachment: str = ""
    images: tuple[Image, ...] = ()
    is_spoken: bool = False


Follow = Callable[[TurnEvent], None]
# What takes part in a turn besides the front, as voice does. It may change the turn, and gets its events.
Around = Callable[[Turn], AbstractAsyncContextManager[tuple[Turn, Follow]]]


def _alone(turn: Turn) -> AbstractAsyncContextManager[tuple[Turn, Follow]]:
    return nullcontext((turn, lambda _: None))


async def converse(state: ChatState, message: Message, around: Around = _alone) -> Finished | None:
    """Run a command, a turn, or a command that leads to a turn."""
    front, finished = state.front, None
    await front.follow_settings(state.invocation)
    for block in interpret_spoken(state, message.text) if message.is_spoken else await interpret(state, message.text):
        if not isinstance(block, Send):
            front.show([block])
            continue
        await front.get_ready()
        try:
            turn, notes = await turn_for(state, block)
            front.show(notes)
            attachment = "\n\n".join(filter(None, (turn.attachment, message.attachment)))
            turn = replace(turn, attachment=attachment, images=turn.images + message.images)
            async with around(turn) as (turn, follow):
                finished = await run_turn(state, turn, follow)
        except HearthError as error:
            state.tally.errors += 1
            if state.images:
                raise HearthError(f"{error} The images stay attached; /image drops them.", error.code) from None
            raise
    return finished


async def run_turn(state: ChatState, turn: Turn, follow: Follow = lambda _: None) -> Finished:
    front, notes = state.front, list[Note]()
    with front.showing() as show:
        async with state.connected() as bus, aclosing(bus.stream(turn, answerer=front.answer)) as events:
            has_begun = False
            async for event in events:
                if not has_begun:
                    # The agent saves the turn from here on, however it ends.
                    state.session, has_begun = state.name, True
                    state.steering.attach(bus)
                follow(event)
                show(event)
                notes += state.observe(event)
    front.show(notes)
    assert isinstance(event, Finished)
    return event
