"""The hourglass graph: SELF, six trunks, the concepts that join them, and the tools that they lead to.

Edges point away from SELF, so there are no cycles. A node's outgoing weights are a softmax, so they sum to 1.
"""

import math
import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from hearth.bus.messages.memory import GraphHealth
from hearth.bus.messages.tools import Trunk
from hearth.configs.settings import Temperament
from hearth.services.memory.storage.schema import MemoryFile

SELF = "SELF"
INPUTS = ("HEAR", "SEE", "NOTICE")
OUTPUTS: tuple[Trunk, ...] = ("SPEAK", "LOOK", "DO")
TRUNKS = (*INPUTS, *OUTPUTS)
_BIASES: dict[Temperament, dict[str, float]] = {
    "balanced": {},
    "curious": {"LOOK": 1.0},
    "deliberate": {"LOOK": 0.6, "DO": -0.6},
    "builder": {"DO": 1.0},
}
_RATE = 0.35
_PENALTY_STEP = 0.15
_LIMIT = 4.0  # of strength and penalty, so that no route is ever past recovery
_RECENCY, _RECENCY_SECONDS = 0.2, 3 * 86_400
_DEPTH_STEP = 1.0
_WEIGHTS_LAST_SECONDS = 60


@dataclass
class Edge:
    strength: float = 0.0
    penalty: float = 0.0
    used: float = 0.0  # when it last led to a success


class Route(NamedTuple):
    seconds: float  # travel time
    nodes: tuple[str, ...]


def concept_node(number: int) -> str:
    return f"concept:{number}"


def tool_node(name: str) -> str:
    return f"tool:{name}"


class Hourglass:
    def __init__(self, file: MemoryFile) -> None:
        self._file = file
        self._temperament: Temperament = "balanced"
        self.edges: defaultdict[str, dict[str, Edge]] = defaultdict(dict, {SELF: {trunk: Edge() for trunk in TRUNKS}})
        self._parents: defaultdict[str, set[str]] = defaultdict(set, {trunk: {SELF} for trunk in TRUNKS})
        self._weights: dict[str, tuple[float, dict[str, float]]] = {}
        for source, target, *numbers in file.rows("select * from edges"):
            self.edges[source][target] = Edge(*numbers)
            self._parents[target].add(source)

    def __len__(self) -> int:
        return sum(map(len, self.edges.values()))

    def set_temperament(self, temperament: Temperament) -> None:
        if temperament != self._temperament:
            self._temperament = temperament
            self._weights.pop(SELF, None)

    def link(self, source: str, target: str) -> Edge:
        if target not in self.edges[source]:
            self.edges[source][target] = Edge()
            self._parents[target].add(source)
            self._save(source, target)
        return self.edges[source][target]

    def remove(self, node: str) -> None:
        for source in self._parents.pop(node, ()):
            del self.edges[source][node]
        for target in self.edges.pop(node, ()):
            self._parents[target].discard(node)
        self._weights.clear()
        self._file.rows("delete from edges where source = ?1 or target = ?1", node)

    def reinforce(self, path: Sequence[str], quality: float, at: float) -> None:
        """The only way in which a weight is learned. `quality` is from -1 to 1, and comes from a receipt."""
        steps = list(pairwise(path))
        for source, target in steps:
            edge = self.link(source, target)
            edge.strength = max(-_LIMIT, min(_LIMIT, edge.strength + _RATE * quality / len(steps)))
            edge.penalty = max(0.0, min(_LIMIT, edge.penalty - _PENALTY_STEP * quality))
            edge.used = at if quality > 0 else 0.0
            self._save(source, target)

    def _save(self, source: str, target: str) -> None:
        edge = self.edges[source][target]
        self._weights.pop(source, None)
        self._file.rows(
            "insert or replace into edges values (?, ?, ?, ?, ?)",
            source,
            target,
            edge.strength,
            edge.penalty,
            edge.used,
        )

    def weights(self, node: str) -> dict[str, float]:
        now = time.time()
        if node not in self._weights or abs(now - self._weights[node][0]) > _WEIGHTS_LAST_SECONDS:
            bias = _BIASES[self._temperament] if node == SELF else {}
            powers = {
                target: math.exp(
                    edge.strength
                    + _RECENCY * math.exp(min(0.0, edge.used - now) / _RECENCY_SECONDS)
                    - edge.penalty
                    + bias.get(target, 0.0)
                )
                for target, edge in self.edges.get(node, {}).items()
            }
            total = math.fsum(powers.values())
            self._weights[node] = (now, {target: power / total for target, power in powers.items()})
        return self._weights[node][1]

    def cost(self, source: str, target: str) -> float:
        return _DEPTH_STEP / (1e-6 + self.weights(source)[target]) + self.edges[source][target].penalty

    def route(self, node: str, through: Collection[str] = TRUNKS) -> Route | None:
        """The cheapest path from SELF by way of one of these trunks."""
        if node == SELF:
            return Route(0.0, (SELF,))
        if node in TRUNKS and node not in through:
            return None
        ways = ((self.route(parent, through), parent) for parent in self._parents.get(node, ()))
        routes = [Route(way.seconds + self.cost(parent, node), (*way.nodes, node)) for way, parent in ways if way]
        return min(routes, default=None)

    def ease(self, route: Route) -> float:
        """How much faster, as a logarithm, the last step is than if nothing had been learned."""
        source, target = route.nodes[-2:]
        return math.log(_DEPTH_STEP * len(self.edges[source]) / self.cost(source, target))

    def shares(self) -> dict[str, float]:
        """Where a mass of 1 comes to rest when it is passed down from SELF."""
        resting: defaultdict[str, float] = defaultdict(float)
        moving = {SELF: 1.0}
        while moving:
            passed: defaultdict[str, float] = defaultdict(float)
            for node, mass in moving.items():
                for target, weight in self.weights(node).items():
                    (passed if self.edges.get(target) else resting)[target] += mass * weight
            moving = passed
        return resting

    def health(self, concepts: Collection[int]) -> GraphHealth:
        local = max(abs(1 - math.fsum(self.weights(node).values())) for node, out in self.edges.items() if out)
        overall = abs(1 - math.fsum(self.shares().values()))
        unreachable = sum(self.route(concept_node(number)) is None for number in concepts)
        trunks = {trunk: round(weight, 4) for trunk, weight in self.weights(SELF).items()}
        return GraphHealth(max(local, overall) < 1e-9 and not unreachable, local, overall, unreachable, trunks)
