"""Every tool call of a turn passes here: budgets, repeats, vetoes, events and receipts."""

import json
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from msgspec.structs import replace

from hearth.bus.messages.agent import ToolFinished, ToolStarted
from hearth.bus.messages.tools import Receipt
from hearth.configs.errors import Code, HearthError
from hearth.services.agent.stage import Stage
from hearth.services.agent.tools.reading import open_document
from hearth.services.agent.tools.tool import Tool
from hearth.services.agent.tools.toolbox import Toolbox
from hearth.services.agent.work import report
from hearth.services.lib.redact import redact

_MOST_REPEATS = 3
_MOST_FAILURES_IN_A_ROW = 8
_MOST_RETURNS = 3  # of one file to the same content
_LONGEST_SUMMARY = 160
_TELLING = ("command", "path", "source", "symbol", "pattern", "query", "message", "name", "url", "code", "folder")


class Stopped(Exception):
    """The work cannot go on, for the reason that the user is told."""


class Entry(NamedTuple):
    arguments: Mapping[str, Any]
    summary: str
    receipt: Receipt


class Desk:
    def __init__(self, stage: Stage, toolbox: Toolbox, tools: Mapping[str, Tool]) -> None:
        self.stage, self.toolbox = stage, toolbox
        self.entries: list[Entry] = []
        self.settings = stage.call.context.settings.agent
        self.trunks = {name: tool.trunk for name, tool in tools.items()}
        self._tools = tools
        self._steps = self._calls = self._repeats = self._failures = 0
        self._made: Counter[str] = Counter()  # the calls since anything last changed
        self._contents: Counter[tuple[str, str | None]] = Counter()

    @property
    def receipts(self) -> list[Receipt]:
        return [entry.receipt for entry in self.entries]

    @property
    def schemas(self) -> dict[str, dict[str, Any]]:
        return {name: tool.spec.schema for name, tool in self._tools.items()}

    def next_step(self) -> None:
        if self._steps >= self.settings.steps:
            raise Stopped(f"The limit of {self.settings.steps} steps was reached. Raise agent.steps, or ask for less.")
        self._steps, self._calls = self._steps + 1, 0

    async def run(self, name: str, /, **arguments: Any) -> Receipt:
        """A call that Hearth's own code makes, within bounds of its own."""
        return await self._call(name, arguments, "")

    async def run_for_model(self, name: str, arguments: Mapping[str, Any], error: str = "") -> Receipt:
        """A call that a model chose, which may be one more of the same."""
        key = json.dumps([name, arguments], sort_keys=True, default=str)
        self._made[key] += 1
        if not error and self._made[key] > 1:
            self._repeats += 1
            error = "This very call was made already, and nothing has changed since. Use its result, or stop."
        receipt = await self._call(name, arguments, error)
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

    async def _call(self, name: str, arguments: Mapping[str, Any], error: str) -> Receipt:
        stage, name = self.stage, name[:100]
        left = self.settings.tool_seconds - stage.meter.tool_s
        if left <= 0:
            raise Stopped(f"Tools have used the turn's {self.settings.tool_seconds:g} s. Raise agent.tool_seconds.")
        self._calls += 1
        if self._calls > self.settings.calls_per_step:
            raise Stopped(f"A step needed over {self.settings.calls_per_step} calls. Raise agent.calls_per_step.")
        summary = summary_of(arguments)
        stage.emit(ToolStarted(name, self.trunks.get(name), summary))
        if error:
            trunk = self.trunks.get(name)
            receipt = Receipt("", name, trunk, False, "failure", "", error, Code.USAGE, "", [], None, None, [], 0.0)
        else:
            receipt = await self._within(left, name, arguments)
        stage.meter.tool_s += receipt.seconds
        self.entries.append(Entry(arguments, summary, receipt))
        stage.emit(ToolFinished(summary, receipt))
        so_far = f"{report.of_receipts(self.entries)}\nThe turn was cut short.".strip()
        stage.record(steps=tuple(map(report.step_line, self.entries)), reply=so_far, answer=so_far, complete=False)
        stage.save()
        await stage.company.after_tool(arguments, receipt)
        return receipt

    async def _within(self, seconds: float, name: str, arguments: Mapping[str, Any]) -> Receipt:
        call, context = self.stage.call, self.stage.call.context
        veto = await self.stage.company.before_tool(name, arguments)
        if name in ("shell", "python") and "timeout" in arguments:
            try:
                arguments = {**arguments, "timeout": min(float(arguments["timeout"]), seconds)}
            except (TypeError, ValueError):
                arguments = {key: value for key, value in arguments.items() if key != "timeout"}
        tools = context.settings.tools
        tools = replace(tools, timeout_seconds=min(tools.timeout_seconds, max(round(seconds, 1), 0.1)))
        call.use_context(replace(context, settings=replace(context.settings, tools=tools)))
        try:
            return await self.toolbox.run(name, arguments, veto)
        finally:
            call.use_context(context)

    async def peek(self, path: str) -> str | None:
        """A file's text for Hearth's own use, under the rules for reading. None if it cannot be read."""
        try:
            return await self.toolbox.within("read_file", lambda job: open_document(job, path).text)
        except (HearthError, OSError):
            return None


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
