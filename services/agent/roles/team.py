"""Hands a task to a role, under the permissions, the undo and the budgets of the desk that it comes from."""

import re
from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from hearth.bus.messages.agent import RoleFinished, RoleStarted
from hearth.bus.messages.inference import ModelInfo
from hearth.configs.errors import Code, HearthError
from hearth.services.agent import selection
from hearth.services.agent.answering import Answering
from hearth.services.agent.fences import fenced
from hearth.services.agent.review import Finding
from hearth.services.agent.roles import reviewing
from hearth.services.agent.roles.role_stage import RoleStage
from hearth.services.agent.roles.table import DELEGATE_TOOL, ROLES, WORDS, Handover, Role, tools_named
from hearth.services.agent.stage import Stage
from hearth.services.agent.task import Task, read_task
from hearth.services.agent.tools.job import Job
from hearth.services.agent.tools.saving import diff_of
from hearth.services.agent.tools.tool import Text, tool
from hearth.services.agent.wording import commands_in, names_in, paths_in, unled
from hearth.services.agent.work import report
from hearth.services.agent.work.checks import Checks
from hearth.services.agent.work.cues import cue
from hearth.services.agent.work.desk import Desk, Rewrites, Stopped, summary_of
from hearth.services.agent.work.native import NativeLoop
from hearth.services.agent.work.planned import PlannedWork
from hearth.services.lib.redact import redact
from hearth.services.lib.syntax.languages import is_test

_FAILED = "Not done: "
_RoleName = Literal[*ROLES]  # type: ignore[valid-type]


@tool("LOOK", if_empty="")
def delegate(_job: Job, role: _RoleName, task: Text) -> str:
    """Hand a task to a role, and get its report. It sees nothing of this conversation, so tell it all it needs."""
    return ""  # the toolbox only checks, permits and records the call: the role needs the toolbox's thread itself


