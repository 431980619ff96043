"""The chat on a real terminal: the prompt between lines, and a live area while one is worked on."""

import asyncio
import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import aclosing
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from hearth.bus.contract import Question
from hearth.bus.messages.agent import Finished, Turn, TurnEvent
from hearth.bus.messages.tools import Approve
from hearth.services.gateway import stats, terminal
from hearth.services.gateway.chat.keyboard import Keyboard
from hearth.services.gateway.chat.plain import PlainFront
from hearth.services.gateway.chat.prompt import Prompt, echo
from hearth.services.gateway.chat.status import VOICE, StatusLine
from hearth.services.gateway.slash.blocks import Block, Note
from hearth.services.gateway.slash.state import ChatState, Option
from hearth.services.lib.models.catalog import Entry

if TYPE_CHECKING:
    from hearth.services.gateway.chat.screen import Screen


class InteractiveFront(PlainFront):
    def __init__(self, state: ChatState, *, stats: bool) -> None:
        super().__init__(state, stats=stats)
        self.status = StatusLine(state)
        self._prompt = Prompt(state, self.status, lambda: self.hush())
        self._keyboard = Keyboard(self._prompt.input)

    @functools.cached_property
    def _screen(self) -> "Screen":
        from hearth.services.gateway.chat.screen import Screen

        return Screen(lambda: self._keyboard.typed, self.status.text)

    async def read(self) -> str | None:
        self._keyboard.hand_over()
        return await self._prompt.read()

    @contextlib.contextmanager
    def busy(self, stop: Callable[[], object]) -> Iterator[None]:
        self._keyboard.stop = stop
        self._keyboard.listen()
        animation = asyncio.create_task(self._screen.animate())
        try:
            yield
        finally:
            animation.cancel()
            self._screen.rest()
            self._keyboard.release()
            terminal.write("\n")

    @contextlib.contextmanager
    def _paused(self) -> Iterator[None]:
        """Lend the terminal to a question. What was typed ahead is kept from it, and so approves nothing."""
        self._keyboard.release()
        try:
            with self._screen.hidden():
                yield
        finally:
            if self._screen.is_running:
                self._keyboard.listen()

    def show(self, blocks: Sequence[Block]) -> None:
        from hearth.services.gateway.chat.drawing import drawn

        for block in blocks:
            self._screen.keep(drawn(block, self._screen))

    def show_heard(self, text: str) -> None:
        echo(text)

    def show_voice(self, doing: str) -> None:
        self.status.report(VOICE, doing)

    def progress(self, text: str) -> None:
        self._screen.doing = text

    async def play(self, turn: Turn, follow: Callable[[TurnEvent], None]) -> None:
        from hearth.services.gateway.chat.live_turn import LiveTurn

        notes: list[Note] = []
        with contextlib.closing(LiveTurn(self._screen)) as view:
            connected = self._state.invocation.connected()
            async with connected as bus, aclosing(bus.stream(turn, answerer=self.answer)) as events:
                async for event in events:
                    follow(event)
                    view.take(event)
                    notes += self._state.observe(event)
        if self._stats and isinstance(event, Finished):
            notes.insert(0, Note(stats.turn_line(event)))
        self.show(notes)

    async def answer(self, question: Question[Any]) -> Any:
        steps = "\n".join(f"{number}. {step}" for number, step in enumerate(self._state.plan, 1))
        if isinstance(question, Approve) and question.detail == steps:  # which have just been shown
            question = replace(question, detail="")
        with self._paused():
            return await super().answer(question)

    async def confirm(self, question: str, lines: Sequence[str]) -> bool | None:
        with self._paused():
            return await super().confirm(question, lines)

    async def choose(self, title: str, options: Sequence[Option], current: str = "") -> str | None:
        with self._paused():
            return await super().choose(title, options, current)

    async def install(self, entry: Entry) -> None:
        with self._paused():
            await super().install(entry)
