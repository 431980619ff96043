"""The chat as plain lines: from a pipe, into a pipe, or on a terminal that cannot move its cursor."""

import asyncio
import contextlib
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from hearth.bus.contract import Question
from hearth.bus.messages.agent import Turn, TurnEvent
from hearth.services.gateway import approval, piped, provision, terminal
from hearth.services.gateway.chat.backlog import Backlog
from hearth.services.gateway.slash.blocks import Block, Note, as_text
from hearth.services.gateway.slash.state import ChatState, Front, Option
from hearth.services.gateway.steering import Prepared
from hearth.services.lib.models.catalog import Entry

_SAY = {"quiet": terminal.notice, "warning": terminal.warning, "error": terminal.error}


async def _typed() -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(sys.stdin, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(sys.stdin)


class PlainFront(Front):
    has_sound = True

    def __init__(self, state: ChatState, *, stats: bool) -> None:
        self.attended = terminal.is_interactive()
        self._state, self._stats = state, stats
        self.hush: Callable[[], bool] = lambda: False  # stops speech, and says whether there was any
        self._lines = piped.lines()
        self._next_line: asyncio.Future[str | None] | None = None
        self._is_listening = self._is_busy = False
        self._backlog = Backlog(state.steering, lambda _: None, str)

    async def read(self) -> str | None:
        """A message, or None at the end of input. Nothing is lost if it is cancelled."""
        if waiting := self._backlog.withdraw(slice(1)):
            return waiting[0]
        if self.attended:
            terminal.aside("> ")
            await _typed()  # a read that was left waiting would take the answer to an approval
        self._next_line = self._next_line or asyncio.ensure_future(anext(self._lines, None))
        line = await asyncio.shield(self._next_line)
        self._next_line = None
        return line

    @contextlib.contextmanager
    def busy(self, stop: Callable[[], object]) -> Iterator[None]:
        """Around the work on one line."""
        self._is_busy = True
        try:
            with self._state.steering.open(self._steer_for):
                self._backlog.offer_again()
                self._listen()
                yield
        finally:
            self._is_busy = False
            self._release()

    async def _steer_for(self, line: str) -> Prepared | None:
        from hearth.services.gateway.slash.messages import steer_for  # not before the first prompt is up

        return await steer_for(self._state, line)

    def _listen(self) -> None:
        """Take what is typed meanwhile. A pipe's lines are not read ahead: each is a turn of its own."""
        if self.attended:
            asyncio.get_running_loop().add_reader(sys.stdin, self._on_line)

    def _release(self) -> None:
        if self.attended:
            asyncio.get_running_loop().remove_reader(sys.stdin)

    def _on_line(self) -> None:
        if typed := os.read(sys.stdin.fileno(), 2**16):
            self._backlog.add(terminal.valid_text(os.fsdecode(typed)).rstrip("\n"))
        else:
            self._release()
            self._backlog.add("/exit")

    @contextlib.contextmanager
    def _paused(self) -> Iterator[None]:
        """Lend the terminal to a question. What was typed ahead is kept from it, and so approves nothing."""
        self._release()
        try:
            yield
        finally:
            if self._is_busy:
                self._listen()

    def show(self, blocks: Sequence[Block]) -> None:
        for block in blocks:
            if isinstance(block, Note):
                _SAY[block.tone](block.text)
            elif text := as_text([block]):
                terminal.result(text)

    def show_heard(self, text: str) -> None:
        terminal.notice(f"Heard: {text}")

    def show_voice(self, doing: str) -> None:
        """Whether it is speaking, listening or transcribing."""
        if doing == "listening" and not self._is_listening:
            terminal.notice("Listening.")
        self._is_listening = doing in ("listening", "transcribing")

    async def play(self, turn: Turn, follow: Callable[[TurnEvent], None]) -> None:
        from hearth.services.gateway.turn_view import TurnView

        notes = list[Note]()

        def observe(event: TurnEvent) -> None:
            follow(event)
            notes.extend(self._state.observe(event))

        view = TurnView(stream_text=True, stats=self._stats, yes=self._state.invocation.yes)
        await view.play(self._state.run_turn(turn), observe)
        self.show(notes)

    async def answer(self, question: Question[Any]) -> Any:
        with self._paused():
            return await self._state.invocation.answer(question)

    async def confirm(self, question: str, lines: Sequence[str]) -> bool | None:
        """A question for a person alone, which --yes does not answer."""
        with self._paused():
            return await approval.confirm(question, lines) if self.attended else None

    async def choose(self, title: str, options: Sequence[Option], current: str = "") -> str | None:
        if not self.attended:
            return None
        from hearth.services.gateway.picker import Item, pick

        at = next((number for number, option in enumerate(options) if option.value == current), 0)
        with self._paused():
            chosen = await pick(title, [Item(option.label or option.value, option.detail) for option in options], at)
        return None if chosen is None else options[chosen].value

    async def install(self, entry: Entry) -> None:
        with self._paused():
            provision.install_in_loop(self._state.invocation, entry)

    def install_llama(self) -> None:
        with self._paused():
            provision.ensure_llama_in_loop(self._state.invocation)
