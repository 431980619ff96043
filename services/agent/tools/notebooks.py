"""Jupyter notebooks: editing the code of a cell as plain text, and keeping the file valid."""

import json
import re
from collections.abc import Iterator

from hearth.services.agent.tools import syntax
from hearth.services.agent.tools.comparing import LineMatcher
from hearth.services.agent.tools.document import lines_of, shared_ends
from hearth.services.lib.syntax.notebook import COMMENT, Cell, as_script, is_notebook, placed_cells, without_magics


def with_sources(notebook: str, sources: dict[Cell, str]) -> str:
    """The notebook with these cells' sources changed, in the layout that they had, and nothing else."""
    is_escaped = notebook.isascii() and "\\u" in notebook
    pieces, done = [], 0
    for cell in sorted(sources, key=lambda cell: cell.start):
        if layout := re.fullmatch(r'(?s)\[(\s*)".*"(\s*)\]', notebook[cell.start : cell.end]):
            lines = [json.dumps(line, ensure_ascii=is_escaped) for line in lines_of(sources[cell])]
            new = f"[{layout[1]}{f',{layout[1]}'.join(lines)}{layout[2]}]" if lines else "[]"
        else:
            new = json.dumps(sources[cell], ensure_ascii=is_escaped)
        pieces += [notebook[done : cell.start], new]
        done = cell.end
    return "".join([*pieces, notebook[done:]])


def problem_added_to(cell: Cell, source: str) -> str:
    return (
        syntax.added_problem("cell.py", without_magics(cell.source), without_magics(source)) if cell.is_python else ""
    )


def editable(name: str, text: str) -> str:
    """A file as code that can be edited by its lines: a notebook as a script, and any other as it is."""
    return as_script(text) if is_notebook(name) else text


def from_editable(name: str, text: str, edited: str, *, check_syntax: bool = True) -> str:
    """The file whose `editable` form has been changed to `edited`."""
    placed = list(placed_cells(text)) if is_notebook(name) else []
    if not placed:
        return edited
    sources = {cell: "\n".join(lines) for cell, lines in _edited_cells(placed, as_script(text), edited)}
    sources = {cell: new + "\n" if cell.source.endswith("\n") else new for cell, new in sources.items()}
    for cell, source in sources.items() if check_syntax else ():
        if problem := problem_added_to(cell, source):
            raise syntax.would_break(f"a cell of {name}", problem)
    return with_sources(text, sources)


def _edited_cells(placed: list[tuple[int, Cell]], script: str, edited: str) -> Iterator[tuple[Cell, list[str]]]:
    old, new = script.split("\n"), edited.split("\n")
    owners = {row: cell for first, cell in placed for row in range(first, first + len(cell.lines))}
    becomes = {row: [old[row]] for row in owners}
    code_rows = [row for row, cell in owners.items() if cell.is_python] or list(owners)
    changed = set()
    for start, end, lines in _changes(old, new, owners):
        rows = [row for row in range(start, end) if row in owners]
        if rows and end - start == len(lines) and len(rows) == len(lines):
            becomes.update((row, [line]) for row, line in zip(rows, lines, strict=True))
        elif rows:
            becomes.update((row, lines if row == rows[0] else []) for row in rows)
        else:  # new lines join the code that they touch, or else the nearest above
            rows = [next((r for r in (start - 1, end) if r in owners and owners[r].is_python), -1)]
            rows = rows if rows[0] >= 0 else [max((r for r in code_rows if r < start), default=code_rows[0])]
            becomes[rows[0]] = becomes[rows[0]] + lines if rows[0] < start else lines + becomes[rows[0]]
        changed |= {owners[row] for row in rows}
    for first, cell in placed:
        if cell in changed:
            lines = [line for row in range(first, first + len(cell.lines)) for line in becomes[row]]
            yield cell, lines if cell.is_python else [line.removeprefix(COMMENT) for line in lines]


def _changes(old: list[str], new: list[str], owners: dict[int, Cell]) -> list[tuple[int, int, list[str]]]:
    """Rows of `old`, and what takes their place. Blank rows between cells must not pass for a cell's blank lines."""
    last, first = shared_ends(old[::-1], new[::-1])
    if len({owners[row] for row in range(first, len(old) - last) if row in owners}) < 2:
        return [(first, len(old) - last, new[first : len(new) - last])] if old != new else []
    if len(old) == len(new) and all(row in owners or not new[row] for row in range(len(old))):
        return [(row, row + 1, [new[row]]) for row in owners if old[row] != new[row]]
    return [
        (a, a_end, new[b:b_end]) for kind, a, a_end, b, b_end in LineMatcher(old, new).get_opcodes() if kind != "equal"
    ]


def added_problem(old: str, new: str) -> str:
    """Why `new` is no valid notebook. One that had a fault before may keep it, and so can be mended step by step."""
    for problem_of in (_json_problem, _format_problem):
        if problem := problem_of(new):
            return "" if old and (_json_problem(old) or problem_of(old)) else problem
    return ""


def _json_problem(text: str) -> str:
    try:
        return "" if isinstance(json.loads(text), dict) else "it is not a JSON object"
    except (ValueError, RecursionError) as error:
        return str(error)


def _format_problem(text: str) -> str:
    from nbformat.validator import iter_validate  # 15 MB that only a notebook needs

    try:
        errors = iter_validate(json.loads(text))  # type: ignore[no-untyped-call]
        return next((str(error.message)[-200:] for error in errors), "")
    except (AttributeError, ImportError, TypeError, ValueError, RecursionError):
        return "it names no known version of the format"
