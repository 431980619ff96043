"""Describes one definition: its span, signature, documentation and decorators."""

import inspect
import re

from tree_sitter import Node

from hearth.services.lib.syntax.grammar import Grammar
from hearth.services.lib.syntax.nodes import part, text
from hearth.services.lib.syntax.outline import Symbol

LONGEST_DOC = 400
_LONGEST_SIGNATURE = 400
_DECORATORS = frozenset(
    {"decorator", "attribute_item", "annotation", "marker_annotation", "attribute_list", "attribute"}
)
_XML_TAGS = re.compile(r"</?(?:summary|remarks|para|c)>")
_COMMENT_MARKS = re.compile(r"^[ \t]*(?:/\*+!?|\*+/|\*|//[/!]?|#+)[ \t]?|[ \t]*\*+/[ \t]*$", re.MULTILINE)


def describe(grammar: Grammar, source: bytes, node: Node, body: Node | None, symbol: Symbol) -> None:
    whole = node
    while whole.parent is not None and whole.parent.type in grammar.wrappers:
        whole = whole.parent
    decorators = _decorators_in(node) if whole is node else _decorators_in(whole) + _decorators_in(node)
    first, comments = whole, list[str]()
    symbol.start = symbol.lead = whole.start_point.row + 1
    # Ruby keeps the comment above a body's first statement outside that body.
    while (above := first.prev_named_sibling or (first.parent and first.parent.prev_named_sibling)) is not None:
        if above.type in _DECORATORS and above.parent == whole.parent:
            decorators.insert(0, above)
            symbol.start = above.start_point.row + 1
        elif "comment" in above.type and _last_row(above) >= first.start_point.row - 1 and _starts_line(source, above):
            comments.insert(0, text(above).rstrip())
        else:
            break
        first = above
        symbol.lead = above.start_point.row + 1
    symbol.end = _last_row(node) + 1
    symbol.decorators = tuple(" ".join(text(found).split()).lstrip("@")[:200] for found in decorators)

    body = body or part(node, "body")
    start = max([node.start_byte, *(found.end_byte for found in decorators)])
    header = source[start : body.start_byte if body else node.end_byte][:_LONGEST_SIGNATURE].decode(errors="replace")
    header = header if body else header.partition("\n")[0]
    symbol.signature = " ".join(re.sub(r"\s+# .*", "", header).split()).rstrip(" :{;")
    symbol.doc = grammar.docstring(body) if grammar.docstring and body else comment_text(comments)


def comment_text(comments: list[str]) -> str:
    plain = _COMMENT_MARKS.sub("", "\n".join(comments)[: 4 * LONGEST_DOC])
    return inspect.cleandoc(_XML_TAGS.sub("", plain) if "<summary>" in plain else plain)[:LONGEST_DOC]


def _decorators_in(node: Node) -> list[Node]:
    found = []
    for child in node.named_children:
        if child.type in _DECORATORS:
            found.append(child)
        elif child.type == "modifiers":
            found += _decorators_in(child)
        elif child.type != "comment":
            break
    return found


def _last_row(node: Node) -> int:
    """Some nodes take their line's end with them."""
    end = node.end_point
    return end.row - 1 if end.column == 0 and end.row > node.start_point.row else end.row


def _starts_line(source: bytes, node: Node) -> bool:
    return not source[node.start_byte - node.start_point.column : node.start_byte].strip()
