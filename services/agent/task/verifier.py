"""Whether the turn's changes work: run what they affect, and compare with how that went before the turn."""

import os
import re
import shlex
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Literal, NamedTuple, TypeVar

from hearth.bus.messages.tools import Change, Receipt
from hearth.configs.errors import Code, HearthError
from hearth.services.agent.context.words import some_of
from hearth.services.agent.repair.tests import drop_compiled, every_reaching_test, is_test_module
from hearth.services.agent.safety.paths import real
from hearth.services.agent.safety.sandbox.process import Ran
from hearth.services.agent.safety.survey import survey
from hearth.services.agent.task import report
from hearth.services.agent.task.baseline import run_in_copy, states_before
from hearth.services.agent.task.executor import Stopped, ToolExecutor
from hearth.services.agent.task.test_commands import PYTEST, Check, Plan, Project, family_of, is_by_product
from hearth.services.agent.tools.tool_context import ToolContext
from hearth.services.agent.trials.results import Failures, Results, read_results, shows_a_slip

T = TypeVar("T")
_NO_PYTEST = re.compile(r"(?m)python[\d.]*: No module named pytest$")
_CANNOT_START = (126, 127)
_MOST_SUSPECTS = 3  # more tests than this do not fail together by chance
_MOST_TRACED = 30  # with more changed files, asking the graph about each saves nothing
_LARGEST_READ_BYTES = 2**20
_SLOW_SECONDS = 5.0  # after a longer run, the baseline runs only the tests that failed
_MOST_SELECTED = 200


class Verdict(NamedTuple):
    state: Literal["passed", "failed", "unchecked"]
    command: str = ""  # what was run
    reason: str = ""  # one sentence for the user
    failing: Sequence[str] = ()  # tests that fail now and did not before
    broken: bool = False  # something newly does not load, or dies of a slip rather than a failed expectation
    receipt: Receipt | None = None  # of the failing run


