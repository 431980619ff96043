"""Commands that show how Hearth is doing."""

from hearth.bus.messages.agent import Evaluate
from hearth.bus.messages.inference import CountTokens
from hearth.bus.messages.supervisor import GetStatus
from hearth.services.gateway.console.terminal import counted
from hearth.services.gateway.render import stats
from hearth.services.gateway.render.blocks import Block, Gauge, Heading, Line, Note, Table
from hearth.services.gateway.session.slash.registry import command
from hearth.services.gateway.session.state import ChatState


@command("/status")
async def status(state: ChatState, _argument: str) -> list[Block]:
    """Show this chat's settings, and each service."""
    report, settings = await state.call(GetStatus()), state.settings
    facts = [
        ("Workspace", str(state.invocation.workspace)),
        ("Conversation", state.session or "new"),
        ("Model", f"{settings.model}, thinking {settings.inference.thinking}"),
        ("Network", state.network),
        ("Supervisor", f"pid {report.pid}, tier {report.tier}"),
    ]
    services = [(s.name, s.state, f"{s.rss_mb} MB" if s.pid else "-", str(s.restarts)) for s in report.services]
    errors = [Note(f"{s.name}: {s.last_error}", "warning") for s in report.services if s.last_error]
    return [Table(facts), Table(services, ("SERVICE", "STATE", "MEMORY", "RESTARTS")), *errors]


@command("/stats")
async def statistics(state: ChatState, _argument: str) -> list[Block]:
    """Show this chat's turns, tokens, speed and errors."""
    return list(stats.report(state.tally, state.settings))


@command("/tokens [TEXT]")
async def tokens(state: ChatState, argument: str) -> list[Block]:
    """Show how full the context is, or count TEXT."""
    if argument:
        (count,) = await state.call(CountTokens([argument]))
        return [Line(f"That is {counted(count, 'token')} for {state.settings.model}.")]
    rows = [*stats.token_rows(state.tally), stats.limits_row(state.tally, state.settings)]
    return [Table(rows), stats.context_gauge(state.tally, state.settings)]


@command("/state", aliases=["/lifecycle"])
async def lifecycle(state: ChatState, _argument: str) -> list[Block]:
    """Show the states of the last turn."""
    now = Line("The agent is idle.")
    if not state.states:
        return [now, Note("A turn goes through understanding, planning, executing, verifying, waiting and completed.")]
    dwelt = [f"{change.dwell_s:.2f} s" for change in state.states[1:]]
    rows = [(change.state, seconds) for change, seconds in zip(state.states, [*dwelt, ""], strict=True)]
    return [now, Table(rows, ("LAST TURN", "TIME"))]


@command("/eval", aliases=["/judge"])
async def evaluate(state: ChatState, _argument: str) -> list[Block]:
    """Score the last reply.

    The parts of the score are code, security, task and style.
    """
    result = await state.call(Evaluate(state.require_session()))
    width = max(map(len, result.scores), default=0)
    gauges = [Gauge(name.ljust(width), score, f"{score:.2f}") for name, score in result.scores.items()]
    return [Heading(f"Score: {result.score:.2f} of 1"), *gauges, *(Line(f"- {text}") for text in result.critique)]
