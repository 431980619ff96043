"""A function or a table as mutations see it: its nodes by their part in any grammar, and the words that may go in."""

import functools
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from tree_sitter import Node

from hearth.services.agent.context.shipped import load
from hearth.services.agent.tools.locate.evidence import Evidence
from hearth.services.agent.tools.locate.ranking import Place
from hearth.services.agent.tools.locate.sources import is_docstring
from hearth.services.lib.syntax.grammar import text
from hearth.services.lib.syntax.languages import language_of

_DIALECTS = load("repair/mutations/dialects.toml")
_BLOCK = re.compile(r"(?:.*_)?block|module|program|source_file|statement_list|statements|compound_statement|"
                    r"body_statement|do_group|then|do|else")  # fmt: skip
_MEMBER = re.compile(r"attribute|(?:member|selector|field|navigation|member_access)_expression|field_access")
_NO_VALUE = re.compile(r"comment|^type$|type_annotation|type_arguments|_type$|decorator|import")
STRING = re.compile(r"""(?s)([A-Za-z]{0,2}(?:\"\"\"|'''|["'`]))(.*?)(\"\"\"|'''|["'`])""")
QUOTED = re.compile(r""""((?:[^"\\\n]|\\.)*)"|'((?:[^'\\\n]|\\.)*)'""")
_MOST_VARIABLES = 14


class Change(NamedTuple):
    first: Node  # it replaces these two, and what is between them
    last: Node
    text: str
    cost: float


def changes(node: Node, texts: Iterable[str], cost: float, last: Node | None = None) -> Iterator[Change]:
    """They share the odds."""
    options = [one for one in dict.fromkeys(texts) if last or one != text(node)]
    return (Change(node, last or node, one, cost + math.log(len(options))) for one in options)


def descendants(node: Node, *, into_statements: bool = True) -> Iterator[Node]:
    stack = [node]
    while stack:
        yield (one := stack.pop())
        if not is_string(one) or "interpolation" in str(one) or "substitution" in str(one):
            inner = (child for child in reversed(one.children) if not _NO_VALUE.search(child.type))
            stack += (child for child in inner if into_statements or not is_statement(child))


def is_statement(node: Node) -> bool:
    if not (node.is_named and node.parent and _BLOCK.fullmatch(node.parent.type)):
        return False
    return not (_BLOCK.fullmatch(node.type) or "comment" in node.type)


def is_compound(node: Node) -> bool:
    return any(_BLOCK.fullmatch(one.type) and one.is_named for one in descendants(node, into_statements=False))


def is_name(node: Node) -> bool:
    return node.type in ("identifier", "simple_identifier", "variable_name")


def is_number(node: Node) -> bool:
    return not node.named_child_count and bool(re.fullmatch(r"\d+(?:\.\d+)?", text(node))) and "string" not in node.type


def is_string(node: Node) -> bool:
    return bool(re.search("string|char|rune", node.type) and STRING.fullmatch(text(node)))


def is_member(node: Node) -> bool:
    return bool(_MEMBER.fullmatch(node.type)) and node.named_child_count > 1


def is_call(node: Node) -> bool:
    return bool(re.search("call|invocation", node.type)) and node.named_child_count > 1


def is_attribute(node: Node) -> bool:
    before = node.prev_sibling
    return bool(before and before.type in (".", "?.", "->", "::")) and not node.child_count


def is_callee(node: Node) -> bool:
    return bool(node.parent and is_call(node.parent) and node.parent.named_children[0] == node and node.next_sibling
                and node.next_sibling.type != ".")  # fmt: skip


def is_variable(node: Node) -> bool:
    parent = node.parent
    is_label = bool(parent and node == parent.child_by_field_name("name") and "declarator" not in parent.type)
    return is_name(node) and not (is_attribute(node) or is_callee(node) or is_label)


def conditions_of(node: Node) -> list[Node]:
    """Without their brackets."""
    found = [one for one in node.children_by_field_name("condition") if one.is_named]
    if node.type in ("conditional_expression", "if_clause") and not found:
        found = node.named_children[node.type != "if_clause" :][:1]
    return [one.named_children[0] if "parenthesized" in one.type and one.named_children else one for one in found]


class Site:
    def __init__(self, evidence: Evidence, place: Place) -> None:
        self.place, self.source = place, evidence.sources[place.path]
        family = language_of(place.path, self.source.text).family
        self.dialect: dict[str, Any] = _DIALECTS["any"] | _DIALECTS.get(family, {})
        self.test, self.message = evidence.test.code, evidence.failure.message
        self.told = f"{evidence.names}\n{self.test}\n{self.message}\n{evidence.description}"
        part, root = place.part, self.source.root
        self.code = "".join(self.source.lines[part.symbol.lead - 1 if part.symbol else part.start : part.end])
        self.nodes = list(self._within(root, part.start, part.end)) if root else []

    def _within(self, root: Node, start: int, end: int) -> Iterator[Node]:
        stack = [root]
        while stack:
            node = stack.pop()
            if start <= node.start_point[0] and node.end_point[0] < end + (not node.end_point[1]) and node != root:
                yield from descendants(node)
            elif node.start_point[0] < end and start <= node.end_point[0]:
                stack += reversed(node.children)

    @functools.cached_property
    def statements(self) -> list[Node]:
        return [node for node in self.nodes if is_statement(node) and not is_docstring(node)]

    @functools.cached_property
    def variables(self) -> list[Node]:
        return list(filter(is_variable, self.nodes))

    def names_near(self, node: Node) -> list[str]:
        """The variables that are used nearest to it."""
        near = sorted(self.variables, key=lambda one: abs(one.start_byte - node.start_byte))
        return list(dict.fromkeys(map(text, near)))[:_MOST_VARIABLES]

    @functools.cached_property
    def conditions(self) -> list[str]:
        found = (text(one) for node in self.nodes for one in conditions_of(node))
        return [one for one in dict.fromkeys(found) if "\n" not in one]

    @functools.cached_property
    def words_of_the_file(self) -> list[str]:
        return list(dict.fromkeys(re.findall(r"[A-Za-z_]\w+", self.source.text)))

    def group_of(self, kind: str, word: str) -> list[str]:
        return [other for group in self.dialect[kind] if word in group.split() for other in group.split()]


def strings_in(code: str) -> Sequence[str]:
    return list(dict.fromkeys(one or other for one, other in QUOTED.findall(code)))
