"""The parts of a request that say what to leave alone. The model still reads them; they are no step and no clue."""

import re

from hearth.services.agent.context.questions import odds_of
from hearth.services.agent.context.turn_context import TurnContext
from hearth.services.agent.context.words import sentences_in

_SURELY = 0.8
_MOST_SENTENCES = 4


async def is_constraint(turn: TurnContext, part: str) -> bool:
    return (await odds_of(turn, "constraint", part))["keep"] >= _SURELY


async def without_constraints(turn: TurnContext, request: str) -> str:
    aside = re.compile(r"\s+(?=\([^()]+ [^()]+\)\W*$)")
    first, *others = (part for sentence in sentences_in(request, ".!?;") for part in aside.split(sentence))
    if len(others) >= _MOST_SENTENCES:
        return request
    return " ".join([first, *[one for one in others if not await is_constraint(turn, one)]])
