"""A review's events as words, for the command and for a chat."""

from hearth.bus.messages.review import Remark, Reviewed, Reviewing, Testing
from hearth.services.gateway.console.terminal import counted

_MOST_UNREAD = 20


def finding(remark: Remark) -> str:
    callers = f"\n    called from {', '.join(remark.callers)}" if remark.callers else ""
    return f"{remark.path}:{remark.line}: {remark.text}{callers}"


def progress(event: Reviewing | Testing) -> str:
    if isinstance(event, Testing):
        return f"Running {event.command}"
    return f"Reviewing {event.path}, piece {event.piece} of {event.pieces}"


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
