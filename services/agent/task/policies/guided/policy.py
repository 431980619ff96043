"""Takes a plan's steps in turn, and accounts for each."""

import re
from collections.abc import Sequence

from hearth.bus.messages.agent import Part, Planned
from hearth.services.agent.context.fences import blocks_of
from hearth.services.agent.context.turn_context import StepFailed
from hearth.services.agent.context.words import NAMES_A_TEST, commands_in
from hearth.services.agent.edit import bulk, pinned_texts, refactoring
from hearth.services.agent.edit.generate import Request
from hearth.services.agent.edit.places import is_prose, is_settings
from hearth.services.agent.edit.settings_edits import with_value_set
from hearth.services.agent.edit.values import values_in
from hearth.services.agent.edit.workspace import Workspace, done
from hearth.services.agent.review.diff_review import Finding
from hearth.services.agent.task import report
from hearth.services.agent.task.executor import ToolExecutor
from hearth.services.agent.task.loop import Roles
from hearth.services.agent.task.order import Offer, Order, Step
from hearth.services.agent.task.policies.approval import Amended, approve_plan, is_plan_mode
from hearth.services.agent.task.policies.guided import files, fixing, formatting, tools
from hearth.services.agent.task.policies.guided.commands import Commands
from hearth.services.agent.task.policies.guided.edits import Edits
from hearth.services.agent.task.policies.guided.git import Git
from hearth.services.agent.task.policies.guided.history import History
from hearth.services.agent.task.policies.guided.plan import Planner
from hearth.services.agent.task.policies.guided.vetting import EDITS, resolves
from hearth.services.agent.task.verifier import Verdict, Verifier
from hearth.services.agent.tools.locate.failures import read_failure
from hearth.services.agent.tools.subjects import summary_of
from hearth.services.lib.syntax.languages import is_test

_BY_THE_MODEL = (*EDITS, "create")
_COMMITS = ("commit", "amend")
_COMMAND_STARTS = {"run": "", "git": "git", "branch": "git switch -c", "tag": "git tag"}
_MOST_PINNING = 8  # so many tests may pin what was asked to change; if more fail, the change is wrong
_SECOND_TRIES = 2  # at a step whose code does not load or run


