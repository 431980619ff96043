"""The files that a fault may be in, each divided into its functions and the statements outside them."""

import functools
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from tree_sitter import Node

from hearth.services.agent.tools import syntax
from hearth.services.agent.tools.document import lines_of
from hearth.services.agent.tools.locate.failures import is_a_test
from hearth.services.lib.masking.placeholders import mask
from hearth.services.lib.syntax.outline import Symbol

_FUNCTIONS = ("function", "method", "property")
_ASSIGNED = re.compile(r"[\w\s]*?([A-Za-z_$][\w$]*)\s*(?::[^=\n]+)?=(?!=)")


class Part(NamedTuple):
    start: int  # from 0, and without the end
    end: int
    name: str
    symbol: Symbol | None  # None for a table, a constant or another statement outside any function


class Source:
    def __init__(self, path: str, text: str) -> None:
        self.path, self.text, self.lines = path, text, lines_of(text)

    @functools.cached_property
    def symbols(self) -> list[Symbol]:
        return syntax.symbols_of(self.path, self.text)

    @functools.cached_property
    def root(self) -> Node | None:
        return syntax.parse(self.path, self.text)

    @functools.cached_property
    def masked(self) -> list[str]:
        return lines_of(mask(self.text))

    @functools.cached_property
    def parts(self) -> list[Part]:
        """In order, tests included."""
        found: list[Part] = []
        for symbol in sorted(self.symbols, key=lambda symbol: (symbol.start, -symbol.end)):
            if symbol.kind in _FUNCTIONS and not (found and symbol.end <= found[-1].end):
                found.append(Part(symbol.start - 1, symbol.end, symbol.qualified, symbol))
        taken = {line for part in found for line in range(part.start, part.end)}
        return sorted([*found, *(self._statements(self.root, taken) if self.root else ())], key=lambda one: one.start)

    def _statements(self, node: Node, taken: set[int]) -> Iterator[Part]:
        for child in node.named_children:
            start, end = child.start_point[0], child.end_point[0] + bool(child.end_point[1])
            if not taken.isdisjoint(range(start, end)):
                if not taken.issuperset(range(start, end)):
                    yield from self._statements(child, taken)
            elif child.named_child_count and "comment" not in child.type and not is_docstring(child):
                named = _ASSIGNED.match(self.lines[start]) or re.match(r"\s*(?:class|type) (\w+)", self.lines[start])
                taken.update(range(start, end))
                yield Part(start, end, named[1] if named else "", None)

    def part_at(self, line: int) -> Part | None:
        return next((part for part in self.parts if part.start <= line < part.end), None)

    def is_test(self, part: Part | None) -> bool:
        return is_a_test(self.path, part.symbol if part else None)

    def code(self, part: Part) -> str:
        return "".join(self.lines[part.start : part.end])


def is_docstring(node: Node) -> bool:
    return node.type == "expression_statement" and [child.type for child in node.named_children] == ["string"]


class Sources:
    def __init__(self, read: Callable[[str], str]) -> None:
        """`read` gives nothing for a file that may not be read."""
        self._read, self._known = read, dict[str, Source]()

    def __getitem__(self, path: str) -> Source:
        if path not in self._known:
            self._known[path] = Source(path, self._read(path))
        return self._known[path]
