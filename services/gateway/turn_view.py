"""Shows a turn's events in a terminal or a pipe."""

import sys
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing

from hearth.bus.messages.agent import (
    Finished,
    Notice,
    Planned,
    RoleFinished,
    RoleStarted,
    Routed,
    Source,
    Sources,
    StateChanged,
    ToolFinished,
    ToolStarted,
    TurnEvent,
)
from hearth.bus.messages.indexer import IndexProgress
from hearth.bus.messages.inference import Loading, Reading, Text, Thinking, Waiting
from hearth.bus.messages.tools import ToolOutput
from hearth.services.gateway import diffs, terminal
from hearth.services.gateway.call_view import Tail, unseen_diff
from hearth.services.gateway.stats import turn_line

Follow = Callable[[TurnEvent], None]
_COMMAND_WIDTH = 30


def show_index_progress(update: IndexProgress) -> None:
    doing = {"words": "Indexing", "graph": "Linking", "vectors": "Embedding"}[update.stage]
    terminal.progress(f"{doing} {update.done:,} of {update.total:,}")


def role_line(event: RoleStarted | RoleFinished) -> str:
    if isinstance(event, RoleStarted):
        return f"The {event.role} ({event.model}) takes over: {event.task}"
    return f"The {event.role} {'is done' if event.ok else 'could not finish'}."


def evidence_lines(sources: Sequence[Source]) -> list[str]:
    """Each source's place, and under it its deciding lines."""
    lines = []
    for source in sources:
        lines.append(f"{source.path}:{source.start}-{source.end}  {source.symbol or ''}".rstrip())
        lines += [f"  {line}" for line in source.text.splitlines()]
    return lines


class TurnView:
    def __init__(self, *, stream_text: bool, stats: bool, yes: bool) -> None:
        self._stream_text = stream_text
        self._stats, self._yes = stats, yes
        self._tail, self._running = Tail(), ""
        self._evidence: list[str] = []  # on the screen until the answer starts, under which it comes again
        self.began_job = False
        self._mid_line = self._mid_thought = False

    async def play(self, events: AsyncGenerator[TurnEvent], follow: Follow = lambda _: None) -> Finished:
        try:
            async with aclosing(events):
                async for event in events:
                    self._show(event)
                    follow(event)
        finally:
            self._end_line()
        assert isinstance(event, Finished)
        return event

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
            case Notice():
                terminal.warning(event.text)
            case IndexProgress():
                show_index_progress(event)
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
                self.began_job = self.began_job or receipt.job is not None
                if terminal.is_screen(sys.stderr):
                    diffs.show(self._tail.rows)
                diffs.show(unseen_diff(receipt, yes=self._yes))
                for text in receipt.notices:
                    terminal.warning(text)
            case RoleStarted() | RoleFinished():
                terminal.notice(role_line(event))
            case Loading():
                terminal.progress(f"Loading {event.model}", self._evidence)
            case Reading():
                terminal.progress(f"Reading {event.done} of {event.total} tokens", self._evidence)
            case Routed():
                terminal.notice(f"Using {event.model}" + (f": {event.reason}." if self._stats else "."))
            case Waiting():
                terminal.warning(f"{event.reason}. Trying again in {event.seconds:.3g} s.")
            case Finished(stats=stats):
                if self._stats:
                    terminal.notice(turn_line(event))
                if stats.cost is not None:
                    terminal.notice(f"This turn cost ${stats.cost:.4f}; today ${stats.day_cost or 0:.4f}.")

    def _show_sources(self, sources: Sequence[Source]) -> None:
        lines, is_screen = evidence_lines(sources), terminal.is_screen(sys.stderr)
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
