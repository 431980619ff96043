"""Every tool call of a turn passes here: budgets, repeats, vetoes, events and receipts."""

import contextlib
import json
from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

from hearth.bus.messages.agent import ToolFinished, ToolStarted
from hearth.bus.messages.tools import Change, Receipt
from hearth.configs.errors import HearthError, UsageError
from hearth.services.agent.safety.undo.journal import State
from hearth.services.agent.safety.paths import blocked
from hearth.services.agent.context.turn_context import TurnContext
from hearth.services.agent.tools import catalog
from hearth.services.agent.tools.document import Document
from hearth.services.agent.tools.tool_context import ToolContext
from hearth.services.agent.tools.reading import open_document
from hearth.services.agent.tools.toolbox import Toolbox
from hearth.services.agent.task import report
from hearth.services.lib.redact import redact

_MOST_REPEATS = 3
_MOST_FAILURES_IN_A_ROW = 8
_MOST_RETURNS = 3  # of one file to the same content
_LONGEST_SUMMARY = 160
_TELLING = (
    "command",
    "path",
    "source",
    "symbol",
    "pattern",
    "query",
    "message",
    "name",
    "url",
    "code",
    "folder",
    "role",
)
Rewrites = dict[str, tuple[str, str]]  # by path, a text as it was and as it is


class Stopped(Exception):
    """The work cannot go on, for the reason that the user is told."""


class Entry(NamedTuple):
    arguments: Mapping[str, Any]
    summary: str
    receipt: Receipt


class ToolExecutor:
    """A role's executor has a `parent`, whose budgets it spends and whose entries it adds to."""

    def __init__(self, turn: TurnContext, toolbox: Toolbox, parent: "ToolExecutor | None" = None) -> None:
        self.turn, self.toolbox = turn, toolbox
        self.entries: list[Entry] = []
        self.settings = turn.call.context.settings.agent
        self.tools = {tool.name: tool for tool in catalog.available(turn.call.context, toolbox.session.tools)}
        self.trunks = {name: tool.trunk for name, tool in self.tools.items()}
        self._above: list[ToolExecutor] = [parent, *parent._above] if parent else []
        self._top = self._above[-1] if parent else self
        self._steps = self._calls = self._repeats = self._failures = 0
        self._made: Counter[str] = Counter()  # the calls since anything last changed
        self._contents: Counter[tuple[str, str | None]] = Counter()

    @property
    def depth(self) -> int:
        return len(self._above)

    @property
    def receipts(self) -> list[Receipt]:
        return [entry.receipt for entry in self.entries]

    @property
    def schemas(self) -> dict[str, dict[str, Any]]:
        return {name: tool.spec.schema for name, tool in self.tools.items()}

    @property
    def steps_left(self) -> int:
        return self.settings.steps - self._top._steps

    def next_step(self) -> None:
        if self.steps_left <= 0:
            raise Stopped(f"The limit of {self.settings.steps} steps was reached. Raise agent.steps, or ask for less.")
        self._top._steps += 1
        self._calls = 0

    async def run(self, name: str, /, **arguments: Any) -> Receipt:
        """A call that Hearth's own code makes, within bounds of its own."""
        return await self._call(name, arguments, "", None)

    async def run_for_model(
        self, name: str, arguments: Mapping[str, Any], error: str = "", characters: int | None = None
    ) -> Receipt:
        """A call that a model chose, which may be one more of the same. It has room for `characters` of output."""
        key = json.dumps([name, arguments], sort_keys=True, default=str)
        self._made[key] += 1
        if not error and self._made[key] > 1:
            self._repeats += 1
            error = "This very call was made already, and nothing has changed since. Use its result, or stop."
        receipt = await self._call(name, arguments, error, characters)
        if receipt.changes or (receipt.ok and receipt.trunk == "DO"):
            self._made = Counter([key] * (not receipt.changes or receipt.exit_status is not None))
        self._contents.update((change.path, change.after) for change in receipt.changes if change.after)
        self._failures = 0 if receipt.ok else self._failures + 1
        if self._repeats >= _MOST_REPEATS:
            raise Stopped("The model kept making the same call.")
        if self._failures >= _MOST_FAILURES_IN_A_ROW:
            raise Stopped(f"{self._failures} calls in a row failed.")
        if undone := next((path for (path, _), count in self._contents.items() if count >= _MOST_RETURNS), None):
            raise Stopped(f"The model kept changing {undone} back and forth.")
        return receipt

    async def _call(self, name: str, arguments: Mapping[str, Any], error: str, characters: int | None) -> Receipt:
        turn, top, name = self.turn, self._top, name[:100]
        left = self.settings.tool_seconds - top.turn.meter.tool_s
        if left <= 0:
            raise Stopped(f"Tools have used the turn's {self.settings.tool_seconds:g} s. Raise agent.tool_seconds.")
        self._calls += 1
        if self._calls > self.settings.calls_per_step:
            raise Stopped(f"A step needed over {self.settings.calls_per_step} calls. Raise agent.calls_per_step.")
        summary = summary_of(arguments)
        turn.emit(ToolStarted(name, self.trunks.get(name), summary))
        veto = "" if error else await turn.plugins.before_tool(name, arguments)
        refusal = UsageError(error) if error else blocked(veto) if veto else None
        receipt = await self.toolbox.run(name, arguments, refusal, seconds=left, characters=characters)
        top.turn.meter.tool_s += receipt.seconds
        for executor in (self, *self._above):
            executor.entries.append(Entry(arguments, summary, receipt))
            if receipt.changes and executor is not self:
                executor._made.clear()
        turn.emit(ToolFinished(summary, receipt))
        so_far = f"{report.of_receipts(top.entries)}\nThe turn was cut short.".strip()
        top.turn.record(steps=tuple(map(report.step_line, top.entries)), reply=so_far, answer=so_far, complete=False)
        top.turn.save()
        await turn.plugins.after_tool(arguments, receipt)
        return receipt

    async def peek(self, path: str) -> str | None:
        """A file's text for Hearth's own use, under the rules for reading. None if it cannot be read."""
        try:
            return await self.toolbox.within("read_file", lambda ctx: open_document(ctx, path).text)
        except (HearthError, OSError):
            return None

    async def rewrites(self) -> Rewrites:
        """Each text file that an edit has made or changed."""

        def saved(ctx: ToolContext, change: Change) -> str:
            data = ctx.journal.content(State("file", change.before)) if change.before else b""
            return Document(change.path, data).text

        found = {}
        for change in report.net_changes([entry for entry in self.entries if entry.receipt.exit_status is None]):
            if change.after and (new := await self.peek(change.path)) is not None:
                with contextlib.suppress(HearthError):
                    found[change.path] = await self.toolbox.within("read_file", partial(saved, change=change)), new
        return found


def done(receipt: Receipt) -> Receipt:
    """For a call without which the work cannot go on."""
    if not receipt.ok:
        hint = receipt.hint if "identity" in receipt.hint else ""
        raise Stopped(" ".join(filter(None, [receipt.error, report.tail(receipt.output, 3), hint])))
    return receipt


def summary_of(arguments: Mapping[str, Any]) -> str:
    told = next((arguments[key] for key in _TELLING if arguments.get(key)), next(iter(arguments.values()), ""))
    line = " ".join(redact(str(told)[:10_000]).split()).encode(errors="replace").decode()
    return line if len(line) <= _LONGEST_SUMMARY else f"{line[:_LONGEST_SUMMARY]}…"
