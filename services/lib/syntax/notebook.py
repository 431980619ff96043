"""A Jupyter notebook as a script. Each line of a cell is on the line that holds it in the notebook's file."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

MAX_BYTES = 32 * 2**20  # most of a notebook is its plots
COMMENT = "# "
# Inside a string the quotes would be escaped, so this matches only a key.
_SOURCE = re.compile(r'"source"\s*:\s*')
_OTHER_LANGUAGE = re.compile(r"\s*%%(?!time|capture|prun)")
_RUNS_A_STATEMENT = re.compile(r"(?m)^([ \t]*)(%(?:time|timeit|prun|debug) +)(?=[A-Za-z_])")
_MAGIC = re.compile(r"(?m)^([ \t]*(?:\w+ *= *)?)(?:%%?[a-z]|![^=\n]|\?\w)(?=[ -~]|$)")


class Cell(NamedTuple):
    source: str
    is_python: bool
    start: int  # of the source's JSON, in the notebook's text
    end: int

    @property
    def lines(self) -> list[str]:
        return self.source.removesuffix("\n").split("\n")


def is_notebook(name: str) -> bool:
    return name.lower().endswith(".ipynb")


def cells_of(text: str) -> Iterator[Cell]:
    """None, or not all, if the notebook is damaged."""
    try:
        notebook, decoder, keys = json.loads(text), json.JSONDecoder(), _SOURCE.finditer(text)
        is_python = notebook.get("metadata", {}).get("kernelspec", {}).get("language", "python").lower() == "python"
        for cell in notebook["cells"]:
            for key in keys:
                value, end = decoder.raw_decode(text, key.end())
                if value == cell["source"]:  # metadata and outputs may have such a key too
                    source = "".join(value)
                    is_code = cell["cell_type"] == "code" and not _OTHER_LANGUAGE.match(source)
                    yield Cell(source, is_python and is_code, key.end(), end)
                    break
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return


def placed_cells(text: str) -> Iterator[tuple[int, Cell]]:
    """Each cell with its first row in the script, from 0. Cells that share a line of the file follow one another."""
    row = counted = free = 0
    for cell in cells_of(text):
        first = max(text.find('"', cell.start, cell.end), cell.start)
        row, counted = row + text.count("\n", counted, first), first
        yield max(row, free), cell
        free = max(row, free) + len(cell.lines) + 1


def as_script(text: str) -> str:
    """Cells that are not Python become comments, and outputs are left out. Text that is no notebook stays as it is."""
    lines: list[str] = []
    for row, cell in placed_cells(text):
        lines += [""] * (row - len(lines))
        lines += cell.lines if cell.is_python else [COMMENT + line for line in cell.lines]
    # JSON can spell half of a surrogate pair, which has no UTF-8.
    return "\n".join([*lines, ""]).encode(errors="replace").decode() if lines else text


def without_magics(code: str) -> str:
    """Plain Python, with every name in its place."""
    code = _RUNS_A_STATEMENT.sub(lambda found: found[1] + "0;".ljust(len(found[2])), code)
    return _MAGIC.sub(lambda found: found[1] + "0#".ljust(len(found[0].encode()) - len(found[1].encode())), code)
