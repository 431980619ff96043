"""Hands a task to a role, under the permissions, the undo and the budgets of the executor that it comes from."""

import re
from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from hearth.bus.messages.agent import RoleFinished, RoleStarted
from hearth.bus.messages.inference import ModelInfo
from hearth.configs.errors import Code, HearthError
from hearth.services.agent.context import selection
from hearth.services.agent.answer.answering import Answering
from hearth.services.agent.context.fences import fenced
from hearth.services.agent.review.diff_review import Finding
from hearth.services.agent.task.roles import reviewing
from hearth.services.agent.task.roles.role_context import RoleContext
from hearth.services.agent.task.roles.table import DELEGATE_TOOL, ROLES, WORDS, Handover, Role, tools_named
from hearth.services.agent.context.turn_context import TurnContext
from hearth.services.agent.work.task import Task, read_task
from hearth.services.agent.tools.tool_context import ToolContext
from hearth.services.agent.tools.saving import diff_of
from hearth.services.agent.context.tool import Text, tool
from hearth.services.agent.wording import commands_in, names_in, paths_in, unled
from hearth.services.agent.task import report
from hearth.services.agent.task.checks import Checks
from hearth.services.agent.work.cues import cue
from hearth.services.agent.task.executor import ToolExecutor, Rewrites, Stopped, summary_of
from hearth.services.agent.task.policies.native import NativeLoop
from hearth.services.agent.work.planned import PlannedWork
from hearth.services.lib.redact import redact
from hearth.services.lib.syntax.languages import is_test

_FAILED = "Not done: "
_RoleName = Literal[*ROLES]  # type: ignore[valid-type]


@tool("LOOK", if_empty="")
def delegate(_ctx: ToolContext, role: _RoleName, task: Text) -> str:
    """Hand a task to a role, and get its report. It sees nothing of this conversation, so tell it all it needs."""
    return ""  # the toolbox only checks, permits and records the call: the role needs the toolbox's thread itself


