"""What is shown of a tool call besides its one line: the last lines that a command printed, and a diff."""

import re
from collections import deque

from hearth.bus.messages.tools import Receipt, ToolOutput
from hearth.services.gateway.console.terminal import counted
from hearth.services.gateway.render import diffs
from hearth.services.gateway.render.diffs import Row

_LAST_LINES = 5
_LONGEST_LINE = 500
_MOST_DIFF_ROWS = 60
_MARGIN = "  │ "
# Colours, cursor moves, titles and links. Each front spells out any control character that is left.
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-~]|[78=>])")


def without_escapes(output: str) -> str:
    """A progress bar goes back to the start of its line, so only what it drew last is kept."""
    return "\n".join(line.rstrip().rpartition("\r")[2] for line in _ESCAPES.sub("", output).split("\n"))


class Tail:
    """A command's output, folded to its last lines."""

    def __init__(self, most: int = _LAST_LINES) -> None:
        self._lines = deque[str](maxlen=most)
        self._count = 0

    def add(self, output: ToolOutput) -> None:
        self._count += output.skipped
        for line in filter(None, without_escapes(output.text).split("\n")):
            self._lines.append(line[:_LONGEST_LINE])
            self._count += 1

    @property
    def lines(self) -> list[str]:
        earlier = self._count - len(self._lines)
        return [f"… {counted(earlier, 'earlier line')}", *self._lines] if earlier else list(self._lines)

    @property
    def rows(self) -> list[Row]:
        return [Row(_MARGIN, line, "dim") for line in self.lines]


def unseen_diff(receipt: Receipt, *, yes: bool) -> list[Row]:
    """What a call changed, unless its approval has just shown that. With `yes`, no approval is shown."""
    if receipt.asked and not yes and receipt.exit_status is None:
        return []
    rows = list(diffs.rows(receipt.diff))
    if len(rows) <= _MOST_DIFF_ROWS + 1:
        return rows
    return [*rows[:_MOST_DIFF_ROWS], Row("   ⋮ ", counted(len(rows) - _MOST_DIFF_ROWS, "more line"), "dim")]
