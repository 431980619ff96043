"""Plan, then execute: how a small model gets work done."""

import re
import shlex
from collections.abc import Sequence

from hearth.bus.messages.agent import Planned
from hearth.bus.messages.tools import Receipt
from hearth.configs.errors import Code
from hearth.services.agent.fences import fenced
from hearth.services.agent.shipped import WORK
from hearth.services.agent.task import Task
from hearth.services.agent.tools.document import lines_of
from hearth.services.agent.tools.tool import Tool
from hearth.services.agent.wording import sentence, verb_kind
from hearth.services.agent.work import report
from hearth.services.agent.work.approval import approve_plan, is_plan_mode
from hearth.services.agent.work.checks import Checks, run_command
from hearth.services.agent.work.coding import refactoring
from hearth.services.agent.work.coding.coder import Files
from hearth.services.agent.work.coding.editing import edit
from hearth.services.agent.work.coding.failures import read_failure
from hearth.services.agent.work.coding.mending import Mender, without_wrong_tests
from hearth.services.agent.work.coding.rewriting import NoChange
from hearth.services.agent.work.coding.writing import write
from hearth.services.agent.work.desk import Desk, Stopped
from hearth.services.agent.work.git_steps import Git, done
from hearth.services.agent.work.planning import file_sets
from hearth.services.agent.work.planning.aims import aim_for
from hearth.services.agent.work.planning.offers import describes_the_fault, menu_for
from hearth.services.agent.work.planning.planner import make_plan
from hearth.services.agent.work.planning.scope import Scope
from hearth.services.agent.work.planning.steps import EACH, Step
from hearth.services.agent.work.tool_steps import arguments_for
from hearth.services.lib.redact import redact
from hearth.services.lib.syntax.languages import is_test

_SHOWN_LINES = 60
_READ_CHARACTERS = 2400  # of one file, for the model; a longer one is read as its outline
_LOOKS = {"history": "git_log", "status": "git_status", "diff": "git_diff"}


class Surprise(Exception):
    """A step did not go as the plan took for granted. Another plan may do."""


