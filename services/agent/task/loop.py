"""The one loop: get an action from the policy and run it until there is none, then check what changed."""

from collections.abc import Sequence
from typing import Protocol

from hearth.bus.messages.agent import Part, RoleFinished
from hearth.configs.errors import Code, HearthError
from hearth.services.agent.review.diff_review import Finding
from hearth.services.agent.task.executor import Stopped, ToolExecutor
from hearth.services.agent.task.verifier import Verdict, Verifier


class Roles(Protocol):
    """Those that work can be handed to."""

    findings: list[Finding]  # of the latest review, unless work has been done on them since

    async def delegate(self, role: str, task: str, *, for_user: bool = False) -> RoleFinished: ...

    async def review(self) -> list[Finding]:
        """With roles.review, have the turn's change read. Returns what there is a round left to work on."""


class Policy(Protocol):
    async def act(self) -> bool:
        """Take the next action. False if there is none to take before the check."""

    async def go_on(self, verdict: Verdict, findings: Sequence[Finding]) -> bool:
        """Whether there is more to do, given what the check and the reviewer say."""

    def parts(self, verdict: Verdict, stopped: str) -> list[Part]:
        """How each part of the request ended. `stopped` is why the loop was cut short, if it was."""


async def run_loop(
    policy: Policy, executor: ToolExecutor, verifier: Verifier, roles: Roles | None = None
) -> tuple[list[Part], Verdict]:
    try:
        while True:
            if await policy.act():
                continue
            verdict = await verifier.after_changes()
            findings = await roles.review() if roles and verdict.state != "failed" else []
            if not await policy.go_on(verdict, findings):
                return policy.parts(verdict, ""), verdict
    except Stopped as stop:
        stopped = str(stop)
    except HearthError as error:
        if not executor.entries or error.code == Code.CANCELLED:
            raise
        stopped = str(error)  # what was changed before it must still be told
    verdict = Verdict("unchecked")
    return policy.parts(verdict, stopped), verdict
