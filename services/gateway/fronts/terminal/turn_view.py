"""Shows a turn's events in a terminal or a pipe."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence

from hearth.bus.messages.agent import (
    Finished,
    Planned,
    Source,
    Sources,
    StateChanged,
    ToolFinished,
    ToolStarted,
    TurnEvent,
)
from hearth.bus.messages.inference import Text, Thinking
from hearth.bus.messages.tools import ToolOutput
from hearth.services.gateway.console import terminal
from hearth.services.gateway.render import blocks, diffs, events
from hearth.services.gateway.render.calls import Tail, unseen_diff
from hearth.services.gateway.render.stats import turn_line

_COMMAND_WIDTH = 30


class TurnView:
    def __init__(self, *, stream_text: bool, stats: bool, yes: bool) -> None:
        self._stream_text = stream_text
        self._stats, self._yes = stats, yes
        self._tail, self._running = Tail(), ""
        self._evidence: list[str] = []  # on the screen until the answer starts, under which it comes again
        self._mid_line = self._mid_thought = False

    @contextlib.contextmanager
    def showing(self) -> Iterator[Callable[[TurnEvent], None]]:
        try:
            yield self._show
        finally:
            self._end_line()

    def _show(self, event: TurnEvent) -> None:
        if isinstance(event, StateChanged):
            return
        if isinstance(event, Thinking):
            if not self._mid_thought:
                self._end_line()
            terminal.aside(event.text if self._mid_thought else f"Thinking: {event.text}")
            self._mid_thought = True
            return
        if self._mid_thought:
            self._end_line()
        if isinstance(event, Text | ToolStarted):
            self._evidence = []
        if isinstance(event, Text):
            if self._stream_text:
                terminal.write(terminal.visible(event.text))
                self._mid_line = not event.text.endswith("\n")
            return
        self._end_line()
        match event:
            case Sources(sources=[_, *_] as sources):
                self._show_sources(sources)
            case Planned(steps=[_, _, *_] as steps):
                terminal.notice("\n".join(["Plan:", *(f"  {n}. {step}" for n, step in enumerate(steps, 1))]))
            case ToolStarted():
                self._tail, self._running = Tail(), f"{event.tool} {event.summary}"
                terminal.progress(self._running)
            case ToolOutput():
                self._tail.add(event)
                terminal.progress(" │ ".join([self._running[:_COMMAND_WIDTH], *self._tail.lines[-1:]]).expandtabs(1))
            case ToolFinished(receipt=receipt):
                terminal.notice(f"{receipt.tool} {event.summary}: " + ("ok" if receipt.ok else receipt.error))
                if terminal.is_screen(sys.stderr):
                    diffs.show(self._tail.rows)
                diffs.show(unseen_diff(receipt, yes=self._yes))
                terminal.warning(*receipt.notices)
            case Finished() if self._stats:
                terminal.notice(turn_line(event))
        if doing := events.doing(event):
            terminal.progress(str(doing), self._evidence)
        elif note := events.note(event, with_reasons=self._stats):
            blocks.show([note])

    def _show_sources(self, sources: Sequence[Source]) -> None:
        lines, is_screen = events.evidence_lines(sources), terminal.is_screen(sys.stderr)
        kept = [line for line in lines if not (is_screen and line.startswith(" "))]
        terminal.notice("\n".join(["Sources:", *(f"  {line}" for line in kept)]))
        self._evidence = ["", *lines]
        terminal.progress("", self._evidence)

    def _end_line(self) -> None:
        terminal.clear_progress()
        if self._mid_thought:
            terminal.aside("\n")
            self._mid_thought = False
        if self._mid_line:
            terminal.write("\n")
            self._mid_line = False
