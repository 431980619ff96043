"""Jupyter notebooks: editing the code of a cell as plain text, and keeping the file valid."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from hearth.services.agent.tools import syntax
from hearth.services.agent.tools.document import lines_of

# Inside a string the quotes would be escaped, so this matches only a key.
_SOURCE = re.compile(r'"source"\s*:\s*')
_MAGIC = re.compile(r"(?m)^([ \t]*)(?:\w+ *= *)?[%!].*")


class Cell(NamedTuple):
    source: str
    is_python: bool
    start: int  # of the source's JSON, in the notebook's text
    end: int

    def written(self, notebook: str, source: str) -> str:
        """The notebook with this cell's source changed, in the layout that it had, and nothing else."""
        old = notebook[self.start : self.end]
        is_escaped = notebook.isascii() and "\\u" in notebook
        if layout := re.fullmatch(r'(?s)\[(\s*)".*"(\s*)\]', old):
            lines = [json.dumps(line, ensure_ascii=is_escaped) for line in lines_of(source)]
            new = f"[{layout[1]}{f',{layout[1]}'.join(lines)}{layout[2]}]" if lines else "[]"
        else:
            new = json.dumps(source, ensure_ascii=is_escaped)
        return notebook[: self.start] + new + notebook[self.end :]

    def added_problem(self, source: str) -> str:
        if not self.is_python:
            return ""
        return syntax.added_problem("cell.py", _MAGIC.sub(r"\1pass", self.source), _MAGIC.sub(r"\1pass", source))


def is_notebook(name: str) -> bool:
    return name.lower().endswith(".ipynb")


def cells_of(text: str) -> Iterator[Cell]:
    """None, or not all, if the notebook is damaged."""
    try:
        notebook, decoder, keys = json.loads(text), json.JSONDecoder(), _SOURCE.finditer(text)
        is_python = notebook.get("metadata", {}).get("kernelspec", {}).get("language", "python") == "python"
        for cell in notebook["cells"]:
            for key in keys:
                value, end = decoder.raw_decode(text, key.end())
                if value == cell["source"]:  # metadata and outputs may have such a key too
                    yield Cell("".join(value), is_python and cell["cell_type"] == "code", key.end(), end)
                    break
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return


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