class Verifier:
    """`command` is a check that the user named, which must succeed whatever failed before.

    `unfinished` has undo's ids of the turns just before this one that ended without a check. Their changes are checked
    with this turn's, or what they broke would seem to have failed before.
    """

    def __init__(self, executor: ToolExecutor, command: str = "", unfinished: Sequence[str] = ()) -> None:
        self.command = command
        self._unfinished = unfinished
        self._earlier: list[Change] = []  # of those turns
        self._executor = executor
        self._root = executor.toolbox.session.paths.workspace
        self._commands: dict[str, str] = {}  # of the verifier's own runs, by the receipt's id
        self._last: tuple[object, Verdict] | None = None
        self._baselines: dict[str, Ran | None] = {}
        self._confirmed: set[str] = set()  # tests that have been seen to fail twice alike

    async def run(self, command: str, seconds: float = 0) -> Receipt:
        executor = self._executor
        if stale := [change.path for change in report.net_changes(executor.entries) if change.path.endswith(".py")]:
            await executor.toolbox.within("shell", lambda ctx: drop_compiled(ctx.paths.workspace, stale))
        with executor.turn.states.during("verifying"):
            receipt = await executor.run("shell", command=command, **({"timeout": seconds} if seconds else {}))
        self._commands[receipt.id] = command
        other = re.sub(r"^python ", "python3 ", re.sub(r"^pytest\b", "python3 -m pytest", command))
        if receipt.exit_status == 127 and other != command:
            return await self.run(other, seconds)
        if command.startswith("python3 -m pytest") and _NO_PYTEST.search(receipt.output):
            return await self.run(await self._ask_project(lambda project: project.without_pytest(command)), seconds)
        return receipt

    def command_of(self, receipt: Receipt) -> str:
        """As it was run in the end, which may be with another program."""
        return self._commands[receipt.id]

    def has_run(self, receipt: Receipt) -> bool:
        """Whether this call was one of the verifier's own."""
        return receipt.id in self._commands

    async def after_changes(self) -> Verdict:
        """About all that the turn has changed so far."""
        changes = self._changes()
        if not changes:
            return Verdict("unchecked")
        key = self.command, {(change.path, change.after or self._last_change(change.path)) for change in changes}
        if not self._last or self._last[0] != key:
            try:
                verdict = await self._verify(changes)
            except (Stopped, HearthError) as error:
                if isinstance(error, HearthError) and error.code == Code.CANCELLED:
                    raise
                verdict = Verdict("unchecked", reason=str(error))
            self._last = key, verdict
        return self._last[1]

    async def whole_suite(self, files: Sequence[str], *, only: bool = False) -> str:
        """The command that runs the tests among `files`. With `only`, it runs no others if that can be helped."""
        if only and (modules := list(filter(is_test_module, files))):
            return await self._ask_project(lambda project: project.only(modules))
        known = self._executor.settings.check or ("" if only else self._learned_suite)
        return known or await self._ask_project(lambda project: project.whole_suite(files))

    @property
    def _learned_suite(self) -> str:
        return self._executor.turn.briefing.experience.suite

    async def affected(self, path: str, ran: str) -> str:
        """The command for the tests that a change to this file could affect. Empty if `ran` runs all of them."""
        plan = await self._plan([Change(path, "changed", None, None)])
        checks = [check for check in plan.checks if not check.only_loads and check.command != ran]
        more = [check for check in checks if not check.targets or any(word not in ran for _, word in check.targets)]
        return " && ".join(f"({check.command})" if len(more) > 1 else check.command for check in more)

    def _changes(self) -> list[Change]:
        """Without folders, and without what test runs write."""
        entries = [entry for entry in self._executor.entries if entry.receipt.id not in self._commands]
        edited = {c.path for entry in entries if entry.receipt.exit_status is None for c in entry.receipt.changes}
        found = []
        for change in report.net_changes(entries):
            is_folder = os.path.isdir(self._root / change.path) or (change.kind == "deleted" and not change.before)
            # A package may be called `build` too, but a build seldom changes a source file that was there.
            is_source = change.kind != "created" and family_of(change.path) in ("python", "go", "rust")
            if not is_folder and (change.path in edited or is_source or not is_by_product(change.path)):
                found.append(change)
        return found

    def _unfinished_changes(self, ctx: ToolContext) -> list[Change]:
        return [
            Change(path, "changed" if before else "created", None, None)
            for path, before in states_before(ctx, self._unfinished).items()
            if os.path.isfile(self._root / path) and not is_by_product(path) and ".git" not in path.split("/")
        ]

    def _last_change(self, path: str) -> str:
        """Stands for the content of a file that has no hash."""
        receipts = [receipt for receipt in self._executor.receipts if receipt.id not in self._commands]
        return next(r.id for r in reversed(receipts) if any(change.path == path for change in r.changes))

    async def _verify(self, changes: Sequence[Change]) -> Verdict:
        if self._unfinished:
            self._earlier = await self._executor.toolbox.within("read_file", self._unfinished_changes)
            own = {change.path for change in changes}
            changes = [*changes, *(change for change in self._earlier if change.path not in own)]
        if command := self.command or self._executor.settings.check:
            return await self._judge(Check(command))
        plan = await self._plan(changes)
        verdicts = []
        for check in plan.checks:
            verdict = await self._judge(check)
            if verdict.state == "failed":
                return verdict
            verdicts.append(verdict)
        commands = "; ".join(verdict.command for verdict in verdicts)
        doubts = [verdict.reason for verdict in verdicts if verdict.state == "unchecked"]
        if plan.unreached:
            doubts.append(f"No test reaches {some_of(plan.unreached)}.")
        elif not verdicts:
            doubts.append(f"No test covers {some_of([change.path for change in changes])}.")
        if doubts and self._learned_suite and not plan.unreached and any(family_of(one.path) for one in changes):
            return await self._judge(Check(self._learned_suite))  # Hearth's own way to run the tests showed nothing
        if doubts:
            return Verdict("unchecked", commands, doubts[0])
        return Verdict("passed", commands, next((verdict.reason for verdict in verdicts if verdict.reason), ""))

    async def _plan(self, changes: Sequence[Change]) -> Plan:
        sources = [change.path for change in changes if family_of(change.path) and change.kind != "deleted"]
        reach = {}
        if len(sources) <= _MOST_TRACED:
            reach = {path: await every_reaching_test(self._executor.turn.call, path) for path in sources}
        return await self._ask_project(lambda project: project.plan([change.path for change in changes], reach))

    async def _ask_project(self, question: Callable[[Project], T]) -> T:
        def work(ctx: ToolContext) -> T:
            files = [entry.name for entry in survey(ctx.paths, ctx.check) if entry.kind in ("file", "link")]
            return question(Project(files, cache(partial(_text_of, ctx))))

        return await self._executor.toolbox.within("read_file", work)

    async def _judge(self, check: Check) -> Verdict:
        receipt = self._already_run(check.command) or await self.run(check.command)
        command = self._commands.get(receipt.id, check.command)
        now = self._results(check, receipt.output, failed=not receipt.ok)
        if receipt.refused:
            return Verdict("unchecked", command, "The check was not allowed to run.")
        if receipt.exit_status is None or (receipt.exit_status in _CANNOT_START and not now.failures):
            cause = receipt.output.strip().rpartition("\n")[2] or receipt.error
            return Verdict("unchecked", command, f"The check could not run: {cause[:200].rstrip('.')}.")
        hung = receipt.code == Code.DEADLINE
        ran_nothing = now.passed == 0 and not now.failures and not hung
        if ran_nothing and (receipt.ok or (receipt.exit_status == 5 and not self.command)):
            return Verdict("unchecked", command, "The check ran no test.")
        if receipt.ok:
            return Verdict("passed", command)
        if self.command:
            return _failed(command, now.failures, receipt, is_new=False)
        return await self._compare(check, command, receipt, now)

    async def _compare(self, check: Check, command: str, receipt: Receipt, now: Results) -> Verdict:
        hung = receipt.code == Code.DEADLINE
        selected = None if hung or receipt.seconds < _SLOW_SECONDS else _selecting(check, command, now.failures)
        if selected:
            ran = await self._baseline(selected, selected.command)
        else:
            ran = await self._baseline(check, command, receipt.seconds if hung else None)
        if ran and ran.stopped and hung:
            return Verdict("unchecked", command, "The check runs out of time, as it did before the change.")
        if ran is None or ran.stopped:
            return _failed(command, now.failures, receipt, is_new=False)
        if hung or not (ran.status or now.failures):
            return _failed(command, now.failures, receipt, is_new=True)
        before = self._results(check, ran.output, failed=bool(ran.status))
        return await self._weigh(check, command, receipt, now, before, ran.status)

    async def _weigh(
        self, check: Check, command: str, receipt: Receipt, now: Results, before: Results, status_before: int
    ) -> Verdict:
        new = _newly(now, before)
        alone = await self._run_alone(check, command, new)
        # A second look at the whole run, where old failures may have hidden new ones or a test's order may matter.
        if (not new and now.partial) or alone == {}:
            again = await self._in_copy(command, before_turn=False)
            earlier = await self._baseline(check, command)
            if again and earlier and not (again.stopped or earlier.stopped):
                second, before = (self._results(check, one.output, failed=bool(one.status)) for one in (again, earlier))
                if new:
                    alone = second.failures
                else:
                    now = second
                new = _newly(now, before)
            else:
                alone = None
        if alone is not None:
            flaky = {_test_of(name) for name in now.failures.keys() ^ alone.keys()}
            doubtful = [name for name in new if _test_of(name) not in map(_test_of, before.failures)]
            new = {name: broken for name, broken in new.items() if _test_of(name) not in flaky}
            if doubtful and not new:
                return Verdict("unchecked", command, f"Only some runs fail: {some_of(doubtful)}.")
            self._confirmed |= set(map(_test_of, new))
        if new:
            return _failed(command, new, receipt, is_new=True)
        if not now.failures and (before.failures or status_before != receipt.exit_status):
            return _failed(command, {}, receipt, is_new=True)  # it no longer gets as far as it did
        if not now.failures or check.only_loads:
            return Verdict("unchecked", command, "The check fails, as it did before the change.")
        old = f"{some_of(list(now.failures))} failed before the change too"
        if now.partial or now.passed == 0 or (now.passed is None and any(now.failures.values())):
            return Verdict("unchecked", command, f"The tests show nothing about the change: {old}.")
        count = "1 test" if len(now.failures) == 1 else f"{len(now.failures)} tests"
        return Verdict("passed", command, f"{count} failed before the change too: {some_of(list(now.failures))}.")

    async def _run_alone(self, check: Check, command: str, failures: Failures) -> Failures | None:
        """What fails when a few suspect tests run again, since they may be flaky. None if there is no such doubt."""
        tests = set(map(_test_of, failures))
        is_sure = any(failures.values()) or len(tests) > _MOST_SUSPECTS or self._confirmed & tests
        if is_sure or not (selected := _selecting(check, command, failures)):
            return None
        ran = await self._in_copy(selected.command, before_turn=False)
        if not ran or ran.stopped or ran.status not in (0, 1):
            return None
        found = self._results(check, ran.output, failed=bool(ran.status)).failures
        return {name: broken for name, broken in found.items() if _test_of(name) in tests}

    def _results(self, check: Check, output: str, *, failed: bool) -> Results:
        results = read_results(output.replace(f"file://{self._root}/", "").replace(f"{self._root}/", ""))
        if failed and check.only_loads and not results.failures:
            last_line = re.sub(r":\d+:\d+:", ":", output.strip().rpartition("\n")[2].replace(f"{self._root}/", ""))
            return results._replace(failures={last_line[:200]: True} if shows_a_slip(output) else {})
        return results

    def _already_run(self, command: str) -> Receipt | None:
        """A model's own run of this very command, if nothing has changed since."""
        for entry in reversed(self._executor.entries):
            receipt: Receipt = entry.receipt
            if any(receipt.exit_status is None or not is_by_product(change.path) for change in receipt.changes):
                return None
            if receipt.tool == "shell" and entry.arguments == {"command": command} and receipt.ok:
                return receipt
        return None

    async def _baseline(self, check: Check, command: str, seconds: float | None = None) -> Ran | None:
        """How the command went before the turn. None if that cannot be learnt."""
        changes = [*self._earlier, *report.net_changes(self._executor.entries)]
        created = {change.path for change in changes if change.kind == "created"}
        if check.targets and all(path in created for path, _ in check.targets):
            return Ran(0, "")
        # A runner that is given a file which does not exist runs nothing at all.
        for path, word in check.targets or [(path, path) for path in created if is_test_module(path)]:
            if path in created:
                command = re.sub(rf" {re.escape(shlex.quote(word))}(?= |$)", "", command)
        if command not in self._baselines:
            self._baselines[command] = await self._in_copy(command, seconds, before_turn=True)
        return self._baselines[command]

    async def _in_copy(self, command: str, seconds: float | None = None, *, before_turn: bool) -> Ran | None:
        def work(ctx: ToolContext) -> Ran:
            turns = [*self._unfinished, ctx.session.turn_id] if before_turn else []
            return run_in_copy(ctx, command, seconds or ctx.settings.tools.timeout_seconds, without=turns)

        try:
            with self._executor.turn.states.during("verifying"):
                ran = await self._executor.toolbox.within("shell", work)
        except (HearthError, OSError) as error:
            if isinstance(error, HearthError) and error.code == Code.CANCELLED:
                raise
            return None
        return None if ran.status in _CANNOT_START else ran


