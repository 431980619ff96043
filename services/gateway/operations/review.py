"""A review, and how it reads, for the command and for a chat."""

from collections.abc import Callable
from contextlib import aclosing

from hearth.bus.client import Answerer, Client
from hearth.bus.messages.inference import Notice
from hearth.bus.messages.review import Remark, Review, Reviewed, Reviewing, Testing
from hearth.services.gateway.console.terminal import counted
from hearth.services.gateway.render.blocks import Block, Line, Note

_MOST_UNREAD = 20


async def run(
    bus: Client,
    request: Review,
    answerer: Answerer,
    show: Callable[[list[Block]], None],
    progress: Callable[[str], None],
) -> tuple[list[Remark], Reviewed]:
    """Each finding is shown as it comes."""
    remarks = []
    async with aclosing(bus.stream(request, answerer=answerer)) as events:
        async for event in events:
            match event:
                case Notice():
                    show([Note(event.text, "warning")])
                case Remark():
                    remarks.append(event)
                    show([Line(_finding(event))])
                case Testing():
                    progress(f"Running {event.command}")
                case Reviewing():
                    progress(f"Reviewing {event.path}, piece {event.piece} of {event.pieces}")
    assert isinstance(event, Reviewed)
    return remarks, event


def _finding(remark: Remark) -> str:
    callers = f"\n    called from {', '.join(remark.callers)}" if remark.callers else ""
    return f"{remark.path}:{remark.line}: {remark.text}{callers}"


def summary(done: Reviewed, findings: int) -> list[str]:
    lines = [f"Not read: {one.path} ({one.reason})" for one in done.unread[:_MOST_UNREAD]]
    if len(done.unread) > _MOST_UNREAD:
        lines.append(f"Not read: {len(done.unread) - _MOST_UNREAD:,} more, which --json lists")
    if not done.files:
        return [*lines, "No changed file could be read." if lines else "There are no changes to review."]
    readers = f"the checks and {done.model}" if done.pieces else "the checks alone"
    return [
        *lines,
        *filter(None, [done.tests]),
        f"{counted(findings, 'finding')} in {counted(done.files, 'file')}, read by {readers}.",
    ]