class PlannedWork:
    def __init__(self, desk: Desk, task: Task, checks: Checks, tools: Sequence[Tool], record: list[str]) -> None:
        self._desk, self._stage, self._task, self._checks = desk, desk.stage, task, checks
        self._tools = {tool.name: tool for tool in tools}
        self._record = record
        self._scope = Scope(desk, task)
        self._git = Git(desk, task, self._scope)
        self._plan: list[Step] = []
        self._found: list[str] = []
        self._learned: list[tuple[str, str]] = []  # for the answer: where each text came from, and the text
        self._originals: dict[str, str] = {}

    async def run(self) -> bool:
        """False if the request has no step to it."""
        stage, scope = self._stage, self._scope
        stage.states.enter("planning")
        if self._task.is_work:
            await scope.look()
        self._files = Files(self._desk, scope)
        menu = menu_for(self._task, scope, list(self._tools))
        tried: list[Step] = []
        surprise = ""
        for _ in range(self._desk.settings.replans + 1):
            stage.states.enter("planning")
            self._plan = await make_plan(stage, self._task, scope, menu, surprise, tried)
            if surprise and not any(one.verb == tried[-1].verb for one in self._plan):
                break
            if not any(one.verb != "answer" for one in self._plan):
                if self._task.changes:
                    raise Stopped("Hearth found no step for that. Name the file to change, or the command to run.")
                return False
            stage.emit(Planned(list(map(str, self._plan))))
            if is_plan_mode(stage) and self._task.changes:
                await approve_plan(stage, list(map(str, self._plan)))
            try:
                await self._execute(tried)
                return True
            except Surprise as caught:
                surprise = str(caught)
        raise Stopped(surprise)

    async def _execute(self, tried: list[Step]) -> None:
        self._stage.states.enter("executing")
        for at, step in enumerate(self._plan):
            if step.verb in ("stage", "commit"):
                await self._verify()
            tried.append(step)
            for target in self._found if step.target == EACH and step.verb in ("edit", "read") else [step.target]:
                self._desk.next_step()
                await self._take(step, target, self._plan[at + 1 :])
            self._record.append(str(step))
        await self._verify()

    async def _take(self, step: Step, target: str, later: Sequence[Step]) -> None:
        desk, files, task = self._desk, self._files, self._task
        match step.verb:
            case "mkdir":
                done(await desk.run("make_folder", path=target))
            case "write":
                await write(files, task, target, sentence(self._aim(target), task.text))
            case "edit":
                files.in_bulk = step.target == EACH
                await self._edit(target, self._aim(target))
            case "fix":
                await self._fix(target)
            case "rename":
                named = [path for path in self._scope.paths(task.asked) if self._scope.exists(path)]
                await refactoring.rename(files, target, step.words[1], named)
            case "merge" | "relocate":
                await refactoring.merge(files, *step.words)
            case "move":
                await refactoring.move(files, *step.words)
            case "delete":
                if paths := self._found if target == EACH else [target]:
                    done(
                        await desk.run(
                            "shell", command=shlex.join(["rm", *["-r"] * (target in self._scope.folders), "--", *paths])
                        )
                    )
            case "run" | "test":
                await self._run(target or await self._suite())
            case "find" | "pick":
                await self._choose(step, later)
            case "init":
                await self._git.init(target)
            case "branch":
                await self._git.branch(target)
            case "stage":
                await self._git.stage()
            case "commit":
                await self._git.commit(target)
            case "look":
                self._learn(target, done(await desk.run(_LOOKS[target])).output or "Nothing.", later)
            case "read":
                await self._read(target, later)
            case "tool":
                await self._use(self._tools[target])
            case "answer":
                await self._answer()

    def _aim(self, path: str) -> list[str]:
        planned = [one.target for one in self._plan if one.verb in ("write", "edit")]
        if path not in planned:
            return [
                clause for clause in aim_for(self._task, self._scope, path, [path]) if verb_kind(clause) != "looking"
            ]
        return aim_for(self._task, self._scope, path, planned)

    async def _edit(self, path: str, aim: list[str]) -> None:
        self._originals.setdefault(path, await self._desk.peek(path) or "")
        try:
            await edit(self._files, path, aim)
        except NoChange:
            is_last_hope = (
                path == self._found[-1] and not report.net_changes(self._desk.entries) if self._found else True
            )
            if not self._files.in_bulk or is_last_hope:
                raise
            self._stage.say_apart(f"The model found nothing to change in {path}.")

    async def _suite(self) -> str:
        if not (command := await self._checks.whole_suite(self._scope.files)):
            raise Stopped("Hearth found no tests here. Name the command that runs them, or set agent.check.")
        return command

    async def _fix(self, command: str) -> None:
        task, scope = self._task, self._scope
        paths = scope.paths(task.asked)
        targets = [path for path in paths if not is_test(path)] or [places[0] for places in scope.defined.values()]
        if missing := [path for path in paths if not scope.exists(path)]:
            raise Stopped(scope.missing(missing[0]))
        frames = read_failure(task.error, scope.files).frames
        tests = [path for path in [*paths, *(frame.path for frame in frames)] if is_test(path)]
        if not command and frames and not tests:
            command = run_command(frames[-1].path)
        if (
            not command
            and targets
            and "tests" not in task.wants
            and re.search(r"(?i)\bcrash|\brun|error|traceback", task.asked)
        ):
            command = run_command(targets[0])
        command = (
            command
            or await self._checks.whole_suite(tests or scope.files, only=bool(tests))
            or (run_command(targets[0]) if targets else "")
        )
        receipt = await self._checks.run(command) if command else None
        if receipt and not receipt.ok:
            aim = sentence(task.clauses, task.text)[:400] if describes_the_fault(task, scope) else ""
            await Mender(self._files, self._checks, aim).mend(self._checks.command, receipt)
        elif targets or frames:  # nothing shows the fault, so the user's words must do
            self._checks.forget()
            name = await self._files.function_at(*frames[0]) if frames else ""
            said = (
                [f"Fix this error in {name or 'the code'}: {read_failure(task.error, ()).message}"]
                if task.error
                else []
            )
            await self._edit(frames[0].path if frames else targets[0], [*said, *task.clauses])
        elif receipt:
            self._stage.say_apart("The check passes already, so there was nothing to fix.")
        else:
            raise Stopped("Hearth found no test or script that shows the fault. Name a command, a file or a function.")

    async def _verify(self) -> None:
        if failed := await self._checks.after_changes():
            if failed.code in (Code.DECLINED, Code.BLOCKED):
                self._stage.notice("The change is unchecked, because its check was not allowed to run.")
            else:
                await self._mend(failed)

    async def _mend(self, failed: Receipt) -> None:
        """Only what the model wrote in this turn is its to repair."""
        if not self._files.touched:
            raise Stopped(f"`{self._checks.command}` fails after the change.")
        if pruned := await without_wrong_tests(self._files, self._checks, failed):
            failed = pruned
        mender = Mender(
            self._files,
            self._checks,
            sentence(self._aim(list(self._files.touched)[-1]), self._task.text),
            list(self._files.touched),
        )
        mender.avoided |= set(self._originals.items())
        await mender.mend(self._checks.command, failed)

    async def _run(self, command: str) -> None:
        is_chosen = not any(
            command in (self._task.text, run_command(p)) or command in self._task.text for p in ["", *self._scope.files]
        )
        receipt = await self._checks.run(command, as_check=False)
        blamed = {frame.path for frame in read_failure(receipt.output, self._files.touched).frames}
        if not receipt.ok and receipt.exit_status is not None and blamed:
            self._checks.adopt(command, receipt)
            await self._mend(receipt)
            receipt = self._checks.last or receipt
        if (
            not receipt.ok
            and receipt.exit_status is not None
            and is_chosen
            and any(one.verb == "run" for one in self._plan)
        ):
            raise Surprise(f"`{command}` failed: {report.tail(receipt.output, 3) or receipt.error}")
        if receipt.output.strip():
            self._stage.say_apart(fenced("", report.tail(receipt.output, _SHOWN_LINES)))
        if not receipt.ok:
            raise Stopped(receipt.error)

    async def _choose(self, step: Step, later: Sequence[Step]) -> None:
        if step.verb == "find":
            self._found = [
                path for path in await file_sets.find(self._desk, *step.words) if not self._scope.is_protected(path)
            ]
            if not self._found:
                self._stage.say_apart(f"No file matches {' and holds '.join(step.words)}.")
            elif not later:
                listed = report.tail("\n".join(self._found), 200)
                self._stage.say_apart(f"{listed}\n\n{len(self._found)} file{'s' * (len(self._found) > 1)}.")
        elif self._found:
            best, measure = await file_sets.pick(self._desk, self._scope, self._found, step.target)
            self._found = [best]
            self._stage.say_apart(f"The {step.target} file is {best}{measure}.")
            self._stage.record(focus=[best])

    def _learn(self, source: str, text: str, later: Sequence[Step]) -> None:
        if any(one.verb == "answer" for one in later):
            self._learned.append((source, text[:_READ_CHARACTERS]))
        else:
            lines = lines_of(text)
            more = f"[{len(lines) - 200:,} more lines]" * (len(lines) > 200)
            self._stage.say_apart(fenced(source, "".join(lines[:200]) + more))

    async def _read(self, path: str, later: Sequence[Step]) -> None:
        text = await self._files.read(path)
        self._stage.record(focus=[path])
        if re.search(r"(?i)\b(?:how many|count)\b", self._task.asked):
            self._stage.say_apart(f"{path} has {len(lines_of(text)):,} lines and {len(text.split()):,} words.")
            return
        if len(text) > _READ_CHARACTERS and any(one.verb == "answer" for one in later):
            outline = done(await self._desk.run("summarize_file", path=path)).output
            text = f"{outline[: _READ_CHARACTERS * 2 // 3]}\n\nIt starts:\n{text}"
        self._learn(path, redact(text), later)

    async def _use(self, tool: Tool) -> None:
        error = ""
        for _ in range(2):
            arguments = await arguments_for(self._stage, tool.spec, self._task.text, error)
            receipt = await self._desk.run_for_model(tool.name, arguments)
            if receipt.ok or receipt.code != Code.USAGE:
                break
            error = receipt.error
        self._learned.append((f"The result of {tool.name}", done(receipt).output[:_READ_CHARACTERS]))

    async def _answer(self) -> None:
        """Each text is read apart, so that the prompt stays small however many there are."""
        stage = self._stage
        for source, text in self._learned:
            is_file = source in self._scope.files
            if not is_file and len(text) < 200:
                stage.say_apart(text)  # a short result says it best, and a model could only get it wrong
                continue
            request = WORK["answer"]["summary"] if is_file and "answer" in self._task.wants else self._task.text
            prompt = WORK["answer"]["prompt"].format(
                source=source, text=fenced(source if is_file else "", text), request=request
            )
            stage.say_apart(
                f"{source}: " * (len(self._learned) > 1)
                + (await stage.complete(stage.with_notes(prompt), 160, shown=True)).text.strip()
            )
