"""The steps that run something, and repair what it shows: `fix`, `run`, and the check after an edit."""

import re
from collections.abc import Callable, Sequence

from hearth.bus.messages.tools import Receipt
from hearth.services.agent.context.fences import fenced
from hearth.services.agent.review.diff_review import Finding
from hearth.services.agent.task.roles.table import WORDS
from hearth.services.agent.work.task import Task
from hearth.services.agent.tools import syntax
from hearth.services.agent.wording import sentence
from hearth.services.agent.task import report
from hearth.services.agent.task.checks import Checks, run_command
from hearth.services.agent.edit import regions
from hearth.services.agent.edit.generate import Files
from hearth.services.agent.work.coding.editing import edit
from hearth.services.agent.repair.failures import read_failure
from hearth.services.agent.repair.repairer import Repairer, without_wrong_tests
from hearth.services.agent.edit.rewriting import rewritten
from hearth.services.agent.repair.uncommitted import uncommitted
from hearth.services.agent.work.cues import cue
from hearth.services.agent.task.executor import Stopped
from hearth.services.agent.work.planning.offers import describes_the_fault
from hearth.services.lib.syntax.languages import is_test

_SHOWN_LINES = 60
_LONGEST_AIM = 400
_MOST_HEEDED = 3


class Surprise(Exception):
    """A step did not go as the plan took for granted. Another plan may do."""


