"""Plan, then execute: how a small model gets work done."""

import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING

from hearth.bus.messages.agent import Planned
from hearth.services.agent.intent import with_referent
from hearth.services.agent.review.diff_review import Finding
from hearth.services.agent.work.task import Task, is_for_elsewhere
from hearth.services.agent.context.tool import Tool
from hearth.services.agent.wording import sentence, verb_kind
from hearth.services.agent.task import report
from hearth.services.agent.task.approval import approve_plan, is_plan_mode
from hearth.services.agent.task.checks import Checks
from hearth.services.agent.edit import refactoring
from hearth.services.agent.edit.generate import Files
from hearth.services.agent.work.coding.editing import edit
from hearth.services.agent.edit.rewriting import NoChange
from hearth.services.agent.edit.writing import write
from hearth.services.agent.work.cues import cue
from hearth.services.agent.task.executor import ToolExecutor, Stopped, done
from hearth.services.agent.work.git_steps import Git
from hearth.services.agent.work.looking import Looking
from hearth.services.agent.work.planning.aims import aim_for
from hearth.services.agent.work.planning.menu import Menu
from hearth.services.agent.work.planning.offers import menu_for
from hearth.services.agent.work.planning.planner import make_plan
from hearth.services.agent.work.planning.scope import Scope
from hearth.services.agent.work.planning.steps import EACH, Step
from hearth.services.agent.work.proving import Proving, Surprise

if TYPE_CHECKING:
    from hearth.services.agent.task.roles.team import Team


