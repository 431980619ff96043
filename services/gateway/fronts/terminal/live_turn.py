"""A turn's events, drawn as they come."""

import time

from rich.text import Text

from hearth.bus.messages import agent, inference
from hearth.bus.messages.tools import ToolOutput
from hearth.configs.errors import Code
from hearth.services.gateway.fronts.terminal.drawing import cut_rows, drawn_rows
from hearth.services.gateway.fronts.terminal.markdown import MarkdownStream
from hearth.services.gateway.fronts.terminal.screen import Screen, text_of
from hearth.services.gateway.render import diffs, events
from hearth.services.gateway.render.blocks import Gauge
from hearth.services.gateway.render.calls import Tail, unseen_diff

_THOUGHT_LINES = 2
_FOOTER_LINES = 10  # of the screen, which the evidence leaves free


class LiveTurn:
    def __init__(self, screen: Screen, *, yes: bool) -> None:
        self._screen, self._yes = screen, yes
        self._tail = Tail()
        self._running = ""
        self._answer = MarkdownStream(screen)
        self._preview: list[Text] = []
        self._evidence: list[str] = []  # under the answer while that is awaited and written
        self._changed = self._in_answer = False
        self._thought = ""
        self._thought_began = 0.0
        screen.live = self._live

    def take(self, event: agent.TurnEvent) -> None:
        screen = self._screen
        match event:
            case inference.Text():
                self._end_thought()
                if not self._in_answer:
                    screen.keep(screen.gap())
                if event.evidence:
                    self._evidence = []
                self._answer.add(event.text)
                self._changed = self._in_answer = True
                screen.doing = "Writing"
            case inference.Thinking():
                if not self._thought:
                    self._end_answer()
                    self._thought_began = time.monotonic()
                self._thought = (self._thought + event.text)[-1000:]
                screen.doing = "Thinking"
            case agent.ToolStarted():
                self._evidence = []
                self._keep([])
                screen.doing = self._running = f"{event.tool} {event.summary}"
            case ToolOutput():
                self._tail.add(event)
            case agent.ToolFinished():
                self._keep([self._tool_line(event), *self._end_output()])
                self._keep(drawn_rows(unseen_diff(event.receipt, yes=self._yes)))
                self._keep([line for text in event.receipt.notices for line in self._said(text, "yellow")])
                screen.doing = self._running = ""
            case agent.Planned():
                steps = [line for n, step in enumerate(event.steps, 1) for line in self._said(f"  {n}. {step}", "")]
                self._keep([Text("Plan", "bold"), *steps])
            case agent.Sources(sources=[_, *_] as sources):
                self._keep(self._said("Sources: " + ", ".join(f"{s.path}:{s.start}-{s.end}" for s in sources), "dim"))
                self._evidence = events.evidence_lines(sources)
        if doing := events.doing(event):
            bar = "" if doing.share is None else "".join(Gauge("", doing.share, "").bar(12))
            screen.doing = self._running or " ".join(filter(None, [doing.label, bar, doing.detail]))
        elif note := events.note(event):
            self._keep(self._said(note.text, "yellow" if note.tone == "warning" else "dim"))

    def close(self) -> None:
        """What a turn that was cut short has written stays on the screen."""
        self._screen.live = list
        self._keep(self._end_output())

    def show_message(self, message: str) -> None:
        """One that the turn has taken from the user."""
        self._keep([])
        first, *rest = self._screen.wrapped(text_of(message.strip("\n"), "bold"), 2)
        lines = [Text.assemble(("> ", "cyan"), first), *(Text.assemble("  ", line) for line in rest)]
        self._keep([*self._screen.gap(), *lines])

    def _end_output(self) -> list[Text]:
        rows, self._tail = self._tail.rows, Tail()
        return cut_rows(rows, self._screen)

    def _said(self, text: str, style: str) -> list[Text]:
        return self._screen.wrapped(text_of(text, style))

    def _keep(self, lines: list[Text]) -> None:
        self._end_thought()
        self._end_answer()
        self._screen.keep(lines)

    def _end_thought(self) -> None:
        if self._thought:
            self._thought = ""
            self._screen.keep([Text(f"Thought for {time.monotonic() - self._thought_began:.1f} s", "dim italic")])

    def _end_answer(self) -> None:
        if self._in_answer:
            self._in_answer, self._preview = False, []
            self._screen.keep(self._answer.finish())

    def _live(self) -> list[Text]:
        if self._thought:
            return self._said(" ".join(self._thought.split()), "dim italic")[-_THOUGHT_LINES:]
        if self._changed:
            self._changed = False
            settled, self._preview = self._answer.advance()
            self._screen.keep(settled)
        return [*(self._preview or cut_rows(self._tail.rows, self._screen)), *self._evidence_rows()]

    def _evidence_rows(self) -> list[Text]:
        room = self._screen.console.height - _FOOTER_LINES - len(self._preview)
        rows = [text_of(line, "dim") for line in self._evidence[: max(0, room)]]
        for row in rows:
            row.truncate(self._screen.width, overflow="ellipsis")
        return [Text(), *rows] if rows else []

    def _tool_line(self, event: agent.ToolFinished) -> Text:
        receipt = event.receipt
        if receipt.ok and receipt.job is not None:
            outcome = f"job {receipt.job} · /jobs"
        elif receipt.ok:
            took = f"{receipt.seconds:.1f} s" if receipt.seconds >= 0.1 else ""
            outcome = diffs.size(receipt.diff) if receipt.diff and not receipt.sandbox else took
        else:
            outcome = "not approved" if receipt.code == Code.DECLINED else " ".join(receipt.error.split())
        width = self._screen.width
        line = Text.assemble(("✓ ", "green") if receipt.ok else ("✗ ", "red"), text_of(receipt.tool, "bold"))
        line.append_text(text_of(f" {' '.join(event.summary.split())}".rstrip()))
        line.truncate(max(width // 2, width - len(outcome) - 2), overflow="ellipsis")
        line.append_text(text_of(f"  {outcome}".rstrip(), "dim" if receipt.ok else "red"))
        line.truncate(width, overflow="ellipsis")
        return line
