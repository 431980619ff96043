"""The part of a file that the model is shown, and rewrites."""

import ast
import re
from collections.abc import Sequence
from typing import NamedTuple

from tree_sitter import Node

from hearth.services.agent.context.words import code_names, flags_in, quotes_in
from hearth.services.agent.tools import syntax
from hearth.services.agent.tools.document import lines_of
from hearth.services.lib.syntax.languages import language_of
from hearth.services.lib.syntax.outline import Symbol

_LONGEST_FUNCTION = 26  # lines, without its docstring; of a longer one the model gets some statements
_LONGEST_EXCERPT = 10
_LONGEST_STATEMENT = 8
_SHORT_FILE = 16
_AROUND = 3


class Region(NamedTuple):
    start: int  # lines count from 0, and the end is left out
    end: int
    symbol: Symbol | None = None  # set if it is that whole definition


def of_symbol(symbol: Symbol, lines: Sequence[str]) -> Region:
    """From the line with its name: decorators and comments above it stay as they are."""
    head = re.compile(rf"(?!\s*(?:@|#\[)).*\b{re.escape(symbol.name)}\b")
    start = next(
        (at for at in range(symbol.start - 1, min(symbol.end, len(lines))) if head.match(lines[at])), symbol.start - 1
    )
    return Region(start, symbol.end, symbol)


def functions(symbols: Sequence[Symbol]) -> list[Symbol]:
    return [symbol for symbol in symbols if symbol.kind in ("function", "method", "property")]


def holder_of(line: int, symbols: Sequence[Symbol]) -> Symbol | None:
    """The innermost definition that holds a line."""
    holders = [symbol for symbol in symbols if symbol.start - 1 <= line < symbol.end]
    return min(holders, key=lambda symbol: symbol.end - symbol.start, default=None)


def docstring_lines(path: str, text: str) -> set[int]:
    tree = syntax.python_tree(text) if path.endswith((".py", ".pyi")) else None
    found: set[int] = set()
    for node in ast.walk(tree) if tree else ():
        is_definition = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Module)
        if is_definition and ast.get_docstring(node) is not None:  # type: ignore[arg-type]
            doc = node.body[0]  # type: ignore[attr-defined]
            found.update(range(doc.lineno - 1, doc.end_lineno))
    return found


def comment_lines(path: str, text: str) -> set[int]:
    """Docstrings, and lines that hold only a comment."""
    language = language_of(path, text)
    if language.name in ("markdown", "rst", "text"):
        return set()
    marks = ("#",) if language.family in ("python", "ruby", "shell", "") else ("//", "/*", "* ", "*/", "*\n")
    return docstring_lines(path, text) | {
        at for at, line in enumerate(lines_of(text)) if line.lstrip().startswith(marks)
    }


def around(path: str, text: str, line: int, longest: int = _LONGEST_FUNCTION) -> Region:
    """The function that holds a line if it is short, and else the statements or lines nearby."""
    lines, symbols, docs = lines_of(text), syntax.symbols_of(path, text), docstring_lines(path, text)
    holders = [s for s in functions(symbols) if s.start - 1 <= line < s.end]
    for symbol in sorted(holders, key=lambda s: s.end - s.start)[:1]:
        region = of_symbol(symbol, lines)
        size = sum(bool(lines[at].strip()) and at not in docs for at in range(region.start, region.end))
        if size <= longest and line >= region.start:
            return region
    if len(lines) <= _SHORT_FILE and not functions(symbols):
        return Region(0, len(lines))
    if root := syntax.parse(path, text):
        return _statements_around(root, lines, line, symbols, docs)
    start, end = max(0, line - _AROUND), min(len(lines), line + _AROUND + 2)
    # A blank line ends a paragraph, and a section of settings.
    start = max([start, *(at + 1 for at in range(start, line) if not lines[at].strip())])
    end = min([end, *(at for at in range(line + 2, end) if not lines[at].strip())])
    return Region(start, end)


def _statements_around(
    root: Node, lines: Sequence[str], line: int, symbols: Sequence[Symbol], docs: set[int]
) -> Region:
    """Whole statements where they are short, since a model completes a bracket or block that it sees open."""
    column = len(lines[line].encode()) - len(lines[line].lstrip().encode())
    node = root.descendant_for_point_range((line, column), (line, column)) or root
    while node.parent and node.parent != root and _height(node.parent) <= _LONGEST_EXCERPT:
        node = node.parent
    start, end = min(line, node.start_point[0]), max(line, node.end_point[0]) + 1
    if end - start > _LONGEST_EXCERPT:
        return Region(line, line + 1)
    if node.parent and node.parent.start_point[0] == start and node.parent.type not in ("block", "statement_list"):
        # It is in the head of something long, as a parameter or a condition is.
        head = next((child for child in node.parent.children if _height(child) > _LONGEST_EXCERPT), None)
        if node.parent != root:
            return Region(start, min(max(end, head.start_point[0] if head else end), start + _LONGEST_EXCERPT))
    if end - start > 2:
        return Region(start, min(end, len(lines)))
    starts = {symbol.start - 1 for symbol in symbols} | docs
    before, after = node.prev_named_sibling, node.next_named_sibling
    if after and _height(after) <= _AROUND and after.start_point[0] not in starts and after.type != "comment":
        end = max(end, after.end_point[0] + 1)
    if before and _height(before) <= _AROUND and before.start_point[0] not in starts and before.type != "comment":
        start = min(start, before.start_point[0])
    return Region(start, min(end, len(lines)))


def statement_at(path: str, text: str, line: int) -> Region:
    """The simple statement that a line is part of, or else that line."""
    root, row = syntax.parse(path, text), lines_of(text)[line]
    column = len(row) - len(row.lstrip())
    node = root.descendant_for_point_range((line, column), (line, column)) if root else None
    while node and not re.search("statement$|declaration$|comment", node.type):
        node = node.parent
    if (
        not node
        or node.end_point[0] - node.start_point[0] >= _LONGEST_STATEMENT
        or node.child_by_field_name("body")
        or node.child_by_field_name("consequence")
    ):
        return Region(line, line + 1)
    return Region(min(line, node.start_point[0]), max(line, node.end_point[0] - (node.end_point[1] == 0)) + 1)


def _height(node: Node) -> int:
    return int(node.end_point[0] - node.start_point[0] + 1)


def literals_in(request: str) -> list[str]:
    """What the request spells as the code would: quotes, names and numbers."""
    numbers = re.findall(r"(?<![\w.-])\d+(?:\.\d+)*(?![\w])", request)
    return [*quotes_in(request), *code_names(request), *flags_in(request), *numbers]


def holds(text: str, literal: str) -> bool:
    start = r"(?<![\w])" if literal[0].isalnum() else ""
    start += r"(?<!\d\.)" if literal[0].isdigit() else ""  # 0.40 does not hold 40
    end = r"(?![\w])" if literal[-1].isalnum() else ""
    return bool(re.search(start + re.escape(literal) + end, text))
