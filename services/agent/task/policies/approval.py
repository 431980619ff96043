"""Plan mode: the user sees the plan before anything is changed."""

from collections.abc import Sequence

from hearth.bus.messages.tools import Approve, Refusal
from hearth.configs.errors import Code, HearthError
from hearth.services.agent.context.turn_context import TurnContext
from hearth.services.agent.task.executor import Stopped


class Amended(Stopped):
    """The user typed what to change in the plan. A policy catches it, plans again and asks again."""

    def __init__(self, words: str) -> None:
        super().__init__(f"The plan was not approved. The user said: {words}")
        self.words = words


def is_plan_mode(turn: TurnContext) -> bool:
    return turn.request.plan or turn.call.context.settings.agent.approve_plans


async def approve_plan(turn: TurnContext, steps: Sequence[str]) -> None:
    """Returns only if the plan is approved as it stands."""
    listed = "\n".join(f"{number}. {step}" for number, step in enumerate(steps, 1))
    try:
        verdict = await turn.call.ask(Approve("Go ahead with this plan?", listed, is_plan=True))
    except HearthError as error:
        if error.code != Code.UNANSWERED:
            raise
        verdict = "no"
    if isinstance(verdict, Refusal):
        raise Amended(verdict.reason)
    if verdict not in ("once", "always"):
        raise Stopped(f"The plan was not approved.\n{listed}")
