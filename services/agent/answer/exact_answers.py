"""Answers that the index gives exactly, put into words by code."""

from collections.abc import Sequence

from hearth.bus.messages.retriever import GraphResult, Hit, Node

_MOST_LISTED = 20
_PHRASES = {
    "caller": "is called by",
    "user": "is used by",
    "callee": "calls",
    "base": "inherits from",
    "subclass": "is inherited by",
    "imported": "imports",
    "importer": "is imported by",
}
_NOTHING = {"callers": "callers", "callees": "calls", "inherits": "such classes", "imports": "such imports"}


def graph_answer(results: Sequence[GraphResult]) -> str:
    return "\n\n".join(map(_one_result, results))


def subjects(results: Sequence[GraphResult]) -> list[str]:
    """What a follow-up would be about."""
    return [(result.target or result.hits[0]).symbol for result in results[:1]]


def _one_result(result: GraphResult) -> str:
    if result.target is None:
        return "\n".join(
            f"`{n.symbol}` is a {n.kind} defined at {n.path}:{n.start}." for n in result.hits[:_MOST_LISTED]
        )
    subject = cited(result.target)
    if not result.hits:
        return f"The code graph has no {_NOTHING.get(result.verb, 'dependents')} for {subject} in this repository."
    if result.verb == "blast":
        tests = f"\nTests affected:\n{listed(result.tests)}" if result.tests else "\nNo test reaches it."
        affected = [node for node in result.hits if not node.test] or result.hits
        return f"A change to {subject} could affect:\n{listed(affected)}{tests}"
    relations = dict.fromkeys(node.relation for node in result.hits)
    return "\n".join(
        f"{subject} {_PHRASES[r]}:\n{listed([n for n in result.hits if n.relation == r])}" for r in relations
    )


def tests_answer(reach: GraphResult) -> str:
    if reach.target is None:
        return ""
    subject = cited(reach.target)
    if not reach.tests:
        return f"I found no test in this repository that names or reaches {subject}."
    return f"No test names {subject}, but these reach it:\n{listed(reach.tests)}"


def cited(node: Node) -> str:
    return f"`{node.symbol}` ({node.path}:{node.start})"


def listed(nodes: Sequence[Node], most: int = _MOST_LISTED) -> str:
    lines = []
    for node in nodes[:most]:
        line = node.line if node.line and node.relation in ("caller", "user", "importer") else node.start
        lines.append(f"- `{node.symbol}` ({node.path}:{line}){'' if node.certain else ', uncertain'}")
    if len(nodes) > most:
        lines.append(f"- and {len(nodes) - most} more, which `hearth graph` lists")
    return "\n".join(lines)


def lines_answer(hits: Sequence[Hit], limit: int) -> str:
    lines = [f"- {hit.path}:{hit.start}: `{' '.join(hit.text.split())[:160]}`" for hit in hits]
    more = ["There may be more; `hearth search -k 200` lists them."] if len(hits) >= limit else []
    return "\n".join(["These lines match:", *lines, *more])
