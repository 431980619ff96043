"""Plan mode: the user sees the plan before anything is changed."""

from collections.abc import Sequence

from hearth.bus.messages.tools import Approve
from hearth.configs.errors import Code, HearthError
from hearth.services.agent.context.turn_context import TurnContext
from hearth.services.agent.task.executor import Stopped


def is_plan_mode(turn: TurnContext) -> bool:
    return turn.request.plan or turn.call.context.settings.agent.approve_plans


async def approve_plan(turn: TurnContext, steps: Sequence[str]) -> None:
    listed = "\n".join(f"{number}. {step}" for number, step in enumerate(steps, 1))
    try:
        verdict = await turn.call.ask(Approve("Go ahead with this plan?", listed))
    except HearthError as error:
        if error.code != Code.UNANSWERED:
            raise
        verdict = "no"
    if verdict == "no":
        raise Stopped(f"The plan was not approved.\n{listed}")
