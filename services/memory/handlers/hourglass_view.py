"""The part of the hourglass that is worth drawing, and the routes that a conversation's actions took through it."""

import functools
from itertools import islice, pairwise

from hearth.bus.contract import Context
from hearth.bus.messages.memory import ActionRoute, HourglassView, Link
from hearth.services.memory.learning.concepts import top_words
from hearth.services.memory.learning.hourglass import SELF, TRUNKS, concept_node, tool_node
from hearth.services.memory.state.store import Store
from hearth.services.memory.storage.records import Viewer

_MOST_LINKS = 8  # of one node
_MOST_WEIGHED = 64  # of one node's links, in search of those that this workspace may see
_MOST_ROUTES = 200


def of(store: Store, context: Context, session: str) -> HourglassView:
    graph, viewer = store.graph, Viewer(context.workspace)
    graph.set_temperament(context.settings.identity.temperament)
    concepts = {concept_node(number): number for number in store.concepts.numbers}

    @functools.cache
    def name_of(node: str) -> str:
        """Empty for a concept that is all of other workspaces."""
        members = store.records.at(store.concepts.vault(concepts[node]))
        texts = [one.text for one in members if viewer.sees(one.scope, one.private)]
        return " ".join(top_words(texts, 3)) or (node if texts else "")

    def links_from(source: str) -> list[Link]:
        weights = graph.weights(source)
        heaviest = sorted(weights, key=lambda target: -weights[target])[:_MOST_WEIGHED]
        shown = islice((target for target in heaviest if target not in concepts or name_of(target)), _MOST_LINKS)
        return [Link(source, target, weights[target], graph.edges[source][target].penalty) for target in shown]

    links = [link for source in (SELF, *TRUNKS) for link in links_from(source)]
    reached = dict.fromkeys(link.target for link in links if link.target in concepts)
    links += [link for source in reached for link in links_from(source)]
    routes = _routes(store, session, context.workspace) if session else []
    named = [*reached, *(node for route in routes for node in route.nodes if node in concepts)]
    return HourglassView(links, {node: name_of(node) for node in named}, routes)


def _routes(store: Store, session: str, workspace: str) -> list[ActionRoute]:
    newest = "session = ? and workspace = ? and kind = 'receipt' order by seq desc limit ?"
    routes = []
    for receipt in reversed(store.records.where(newest, session, workspace, _MOST_ROUTES)):
        if receipt.detail.trunk and (request := store.records.named(receipt.detail.request)):
            concept = store.concepts.concept_of(request.seq)
            middle = [concept_node(concept)] if concept else []
            nodes = [SELF, receipt.detail.trunk, *middle, tool_node(receipt.detail.tool)]
            weights = [store.graph.weights(source).get(target) for source, target in pairwise(nodes)]
            routes.append(ActionRoute(receipt.text.partition("\n")[0], nodes, weights))
    return routes