class Team:
    def __init__(self, executor: ToolExecutor, handovers: Sequence[Handover] = ()) -> None:
        self._executor, self._turn, self._handovers = executor, executor.turn, handovers
        self._settings = executor.turn.call.context.settings.roles
        # Where the user has said when the reviewer is to look, that is when it does.
        unasked = self._settings.review and self._settings.depth and not executor.depth
        unasked = unasked and not any(role.manner == "reviews" for role, _ in handovers)
        self._reviews_left = max(self._settings.fix_rounds, 1) if unasked else 0
        self._findings: list[Finding] = []  # of the latest review, unless work has been done on them since

    async def hand_over(self) -> None:
        """What the user asked of roles. Each is shown the reports of those before it."""
        earlier = list[str]()
        for before, (role, task) in zip([None, *self._handovers], self._handovers, strict=False):
            planned = before and before.role.manner == "advises" and cue("plans_for", before.task)
            if planned and role.tools == "all" and cue("carries_it_out", unled(task)):
                task = planned[1]
            done = await self.delegate(role, task, "\n\n".join(earlier), for_user=True)
            if not done.ok:
                raise Stopped(done.report.rpartition(_FAILED)[2])
            earlier.append(WORDS["earlier"].format(role=role.name, task=task, report=done.report))
            self._turn.record(focus=report.written_paths(self._executor.entries) or self._turn.exchange.focus)
        await self.review()

    async def review(self) -> list[Finding]:
        """With roles.review, have the turn's change read. Returns what there is a round left to work on."""
        if not self._reviews_left or not await self._executor.rewrites():
            return []
        self._reviews_left -= 1
        with self._turn.states.during("verifying"):
            done = await self.delegate(ROLES["reviewer"], WORDS["review"].format(request=self._turn.exchange.question))
        if not done.ok:
            self._turn.notice(f"The change is not reviewed. {done.report.rpartition(_FAILED)[2]}")
        elif self._findings:
            self._turn.say_apart("\n".join(["The reviewer found:", *(f"- {found}" for found in self._findings)]))
        return self._findings if done.ok and self._settings.fix_rounds else []

    async def delegate(self, role: Role, task: str, shown: str = "", *, for_user: bool = False) -> RoleFinished:
        parent, call, depth = self._turn, self._turn.call, self._executor.depth + 1
        context, failure = call.context, ""
        rewrites = await self._executor.rewrites() if role.manner == "reviews" else {}
        diff = "".join(diff_of(path, redact(old), redact(new)) for path, (old, new) in rewrites.items())
        shown += f"\n\n{fenced('change.diff', diff)}" * bool(diff)
        turn = RoleContext(parent, task, shown, for_user=for_user)
        toolbox = self._executor.toolbox.narrowed(self._tools_of(role), _only_tests if role.edits == "tests" else None)
        executor = ToolExecutor(turn, toolbox, self._executor)
        try:
            with parent.states.during(parent.states.now):
                try:
                    turn.take_role(role, await model_for(role, turn, parent.model))
                finally:
                    parent.emit(RoleStarted(role.name, summary_of({"task": task}), turn.model_name, depth))
                failure = await self._play(role, executor, rewrites)
        except HearthError as error:
            if error.code == Code.CANCELLED or (for_user and not self._executor.entries):
                raise
            failure = f"{_FAILED}{error}"
        finally:
            call.use_context(context)
        told = "\n".join(filter(None, [turn.answer, report.of_receipts(executor.entries), failure]))
        parent.roles.append(done := RoleFinished(role.name, not failure, told, depth))
        parent.emit(done)
        parent.sources = parent.sources or turn.sources * for_user
        return done

    def _tools_of(self, role: Role) -> set[str]:
        names = set(self._executor.toolbox.session.tools) if role.tools == "all" else tools_named(role.tools)
        return names - {DELEGATE_TOOL} if self._executor.depth + 1 >= self._settings.depth else names

    async def _play(self, role: Role, executor: ToolExecutor, rewrites: Rewrites) -> str:
        """Returns why the role could not finish, if it could not."""
        turn = executor.turn
        native = selection.has_native_loop(turn.model, turn.call.context.settings)
        task = _task_of(role, turn, native=native)
        checks = Checks(executor, task)
        try:
            await self._work(role, executor, task, checks, rewrites, native=native)
        except Stopped as stop:
            return f"{_FAILED}{stop}\n{checks.evidence}".strip()
        return ""

    async def _work(
        self, role: Role, executor: ToolExecutor, task: Task, checks: Checks, rewrites: Rewrites, *, native: bool
    ) -> None:
        turn, answering = executor.turn, Answering(executor.turn)
        findings, self._findings = self._findings, []
        if native:
            await NativeLoop(executor, task, checks, answering, Team(executor)).run()
            self._findings = reviewing.findings_in(turn.answer) if role.manner == "reviews" else []
        elif role.manner == "reviews":
            self._findings = await reviewing.read_through(executor, task, rewrites, self._turn.question)
            turn.say_apart("\n".join(map(str, self._findings)) or "The reviewer found no fault.")
        elif role.manner == "advises":
            executor.next_step()
            await answering.freely(role.ask)
        elif cue("about_findings", task.text) and any(one.role == "reviewer" for one in turn.roles):
            await PlannedWork(executor, task, checks, ()).work_on(findings)
        elif not await PlannedWork(executor, task, checks, ()).run():
            raise Stopped(f"The {role.name} found no step to take. Name the file to change, or the command to run.")


async def model_for(role: Role, turn: TurnContext, usual: ModelInfo) -> ModelInfo:
    """Points the call at the role's own model, if it has one that it may use."""
    call, context = turn.call, turn.call.context
    if not (name := getattr(context.settings.roles, f"{role.name}_model")):
        return usual
    call.use_context(replace(context, settings=replace(context.settings, model=name)))
    try:
        choice = await selection.choose(call, turn.question, turn.request.images)
    except HearthError as error:
        raise HearthError(f"roles.{role.name}_model: {error}", error.code) from None
    if choice.model.cloud and not usual.cloud and turn.is_private:
        call.use_context(context)
        turn.notice(f"This conversation has private parts, so the {role.name} does not use {choice.model.name}.")
        return usual
    for news in selection.adopt(call, choice):
        turn.emit(news)
    return choice.model


def _task_of(role: Role, turn: TurnContext, *, native: bool) -> Task:
    text = turn.question
    if role.edits == "tests" and not native and not (cue("asks_for_tests", text) or commands_in(text)):
        subject = re.fullmatch(r"(?is)(?:test|cover) (.+)", unled(text))
        is_named = subject and (paths_in(subject[1]) or names_in(subject[1]))
        if not any(map(is_test, paths_in(text))):
            text = WORDS["write_tests"].format(subject=subject[1]) if subject and is_named else WORDS["run_tests"]
    task = read_task(text, turn.pasted, has_past=True)
    # A capable model that runs the tests and reports a failure has done its work.
    only_reports = native and (cue("runs", unled(text)) or (role.edits == "tests" and not task.changes))
    return task._replace(is_work=True, changes=role.manner == "works" and not only_reports)


def _only_tests(name: str) -> str:
    return "" if is_test(name) else f"{name} is not a test, and the tester changes only tests."
