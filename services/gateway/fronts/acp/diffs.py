"""Hearth's unified diffs as the protocol's, which are a text before and after. Each hunk becomes one."""

from pathlib import Path
from typing import Any

from hearth.services.lib.diffs import FileDiff, OtherLine, parse


def diff_contents(diff: str, workspace: Path) -> list[dict[str, Any]]:
    """Empty unless the protocol can show all of `diff`, since a person must see all that they approve."""
    parts = parse(diff)
    files = [part for part in parts if isinstance(part, FileDiff)]
    if any(isinstance(part, OtherLine) for part in parts) or any(f.source or f.mode or not f.hunks for f in files):
        return []
    return [
        {
            "type": "diff",
            "path": str(workspace / file.path),
            "oldText": "".join(hunk.before) or None,
            "newText": "".join(hunk.after),
        }
        for file in files
        for hunk in file.hunks
    ]
