"""A turn's events in words. Every front shows these, each in its own way."""

from collections.abc import Sequence
from typing import NamedTuple

from hearth.bus.messages import agent, inference
from hearth.bus.messages.indexer import IndexProgress
from hearth.services.gateway.render.blocks import Note

STAGES = {"words": "Indexing", "graph": "Linking", "vectors": "Embedding"}
_STATES = {
    "understanding": "Searching",
    "planning": "Planning",
    "executing": "Working",
    "verifying": "Checking",
    "waiting": "Waiting for you",
}


class Doing(NamedTuple):
    """What is going on. The next one replaces it."""

    label: str
    share: float | None = None  # that is done
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.label} {self.detail}".strip()


def doing(event: object) -> Doing | None:
    match event:
        case IndexProgress(done=done, total=total):
            return Doing(STAGES[event.stage], done / max(total, 1), f"{done:,} of {total:,}")
        case inference.Reading(done=done, total=total):
            return Doing("Reading", done / max(total, 1), f"{done:,} of {total:,} tokens")
        case inference.Loading():
            return Doing(f"Loading {event.model}")
        case agent.StateChanged() if event.state in _STATES:
            return Doing(_STATES[event.state])
    return None


def note(event: object, *, with_reasons: bool = False) -> Note | None:
    """What stays on the screen."""
    match event:
        case inference.Notice():
            return Note(event.text, "warning")
        case inference.Waiting():
            return Note(f"{event.reason}. Trying again in {event.seconds:.3g} s.", "warning")
        case agent.Routed():
            return Note(f"Using {event.model}: {event.reason}." if with_reasons else f"Using {event.model}.")
        case agent.RoleStarted() | agent.RoleFinished():
            return Note(role_line(event))
        case agent.Finished(stats=stats) if stats.cost is not None:
            return Note(f"This turn cost ${stats.cost:.4f}; today ${stats.day_cost or 0:.4f}.")
    return None


def role_line(event: agent.RoleStarted | agent.RoleFinished) -> str:
    if isinstance(event, agent.RoleStarted):
        return f"The {event.role} ({event.model}) takes over: {event.task}"
    return f"The {event.role} {'is done' if event.ok else 'could not finish'}."


def evidence_lines(sources: Sequence[agent.Source]) -> list[str]:
    """Each source's place, and under it its deciding lines."""
    lines = []
    for source in sources:
        lines.append(f"{source.path}:{source.start}-{source.end}  {source.symbol or ''}".rstrip())
        lines += [f"  {line}" for line in source.text.splitlines()]
    return lines
