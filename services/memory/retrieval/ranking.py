"""A record's score is the weighted sum of its signals. The rail keeps its places whatever the scores are."""

import math
from collections.abc import Mapping

import numpy as np

from hearth.services.memory.language.shipped import load
from hearth.services.memory.retrieval.lanes import Evidence
from hearth.services.memory.storage.vectors import Floats, Seqs, best

_TABLES = load("retrieval/ranking")
SET: dict[str, float] = _TABLES["set"]
WEIGHTS: dict[str, float] = _TABLES["fitted"] | SET
_HALF_WAY, _SLOPE = 7.0, 3.0
CERTAIN = 100.0


def rank(evidence: Evidence, k: int, weights: Mapping[str, float] = WEIGHTS) -> tuple[Seqs, Floats]:
    """The places in `evidence` of the k records to recall, best first, and what each signal adds to each of them."""
    parts = np.array([evidence.signals[name] for name in weights]).T * np.array([*weights.values()], np.float32)
    scores = parts.sum(axis=1)
    locked = scores.copy()
    locked[np.searchsorted(evidence.seqs, evidence.rail)] += 1000
    chosen = best(locked, k)
    chosen = chosen[best(scores[chosen], k)]
    return chosen, parts[chosen]


def shown(score: float) -> float:
    """From 0 to 1."""
    return round(1 / (1 + math.exp((_HALF_WAY - score) / _SLOPE)), 4)
