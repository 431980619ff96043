"""Questions to the code graph."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from hearth.bus.messages.retriever import Direction, GraphEdge, GraphResult, Node, QueryGraph, Verb
from hearth.services.lib.codeindex.schema import Edge
from hearth.services.lib.storage import Database
from hearth.services.lib.syntax.grammar import folder_of
from hearth.services.lib.syntax.outline import CONTAINER_KINDS, TYPE_KINDS
from hearth.services.retriever import symbols
from hearth.services.retriever.symbols import Symbol
from hearth.services.retriever.unparsed import unparsed_notice

MAX_NODES = 5000
_USUAL_DEPTHS = {"inherits": 20, "blast": 5}


class Step(NamedTuple):
    kind: Edge
    backwards: bool
    relation: str


_CALLERS, _USERS = Step(Edge.CALLS, True, "caller"), Step(Edge.USES, True, "user")
_SUBCLASSES, _IMPORTERS = Step(Edge.INHERITS, True, "subclass"), Step(Edge.IMPORTS, True, "importer")


def answer(index: Database, request: QueryGraph) -> GraphResult:
    found = symbols.look_up(index, request.symbol)
    if not found:
        near = symbols.near_names(index, request.symbol)
        return GraphResult(request.verb, [], suggestions=near, unparsed=unparsed_notice(index))
    if request.verb == "find":
        return GraphResult("find", [symbol.node() for symbol in found])
    meanings = meanings_of(found, request.verb)
    if len(meanings) > 1:
        return GraphResult(request.verb, [], candidates=[group[-1].node() for group in meanings])
    return explore(index, meanings[0], request.verb, request.direction, request.depth)


def meanings_of(found: list[Symbol], verb: Verb) -> list[list[Symbol]]:
    """The distinct things that a name may mean for this verb. Overloads are one thing, as are a type's parts."""
    fitting = [
        symbol
        for symbol in found
        if (verb == "imports") == (not symbol.qualified) and (verb != "inherits" or symbol.kind in CONTAINER_KINDS)
    ]
    ids = {symbol.id for symbol in fitting if symbol.qualified}
    groups: dict[tuple[str, str], list[Symbol]] = {}
    types = [symbol for symbol in fitting if symbol.kind in TYPE_KINDS and symbol.kind != "extension"]
    for symbol in sorted(fitting or found, key=lambda symbol: symbol.kind != "extension"):
        if symbol.parent in ids:  # a constructor that is named after its class
            continue
        whole = (
            next((one for one in types if one.path.endswith(".swift")), None) if symbol.kind == "extension" else None
        )
        is_part = (symbol.kind == "extension" and not whole) or (
            symbol.path.endswith(".cs") and "partial" in symbol.signature.split()
        )
        place = ("", symbol.qualified) if is_part else ((whole or symbol).path, (whole or symbol).full)
        groups.setdefault(place, []).append(symbol)
    return list(groups.values())


def explore(index: Database, group: list[Symbol], verb: Verb, direction: Direction, depth: int = 0) -> GraphResult:
    target = group[-1]
    depth = depth or _USUAL_DEPTHS.get(verb, 1)
    is_container = target.kind in CONTAINER_KINDS
    walks: list[tuple[list[Symbol], Sequence[Step]]] = []
    if verb == "callers":
        walks = [(group, [_CALLERS, _USERS] if is_container else [_CALLERS])]
    elif verb == "callees":
        walks = [
            (
                _with_members(index, group) if is_container and target.qualified else group,
                [Step(Edge.CALLS, False, "callee")],
            )
        ]
    elif verb == "blast":
        walks = [
            (_with_members(index, group), [_CALLERS, _USERS, _SUBCLASSES, *([] if target.qualified else [_IMPORTERS])])
        ]
    elif verb in ("inherits", "imports"):
        start = group if verb == "inherits" else symbols.select(index, "file = ? and scope = ''", target.file)
        up = Step(Edge.INHERITS, False, "base") if verb == "inherits" else Step(Edge.IMPORTS, False, "imported")
        ways = {"up": up, "down": _SUBCLASSES if verb == "inherits" else _IMPORTERS}
        walks = [(start, [step]) for way, step in ways.items() if direction in (way, "both")]
    hits = [node for start, steps in walks for node in _walk(index, start, steps, depth, keep_loops=verb != "blast")]
    tests = [node for node in hits if node.test] if verb == "blast" else []
    return GraphResult(verb, hits[:MAX_NODES], target.node(), tests=tests[:MAX_NODES], truncated=len(hits) > MAX_NODES)


def _with_members(index: Database, group: list[Symbol]) -> list[Symbol]:
    target = group[-1]
    inside = f"{target.qualified}." if target.qualified else ""
    files = json.dumps(list({symbol.file for symbol in group}))
    beside = symbols.select(index, "file in (select value from json_each(?))", files)
    members = [s for s in beside if s.qualified.startswith(inside) and s not in group]
    return group + members


def _walk(index: Database, start: list[Symbol], steps: Sequence[Step], depth: int, *, keep_loops: bool) -> list[Node]:
    """Breadth first. A symbol is certain only if every edge on the way to it is."""
    frontier = {symbol.id: (symbol.full, True) for symbol in start}
    seen = set() if keep_loops else set(frontier)
    nodes: dict[tuple[str, str], Node] = {}
    for level in range(1, depth + 1):
        reached: dict[int, dict[str, Any]] = {}
        for kind, backwards, relation in steps:
            near, far = ("target", "source") if backwards else ("source", "target")
            sql = f"select {near}, {far}, certain, line from json_each(?) join edges on {near} = value and kind = ?"
            for origin, found, certain, line in index.rows(sql, json.dumps(list(frontier)), kind):
                certain = bool(certain) and frontier[origin][1]
                if found not in seen and (found not in reached or certain > reached[found]["certain"]):
                    reached[found] = {
                        "certain": certain,
                        "relation": relation,
                        "via": frontier[origin][0],
                        "line": line,
                    }
        seen.update(reached)
        found_symbols = symbols.with_ids(index, reached)
        found_symbols.sort(key=lambda s: (not reached[s.id]["certain"], s.role, s.path, s.start))
        for symbol in found_symbols:
            nodes.setdefault((symbol.path, symbol.full), symbol.node(depth=level, **reached[symbol.id]))
        frontier = {symbol.id: (symbol.full, reached[symbol.id]["certain"]) for symbol in found_symbols}
        if not frontier or len(nodes) > MAX_NODES:
            break
    return list(nodes.values())


def all_edges(index: Database, kinds: Sequence[str]) -> Iterator[GraphEdge]:
    everything = symbols.select(index, "1")
    names = {symbol.id: symbol.full for symbol in everything}
    types = {(folder_of(s.path), s.qualified): s.full for s in everything if s.qualified and s.kind in CONTAINER_KINDS}
    known = set(names.values())
    edges: dict[tuple[Any, str, str], bool] = {}
    for symbol in everything:
        if symbol.parent in names:
            # A method written outside its type, as in Go, belongs to that type all the same.
            owner = symbol.full.rpartition(".")[0]
            beside = types.get((folder_of(symbol.path), symbol.qualified.rpartition(".")[0]), names[symbol.parent])
            edges["contains", owner if owner in known else beside, symbol.full] = True
    for kind, source, target, certain in index.rows("select kind, source, target, certain from edges"):
        if kind != Edge.USES and source in names and target in names:
            key = (Edge(kind).name.lower(), names[source], names[target])
            edges[key] = edges.get(key, False) or bool(certain)
    return (GraphEdge(*key, edges[key]) for key in sorted(edges) if not kinds or key[0] in kinds)
