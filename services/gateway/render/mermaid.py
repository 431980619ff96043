"""Graph results as Mermaid flowcharts. An uncertain edge is dotted."""

import re
from collections.abc import Iterable, Sequence

from hearth.bus.messages.retriever import GraphResult

Arrow = tuple[str, str, str, bool]  # from, label, to, certain
# How a hit relates to the symbol it was reached from: the edge's label, and whether the hit is at its tail.
_RELATIONS = {
    "caller": ("calls", True),
    "user": ("uses", True),
    "callee": ("calls", False),
    "subclass": ("inherits", True),
    "base": ("inherits", False),
    "importer": ("imports", True),
    "imported": ("imports", False),
}


def of_result(result: GraphResult) -> str:
    arrows = []
    for node in result.hits:
        if node.relation:
            label, at_tail = _RELATIONS[node.relation]
            tail, head = (node.symbol, node.via) if at_tail else (node.via, node.symbol)
            arrows.append((tail, label, head, node.certain))
    return flowchart(arrows, [node.symbol for node in ([result.target] if result.target else result.hits)])


def flowchart(arrows: Sequence[Arrow], alone: Iterable[str] = ()) -> str:
    names = dict.fromkeys([*alone, *(name for tail, _, head, _ in arrows for name in (tail, head))])
    ids = {name: f"n{number}" for number, name in enumerate(names)}
    boxes = (f'    {ids[name]}["{_escaped(name)}"]' for name in names)
    lines = (f"    {ids[a]} {'-->' if certain else '-.->'}|{label}| {ids[b]}" for a, label, b, certain in arrows)
    return "\n".join(["flowchart LR", *boxes, *lines])


def _escaped(name: str) -> str:
    """A label is read as Markdown and HTML, in which `__init__` would turn bold."""
    return re.sub(r"[^\w. ]|(?<![^\W_])_|_(?![^\W_])", lambda match: f"#{ord(match[0])};", name)
