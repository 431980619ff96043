"""One turn's work, from opening the toolbox to the report."""

from collections.abc import Sequence
from itertools import takewhile

from hearth.bus.messages.agent import Part
from hearth.services.agent.answer.answering import Answering
from hearth.services.agent.context.exchange import WorkRecord
from hearth.services.agent.context.turn_context import TurnContext
from hearth.services.agent.task import report
from hearth.services.agent.task.executor import MOST_RECORDED, ToolExecutor
from hearth.services.agent.task.loop import run_loop
from hearth.services.agent.task.order import Order, Work
from hearth.services.agent.task.policies.guided.policy import Guided
from hearth.services.agent.task.policies.native import OUTCOME, Native, was_cut_short
from hearth.services.agent.task.roles.table import ROLES
from hearth.services.agent.task.roles.team import Team, delegate
from hearth.services.agent.task.verifier import Verdict, Verifier
from hearth.services.agent.tools.toolbox import Toolbox

_FOCUS_PATHS = 3
_ROOM_FOR_ROLES = 8192  # tokens of context; with fewer, `delegate` is loaded on demand like any other tool
_ROOM_FOR_THE_USUAL = 32_000
_USUAL = ("glob", "job_output", "job_stop", "recall", "remember")  # which a long conversation would come to load
_MOST_CARRIED = 8  # tools from earlier turns, in a smaller context


async def _toolbox(turn: TurnContext) -> Toolbox:
    extra = list(await turn.plugins.tools())
    if turn.call.context.settings.roles.depth:
        extra.append(delegate)
    return Toolbox(turn.call, turn.home, extra, reader=turn.conversation.id)


def _tools_for(turn: TurnContext) -> list[str]:
    """Besides the core. A list that changes costs the whole cache, so it starts with all that earlier turns had."""
    names = list(next((one.trace.tools for one in reversed(turn.conversation.exchanges) if one.trace.tools), ()))
    if turn.model.context >= _ROOM_FOR_THE_USUAL:
        names += _USUAL
    else:
        del names[:-_MOST_CARRIED]
    if turn.model.context >= _ROOM_FOR_ROLES or any(role in turn.question.lower() for role in ROLES):
        names.append(delegate.name)
    if turn.call.context.settings.database:  # the user has chosen one
        names.append("db_query")
    return [*names, *turn.briefing.tools]


async def run_native(turn: TurnContext, answering: Answering) -> Work:
    with await _toolbox(turn) as toolbox:
        toolbox.session.loaded[:0] = _tools_for(turn)
        executor = ToolExecutor(turn, toolbox, native=turn.model)
        unfinished = [one.trace.undo for one in takewhile(was_cut_short, reversed(turn.conversation.exchanges))]
        verifier, team = Verifier(executor, unfinished=list(filter(None, unfinished))), Team(executor)
        parts, verdict = await run_loop(Native(executor, verifier, answering, team), executor, verifier, team)
    # The user has watched each command, so the report has only those of the check, or else the last one.
    _conclude(executor, parts, verdict, report.of_receipts(executor.entries, verdict.command.count("; ") + 1))
    if any(part.outcome == "not done" for part in parts) or verdict.state == "passed":
        turn.trace(outcome=OUTCOME.format(report=report.of_parts(parts)))
    if paths := report.written_paths(executor.entries):
        turn.record(focus=paths[:_FOCUS_PATHS])
    return Work(parts, (), executor.receipts, verdict.state == "passed")


async def run_guided(turn: TurnContext, order: Order, *, by_model: bool = True) -> Work | None:
    """None if the order turns out to have no step, so that it is to be read in another way."""
    with await _toolbox(turn) as toolbox:
        executor = ToolExecutor(turn, toolbox)
        verifier, team = Verifier(executor), Team(executor) if by_model else None
        policy = Guided(executor, verifier, order, team, list(ROLES))
        if not await policy.prepare():
            return None
        parts, verdict = await run_loop(policy, executor, verifier, team)
    _conclude(executor, parts, verdict, report.of_receipts(executor.entries))
    changes = tuple(report.net_changes(executor.entries)[:MOST_RECORDED])
    places = tuple(dict.fromkeys([*policy.places, *order.refused]))
    turn.record(work=WorkRecord(order.origin, policy.offered, policy.done, changes=changes, places=places))
    if paths := report.written_paths(executor.entries):
        turn.record(focus=[*(name for _, name in policy.places[:1] if name), *paths[:_FOCUS_PATHS]])
    return Work(parts, policy.carried_out, executor.receipts, verdict.state == "passed")


def _conclude(executor: ToolExecutor, parts: Sequence[Part], verdict: Verdict, receipts: str) -> None:
    turn, failed = executor.turn, any(part.outcome == "not done" for part in parts)
    changed = report.net_changes(executor.entries)
    lines = [receipts, report.of_parts(parts)]
    if verdict.state == "failed" and verdict.receipt:
        lines.append(report.excerpt(verdict.receipt.output))
    if failed:
        lines.append("`hearth undo` puts the files back." if changed else "No file was changed.")
    turn.say_apart("\n".join(filter(None, lines)))
    if executor.entries or failed or turn.roles:
        turn.record(reply=turn.answer)
