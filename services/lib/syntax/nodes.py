"""Reading the nodes of a syntax tree."""

from collections.abc import Iterator

from tree_sitter import Node


def text(node: Node | None) -> str:
    written = node.text if node is not None else None
    return written.decode("utf-8", "replace") if written else ""


def part(node: Node, which: str | int) -> Node | None:
    """A child by its field's name, or by its place among the named children."""
    if isinstance(which, str):
        return node.child_by_field_name(which)
    count = node.named_child_count
    return node.named_child(which % count) if -count <= which < count else None


def child_of_type(node: Node | None, *types: str) -> Node | None:
    """For grammars that name few fields."""
    return next((child for child in node.children if child.type in types), None) if node is not None else None


def ancestors(node: Node) -> Iterator[Node]:
    """Nearest first."""
    above = node.parent
    while above is not None:
        yield above
        above = above.parent
