"""The chat as plain lines: from a pipe, into a pipe, or on a terminal that cannot move its cursor."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from hearth.bus.contract import Question
from hearth.bus.messages.agent import Turn, TurnEvent
from hearth.services.gateway import approval, piped, provision, terminal
from hearth.services.gateway.slash.blocks import Block, Note, as_text
from hearth.services.gateway.slash.state import ChatState, Front, Option
from hearth.services.lib.models.catalog import Entry

_SAY = {"quiet": terminal.notice, "warning": terminal.warning, "error": terminal.error}


class PlainFront(Front):
    def __init__(self, state: ChatState, *, stats: bool) -> None:
        self.attended = terminal.is_interactive()
        self._state, self._stats = state, stats
        self._lines = piped.lines()

    async def read(self) -> str | None:
        """A message, or None at the end of input."""
        if self.attended:
            terminal.aside("> ")
        return await anext(self._lines, None)

    @contextlib.contextmanager
    def busy(self, stop: Callable[[], object]) -> Iterator[None]:
        """Around the work on one line."""
        yield

    def show(self, blocks: Sequence[Block]) -> None:
        for block in blocks:
            if isinstance(block, Note):
                _SAY[block.tone](block.text)
            elif text := as_text([block]):
                terminal.result(text)

    async def play(self, turn: Turn) -> None:
        from hearth.services.gateway.turn_view import TurnView

        state, notes = self._state, list[Note]()

        class Observed(TurnView):
            def _show(self, event: TurnEvent) -> None:
                super()._show(event)
                notes.extend(state.observe(event))

        async with state.invocation.connected() as bus:
            await Observed(stream_text=True, stats=self._stats).play(bus, turn, self.answer)
        self.show(notes)

    async def answer(self, question: Question[Any]) -> Any:
        return await self._state.invocation.answer(question)

    async def confirm(self, question: str, lines: Sequence[str]) -> bool | None:
        """A question for a person alone, which --yes does not answer."""
        return await approval.confirm(question, lines) if self.attended else None

    async def choose(self, title: str, options: Sequence[Option], current: str = "") -> str | None:
        if not self.attended:
            return None
        from hearth.services.gateway.picker import Item, pick

        at = next((number for number, option in enumerate(options) if option.value == current), 0)
        chosen = await pick(title, [Item(option.label or option.value, option.detail) for option in options], at)
        return None if chosen is None else options[chosen].value

    async def install(self, entry: Entry) -> None:
        provision.install_in_loop(self._state.invocation, entry)