def _text_of(ctx: ToolContext, name: str) -> str:
    ctx.check()
    path = real(ctx.paths.workspace / name)
    try:
        if not ctx.paths.inside(path) or ctx.paths.private(path) or not path.is_file():
            return ""
        with path.open("rb") as file:
            return file.read(_LARGEST_READ_BYTES).decode("utf-8-sig", errors="replace")
    except OSError:
        return ""


def _selecting(check: Check, command: str, failures: Failures) -> Check | None:
    """A pytest command for these failures alone. It selects by `-k`, since the id of a new test would be an error."""
    files = sorted({name.partition("::")[0] for name in failures})
    tests = sorted({_test_of(name).rpartition("::")[2] for name in failures if "::" in name})
    if not command.startswith(PYTEST) or not files or len(tests) > _MOST_SELECTED:
        return None
    if not all(map(is_test_module, files)) or not all(test.isidentifier() for test in tests):
        return None
    selection = f"-k {shlex.quote(' or '.join(tests))}" if tests else "--collect-only"
    return Check(f"{check.program} {selection}", tuple((path, path) for path in files))


def _test_of(name: str) -> str:
    """Without its parameters."""
    return name.partition("[")[0]


def _newly(now: Results, before: Results) -> Failures:
    return {name: broken for name, broken in now.failures.items() if name not in before.failures}


def _failed(command: str, failures: Failures, receipt: Receipt, *, is_new: bool) -> Verdict:
    """`is_new` says that things are known to have been better before the turn."""
    names, now = list(failures), "now " if is_new else ""
    if receipt.code == Code.DEADLINE:
        reason = f"The check {now}hangs, and was stopped after {receipt.seconds:.0f} s."
    elif names:
        reason = f"The check {now}fails: {some_of(names)}."
    else:
        reason = f"The check {now}fails with status {receipt.exit_status}."
    broken = any(failures.values()) if failures else shows_a_slip(receipt.output)
    return Verdict("failed", command, reason, names, broken, receipt)
