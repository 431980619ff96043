"""A unified diff as people read it: each file's name, and line numbers in the margin."""

from collections.abc import Iterator
from typing import NamedTuple

from hearth.bus.messages.tools import Receipt
from hearth.services.lib.diffs import FileDiff, Hunk, files_of, parse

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


def is_in(receipt: Receipt) -> bool:
    """Whether its output is the diff of what it changed. A command's output is never taken for one."""
    return bool(receipt.changes) and not receipt.sandbox and bool(files_of(receipt.output))


def size(diff: str) -> str:
    styles = [row.style for row in rows(diff)]
    return f"+{styles.count('green')} -{styles.count('red')}"
