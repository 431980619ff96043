"""Results that a command and its slash command both show."""

from collections.abc import Sequence
from datetime import datetime

from hearth.bus.messages.agent import SavedTurn, SessionInfo
from hearth.bus.messages.retriever import EntropyReport
from hearth.bus.messages.tools import JobInfo, PermissionReport, UndoHistory, Undone
from hearth.services.gateway.render.blocks import Heading, Line, Note, Shown, Table

_MOST_NAMED = 20
_PATHS_IN_A_ROW = 3
_STATUSES = {"open": "running", "done": "done", "partial": "half undone", "undone": "undone"}


def some(names: Sequence[str], most: int = _MOST_NAMED, total: int = 0) -> str:
    more = max(total, len(names)) - most
    return ", ".join(names[:most]) + (f" and {more:,} more" if more > 0 else "")


def title_of(session: SessionInfo) -> str:
    return " ".join(session.title.split())


def sessions(saved: Sequence[SessionInfo], current: str | None = None) -> Table | Note:
    rows = [(s.id + (" *" if s.id == current else ""), local_time(s.updated), str(s.turns), title_of(s)) for s in saved]
    heading = ("ID", "UPDATED", "TURNS", "FIRST QUESTION")
    return Table(rows, heading) if rows else Note("No conversations are saved for this workspace.")


def ending(turn: SavedTurn) -> str:
    marks = ["" if turn.complete else turn.ending or "cut short", "undone" if turn.undone else ""]
    return f"({', '.join(filter(None, marks))})" if any(marks) else ""


def local_time(time: str) -> str:
    return f"{datetime.fromisoformat(time).astimezone():%Y-%m-%d %H:%M}"


def stopped(jobs: list[JobInfo]) -> list[Note]:
    notes = []
    for job in jobs:
        notes.append(Note(f"Stopped job {job.id}: {' '.join(job.command.split())[:200]}"))
        notes += [Note(text, "warning") for text in job.notices]
    return notes


def undone(report: Undone, redo_command: str = "") -> list[Line]:
    """With no `redo_command`, it is the report of a redo."""
    if not report.turn:
        return [Line("There is nothing to undo here." if redo_command else "There is nothing to redo here.")]
    outcomes = {
        "Restored": report.restored,
        "Removed": report.removed,
        "Left alone, since changed afterwards:": report.kept,
        "Left alone, since undo has no copy of these, or of what they were made from:": report.not_saved,
        "Could not write": report.failed,
    }
    lines = [f"{what} {some(names)}." for what, names in outcomes.items() if names] or ["No file had to change."]
    if report.set_aside:
        lines.append(f"The versions that are not in the workspace now are kept in {report.set_aside}")
    if redo_command and (report.restored or report.removed):
        lines.append(f"`{redo_command}` brings the changes back.")
    return [Line(text) for text in lines]


def undo_history(history: UndoHistory) -> list[Shown]:
    rows = []
    for turn in history.turns:
        files, time = some(turn.paths, _PATHS_IN_A_ROW, turn.changed), turn.time.replace("T", " ")
        rows.append((time, _STATUSES[turn.status], turn.branch[:40], ", ".join(turn.tools), files))
    listing = Table(rows, ("TIME", "STATE", "BRANCH", "TOOLS", "FILES")) if rows else Line("No turn is on record here.")
    return [listing, *(Line(f"Earlier versions are kept in {folder}") for folder in history.set_aside)]


def permissions(report: PermissionReport) -> list[Line]:
    lists = {"Deny": report.deny, "Ask": report.ask, "Allow": report.allow, "Always, in this workspace": report.always}
    lines = [f"Sandbox: {report.sandbox}" + (", so each command is asked about" if report.sandbox == "none" else "")]
    for heading, rules in lists.items():
        lines += [f"{heading}:" + (" nothing" if not rules else ""), *(f"  {rule}" for rule in rules)]
    return [Line(text) for text in (*lines, f"Audit log: {report.audit_log}")]


def entropy_findings(report: EntropyReport, most: int | None = None) -> list[Shown]:
    """With `most`, only so many of each kind."""
    sections = {
        "Unused dependencies": report.unused_dependencies,
        "Dead exports": report.dead_exports,
        "Orphan files": report.orphan_files,
        "Stale .env keys": report.stale_env_keys,
    }
    blocks: list[Shown] = []
    for heading, findings in sections.items():
        rows = [(f"{finding.path}:{finding.line}", finding.name) for finding in findings[:most]]
        more = [Note("`hearth entropy` lists the rest.")] if len(rows) < len(findings) else []
        blocks += [Heading(f"{heading}: {len(findings) or 'none'}"), *([Table(rows)] if rows else []), *more]
    if report.advice:
        blocks += [Heading("What to do:"), *map(Line, report.advice)]
    return blocks
