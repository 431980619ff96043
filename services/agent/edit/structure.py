"""What a file's syntax tree has of the things that an edit is judged by: branches, lists, names and parameters."""

import functools
import re
from collections.abc import Iterator

from tree_sitter import Node

from hearth.services.agent.tools import syntax

_CASES = frozenset("case_clause except_clause expression_case type_case switch_case match_arm".split())
_IFS = frozenset("if_statement elif_clause if_expression".split())
_LISTS = frozenset("list tuple set dictionary array object array_expression literal_value".split())
_STRINGS = frozenset("string template_string interpreted_string_literal raw_string_literal string_literal".split())
_FUNCTIONS = frozenset("function_definition function_declaration function_item".split())


@functools.lru_cache(maxsize=4)
def _nodes(path: str, text: str) -> list[Node]:
    root = syntax.parse(path, text)
    found, stack = [], [root] if root else []
    while stack:
        found.append(node := stack.pop())
        stack += reversed(_parts(node))
    return found


def _parts(node: Node) -> list[Node]:
    return [child for child in node.named_children if "comment" not in child.type]


def _text(node: Node) -> str:
    """The same however it is laid out or quoted."""
    return " ".join((node.text or b"").decode().replace("'", '"').split())


def cases(path: str, text: str) -> Iterator[str]:
    """Each value, type or pattern that a switch, a match or an `except` singles out."""
    for node in _nodes(path, text):
        if node.type in _CASES:
            end = next((child.start_byte for child in node.children if child.type in (":", "=>")), node.end_byte)
            for label in (part for part in _parts(node) if part.start_byte < end):
                yield from filter(None, re.split(r" ?[,|] ?", _text(label).partition(" as ")[0].strip("()")))


def conditions(path: str, text: str) -> list[str]:
    found = (node.child_by_field_name("condition") for node in _nodes(path, text) if node.type in _IFS)
    return [_text(node).removeprefix("(").removesuffix(")") for node in found if node]


def lists(path: str, text: str) -> list[list[str]]:
    """The items of each literal list or table. An entry of a table is known by its key."""
    return [
        [_text(item.child_by_field_name("key") or item).partition(": ")[0] for item in _parts(node)]
        for node in _nodes(path, text)
        if node.type in _LISTS
    ]


def strings(path: str, text: str) -> list[str]:
    return [re.sub(r'^\w*["`]+|["`]+$', "", _text(node)) for node in _nodes(path, text) if node.type in _STRINGS]


def names(path: str, text: str) -> list[str]:
    """Those in code, and not in its strings or comments."""
    return [_text(node) for node in _nodes(path, text) if "identifier" in node.type and not node.named_child_count]


def parameter_lists(path: str, text: str) -> list[str]:
    found = (node.child_by_field_name("parameters") for node in _nodes(path, text))
    return [_text(node) for node in found if node]


def overfilled_calls(path: str, text: str) -> set[str]:
    """The file's own functions that it calls with more arguments than they take, which JavaScript allows."""
    nodes, most = _nodes(path, text), dict[str, int]()
    for node in nodes:
        name, parameters = node.child_by_field_name("name"), node.child_by_field_name("parameters")
        if node.type in _FUNCTIONS and name and parameters:
            takes_any = re.search(r"\*|\.\.\.", _text(parameters)) or re.search(r"\barguments\b", _text(node))
            is_wrapped = node.parent and node.parent.type == "decorated_definition"
            most[_text(name)] = (
                len(nodes) if takes_any or is_wrapped or _text(name) in most else len(_parts(parameters))
            )
    calls = [(node.child_by_field_name("function"), node.child_by_field_name("arguments")) for node in nodes]
    return {
        _text(callee)
        for callee, arguments in calls
        if callee and arguments and len(_parts(arguments)) > most.get(_text(callee), len(nodes))
    }