class Guided:
    def __init__(
        self, executor: ToolExecutor, verifier: Verifier, order: Order, roles: Roles | None, role_names: Sequence[str]
    ) -> None:
        self._executor, self._turn, self._verifier = executor, executor.turn, verifier
        self._roles = roles
        self._role_names = role_names if executor.turn.call.context.settings.roles.depth > executor.depth else ()
        self._workspace = Workspace(executor)
        self._take_on(order)
        self._steps: list[Step] = []
        self._marks: dict[int, int] = {}  # by step, how many changes had been made before it
        self._changing: set[int] = set()  # the steps that changed a file
        self._adding: set[int] = set()  # those that added a definition
        self._own: list[str] = []  # the files that they changed
        self._doubt = ""  # about the first step, which then waits for a yes
        self._failure = ""  # of the step at `done`
        self._has_constraints = self._announced = self._checked = self._passed = False
        self._tries = _SECOND_TRIES
        self._tentative: tuple[int, str] | None = None  # changes that must pass: where they begin, and what they are
        self._has_updated_tests = False
        self._formatted = self._workspace.history[-1:]  # the last change that the formatter has seen
        self.done = 0
        self.offered = False

    def _take_on(self, order: Order) -> None:
        executor, workspace, self._order = self._executor, self._workspace, order
        self._edits, self._git = Edits(workspace, order), Git(executor, workspace, order)
        self._history = History(executor, order)
        self._commands = Commands(executor, workspace, self._verifier, order)

    @property
    def places(self) -> list[tuple[str, str]]:
        return [*self._edits.places, *((path, "") for path in self._own if path not in dict(self._edits.places))]

    @property
    def carried_out(self) -> list[str]:
        return [str(step) for step in self._steps[: self.done]]

    async def prepare(self) -> bool:
        """Make the plan. False if the order has no step."""
        order, workspace = self._order, self._workspace
        await workspace.list_files()
        if order.steps:
            steps = [await resolves(workspace, step) for step in order.steps]
            self._steps = [step for step in steps if step] if all(steps) else []
        elif order.command:
            self._steps = [Step("run", (), order.text)]
        elif tool := await tools.choose_tool(self._executor, order.text, order.tools):
            self._steps = [Step("tool", (tool,))]
        elif order.looks:
            self._steps = [] if order.only_tools else [Step("run", (), order.text)]
        elif order.agreed and not order.offered and (blocks := blocks_of(order.shown)):
            self._steps = [Step("apply", (), f"the {blocks[0].language or 'code'} that was shown")]
        else:
            await self._plan()
        self.done = min(order.done, max(len(self._steps) - 1, 0))
        if not any(step.verb in ("fix", "run", "create") for step in self._steps):
            quoted = [one for one in commands_in(order.text) if f"`{one}`" in order.text]
            is_about_prose = any(map(is_prose, workspace.files_hinted(order.text)[:1]))
            self._verifier.command = quoted[0] if quoted and not is_about_prose else ""
        return bool(self._steps)

    async def _plan(self) -> None:
        self._turn.states.enter("planning")
        planner = Planner(
            self._workspace, self._git, self._order, self._role_names, is_delegated=self._executor.depth > 0
        )
        self._steps, self._has_constraints = await planner.steps(), planner.has_constraints
        self._doubt, self._edits.reading = planner.doubt, planner.reading

    async def act(self) -> bool:
        if not self._announced:
            await self._announce()
        if self._failure or self.done == len(self._steps):
            return False
        step = self._steps[self.done]
        if step.verb in _COMMITS and not self._checked:
            return False
        self._checked = False
        if await self._attempt(self.done):
            self.done += 1
        return True

    async def _announce(self) -> None:
        self._announced = True
        self._turn.states.enter("planning")
        while words := await self._amendment():
            order = self._order
            text, english = (f"{one}. {words}" if one else "" for one in (order.text.rstrip(". "), order.english))
            self._take_on(order._replace(text=text, english=english, steps=(), command="", done=0, amended=True))
            self.done = 0
            await self._plan()
        self._turn.states.enter("executing")
        try:
            await files.restore(self._executor, self._workspace, self._order.take_back)
        except StepFailed as failure:
            self._failure = str(failure)
        self._workspace.history.clear()
        if any(step.verb in _COMMITS for step in self._steps[self.done + 1 :]):
            await self._git.note_the_start()

    async def _amendment(self) -> str:
        """Show the plan. Returns what the user wants otherwise in it, if they are asked."""
        lines = [str(step) for step in self._steps[self.done :]]
        self._turn.emit(Planned(lines))
        try:
            if is_plan_mode(self._turn) and not self._order.looks:
                await approve_plan(self._turn, lines)
        except Amended as amended:
            return amended.words
        return ""

    async def _attempt(self, index: int, flaw: str = "") -> bool:
        start, known = len(self._executor.entries), self._edits.additions
        self._marks[index] = len(self._workspace.history)
        try:
            if self._doubt and not index:
                self._order.require_yes(self._doubt)
            await self._take(self._steps[index], flaw)
        except StepFailed as failure:
            self._failure, self.offered = str(failure), isinstance(failure, Offer)
            self._turn.say_apart(report.excerpt(failure.output))
            return False
        if self._edits.additions > known:
            self._adding.add(index)
        if (check := self._verifier.command) and any(
            new.count(check) > (old or "").count(check) for _, old, new in self._workspace.history
        ):
            self._verifier.command = ""  # it was text to write, and no check to run
        entries = [entry for entry in self._executor.entries[start:] if not self._verifier.has_run(entry.receipt)]
        if changed := [change.path for change in report.net_changes(entries) if change.after or change.before]:
            self._changing.add(index)
            if not entries[-1].summary.startswith("git "):
                self._own += changed
        return True

    def _request(self, step: Step, flaw: str) -> Request:
        has_others = self._has_constraints or sum(one.verb not in _COMMITS for one in self._steps) > 1
        has_others = has_others or any(one.verb in _COMMITS and one.arguments for one in self._steps)
        whole = "\n".join(filter(None, [self._order.earlier, self._order.text, self._order.english]))
        if has_others:
            return Request(whole, step.text, flaw)
        return Request(whole, flaw=flaw, english=self._order.english, listed=step.text)

    async def _take(self, step: Step, flaw: str) -> None:
        workspace, order, request = self._workspace, self._order, self._request(step, flaw)
        match step.verb, step.arguments:
            case "fix" | "edit", _ if self._roles and self._roles.findings:
                findings, self._roles.findings = self._roles.findings, []
                if not await self._edits.rework(findings):
                    raise StepFailed("The model made no sound change for what the reviewer found.")
            case "fix", _:
                if not await fixing.fix(workspace, self._verifier, order):
                    await self._edits.take(step._replace(verb="edit"), request)
            case verb, _ if verb in _BY_THE_MODEL:
                await self._edits.take(step, request, warm=bool(flaw))
            case "apply", _:
                await self._apply(request)
            case "set", (key, value, path):
                text = await workspace.read(path)
                await workspace.change(path, text, with_value_set(path, text, key, value) or text)
            case "replace", (old, new, *place):
                scope = [path for path in workspace.files if not place or f"{path}/".startswith(f"{place[0]}/")]
                await bulk.replace(workspace, old, new, scope)
            case "rename", (old, new, "in", function):
                await refactoring.rename_local(workspace, old, new, function)
            case "rename", (old, new, *place):
                await refactoring.rename(workspace, old, new, place or workspace.files_named(order.text))
            case "merge", (name, *home):
                named = workspace.files_named(order.text)
                await refactoring.merge(workspace, name, *(home or (named if len(named) == 1 else ())))
            case "move", (source, destination):
                await refactoring.move(workspace, source, destination)
            case "mkdir", (folder,):
                done(await self._executor.run("make_folder", path=folder))
            case "delete", written:
                for one in written:
                    await files.delete(workspace, one, order)
            case "discard", _:
                await self._git.discard()
            case "restore", _:
                await self._git.restore()
            case "init", (folder,):
                await self._git.init(folder)
            case "revert", _:
                await self._history.revert()
            case "pick", _:
                await self._history.pick()
            case "uncommit", _:
                await self._history.uncommit()
            case "squash", _:
                await self._history.squash()
            case "commit", given:
                await self._git.commit("".join(given), list(dict.fromkeys(self._own)))
            case "amend", given:
                message = await self._history.amended_message("".join(given))
                await self._git.commit(message, list(dict.fromkeys(self._own)), amend=True)
            case "stash", _:
                await self._git.stash()
            case "unstash", _:
                await self._git.unstash()
            case "unstage", _:
                await self._git.unstage()
            case verb, _ if verb in _COMMAND_STARTS:
                await self._commands.run(request.part or order.english or order.text, start=_COMMAND_STARTS[verb])
            case "tool", (name,):
                await tools.use_tool(self._executor, name, order.text)
            case "ask", (role,) if self._roles:
                result = await self._roles.delegate(role, step.text, for_user=True)
                if not result.ok:
                    raise StepFailed(result.report.rpartition(report.NOT_DONE)[2])
            case _:
                raise StepFailed(f"Hearth has no way to {step}.")

    async def _apply(self, request: Request) -> None:
        block = blocks_of(self._order.shown)[0]
        if block.language in ("sh", "bash", "shell", "console"):
            await self._commands.run(request.subject, re.sub(r"(?m)^\$ ", "", block.code).strip())
        elif not await self._edits.apply_shown():
            await self._edits.take(Step("edit", (), request.whole), request)

    async def go_on(self, verdict: Verdict, findings: Sequence[Finding]) -> bool:
        workspace = self._workspace
        if verdict.state == "failed" and self._formatted != workspace.history[-1:]:
            changed = await formatting.reformat(self._executor, workspace, verdict)
            self._formatted = workspace.history[-1:]
            if changed:
                return True
        fails = verdict.state == "failed" or (self._passed and verdict.state != "passed")
        if fails and self._tentative:
            since, what = self._tentative
            await workspace.take_back(since)
            self._tentative = None
            self._turn.notice(f"What was changed {what} made `{verdict.command}` fail, and was taken back.")
            return True
        if verdict.state == "failed" and not verdict.broken and await self._update_tests():
            return True
        written = [index for index in self._changing if self._steps[index].verb in _BY_THE_MODEL]
        if verdict.state == "failed" and written and self._is_wrong(verdict):
            return await self._write_again(max(written), verdict)
        # What code made to the letter of the request is not the model's to second-guess.
        if own := [finding for finding in findings if finding.path in workspace.written]:
            self._tentative, self._passed = (len(workspace.history), "for the reviewer"), verdict.state == "passed"
            if await self._edits.rework(own):
                return True
        self._checked, self._tentative = verdict.state != "failed", None
        return self._checked and not self._failure and self.done < len(self._steps)

    async def _update_tests(self) -> bool:
        """Once, and not where the user spoke of the tests, since that may have been to keep them as they are."""
        if self._has_updated_tests or NAMES_A_TEST.search(self._order.english or self._order.text):
            return False
        self._has_updated_tests, since = True, len(self._workspace.history)
        if paths := await pinned_texts.update(self._workspace, self._order.text):
            self._own += paths
            self._tentative = since, "in the tests"
            self._turn.notice(f"{files.listed(paths)} expected the old text, and now has the new one.")
        return bool(paths)

    def _is_wrong(self, verdict: Verdict) -> bool:
        """Rather than at odds with tests of the old behaviour, which may die of an error that the request asks for."""
        message = read_failure(verdict.receipt.output, ()).message if verdict.receipt else ""
        output = verdict.receipt.output if verdict.receipt else ""
        if not verdict.failing and any(
            re.search(rf"{re.escape(p)}:\d", output) for p in filter(is_settings, self._own)
        ):
            return True  # the runner cannot read its own settings
        if verdict.broken and not any(name in message for name in re.findall(r"\w+Error\b", self._order.text)):
            return True
        return len(verdict.failing) > _MOST_PINNING and not any(one in message for one in values_in(self._order.text))

    async def _write_again(self, index: int, verdict: Verdict) -> bool:
        """Code that does not load or run is never left in place. A test that finds a fault is."""
        if index != max(self._changing):
            return False
        await self._workspace.take_back(self._marks[index])
        self._changing.discard(index)
        del self._edits.places[:1]
        flaw = read_failure(verdict.receipt.output, ()).message if verdict.receipt else verdict.reason
        self._tries = -1 if self._failure else self._tries - 1
        if self._tries < 0:
            self._failure = f"What the model wrote was taken back. {verdict.reason} {flaw}"
        if self._tries < 0 or not await self._attempt(index, flaw):
            self.done = index
        return True

    def parts(self, verdict: Verdict, stopped: str) -> list[Part]:
        found = []
        for index, step in list(enumerate(self._steps))[self._order.done :]:
            text = summary_of({"step": str(step)})
            if index > self.done or (index == self.done and not (self._failure or stopped)):
                reason = "The check fails." if verdict.state == "failed" else "An earlier part was not done."
                found.append(Part(text, "not done", reason))
            elif index == self.done:
                found.append(Part(text, "not done", self._failure or stopped))
            elif index not in self._changing:
                found.append(Part(text, "checked" if step.verb not in ("run", "git", "tool", "ask") else "unchecked"))
            elif verdict.state == "failed":
                found.append(Part(text, "not done", verdict.reason))
            elif verdict.state == "passed" and index in self._adding and not any(map(is_test, self._own)):
                found.append(Part(text, "unchecked", "The tests pass, but none uses the new code."))
            else:
                found.append(Part(text, "checked" if verdict.state == "passed" else "unchecked", verdict.reason))
        if stopped and self.done == len(self._steps):
            found.append(Part("check the change", "not done", stopped))
        return found
