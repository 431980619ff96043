"""Results that a command and its slash command both show."""

from hearth.bus.messages.retriever import EntropyReport
from hearth.bus.messages.tools import PermissionReport, Undone
from hearth.services.gateway.slash.blocks import Heading, Line, Note, Shown, Table

_MOST_NAMED = 20


def some(names: list[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + f" and {len(names) - _MOST_NAMED:,} more" * (len(names) > _MOST_NAMED)


def undone(report: Undone) -> list[Line]:
    outcomes = {
        "Restored": report.restored,
        "Removed": report.removed,
        "Left alone, since changed afterwards:": report.kept,
        "Not undone, as no copy is kept of histories, environments, secrets or large files:": report.not_saved,
    }
    nothing = "The last turn's files were back already." if report.turn else "There is nothing to undo here."
    return [Line(f"{what} {some(names)}.") for what, names in outcomes.items() if names] or [Line(nothing)]


def permissions(report: PermissionReport) -> list[Line]:
    lists = {"Deny": report.deny, "Ask": report.ask, "Allow": report.allow, "Always, in this workspace": report.always}
    lines = [f"Sandbox: {report.sandbox}" + ", so each command is asked about" * (report.sandbox == "none")]
    for heading, rules in lists.items():
        lines += [f"{heading}:" + " nothing" * (not rules), *(f"  {rule}" for rule in rules)]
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
        more = [Note("`hearth entropy` lists the rest.")] * (len(rows) < len(findings))
        blocks += [Heading(f"{heading}: {len(findings) or 'none'}"), *[Table(rows)] * bool(rows), *more]
    if report.advice:
        blocks += [Heading("What to do:"), *map(Line, report.advice)]
    return blocks
