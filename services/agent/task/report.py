"""What a turn did, told from its receipts alone."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from hearth.bus.messages.tools import Change
from hearth.services.agent.wording import paths_in

if TYPE_CHECKING:
    from hearth.services.agent.task.executor import Entry

_MOST_NAMED = 12
_SHOWN_LINES = 20
_DONE = (
    r"created|wrote|written|added|updated|changed|edited|modified|fixed|deleted|removed|renamed|moved|saved|committed"
    r"|replaced|implemented|applied|made|installed|initiali[sz]ed|pushed|refactored"
)
_CLAIM = re.compile(
    rf"(?i)(?:\b(?:i|we)(?:'ve| have)?|\b(?:has|have) (?:now )?been|\b(?:was|were|is now|are now)|^\W*|\bsuccessfully)"
    rf"(?: ?(?:successfully|also|now|just))* ?\b(?:{_DONE})\b|^\W*(?:all )?done\b"
)
_NEEDS_NO_FILE = re.compile(r"(?i)\b(?:install|push|initiali|turn|branch|tag\b|row|database|memory)")
_PASSING = re.compile(r"(?i)\btests? (?:\w+ )?(?:pass|passed|passes|passing)\b")


def net_changes(entries: "Sequence[Entry]") -> list[Change]:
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


def written_paths(entries: "Sequence[Entry]") -> list[str]:
    return [change.path for change in net_changes(entries) if change.after]


def step_line(entry: "Entry") -> str:
    return f"{entry.receipt.tool} {entry.summary}: {'ok' if entry.receipt.ok else entry.receipt.error[:200]}"


def tail(output: str, lines: int = _SHOWN_LINES) -> str:
    every = output.strip("\n").split("\n")
    return "\n".join(
        [f"[{len(every) - lines} earlier lines left out]"] * (len(every) > lines)
        + [line[:300] for line in every[-lines:]]
    )


def of_receipts(entries: "Sequence[Entry]") -> str:
    lines, changes = [], net_changes(entries)
    for kind in ("created", "changed", "deleted"):
        paths = [change.path for change in changes if change.kind == kind]
        paths = [
            path
            for path in paths
            if not any(other.startswith(f"{path.rstrip('/')}/") and other != path for other in paths[:500])
        ]
        more = f" and {len(paths) - _MOST_NAMED} more" * (len(paths) > _MOST_NAMED)
        lines += [f"{kind.capitalize()} {', '.join(paths[:_MOST_NAMED])}{more}."] * bool(paths)
    acts: dict[tuple[str, str], str] = {}
    for entry in entries:
        if line := _act(entry):
            acts.pop((entry.receipt.tool, entry.summary), None)  # only how it last went
            acts[entry.receipt.tool, entry.summary] = line
    return "\n".join([*lines, *acts.values()])


def _act(entry: "Entry") -> str:
    receipt, arguments = entry.receipt, entry.arguments
    if receipt.tool in ("shell", "python") and receipt.exit_status is not None:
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
        case "git_add":
            return f"Staged {len(re.findall('(?m)^(?:add|remove) ', receipt.output))} file(s)."
        case "git_branch":
            return f"Switched to the branch {arguments['name']}." if arguments.get("name") else ""
    is_builtin_edit = receipt.changes or receipt.result == "empty"
    return "" if is_builtin_edit else f"Ran {receipt.tool} {entry.summary}".rstrip() + "."


def without_false_claims(text: str, entries: "Sequence[Entry]") -> str:
    """A model's words, less each sentence that claims what no receipt shows."""
    changed = [f"/{change.path}" for change in net_changes(entries)]
    acted = [entry for entry in entries if entry.receipt.ok and entry.receipt.trunk == "DO"]
    commands = [entry for entry in entries if entry.receipt.exit_status is not None and entry.receipt.trunk == "DO"]
    committed = any(
        entry.receipt.tool == "git_commit" or "commit" in str(entry.arguments.get("command")) for entry in acted
    )

    def is_false(sentence: str) -> bool:
        if re.search(r"(?i)\b(?:not|never|no|nothing|unable)\b|n't\b", sentence):
            return False
        if _PASSING.search(sentence) and not (commands and commands[-1].receipt.ok):
            return True
        if not _CLAIM.search(sentence):
            return False
        if re.search(r"(?i)\bcommitted\b", sentence):
            return not committed
        if not changed and not _NEEDS_NO_FILE.search(sentence):
            return True
        named = paths_in(sentence)
        shown = [path for path in named if any(other.endswith(f"/{path}") for other in changed)]
        touched = " ".join(entry.summary for entry in entries if entry.receipt.ok)
        return not acted or (bool(named) and (not shown or any(p not in shown and p not in touched for p in named)))

    parts = re.split(r"(?s)(```.*?```|(?<=[.!])\s+|\n+)", text)
    kept = [part + gap for part, gap in zip(parts[::2], [*parts[1::2], ""], strict=True) if not is_false(part)]
    return "".join(kept).strip()
