"""Runs the tests that a change affects, with it and without it, and finds the edit that makes one fail."""

import contextlib
import os
import shlex
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from hearth.bus.call import Call
from hearth.bus.messages.tools import Receipt
from hearth.configs.errors import Code, HearthError
from hearth.services.agent.context.questions import clipped
from hearth.services.agent.repair.tests import drop_compiled, every_reaching_test, holds_tests
from hearth.services.agent.review.diff_review import Finding
from hearth.services.agent.safety.paths import real
from hearth.services.agent.safety.survey import survey
from hearth.services.agent.task.baseline import run_in_copy
from hearth.services.agent.task.test_commands import PYTEST, Check, Project, family_of
from hearth.services.agent.tools.changes import FileChange, edits_in, patched, text_if_any
from hearth.services.agent.tools.document import Document
from hearth.services.agent.tools.locate.failures import read_failure
from hearth.services.agent.tools.tool_context import ToolContext
from hearth.services.agent.tools.toolbox import Toolbox
from hearth.services.agent.trials.results import read_results
from hearth.services.lib.diffs import Hunk

Texts = Mapping[str, str | None]  # by path; None for no file
_MOST_TRACED = 30  # files
_MOST_HUNKS = 8  # that are taken out one at a time
_MOST_SELECTED = 20
_LONGEST_COMMAND = 150
_HANG = "the run"


class Run(NamedTuple):
    failing: list[str]
    passed: int | None
    output: str


class AffectedTests:
    """The workspace must hold one side of the change. The other is made in a copy, once a command is approved."""

    def __init__(
        self,
        call: Call,
        toolbox: Toolbox,
        shell: Callable[[str], Awaitable[Receipt]],
        changes: Sequence[FileChange],
        *,
        is_applied: bool,
    ) -> None:
        self._call, self._toolbox, self._shell = call, toolbox, shell
        self._changes, self._is_applied = changes, is_applied
        self._code = [change for change in changes if not holds_tests(change.path) and not change.unread]
        self._passing: list[Check] = []
        self._notes: list[str] = []

    @property
    def summary(self) -> str:
        return " ".join(dict.fromkeys(self._notes))

    async def findings(self) -> list[Finding]:
        found = []
        for check in await self._checks():
            try:
                found += await self._judge(check)
            except HearthError as error:
                if error.code == Code.CANCELLED:
                    raise
                self._notes.append(str(error))
        return found

    async def shows_a_fix(self) -> bool:
        """Whether a test that passes with the change fails without it."""
        for check in self._passing:
            with contextlib.suppress(HearthError):
                if failing := (await self._in_copy(check.command, self._without(self._code))).failing:
                    self._notes.append(f"Without the change, {_first_and_count(failing)} fails.")
                    return True
        if self._passing and not any(check.only_loads for check in self._passing):
            self._notes.append("None of them fails without the change.")
        return False

    async def _checks(self) -> list[Check]:
        if command := self._call.context.settings.agent.check:
            return [Check(command)]
        paths = [change.path for change in self._changes if not change.unread]
        sources = [path for path in paths if family_of(path)]
        reach = {path: await every_reaching_test(self._call, path) for path in sources if len(sources) <= _MOST_TRACED}
        plan = await self._toolbox.within("read_file", lambda ctx: self._project(ctx).plan(paths, reach))
        if plan.unreached or not plan.checks:
            self._notes.append(f"No test reaches {_first_and_count(plan.unreached) or 'the change'}.")
        return plan.checks

    def _project(self, ctx: ToolContext) -> Project:
        drop_compiled(ctx.paths.workspace, [change.path for change in self._code if change.path.endswith(".py")])
        files = [entry.name for entry in survey(ctx.paths, ctx.check) if entry.kind in ("file", "link")]
        return Project(files, cache(partial(text_if_any, ctx)))

    async def _judge(self, check: Check) -> list[Finding]:
        receipt = await self._shell(check.command)
        if check.program.startswith(PYTEST) and receipt.output.rstrip().endswith("No module named pytest"):
            check = Check(
                await self._toolbox.within("read_file", lambda ctx: self._project(ctx).without_pytest(check.command))
            )
            receipt = await self._shell(check.command)
        if receipt.refused or receipt.exit_status in (None, 126, 127):
            cause = receipt.output.strip().rpartition("\n")[2][:200] or receipt.error
            raise HearthError(f"`{clipped(check.command, _LONGEST_COMMAND)}` was not run. {cause}")
        now = _read(receipt.output, receipt.exit_status or 0, has_hung=receipt.code == Code.DEADLINE)
        if not self._is_applied:
            now = await self._in_copy(check.command, self._without([]))
        if not now.failing:
            self._passing.append(check)
            said = "The changed code loads." if check.only_loads else f"{now.passed or 'The'} affected tests pass."
            self._notes.append("The check ran no test." if now.passed == 0 else said)
            return []
        command = _selecting(check, now.failing)
        before = await self._in_copy(command, self._without(self._code))
        written = "".join(
            line.text for change in self._changes if change not in self._code for line in change.lines("+")
        )
        new = [name for name in now.failing if name not in before.failing]
        own = [name for name in now.failing if name not in new and _last_part(name) in written]
        if old := [name for name in now.failing if name not in (*new, *own)]:
            self._notes.append(f"{_first_and_count(old)} fails without the change too.")
        if not (new or own):
            return []
        self._notes.append(f"`{clipped(check.command, _LONGEST_COMMAND)}` fails.")
        files = [change.path for change in self._changes] + [name.partition("::")[0] for name in now.failing]
        message = "" if old else read_failure(now.output, files).message.partition("\n")[0]
        if new:
            text = (
                "The tests hang with this change."
                if new == [_HANG]
                else f"{_first_and_count(new)} passes without this change and fails with it. {message}"
            )
            return [Finding(path, line, text.strip(), "test") for path, line in await self._culprits(command, new, now)]
        change, line = next(
            (c, row)
            for c in self._changes
            for row in c.lines("+")
            if c not in self._code and _last_part(own[0]) in row.text
        )
        return [Finding(change.path, line.number, f"{_first_and_count(own)} fails. {message}".strip(), "test")]

    async def _culprits(self, command: str, failing: Sequence[str], now: Run) -> list[tuple[str, int]]:
        """The hunks without which a test passes again. Among too many to try, those that the traceback goes through."""
        hunks = [(change, hunk) for change in self._code for hunk in change.diff.hunks]
        hunks = [(change, hunk) for change, hunk in hunks if family_of(change.path)] or hunks
        frames = read_failure(now.output, [change.path for change in self._code]).frames
        traced = [
            (change, hunk)
            for change, hunk in hunks
            if any(path == change.path and 0 <= line + 1 - hunk.new_start < len(hunk.after) for path, line in frames)
        ]
        suspects, guilty = hunks if len(hunks) <= _MOST_HUNKS else traced[:_MOST_HUNKS], []
        for change, hunk in suspects if len(hunks) > 1 and failing != [_HANG] else ():
            texts = {**self._without([]), change.path: patched(change.new or "", [hunk], reverse=True)}
            if not set(run := (await self._in_copy(command, texts)).failing) >= set(failing) and set(run) <= set(
                now.failing
            ):
                guilty.append((change, hunk))
        places = [(change.path, _first_line(hunk)) for change, hunk in guilty or traced[:1] or hunks[:1]]
        return places or [(self._changes[0].path, 1)]

    def _without(self, left_out: Sequence[FileChange]) -> Texts:
        """What a copy needs in order to have all of the change but these files."""
        texts: dict[str, str | None] = {}
        for change in (one for one in self._changes if not one.unread and (one in left_out) == self._is_applied):
            old = {change.diff.source or change.path: None if change.diff.state == "added" else change.old}
            new = {change.path: None if change.diff.state == "deleted" else change.new}
            texts |= dict.fromkeys([*old, *new]) | (old if self._is_applied else new)
        return texts

    async def _in_copy(self, command: str, texts: Texts) -> Run:
        seconds = self._call.context.settings.tools.timeout_seconds
        try:
            ran = await self._toolbox.within(
                "shell", lambda ctx: run_in_copy(ctx, command, seconds, prepare=partial(_write, texts))
            )
        except HearthError as error:
            raise HearthError(
                f"The tests could not be compared with the other side of the change. {error}", error.code
            ) from None
        return _read(ran.output, ran.status, has_hung=bool(ran.stopped))


