"""Hearth's unified diffs as the protocol's, which are a text before and after. Each hunk becomes one."""

import re
from pathlib import Path
from typing import Any

_HUNK = re.compile(r"@@ -(\d+),(\d+) \+\d+,(\d+) @@")


def diff_contents(diff: str, workspace: Path) -> list[dict[str, Any]]:
    """Empty unless all of `diff` is understood, since a person must see all that they approve."""
    contents: list[dict[str, Any]] = []
    name, old, new, old_left, new_left, last_sign = "", list[str](), list[str](), 0, 0, ""
    for line in diff.removesuffix("\n").split("\n"):
        sign = line[:1]
        if sign == "\\" and contents:  # the line before has no end
            for side in [old] * (last_sign != "+") + [new] * (last_sign != "-"):
                side[-1:] = [text.removesuffix("\n") for text in side[-1:]]
        elif old_left or new_left:  # going by the counts, as a deleted "-- a/x" looks like a header
            if sign not in (" ", "-", "+"):
                return []
            if sign != "+":
                old.append(f"{line[1:]}\n")
                old_left -= 1
            if sign != "-":
                new.append(f"{line[1:]}\n")
                new_left -= 1
            last_sign = sign
        elif line.startswith("+++ b/"):
            name = line[6:]
        elif name and (hunk := _HUNK.fullmatch(line)):
            old, new, old_left, new_left = [], [], int(hunk[2]), int(hunk[3])
            contents.append({"type": "diff", "path": str(workspace / name), "oldText": old, "newText": new})
        elif not line.startswith("--- a/"):
            return []
    if old_left or new_left:
        return []
    return [c | {"oldText": "".join(c["oldText"]) or None, "newText": "".join(c["newText"])} for c in contents]
