"""The chat on a real terminal: the prompt between lines, and a live area while one is worked on."""

import asyncio
import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from hearth.bus.contract import Question
from hearth.bus.messages.agent import TurnEvent
from hearth.bus.messages.tools import Approve
from hearth.services.gateway.console import terminal
from hearth.services.gateway.fronts.terminal.backlog import Backlog
from hearth.services.gateway.fronts.terminal.keyboard import Keyboard
from hearth.services.gateway.fronts.terminal.plain import PlainFront
from hearth.services.gateway.fronts.terminal.prompt import Prompt, echo
from hearth.services.gateway.fronts.terminal.status import VOICE, StatusLine
from hearth.services.gateway.render import stats
from hearth.services.gateway.render.blocks import Block, Note
from hearth.services.gateway.render.calls import Tail
from hearth.services.gateway.session.state import ChatState

if TYPE_CHECKING:
    from hearth.services.gateway.fronts.terminal.live_turn import LiveTurn
    from hearth.services.gateway.fronts.terminal.screen import Screen


class InteractiveFront(PlainFront):
    def __init__(self, state: ChatState, *, stats: bool) -> None:
        super().__init__(state, stats=stats)
        self.status = StatusLine(state)
        self._prompt = Prompt(state, self.status, lambda: self.hush())
        self._backlog = Backlog(state.steering, self._show_taken, self._prompt.expanded)
        self._keyboard = Keyboard(self._prompt, self._backlog)
        self._view: LiveTurn | None = None

    @functools.cached_property
    def _screen(self) -> "Screen":
        from hearth.services.gateway.fronts.terminal.screen import Screen

        screen = Screen(lambda: self._keyboard.typed, self.status.text)
        screen.queued = lambda: self._backlog.lines
        return screen

    async def read(self) -> str | None:
        if waiting := self._backlog.withdraw(slice(1)):
            return self._prompt.sent(waiting[0])
        return await self._prompt.read()

    @contextlib.contextmanager
    def busy(self, stop: Callable[[], object]) -> Iterator[None]:
        self._keyboard.stop = stop
        with super().busy(stop):
            animation = asyncio.create_task(self._screen.animate())
            try:
                yield
            finally:
                animation.cancel()
                self._screen.rest()
                terminal.write("\n")

    def _listen(self) -> None:
        self._keyboard.listen()

    def _release(self) -> None:
        self._keyboard.release()

    @contextlib.contextmanager
    def _paused(self) -> Iterator[None]:
        with super()._paused(), self._screen.hidden():
            yield

    def _show_taken(self, line: str) -> None:
        self._prompt.remember(line)
        if self._view:
            self._view.show_message(line)

    def show_output(self, tail: Tail) -> None:
        from hearth.services.gateway.fronts.terminal.drawing import cut_rows

        self._screen.live = lambda: cut_rows(tail.rows, self._screen)

    def _draw(self, blocks: Sequence[Block]) -> None:
        from hearth.services.gateway.fronts.terminal.drawing import drawn

        for block in blocks:
            self._screen.keep(drawn(block, self._screen))

    def show_heard(self, text: str) -> None:
        echo(text)

    def show_voice(self, doing: str) -> None:
        self.status.report(VOICE, doing)

    def progress(self, text: str) -> None:
        self._screen.doing = text

    @contextlib.contextmanager
    def showing(self) -> Iterator[Callable[[TurnEvent], None]]:
        from hearth.services.gateway.fronts.terminal.live_turn import LiveTurn

        self._view = LiveTurn(self._screen, yes=self._state.invocation.yes)
        with contextlib.closing(self._view) as view:
            yield view.take
        if self._stats and self._state.last:
            self.show([Note(stats.turn_line(self._state.last))])

    async def answer(self, question: Question[Any]) -> Any:
        steps = "\n".join(f"{number}. {step}" for number, step in enumerate(self._state.plan, 1))
        if isinstance(question, Approve) and question.detail == steps:  # which have just been shown
            question = replace(question, detail="")
        if not self._state.invocation.yes:
            await self._keyboard.pause()
        return await super().answer(question)

    async def confirm(self, question: str, lines: Sequence[str]) -> bool | None:
        await self._keyboard.pause()
        return await super().confirm(question, lines)
