"""Searches that go through the graph: structural ones from a name, hybrid ones from a description."""

import json
from collections import defaultdict

import msgspec

from hearth.bus.messages.retriever import GraphResult, Hit, Node
from hearth.services.lib.codeindex.routing import Route
from hearth.services.lib.storage import Database
from hearth.services.lib.syntax.outline import TYPE_KINDS
from hearth.services.retriever import graph, symbols
from hearth.services.retriever.hits import place_at, to_hit

_MOST_MEANINGS = 8
_SEEDS = 4
_FUSION_OFFSET = 60  # the usual k of reciprocal rank fusion
_REFER_TO_THE_TARGET = ("caller", "user", "importer")


def ask_graph(index: Database, route: Route) -> list[GraphResult]:
    """An answer for each symbol that the name may mean."""
    found = symbols.look_up(index, route.subject)
    if route.verb == "find":
        return [GraphResult("find", [symbol.node() for symbol in found])] if found else []
    # In "which class implements sessions?" the last word is a topic, even if a module or function has that name.
    if route.verb == "inherits":
        found = [symbol for symbol in found if symbol.qualified and symbol.kind in TYPE_KINDS]
    elif route.verb == "callers":
        found = [symbol for symbol in found if symbol.qualified]
    meanings = graph.meanings_of(found, route.verb)[:_MOST_MEANINGS]
    return [graph.explore(index, group, route.verb, route.direction) for group in meanings]


def as_hits(index: Database, results: list[GraphResult], files: str | None, k: int) -> list[Hit]:
    nodes = sorted((node for result in results for node in result.hits), key=lambda n: (not n.certain, n.depth, n.test))
    allowed = set(json.loads(files)) if files else None
    hits: dict[str, Hit] = {}
    for node in nodes:
        if len(hits) < k and node.symbol not in hits and (hit := _hit_for(index, node, allowed)):
            hits[node.symbol] = hit
    return list(hits.values())


def _hit_for(index: Database, node: Node, allowed: set[int] | None) -> Hit | None:
    place = place_at(index, node.path, node.line if node.line and node.relation in _REFER_TO_THE_TARGET else node.start)
    if place is None or (allowed is not None and place.file not in allowed):
        return None
    hit = to_hit(index, place, (1.0 if node.certain else 0.5) / max(1, node.depth))
    return msgspec.structs.replace(hit, symbol=node.symbol, certain=node.certain)


def hybrid(index: Database, route: Route, by_meaning: list[Hit], files: str | None, k: int) -> list[Hit]:
    """Follow the relation from the best hits, and merge the two lists by reciprocal rank."""
    related: list[Hit] = []
    seeds = [hit for hit in by_meaning if hit.kind not in ("module", "text")][:_SEEDS]
    for seed in seeds:
        group = symbols.look_up(index, f"{seed.path}::{seed.title}")
        if group and seed.score >= seeds[0].score / 2:
            related += as_hits(index, [graph.explore(index, group, route.verb, route.direction, depth=1)], files, k)
    scores: defaultdict[tuple[str, object], list[float]] = defaultdict(list)
    first: dict[tuple[str, object], Hit] = {}
    for hits in (by_meaning, related):
        distinct = list(dict.fromkeys(map(_identity, hits)))
        for position, identity in enumerate(distinct, 1):
            scores[identity].append(1 / (_FUSION_OFFSET + position))
        for hit in hits:
            first.setdefault(_identity(hit), hit)
    best = sorted(scores, key=lambda identity: -sum(scores[identity]))[:k]
    return [msgspec.structs.replace(first[i], score=round(sum(scores[i]), 4), starred=len(scores[i]) > 1) for i in best]


def _identity(hit: Hit) -> tuple[str, object]:
    return hit.path, hit.symbol or hit.start
