"""A unified diff as people read it: each file's name, and line numbers in the margin."""

import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from hearth.services.gateway.console import terminal
from hearth.services.lib.diffs import FileDiff, Hunk, parse

_STYLES = {"+": "green", "-": "red"}
_NO_MARGIN = "     "


class Row(NamedTuple):
    margin: str
    text: str
    style: str


def rows(diff: str) -> Iterator[Row]:
    is_first = True
    for part in parse(diff):
        if isinstance(part, FileDiff):
            yield Row("", part.path.replace("\n", r"\n"), "bold")
            yield from (Row(_NO_MARGIN, note.replace("\n", r"\n"), "dim") for note in _notes(part))
            is_first = True
        elif isinstance(part, Hunk):
            if not is_first:
                yield Row("   ⋮ ", "", "")
            for line in part.lines:
                yield Row(f"{line.number:>4} ", line.sign + line.text.removesuffix("\n"), _STYLES.get(line.sign, ""))
                if not line.text.endswith("\n"):
                    yield Row(_NO_MARGIN, r"\ No newline at end of file", "dim")
            is_first = False
        else:  # such as what follows a part that was left out, whose numbers are not known
            yield Row(_NO_MARGIN, part.text, _STYLES.get(part.text[:1], "dim"))


def show(shown: Iterable[Row]) -> None:
    """On stderr."""
    terminal.clear_progress()
    for row in shown:
        text = terminal.styled(row.text, row.style, sys.stderr) if row.style else terminal.visible(row.text)
        print(terminal.styled(row.margin, "dim", sys.stderr) + text, file=sys.stderr, flush=True)


def _notes(file: FileDiff) -> Iterator[str]:
    """What changes besides its lines."""
    if file.source:
        yield f"{file.state} from {file.source}"
    elif file.state == "deleted" or (file.state == "added" and not file.hunks):
        yield file.state
    if file.mode and (file.state, file.mode) != ("added", "100644"):
        yield f"mode {file.mode}"
    if file.kind != "text":
        yield file.kind


def size(diff: str) -> str:
    styles = [row.style for row in rows(diff)]
    return f"+{styles.count('green')} -{styles.count('red')}"
