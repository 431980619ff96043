"""The mutations of some places, as patches, the likeliest first."""

import math
from collections.abc import Callable, Iterator, Sequence

from tree_sitter import Node

from hearth.services.agent.repair.mutations import expressions, literals, statements
from hearth.services.agent.repair.mutations import site as tree
from hearth.services.agent.repair.mutations.site import Change, Site
from hearth.services.agent.tools.document import lines_of, shared_ends
from hearth.services.agent.tools.locate.evidence import Evidence
from hearth.services.agent.tools.locate.ranking import Place
from hearth.services.agent.trials.suite import Patch

MUTATION = "a mutation"
_MOST_PATCHES = 20_000
_OF_A_ROW = 1.0  # what it costs more to change a table's row than to add one


def mutations(
    evidence: Evidence, places: Sequence[Place], check: Callable[[], None], *, only_spellings: bool = False
) -> list[Patch]:
    found: dict[tuple[str, int, int, tuple[str, ...]], Patch] = {}
    for place in places:
        check()
        site = Site(evidence, place)
        # A place's odds are shared among its lines.
        cost = places[0].score - place.score + math.log(sum(map(math.exp, place.lines.values())))
        for change in _changes(site, only_spellings):
            patch = _as_patch(site, change, cost)
            if patch and (patch[:4] not in found or patch.cost < found[patch[:4]].cost):
                found[patch[:4]] = patch
        if len(found) > _MOST_PATCHES:
            break
    return sorted(found.values(), key=lambda patch: patch.cost)


def _changes(site: Site, only_spellings: bool) -> Iterator[Change]:
    place = site.place
    # What is in a class, outside its methods, is in no block in some grammars.
    for statement in site.statements or site.nodes[:1]:
        nodes = list(tree.descendants(statement, into_statements=False))
        own = {node.start_point[0] for node in nodes if not node.child_count or tree.is_string(node)}
        is_the_head = bool(place.part.symbol) and statement.start_point[0] <= place.part.start
        weight = max((place.lines[line] for line in own if line in place.lines), default=-3 if is_the_head else None)
        if weight is None:
            continue
        for node in nodes:
            line = node.start_point[0]
            if place.start <= line < place.end or node.end_point[0] >= place.start > line:
                own_weight = place.lines.get(line, weight)
                for change in _of_a_node(site, node, only_spellings, is_the_head=is_the_head):
                    yield change._replace(cost=change.cost - own_weight)
        if only_spellings or not place.part.symbol:
            continue
        rules = (statements.decorators,) if is_the_head else statements.RULES
        yield from (one._replace(cost=one.cost - weight) for rule in rules for one in rule(site, statement))


def _of_a_node(site: Site, node: Node, only_spellings: bool, *, is_the_head: bool) -> Iterator[Change]:
    if only_spellings:
        yield from expressions.spellings(site, node)
    elif is_the_head and node.start_point[0] <= site.place.part.start + 1 and not node.named_child_count:
        yield from literals.numbers(site, node)
    elif site.place.part.symbol:
        yield from (change for rule in (*expressions.RULES, *literals.RULES) for change in rule(site, node))
    else:
        yield from literals.rows(site, node)
        for rule in (literals.numbers, literals.strings, expressions.operators, expressions.callees):
            yield from (change._replace(cost=change.cost + _OF_A_ROW) for change in rule(site, node))


def _as_patch(site: Site, change: Change, cost: float) -> Patch | None:
    lines = site.source.lines
    (start, left), (last, right) = change.first.start_point, change.last.end_point
    if last >= len(lines):
        return None
    text = (lines[start].encode()[:left] + change.text.encode() + lines[last].encode()[right:]).decode(errors="replace")
    old, new = lines[start : last + 1], lines_of(text) if text.strip() else []
    head, tail = shared_ends(old, new)
    start, end = start + head, last + 1 - tail
    if old == new or site.source.masked[start:end] != lines[start:end]:  # a secret is left alone
        return None
    return Patch(site.place.path, start, end, tuple(new[head : len(new) - tail]), MUTATION, cost + change.cost)