class PlannedWork:
    def __init__(
        self, executor: ToolExecutor, task: Task, checks: Checks, tools: Sequence[Tool], team: "Team | None" = None
    ) -> None:
        self._team = team
        self._out_of_reach = [clause for clause in task.clauses if task.changes and is_for_elsewhere(clause)]
        task = task._replace(clauses=tuple(clause for clause in task.clauses if clause not in self._out_of_reach))
        self._executor, self._turn, self._task = executor, executor.turn, task
        self._tools = {tool.name: tool for tool in tools}
        self._scope = Scope(executor, task)
        self.files = Files(executor, self._scope)
        self._git = Git(executor, task, self._scope)
        self._looking = Looking(self.files, task)
        self._proving = Proving(self.files, task, checks, self._aim)
        self._menu = Menu()
        self._plan: list[Step] = []
        self.carried_out: list[str] = []

    async def run(self) -> bool:
        """False if the request has no step to it."""
        has_steps = bool(self._task.clauses or not self._out_of_reach) and await self._plan_and_execute()
        if self._out_of_reach:
            raise Stopped(f'Hearth has no step for "{self._out_of_reach[0]}". Name the command that does it.')
        await self._proving.tell_what_is_untested()
        return has_steps

    async def _plan_and_execute(self) -> bool:
        turn, scope = self._turn, self._scope
        turn.states.enter("planning")
        if turn.request.images and self._task.changes:
            turn.notice("The steps of a plan do not see images. Ask about the image first, then for the change.")
        if self._task.is_work:
            await scope.look()
        self.files.known |= {name: places[0] for name, places in scope.defined.items() if "." not in name}
        self._menu = menu_for(self._task, scope, list(self._tools))
        tried, surprise = list[Step](), ""
        for _ in range(self._executor.settings.replans + 1):
            turn.states.enter("planning")
            self._plan = await make_plan(turn, self._task, scope, self._menu, surprise, tried)
            if surprise and not any(one.verb == tried[-1].verb for one in self._plan):
                break
            if not surprise and not self._is_whole():
                return False
            turn.emit(Planned(list(map(str, self._plan))))
            if is_plan_mode(turn) and self._task.changes:
                await approve_plan(turn, list(map(str, self._plan)))
            try:
                await self._execute(tried)
                return True
            except Surprise as caught:
                surprise = str(caught)
        raise Stopped(surprise)

    def _is_whole(self) -> bool:
        """Half a plan is not run, since it would be reported as done."""
        verbs = {one.verb for one in self._plan} - {"answer"}
        if self._task.changes and not (verbs and verbs.issuperset(self._menu.open)):
            raise Stopped("Hearth found no sound plan for that. Name the file to change, or the command to run.")
        return bool(verbs)

    async def _execute(self, tried: list[Step]) -> None:
        self._turn.states.enter("executing")
        self._looking.answers_later = any(one.verb == "answer" for one in self._plan)
        for step in self._plan:
            if step.verb in ("stage", "commit"):
                await self._verify()
            tried.append(step)
            loops = step.target == EACH and step.verb in ("edit", "read", "move")
            for target in self._looking.found if loops else [step.target]:
                self._executor.next_step()
                await self._take(step, target)
            self.carried_out.append(str(step))
        await self._verify()

    async def _verify(self) -> None:
        await self._proving.verify()
        while self._team and (findings := await self._team.review()):
            # What code made to the letter of the request is not the model's to second-guess.
            if not await self._proving.heed([found for found in findings if found.path in self.files.touched]):
                break

    async def work_on(self, findings: Sequence[Finding]) -> None:
        """In place of a plan, for "fix what the reviewer finds"."""
        await self._scope.list_files()
        if findings and not await self._proving.heed(findings, with_request=False):
            raise Stopped("The model made no sound change for what the reviewer found.")

    async def _take(self, step: Step, target: str) -> None:
        files, task, scope = self.files, self._task, self._scope
        match step.verb:
            case "mkdir":
                done(await self._executor.run("make_folder", path=target))
            case "write":
                await write(files, task, target, sentence(self._aim(target), task.text))
            case "edit":
                await self._edit(target, in_bulk=step.target == EACH)
            case "fix":
                await self._proving.fix(target)
            case "rename":
                named, everywhere = list(filter(scope.exists, scope.paths(task.asked))), cue("everywhere", task.asked)
                await refactoring.rename(files, target, step.words[1], named, namesakes=bool(everywhere and not named))
            case "merge" | "relocate":
                await refactoring.merge(files, *step.words)
            case "move":
                if step.target != EACH or not target.startswith(step.words[1]):
                    await refactoring.move(files, target, step.words[1])
            case "delete":
                await self._delete(self._looking.found if target == EACH else [target])
            case "run":
                await self._proving.run(target, by_the_model=step not in self._menu.needed)
            case "test":
                await self._proving.run_tests(step.words)
            case "init":
                await self._git.init(target)
            case "branch":
                await self._git.branch(target)
            case "stage":
                await self._git.turn()
            case "commit":
                await self._git.commit(target)
            case "find":
                await self._looking.find(*step.words, is_last=step == self._plan[-1])
            case "pick":
                await self._looking.pick(target)
            case "look":
                await self._looking.ask_git(target)
            case "read":
                await self._looking.read(target)
            case "tool":
                await self._looking.use(self._tools[target])
            case "answer":
                await self._looking.answer()

    def _aim(self, path: str) -> list[str]:
        task, scope = self._task, self._scope
        planned = [one.target for one in self._plan if one.verb in ("write", "edit")]
        clauses = aim_for(task, scope, path, planned if path in planned else [path])
        clauses = [clause for clause in clauses if path in planned or verb_kind(clause) != "looking"] or clauses
        return [with_referent(clauses[0], scope.referent), *clauses[1:]] if scope.referent else clauses

    async def _edit(self, path: str, *, in_bulk: bool) -> None:
        self.files.in_bulk = in_bulk
        try:
            await edit(self.files, path, self._aim(path))
        except NoChange:
            if not in_bulk or (path == self._looking.found[-1] and not report.net_changes(self._executor.entries)):
                raise
            self._turn.say_apart(f"The model found nothing to change in {path}.")

    async def _delete(self, paths: Sequence[str]) -> None:
        for path in paths:
            if not self._scope.exists(path):
                raise Stopped(self._scope.missing(path))
        if paths:
            recursive = ["-r"] * (paths[0] in self._scope.folders)
            done(await self._executor.run("shell", command=shlex.join(["rm", *recursive, "--", *paths])))
