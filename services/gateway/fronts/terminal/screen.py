"""Two kinds of lines: those that are kept in the scrollback, and under them a live area that each frame replaces."""

import asyncio
import contextlib
import os
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Literal

from rich.console import Console, RenderableType
from rich.text import Text

from hearth.services.gateway.console import terminal

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_FRAME_SECONDS = 0.1
# The model needs the cores, so frames come less often when they take longer than this share of the time.
_DRAWING_SHARE = 0.05
_MOST_QUEUED = 3  # that are shown


def text_of(text: str, style: str = "") -> Text:
    """The one way that outside text gets in: its escapes are shown, and nothing in it is markup."""
    return Text(terminal.visible(text).expandtabs(4), style)


class Screen:
    def __init__(self, typed_ahead: Callable[[], str], status: Callable[[int], str]) -> None:
        colours: Literal["standard"] | None = None if os.environ.get("NO_COLOR") else "standard"
        self.console = Console(color_system=colours, force_terminal=True, markup=False, emoji=False, highlight=False)
        self.doing = ""
        self.live: Callable[[], Sequence[Text]] = list  # asked once a frame; it may call `keep`
        self.queued: Callable[[], Sequence[str]] = list  # the messages that wait for the turn's next step, or its end
        self._typed_ahead, self._status = typed_ahead, status
        self._kept: list[Text] = []
        self._drawn: list[Text] = []
        self._footer_lines = 2
        self._began = 0.0
        self._hidden = self._in_frame = False
        self._after_text = False

    @property
    def width(self) -> int:
        return max(10, self.console.width - 1)

    def wrapped(self, text: Text, indent: int = 0) -> list[Text]:
        lines = list(text.wrap(self.console, max(4, self.width - indent), overflow="fold"))
        for line in lines:
            line.rstrip()
        return lines

    def lines_of(self, renderable: RenderableType, indent: int = 0) -> list[Text]:
        options = self.console.options.update_width(max(4, self.width - indent))
        rendered = self.console.render_lines(renderable, options, pad=False)
        lines = [Text.assemble(*((piece.text, piece.style or "") for piece in line)) for line in rendered]
        for line in lines:
            line.rstrip()
        return lines

    def keep(self, lines: Sequence[Text]) -> None:
        if lines:
            self._kept += lines
            self._after_text = bool(lines[-1])
            if not self._in_frame and not self._hidden:
                self._paint(self._drawn[-self._footer_lines :])

    def gap(self) -> list[Text]:
        """An empty line, unless the last one was."""
        return [Text()] if self._after_text else []

    async def animate(self) -> None:
        self._began = time.monotonic()
        cost = 0.0
        while True:
            await asyncio.sleep(min(1.0, max(_FRAME_SECONDS, cost / _DRAWING_SHARE)))
            began = time.thread_time()
            if not self._hidden:
                self.frame()
            cost = time.thread_time() - began

    def rest(self) -> None:
        self._paint([])
        self.live, self.doing, self._after_text = list, "", False

    @contextlib.contextmanager
    def hidden(self) -> Iterator[None]:
        self._paint([])
        self._hidden = True
        try:
            yield
        finally:
            self._hidden = False

    def frame(self) -> None:
        self._in_frame = True
        try:
            live = self.live()
        finally:
            self._in_frame = False
        seconds = time.monotonic() - self._began
        spinner = Text(_SPINNER[int(seconds / _FRAME_SECONDS) % len(_SPINNER)] + " ", "cyan")
        about = text_of(f" · {seconds:.0f} s · Esc stops", "dim")
        doing = text_of(" ".join((self.doing or "Working").split()))
        doing.truncate(max(10, self.width - len(about) - 2), overflow="ellipsis")
        typed = self._typed_ahead().replace("\n", " ⏎ ")[-self.width + 4 :]
        footer = [
            Text.assemble(spinner, doing, about),
            *map(self._queued_line, self.queued()[-_MOST_QUEUED:]),
            text_of(f"> {typed}" if typed else self._status(self.width), "dim"),
        ]
        self._footer_lines = len(footer)
        for line in footer:
            line.truncate(self.width)
        # The cursor cannot go back above the top of the screen, so the live area must fit on it.
        room = max(1, self.console.height - len(footer) - 2)
        rows = [row for line in live[-room:] for row in (self.wrapped(line) if line.cell_len > self.width else [line])]
        self._paint([*rows[-room:], *([Text()] if rows or self._after_text else []), *footer])

    def _queued_line(self, message: str) -> Text:
        line, about = text_of(f"> {' '.join(message.split())}"), text_of(" · queued · ↑ edits", "dim")
        line.truncate(max(10, self.width - len(about)), overflow="ellipsis")
        return Text.assemble(line, about)

    def _paint(self, live: list[Text]) -> None:
        # A terminal that was made narrower has folded the lines that are to be replaced.
        columns = self.console.width
        above = sum(max(1, -(-line.cell_len // columns)) for line in self._drawn) - 1
        erase = "\r" + (f"\x1b[{above}A" if above > 0 else "") + "\x1b[J" if self._drawn else ""
        with self.console.capture() as captured:
            for line in self._kept:
                self.console.print(line, soft_wrap=True)
            self.console.print(Text("\n").join(live), soft_wrap=True, end="")
        terminal.write(erase + captured.get())
        self._kept, self._drawn = [], live
