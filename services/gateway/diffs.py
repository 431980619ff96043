"""A unified diff as people read it: each file's name, and line numbers in the margin."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from hearth.bus.messages.tools import Receipt

_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")
_STYLES = {"+": "green", "-": "red"}


class Row(NamedTuple):
    margin: str
    text: str
    style: str


def rows(diff: str) -> Iterator[Row]:
    """Hunks are counted through, so that a removed line which starts with `--` cannot pass for a file's name."""
    old = new = old_left = new_left = hunks = 0
    before = ""
    for line in diff.replace("\r\n", "\n").rstrip("\n").split("\n"):
        sign = line[:1] or " "
        if sign in "+- " and (old_left > 0 or new_left > 0):
            yield Row(f"{old if sign == '-' else new:>4} ", line, _STYLES.get(sign, ""))
            old, old_left = old + (sign != "+"), old_left - (sign != "+")
            new, new_left = new + (sign != "-"), new_left - (sign != "-")
        elif hunk := _HUNK.match(line):
            old, old_left, new, new_left = (int(number or 1) for number in hunk.groups())
            if hunks:
                yield Row("   ⋮ ", "", "")
            hunks += 1
        elif line.startswith("--- a/") or line == "--- /dev/null":
            before = line.removeprefix("--- a/")
        elif before and line.startswith("+++ "):
            yield Row("", (before if line == "+++ /dev/null" else line[4:].removeprefix("b/")).rstrip("\t"), "bold")
            before, hunks = "", 0
        elif line.startswith("diff --git "):
            old_left = new_left = 0
        elif not line.startswith(("index ", "new file mode", "deleted file mode")):
            if sign != "\\":
                old_left = new_left = 0  # a part was left out, so the numbers are not known
            yield Row("     ", line, _STYLES.get(sign, "dim"))


def is_in(receipt: Receipt) -> bool:
    """Whether its output is the diff of what it changed. A command's output is never taken for one."""
    return bool(receipt.changes) and not receipt.sandbox and "\n@@ " in receipt.output


def size(diff: str) -> str:
    styles = [row.style for row in rows(diff)]
    return f"+{styles.count('green')} -{styles.count('red')}"
