"""What a turn did, told from its receipts alone."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from hearth.bus.messages.agent import Part
from hearth.bus.messages.tools import Change, Receipt
from hearth.services.agent.context.fences import fenced
from hearth.services.agent.task.test_commands import is_by_product

NOT_DONE = "Not done: "
_OUTCOMES = {"checked": "Done and checked", "unchecked": "Done, but unchecked", "not done": "Not done"}
GIT_COMMIT = re.compile(r"\bgit\b[^\n;&|]*\scommit\b")
_COMMITTED = re.compile(r"(?m)^\[[^\]\n]+ [0-9a-f]{7,}\] .*")
_MOST_NAMED = 12
_MOST_COMMANDS = 4
_SHOWN_LINES = 20


class Entry(NamedTuple):
    """One call of a turn."""

    arguments: Mapping[str, Any]
    summary: str
    receipt: Receipt


def net_changes(entries: Sequence[Entry]) -> list[Change]:
    """Each path once, from before its first change to after its last."""
    net: dict[str, Change] = {}
    for change in (change for entry in entries for change in entry.receipt.changes):
        first = net.pop(change.path, change)
        if first.kind == "created":
            if change.kind != "deleted":
                net[change.path] = Change(change.path, "created", None, change.after)
        elif change.kind == "deleted" or change.after is None or change.after != first.before:
            net[change.path] = Change(
                change.path, "deleted" if change.kind == "deleted" else "changed", first.before, change.after
            )
    return [change for change in net.values() if ".git" not in change.path.split("/")]


def written_paths(entries: Sequence[Entry]) -> list[str]:
    return [change.path for change in net_changes(entries) if change.after]


def step_line(entry: Entry) -> str:
    return f"{entry.receipt.tool} {entry.summary}: {'ok' if entry.receipt.ok else entry.receipt.error[:200]}"


def tail(output: str, lines: int = _SHOWN_LINES) -> str:
    every = output.strip("\n").split("\n")
    left_out = [f"[{len(every) - lines} earlier lines left out]"] if len(every) > lines else []
    return "\n".join(left_out + [line[:300] for line in every[-lines:]])


def excerpt(output: str, lines: int = _SHOWN_LINES) -> str:
    return fenced("", tail(output, lines)) if output.strip() else ""


def of_receipts(entries: Sequence[Entry], commands: int = _MOST_COMMANDS) -> str:
    """The files that differ, each commit and the like, and how the last few `commands` went."""
    lines, changes = [], _without_the_insides_of_builds(entries)
    for kind in ("created", "changed", "deleted"):
        paths = [change.path for change in changes if change.kind == kind]
        paths = [
            path
            for path in paths
            if not any(other.startswith(f"{path.rstrip('/')}/") and other != path for other in paths[:500])
        ]
        more = f" and {len(paths) - _MOST_NAMED} more" if len(paths) > _MOST_NAMED else ""
        if paths:
            lines.append(f"{kind.capitalize()} {', '.join(paths[:_MOST_NAMED])}{more}.")
    acts: dict[tuple[str, str], Entry] = {}
    for entry in entries:
        if _act(entry):
            acts.pop((entry.receipt.tool, entry.summary), None)  # only how it last went
            acts[entry.receipt.tool, entry.summary] = entry
    runs = [entry for entry in acts.values() if _is_a_run(entry) and not _commit_by(entry)]
    untold = {entry.receipt.id for entry in runs[:-commands]}
    return "\n".join([*lines, *(_act(entry) for entry in acts.values() if entry.receipt.id not in untold)])


def _without_the_insides_of_builds(entries: Sequence[Entry]) -> list[Change]:
    """A new folder of build output stands for the files that commands wrote in it."""
    changes = net_changes(entries)
    edited = {c.path for entry in entries if entry.receipt.exit_status is None for c in entry.receipt.changes}
    built = {c.path for c in changes if c.kind == "created" and is_by_product(c.path)} - edited
    return [c for c in changes if c.path in edited or c.path.rpartition("/")[0] not in built]


def _is_a_run(entry: Entry) -> bool:
    return entry.receipt.tool in ("shell", "python") and entry.receipt.exit_status is not None


def _commit_by(entry: Entry) -> str:
    """Git's own line on a commit that a command made."""
    if not GIT_COMMIT.search(str(entry.arguments.get("command"))):
        return ""
    return found[0] if (found := _COMMITTED.search(entry.receipt.output)) else ""


def _act(entry: Entry) -> str:
    receipt, arguments = entry.receipt, entry.arguments
    if receipt.read_only:
        return ""
    if receipt.job and receipt.exit_status is None:
        return f"Started `{entry.summary}` as job {receipt.job}."
    if _is_a_run(entry):
        if receipt.ok and (commit := _commit_by(entry)):
            return f"Committed {commit}"
        what = f"`{entry.summary}`" if receipt.tool == "shell" else "Python code"
        return f"Ran {what}: " + ("it succeeded." if receipt.ok else f"it failed with status {receipt.exit_status}.")
    if not receipt.ok or receipt.trunk != "DO":
        return ""
    match receipt.tool:
        case "git_init":
            return (
                f"Made {'this folder' if (folder := arguments.get('folder', '.')) == '.' else folder} a git repository."
            )
        case "git_commit":
            return f"Committed {receipt.output.strip().partition(chr(10))[0]}"
        case "job_stop":
            return f"Stopped job {arguments['job']}."
        case "git_add":
            return f"Staged {len(re.findall('(?m)^(?:add|remove) ', receipt.output))} file(s)."
        case "git_branch":
            return f"Switched to the branch {arguments['name']}." if arguments.get("name") else ""
    is_builtin_edit = receipt.changes or receipt.result == "empty"
    return "" if is_builtin_edit else f"Ran {receipt.tool} {entry.summary}".rstrip() + "."


def of_parts(parts: Sequence[Part]) -> str:
    if len(parts) == 1:
        return (
            f"{_OUTCOMES[parts[0].outcome]}: {parts[0].reason}"
            if parts[0].reason
            else f"{_OUTCOMES[parts[0].outcome]}."
        )
    return "\n".join(f"{_OUTCOMES[part.outcome]}: {part.text.rstrip('.')}. {part.reason}".rstrip() for part in parts)
