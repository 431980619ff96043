"""The chat as plain lines: from a pipe, into a pipe, or on a terminal that cannot move its cursor."""

import asyncio
import contextlib
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from hearth.bus.contract import Question
from hearth.bus.messages.agent import TurnEvent
from hearth.configs.errors import HearthError
from hearth.services.gateway.console import piped, terminal
from hearth.services.gateway.fronts.terminal.backlog import Backlog
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.render import approval, blocks
from hearth.services.gateway.render.blocks import Block, Leave, Note
from hearth.services.gateway.session.state import ChatState, Front, Option
from hearth.services.gateway.session.steering import Prepared
from hearth.services.gateway.setup import provision, trust_question
from hearth.services.lib.models.catalog import Entry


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
        self.is_leaving = self._is_listening = self._is_busy = False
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
        from hearth.services.gateway.session.mentions import steer_for  # not before the first prompt is up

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

    def show(self, shown: Sequence[Block]) -> None:
        self.is_leaving = self.is_leaving or any(isinstance(block, Leave) for block in shown)
        self._draw(shown)

    def _draw(self, shown: Sequence[Block]) -> None:
        blocks.show(shown)

    def show_heard(self, text: str) -> None:
        terminal.notice(f"Heard: {text}")

    def show_voice(self, doing: str) -> None:
        """Whether it is speaking, listening or transcribing."""
        if doing == "listening" and not self._is_listening:
            terminal.notice("Listening.")
        self._is_listening = doing in ("listening", "transcribing")

    async def follow_settings(self, invocation: Invocation, *, asking: bool = False) -> None:
        """With `asking`, a workspace that has changed is asked about again."""
        model = invocation.settings.model
        try:
            await trust_question.settle(invocation, self.confirm if asking else None)
            if invocation.settings.model != model:
                invocation.use_model(provision.canonical_model(invocation.settings.model) or model)
        except HearthError as error:
            invocation.use_model(model)
            if not asking:
                self.show([Note(f"{error} The chat keeps the settings that it had.", "warning")])

    async def get_ready(self) -> None:
        invocation = self._state.invocation
        if provision.lacks_llama(invocation, invocation.settings.model):
            with self._paused(), provision.interruptible():
                provision.ensure_llama(invocation)
        await self.follow_settings(invocation, asking=True)

    def showing(self) -> contextlib.AbstractContextManager[Callable[[TurnEvent], None]]:
        from hearth.services.gateway.fronts.terminal.turn_view import TurnView

        return TurnView(stream_text=True, stats=self._stats, yes=self._state.invocation.yes).showing()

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
        from hearth.services.gateway.console.picker import Item, pick

        at = next((number for number, option in enumerate(options) if option.value == current), 0)
        with self._paused():
            chosen = await pick(title, [Item(option.label or option.value, option.detail) for option in options], at)
        return None if chosen is None else options[chosen].value

    async def install(self, entry: Entry) -> None:
        with self._paused(), provision.interruptible():
            provision.install(self._state.invocation, entry)
