"""Requests about a saved conversation."""

from collections.abc import Mapping

from hearth.bus.messages.agent import Ending, Evaluation, SavedTurn, Transcript
from hearth.configs.errors import UsageError
from hearth.configs.paths import Home
from hearth.services.agent.context.exchange import Exchange
from hearth.services.agent.history.compaction import summary_of
from hearth.services.agent.history.conversations import Conversations
from hearth.services.agent.history.undone import undo_statuses

_KEPT_WHOLE = 2
_SUMMARY_CHARACTERS = 2000


def _as_shown(exchange: Exchange, undone: Mapping[str, bool]) -> SavedTurn:
    ending: Ending = "" if exchange.complete else exchange.ending or "abandoned"
    steps, steered = list(exchange.steps), list(exchange.trace.steered)
    shown = list(exchange.trace.sources), exchange.trace.diffs, undone.get(exchange.trace.undo, False)
    return SavedTurn(exchange.question, exchange.answer, steps, exchange.complete, ending, steered, *shown)


async def transcript(conversations: Conversations, session: str, home: Home, workspace: str) -> Transcript:
    _, exchanges, first_kept = conversations.open(session)
    undone = undo_statuses(home, workspace) if any(one.trace.undo for one in exchanges) else {}
    turns = [_as_shown(exchange, undone) for exchange in exchanges]
    return Transcript(session, turns, first_kept, summary_of(exchanges[:first_kept], _SUMMARY_CHARACTERS))


async def compact(conversations: Conversations, session: str, home: Home, workspace: str) -> Transcript:
    _, exchanges, first_kept = conversations.open(session)
    conversations.keep_from(session, max(first_kept, len(exchanges) - _KEPT_WHOLE))
    return await transcript(conversations, session, home, workspace)


async def evaluate_last(conversations: Conversations, session: str) -> Evaluation:
    from hearth.services.agent.tools.evaluators import evaluate

    if not (exchanges := conversations.open(session).exchanges):
        raise UsageError("This conversation has no reply to score. Ask something first.")
    return evaluate(exchanges[-1].question, exchanges[-1].reply)
