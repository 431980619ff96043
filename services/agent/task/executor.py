"""Every tool call of a turn passes here: budgets, repeats, vetoes, events and receipts."""

import json
from collections import Counter
from collections.abc import Mapping
from typing import Any

from hearth.bus.messages.agent import ToolFinished, ToolStarted
from hearth.bus.messages.inference import ModelInfo
from hearth.bus.messages.tools import Receipt
from hearth.configs.errors import HearthError, UsageError
from hearth.services.agent.context.limits import budgets_for
from hearth.services.agent.context.turn_context import TurnContext
from hearth.services.agent.safety.paths import blocked
from hearth.services.agent.safety.undo.states import State
from hearth.services.agent.task import report
from hearth.services.agent.task.report import Entry
from hearth.services.agent.tools import catalog
from hearth.services.agent.tools.document import Document
from hearth.services.agent.tools.reading import open_document
from hearth.services.agent.tools.subjects import summary_of
from hearth.services.agent.tools.tool_context import MOST_SECONDS, ToolContext
from hearth.services.agent.tools.toolbox import Toolbox

MOST_RECORDED = 50  # changes of one turn
_READS = ("read_file", "extract_context")
_JOB_OUTPUT = "job_output"
_ABOUT_JOBS = ("shell", _JOB_OUTPUT)
_MOST_REPEATS = 3
_MOST_SAVED_DIFFS = 20
_MOST_FAILURES_IN_A_ROW = 8
_MOST_RETURNS = 3  # of one file to the same content
Rewrites = dict[str, tuple[str, str]]  # by path, a text as it was and as it is


class Stopped(Exception):
    """The work cannot go on, for the reason that the user is told."""


class OutOfBudget(Stopped):
    """Nothing went wrong, so another turn can go on from here."""


class ToolExecutor:
    """A role's executor has a `parent`, whose budgets it spends and whose entries it adds to."""

    def __init__(
        self,
        turn: TurnContext,
        toolbox: Toolbox,
        parent: "ToolExecutor | None" = None,
        *,
        native: ModelInfo | None = None,
    ) -> None:
        """The budgets follow from the `native` model, where there is one."""
        self.turn, self.toolbox = turn, toolbox
        self.entries: list[Entry] = []
        self.settings = turn.call.context.settings.agent
        self.budgets = budgets_for(turn.call.context.settings, native)
        self.tools = {tool.name: tool for tool in catalog.available(turn.call.context, toolbox.session.tools)}
        self.trunks = {name: tool.trunk for name, tool in self.tools.items()}
        self._above: list[ToolExecutor] = [parent, *parent._above] if parent else []
        self._top = self._above[-1] if parent else self
        toolbox.session.request = self._top.turn.question
        toolbox.session.on_output = turn.emit
        self._steps = self._repeats = self._failures = 0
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
        return self._top.budgets.steps - self._top._steps

    def next_step(self) -> None:
        if self.steps_left <= 0:
            raise OutOfBudget(f"The limit of {self._top.budgets.steps} steps was reached. Raise agent.steps for more.")
        self._top._steps += 1

    async def run(self, name: str, /, **arguments: Any) -> Receipt:
        """A call that Hearth's own code makes, within bounds of its own."""
        return await self._call(name, arguments, "", None)

    async def run_command(self, command: str, *, read_only: bool) -> Receipt:
        self.toolbox.session.read_only = read_only
        try:
            return await self.run("shell", command=command)
        finally:
            self.toolbox.session.read_only = False

    async def run_for_model(
        self, name: str, arguments: Mapping[str, Any], error: str = "", characters: int | None = None
    ) -> Receipt:
        """A call that a model chose, which may be one more of the same. It has room for `characters` of output."""
        key = json.dumps([name, arguments], sort_keys=True, default=str)
        self._made[key] += 1
        # A background job changes what the same call gives.
        may_differ = name in _ABOUT_JOBS and any(one.job or one.tool == _JOB_OUTPUT for one in self.receipts)
        if not error and self._made[key] > 1 and not may_differ:
            self._repeats += 1
            error = "This very call was made already, and nothing has changed since. Use its result, or stop."
        usual = self.turn.call.context.settings.tools.output_characters
        most = self.budgets.read_characters if name in _READS else usual
        receipt = await self._call(name, arguments, error, min(most, characters or most))
        if receipt.reason:
            self.forget_calls()
        elif receipt.changes or (receipt.ok and receipt.trunk == "DO" and not receipt.read_only):
            self._made = Counter([key] if not receipt.changes or receipt.exit_status is not None else [])
        self._contents.update((change.path, change.after) for change in receipt.changes if change.after)
        self._failures = 0 if receipt.ok or receipt.reason else self._failures + 1
        return receipt

    def forget_calls(self) -> None:
        """Any call may be made again, as when the user has spoken, or its result has left the prompt."""
        self._made.clear()

    def require_progress(self) -> None:
        """Stops a model that goes round in circles."""
        if self._repeats >= _MOST_REPEATS:
            raise Stopped("The model kept making the same call.")
        if self._failures >= _MOST_FAILURES_IN_A_ROW:
            raise Stopped(f"{self._failures} calls in a row failed.")
        if undone := next((path for (path, _), count in self._contents.items() if count >= _MOST_RETURNS), None):
            raise Stopped(f"The model kept changing {undone} back and forth.")

    async def _call(self, name: str, arguments: Mapping[str, Any], error: str, characters: int | None) -> Receipt:
        turn, top, name = self.turn, self._top, name[:100]
        left = min(top.budgets.tool_seconds - top.turn.meter.tool_s, MOST_SECONDS)
        if left <= 0:
            raise OutOfBudget(f"Tools have used the turn's {top.budgets.tool_seconds:g} s. Raise agent.tool_seconds.")
        if self.trunks.get(name) == "DO":  # before it runs, since it may change files and then be stopped
            top.turn.trace(undo=self.toolbox.session.turn_id)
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
        top.turn.progress = report.of_receipts(top.entries)
        top.turn.record(steps=tuple(map(report.step_line, top.entries)))
        top.turn.trace(changed=tuple(change.path for change in report.net_changes(top.entries)[:MOST_RECORDED]))
        diffs = [(step, entry.receipt.diff) for step, entry in enumerate(top.entries) if entry.receipt.diff]
        top.turn.trace(diffs=dict(diffs[-_MOST_SAVED_DIFFS:]))
        top.turn.save_unfinished()
        await turn.plugins.after_tool(arguments, receipt)
        return receipt

    async def peek(self, path: str) -> str | None:
        """A file's text for Hearth's own use, under the rules for reading. None if it cannot be read."""
        try:
            return await self.toolbox.within("read_file", lambda ctx: open_document(ctx, path).text)
        except (HearthError, OSError):
            return None

    async def saved_text(self, path: str, digest: str | None) -> str | None:
        """A version of a file that undo has kept, by its hash. None if there is none, or it is not text."""

        def saved(ctx: ToolContext) -> str:
            return Document(path, ctx.journal.content(State("file", digest or ""))).text

        try:
            return await self.toolbox.within("read_file", saved) if digest else None
        except (HearthError, TypeError):
            return None

    async def rewrites(self) -> Rewrites:
        """Each text file that an edit has made or changed."""
        found = {}
        for change in report.net_changes([entry for entry in self.entries if entry.receipt.exit_status is None]):
            old = await self.saved_text(change.path, change.before) if change.before else ""
            if change.after and old is not None and (new := await self.peek(change.path)) is not None:
                found[change.path] = old, new
        return found
