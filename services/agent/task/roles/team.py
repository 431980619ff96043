"""Hands a task to a role, under the permissions, the undo and the budgets of the executor that it comes from."""

from typing import Literal

from msgspec.structs import replace

from hearth.bus.messages.agent import RoleFinished, RoleStarted
from hearth.bus.messages.inference import ModelInfo
from hearth.configs.errors import Code, HearthError
from hearth.services.agent.answer.answering import Answering
from hearth.services.agent.context import selection
from hearth.services.agent.context.fences import fenced
from hearth.services.agent.context.limits import budgets_for
from hearth.services.agent.context.tool import DELEGATE_TOOL, Text, tool
from hearth.services.agent.context.turn_context import StepFailed, TurnContext
from hearth.services.agent.review.diff_review import Finding
from hearth.services.agent.task import report
from hearth.services.agent.task.executor import Rewrites, Stopped, ToolExecutor
from hearth.services.agent.task.loop import Policy, run_loop
from hearth.services.agent.task.order import Order
from hearth.services.agent.task.policies.guided.policy import Guided
from hearth.services.agent.task.policies.native import Native
from hearth.services.agent.task.report import NOT_DONE
from hearth.services.agent.task.roles import reviewing
from hearth.services.agent.task.roles.role_context import RoleContext
from hearth.services.agent.task.roles.table import ROLES, WORDS, Role, tools_named
from hearth.services.agent.task.verifier import Verifier
from hearth.services.agent.tools.saving import diff_of
from hearth.services.agent.tools.subjects import summary_of
from hearth.services.agent.tools.tool_context import ToolContext
from hearth.services.lib.masking.placeholders import mask
from hearth.services.lib.syntax.languages import is_test

_RoleName = Literal[*ROLES]  # type: ignore[valid-type]


@tool("LOOK", if_empty="")
def delegate(_ctx: ToolContext, role: _RoleName, task: Text) -> str:
    """Hand a task to a role, and get its report. It sees nothing of this conversation, so tell it all it needs."""
    return ""  # the toolbox only checks, permits and records the call: the role needs the toolbox's thread itself


class Team:
    def __init__(self, executor: ToolExecutor) -> None:
        self._executor, self._turn = executor, executor.turn
        self._settings = executor.turn.call.context.settings.roles
        reviews = self._settings.review and self._settings.depth and not executor.depth
        self._reviews_left = max(self._settings.fix_rounds, 1) if reviews else 0
        self._earlier: list[str] = []  # the reports of the roles that the user asked, for the next one
        self.findings: list[Finding] = []

    async def review(self) -> list[Finding]:
        """With roles.review, have the turn's change read. Returns what there is a round left to work on."""
        if not self._reviews_left or not await self._executor.rewrites():
            return []
        self._reviews_left -= 1
        with self._turn.states.during("verifying"):
            done = await self.delegate("reviewer", WORDS["review"].format(request=self._turn.exchange.question))
        if not done.ok:
            self._turn.notice(f"The change is not reviewed. {done.report.rpartition(NOT_DONE)[2]}")
        elif self.findings:
            self._turn.say_apart("\n".join(["The reviewer found:", *(f"- {found}" for found in self.findings)]))
        return self.findings if done.ok and self._settings.fix_rounds else []

    async def delegate(self, role: str, task: str, *, for_user: bool = False) -> RoleFinished:
        """With `for_user`, the role's words reach the user, and it is shown the reports of those asked before it."""
        done = await self._delegate(ROLES[role], task, "\n\n".join(self._earlier) if for_user else "", for_user)
        if for_user:
            self._earlier.append(WORDS["earlier"].format(role=role, task=task, report=done.report))
            if ROLES[role].manner == "reviews":  # where the user has said when the reviewer looks, that is when
                self._reviews_left = 0
        return done

    async def _delegate(self, role: Role, task: str, shown: str, for_user: bool) -> RoleFinished:
        parent, call, depth = self._turn, self._turn.call, self._executor.depth + 1
        context, failure = call.context, ""
        rewrites = await self._executor.rewrites() if role.manner == "reviews" else {}
        diff = "".join(diff_of(path, mask(old), mask(new)) for path, (old, new) in rewrites.items())
        if diff:
            shown += f"\n\n{fenced('change.diff', diff)}"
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
            failure = f"{NOT_DONE}{error}"
        finally:
            call.use_context(context)
        told = "\n".join(filter(None, [turn.answer, report.of_receipts(executor.entries), failure]))
        parent.roles.append(done := RoleFinished(role.name, not failure, told, depth))
        parent.emit(done)
        if for_user and not parent.sources:
            parent.sources = turn.sources
        return done

    def _tools_of(self, role: Role) -> set[str]:
        names = set(self._executor.toolbox.session.tools) if role.tools == "all" else tools_named(role.tools)
        return names - {DELEGATE_TOOL} if self._executor.depth + 1 >= self._settings.depth else names

    async def _play(self, role: Role, executor: ToolExecutor, rewrites: Rewrites) -> str:
        """Returns why the role could not finish, if it could not."""
        turn, answering = executor.turn, Answering(executor.turn)
        native = selection.policy_of(turn.model, turn.call.context.settings) == "native"
        executor.budgets = budgets_for(turn.call.context.settings, turn.model if native else None)
        try:
            if native or role.manner == "works":
                failure = await self._work(role, executor, answering, native=native)
                if role.manner == "reviews":
                    self.findings = reviewing.findings_in(turn.answer)
                return failure
            if role.manner == "reviews":
                self.findings = await reviewing.read_through(executor, rewrites, self._turn.question)
                turn.say_apart("\n".join(map(str, self.findings)) or "The reviewer found no fault.")
            else:
                executor.next_step()
                await answering.freely(role.ask)
        except (Stopped, StepFailed) as stop:
            return f"{NOT_DONE}{stop}"
        return ""

    async def _work(self, role: Role, executor: ToolExecutor, answering: Answering, *, native: bool) -> str:
        turn, verifier, team = executor.turn, Verifier(executor), Team(executor)
        team.findings, self.findings = self.findings, []
        policy: Policy
        if native:
            policy = Native(executor, verifier, answering, team)
        else:
            recent = [(path, "") for path in report.written_paths(self._executor.entries)]
            text = role.ask.format(task=turn.question)
            policy = Guided(executor, verifier, Order(text, turn.pasted, recent=recent), team, ())
            await policy.prepare()
        parts, _ = await run_loop(policy, executor, verifier)
        return next((NOT_DONE + part.reason for part in parts if part.outcome == "not done"), "")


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


def _only_tests(name: str) -> str:
    return "" if is_test(name) else f"{name} is not a test, and the tester changes only tests."