class Proving:
    def __init__(self, files: Files, task: Task, checks: Checks, aim_of: Callable[[str], list[str]]) -> None:
        self._files, self._task, self._checks, self._aim_of = files, task, checks, aim_of
        self._turn, self._scope = files.turn, files.scope

    async def fix(self, command: str) -> None:
        task, scope, files = self._task, self._scope, self._files
        paths, reported = scope.paths(task.asked), read_failure(task.error, scope.files)
        if missing := [path for path in paths if not scope.exists(path)]:
            raise Stopped(scope.missing(missing[0]))
        targets = [path for path in paths if not is_test(path)] or [places[0] for places in scope.defined.values()]
        traced = [frame.path for frame in reported.frames]
        command = command or await self._showing(targets, traced, [path for path in paths + traced if is_test(path)])
        receipt = await self._checks.run(command) if command else None
        # A script that wants arguments or a server fails here for another reason than the one reported.
        kind = reported.message.partition(":")[0] if reported.frames and "Error:" in reported.message else ""
        if receipt and not receipt.ok and (kind in receipt.output or receipt.exit_status is None):
            aim = sentence(task.clauses, task.text)[:_LONGEST_AIM] if describes_the_fault(task, scope) else ""
            recent = [] if files.touched else await uncommitted(files.executor.toolbox)
            await Repairer(files, self._checks, aim, recent=recent).mend(self._checks.command, receipt)
        elif targets or traced:  # nothing shows the fault, so the user's words must do
            self._checks.forget()
            name = await files.function_at(*reported.frames[0]) if traced else ""
            said = [f"Fix this error in {name or 'the code'}: {reported.message}"] * bool(task.error)
            await edit(files, (traced or targets)[0], said or list(task.clauses))
            if receipt:
                self._turn.notice(f"`{command}` did not show the fault, so it cannot show that it is gone.")
        elif receipt:
            self._turn.say_apart("The check passes already, so there was nothing to fix.")
        else:
            raise Stopped("Hearth found no test or script that shows the fault. Name a command, a file or a function.")

    async def _showing(self, targets: list[str], traced: list[str], tests: list[str]) -> str:
        """The command that should show the fault."""
        script = run_command(targets[0]) if targets else ""
        if traced and not tests and run_command(traced[-1]):
            return run_command(traced[-1])
        if script and "tests" not in self._task.wants and cue("crashes", self._task.asked):
            return script
        return await self._checks.whole_suite(tests or self._scope.files, only=bool(tests)) or script

    async def verify(self) -> None:
        if failed := await self._checks.after_changes():
            if failed.refused:
                self._turn.notice("The change is unchecked, because its check was not allowed to run.")
            else:
                await self._mend(failed)

    async def _mend(self, failed: Receipt) -> None:
        """Only what the model wrote in this turn is its to repair."""
        files, written = self._files, list(self._files.touched)
        if not written:
            raise Stopped(f"`{self._checks.command}` fails after the change.")
        failed = await without_wrong_tests(files, self._checks, failed) or failed
        mender = Repairer(files, self._checks, sentence(self._aim_of(written[-1]), self._task.text), written)
        mender.avoided |= set(files.originals.items())  # undoing the change would pass too
        await mender.mend(self._checks.command, failed)

    async def heed(self, findings: Sequence[Finding], *, with_request: bool = True) -> bool:
        """Rewrite what a reviewer faults, and keep that unless the check then fails. Returns whether it was kept."""
        files, checks, texts = self._files, self._checks, dict[str, tuple[str, str]]()
        last = checks.last
        # From the end, so that the lines of the other findings stay where they are.
        for finding in sorted((one for one in findings if one.path), key=lambda one: -one.line)[:_MOST_HEEDED]:
            path = finding.path
            if files.executor.steps_left <= _MOST_HEEDED + 2 or (text := await files.executor.peek(path)) is None:
                continue  # taking it back must never run out of steps
            files.executor.next_step()
            region = regions.around(finding.line - 1, text, syntax.symbols_of(path, text))
            request = sentence(self._aim_of(path), self._task.text) * with_request
            try:
                new = await rewritten(
                    files, path, text, region, WORDS["fix"].format(request=request, finding=finding.text).strip()
                )
            except Stopped:
                continue
            if new != files.originals.get(path):
                await files.change(path, text, new)
                texts[path] = texts.get(path, (text,))[0], new
        if not texts or not (await checks.after_changes() and checks.failing):
            return bool(texts)
        for path, (old, new) in texts.items():
            files.executor.next_step()
            await files.change(path, new, old)
        self._turn.notice(f"What was changed for the reviewer made `{checks.command}` fail, and was taken back.")
        if last:
            checks.adopt(checks.command, last)
        return False

    async def tell_what_is_untested(self) -> None:
        """Tests that pass say nothing of a new function that none of them calls."""
        files = self._files
        commands = [str(e.arguments["command"]) for e in files.executor.entries if e.receipt.tool == "shell"]
        if files.touched and not commands:
            self._turn.notice("No test was run on what the model wrote, so read it before you rely on it.")
        elif files.touched and not any(map(is_test, files.touched)):
            texts = [text for path, text in files.originals.items() if path in files.touched]
            new = [
                name for name in files.touched_names if not any(re.search(rf"\b{re.escape(name)}\b", t) for t in texts)
            ]
            tests = [path for path in self._scope.files if is_test(path) and path in commands[-1]]
            tested = "\n".join([await files.executor.peek(path) or "" for path in tests])
            if tests and (unused := [name for name in new if name not in tested]):
                self._turn.notice(f"No test uses {', '.join(unused)}, so read it before you rely on it.")

    async def run_tests(self, named: Sequence[str]) -> None:
        if not (command := await self._checks.whole_suite(named or self._scope.files, only=bool(named))):
            raise Stopped("Hearth found no tests here. Name the command that runs them, or set agent.check.")
        await self.run(command, by_the_model=False)

    async def run(self, command: str, *, by_the_model: bool) -> None:
        receipt = await self._checks.run(command, as_check=False)
        ran = receipt.exit_status is not None
        if ran and not receipt.ok and read_failure(receipt.output, self._files.touched).frames:
            self._checks.adopt(command, receipt)
            await self._mend(receipt)
            receipt = self._checks.last or receipt
        if ran and not receipt.ok and by_the_model:
            raise Surprise(f"`{command}` failed: {report.tail(receipt.output, 3) or receipt.error}")
        if receipt.output.strip() and (receipt.ok or receipt is not self._checks.last):
            self._turn.say_apart(fenced("", report.tail(receipt.output, _SHOWN_LINES)))
        if not receipt.ok:
            raise Stopped(receipt.error)