class Team:
    def __init__(self, desk: Desk, handovers: Sequence[Handover] = ()) -> None:
        self._desk, self._stage, self._handovers = desk, desk.stage, handovers
        self._settings = desk.stage.call.context.settings.roles
        # Where the user has said when the reviewer is to look, that is when it does.
        unasked = self._settings.review and self._settings.depth and not desk.depth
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
            self._stage.record(focus=report.written_paths(self._desk.entries) or self._stage.exchange.focus)
        await self.review()

    async def review(self) -> list[Finding]:
        """With roles.review, have the turn's change read. Returns what there is a round left to work on."""
        if not self._reviews_left or not await self._desk.rewrites():
            return []
        self._reviews_left -= 1
        with self._stage.states.during("verifying"):
            done = await self.delegate(ROLES["reviewer"], WORDS["review"].format(request=self._stage.exchange.question))
        if not done.ok:
            self._stage.notice(f"The change is not reviewed. {done.report.rpartition(_FAILED)[2]}")
        elif self._findings:
            self._stage.say_apart("\n".join(["The reviewer found:", *(f"- {found}" for found in self._findings)]))
        return self._findings if done.ok and self._settings.fix_rounds else []

    async def delegate(self, role: Role, task: str, shown: str = "", *, for_user: bool = False) -> RoleFinished:
        parent, call, depth = self._stage, self._stage.call, self._desk.depth + 1
        context, failure = call.context, ""
        rewrites = await self._desk.rewrites() if role.manner == "reviews" else {}
        diff = "".join(diff_of(path, redact(old), redact(new)) for path, (old, new) in rewrites.items())
        shown += f"\n\n{fenced('change.diff', diff)}" * bool(diff)
        stage = RoleStage(parent, task, shown, for_user=for_user)
        toolbox = self._desk.toolbox.narrowed(self._tools_of(role), _only_tests if role.edits == "tests" else None)
        desk = Desk(stage, toolbox, self._desk)
        try:
            with parent.states.during(parent.states.now):
                try:
                    stage.take_role(role, await model_for(role, stage, parent.model))
                finally:
                    parent.emit(RoleStarted(role.name, summary_of({"task": task}), stage.model_name, depth))
                failure = await self._play(role, desk, rewrites)
        except HearthError as error:
            if error.code == Code.CANCELLED or (for_user and not self._desk.entries):
                raise
            failure = f"{_FAILED}{error}"
        finally:
            call.use_context(context)
        told = "\n".join(filter(None, [stage.answer, report.of_receipts(desk.entries), failure]))
        parent.roles.append(done := RoleFinished(role.name, not failure, told, depth))
        parent.emit(done)
        parent.sources = parent.sources or stage.sources * for_user
        return done

    def _tools_of(self, role: Role) -> set[str]:
        names = set(self._desk.toolbox.bench.tools) if role.tools == "all" else tools_named(role.tools)
        return names - {DELEGATE_TOOL} if self._desk.depth + 1 >= self._settings.depth else names

    async def _play(self, role: Role, desk: Desk, rewrites: Rewrites) -> str:
        """Returns why the role could not finish, if it could not."""
        stage = desk.stage
        native = selection.has_native_loop(stage.model, stage.call.context.settings)
        task = _task_of(role, stage, native=native)
        checks = Checks(desk, task)
        try:
            await self._work(role, desk, task, checks, rewrites, native=native)
        except Stopped as stop:
            return f"{_FAILED}{stop}\n{checks.evidence}".strip()
        return ""

    async def _work(
        self, role: Role, desk: Desk, task: Task, checks: Checks, rewrites: Rewrites, *, native: bool
    ) -> None:
        stage, answering = desk.stage, Answering(desk.stage)
        findings, self._findings = self._findings, []
        if native:
            await NativeLoop(desk, task, checks, answering, Team(desk)).run()
            self._findings = reviewing.findings_in(stage.answer) if role.manner == "reviews" else []
        elif role.manner == "reviews":
            self._findings = await reviewing.read_through(desk, task, rewrites, self._stage.question)
            stage.say_apart("\n".join(map(str, self._findings)) or "The reviewer found no fault.")
        elif role.manner == "advises":
            desk.next_step()
            await answering.freely(role.ask)
        elif cue("about_findings", task.text) and any(one.role == "reviewer" for one in stage.roles):
            await PlannedWork(desk, task, checks, ()).work_on(findings)
        elif not await PlannedWork(desk, task, checks, ()).run():
            raise Stopped(f"The {role.name} found no step to take. Name the file to change, or the command to run.")


async def model_for(role: Role, stage: Stage, usual: ModelInfo) -> ModelInfo:
    """Points the call at the role's own model, if it has one that it may use."""
    call, context = stage.call, stage.call.context
    if not (name := getattr(context.settings.roles, f"{role.name}_model")):
        return usual
    call.use_context(replace(context, settings=replace(context.settings, model=name)))
    try:
        choice = await selection.choose(call, stage.question, stage.request.images)
    except HearthError as error:
        raise HearthError(f"roles.{role.name}_model: {error}", error.code) from None
    if choice.model.cloud and not usual.cloud and stage.is_private:
        call.use_context(context)
        stage.notice(f"This conversation has private parts, so the {role.name} does not use {choice.model.name}.")
        return usual
    for news in selection.adopt(call, choice):
        stage.emit(news)
    return choice.model


def _task_of(role: Role, stage: Stage, *, native: bool) -> Task:
    text = stage.question
    if role.edits == "tests" and not native and not (cue("asks_for_tests", text) or commands_in(text)):
        subject = re.fullmatch(r"(?is)(?:test|cover) (.+)", unled(text))
        is_named = subject and (paths_in(subject[1]) or names_in(subject[1]))
        if not any(map(is_test, paths_in(text))):
            text = WORDS["write_tests"].format(subject=subject[1]) if subject and is_named else WORDS["run_tests"]
    task = read_task(text, stage.pasted, has_past=True)
    # A capable model that runs the tests and reports a failure has done its work.
    only_reports = native and (cue("runs", unled(text)) or (role.edits == "tests" and not task.changes))
    return task._replace(is_work=True, changes=role.manner == "works" and not only_reports)


def _only_tests(name: str) -> str:
    return "" if is_test(name) else f"{name} is not a test, and the tester changes only tests."