def _write(texts: Texts, copy: Path) -> None:
    for name, text in texts.items():
        path = copy / name
        if real(path) != path or not path.is_relative_to(copy):  # a link could lead to the user's own files
            raise HearthError(f"{name} is outside the workspace, or behind a link.")
        if text is None:
            path.unlink(missing_ok=True)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(Document(name, path.read_bytes() if path.is_file() else b"").encoded(text))


def _read(output: str, status: int, *, has_hung: bool) -> Run:
    results = read_results(output)
    failing = [_HANG] if has_hung else list(results.failures)
    is_empty = status == 5 and results.passed == 0  # pytest's status where it found no test
    return Run(failing or (["the check"] if status and not is_empty else []), results.passed, output)


def _selecting(check: Check, failing: Sequence[str]) -> str:
    """Only the tests that failed, where the runner is known to take their names."""
    tests = list(dict.fromkeys(name.partition("[")[0] for name in failing))
    can_select = all(name.partition("::")[0].endswith(".py") and not os.path.isabs(name) for name in tests)
    if check.program.startswith(PYTEST) and can_select and len(tests) <= _MOST_SELECTED:
        return f"{check.program} {shlex.join(tests)}"
    return check.command


def _last_part(test: str) -> str:
    return test.partition("[")[0].replace("::", ".").replace(" > ", ".").replace(" › ", ".").rpartition(".")[2] or test


def _first_line(hunk: Hunk) -> int:
    return next(edits_in(hunk)).line


def _first_and_count(names: Sequence[str]) -> str:
    return f"{names[0][:120]} (and {len(names) - 1} more)" if names[1:] else "".join(names)[:120]
