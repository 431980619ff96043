"""A record's score is the weighted sum of its signals. The rail keeps its places whatever the scores are."""

from collections.abc import Mapping

import numpy as np

from hearth.services.memory.lanes import Evidence
from hearth.services.memory.shipped import load
from hearth.services.memory.vectors import Floats, Seqs, best

_TABLES = load("ranking")
SET: dict[str, float] = _TABLES["set"]
WEIGHTS: dict[str, float] = _TABLES["fitted"] | SET
_HALF_WAY, _SLOPE = 7.0, 3.0
CERTAIN = 100.0


def rank(evidence: Evidence, k: int, weights: Mapping[str, float] = WEIGHTS) -> tuple[Seqs, Floats]:
    """The places in `evidence` of the k records to recall, best first, and every record's score."""
    scores = np.zeros(len(evidence.seqs), np.float32)
    for name, weight in weights.items():
        scores += weight * evidence.signals[name]
    chosen = best(np.where(np.isin(evidence.seqs, evidence.rail), scores + 1000, scores), k)
    return chosen[best(scores[chosen], k)], scores


def shown(score: float) -> float:
    """From 0 to 1."""
    return round(float(1 / (1 + np.exp((_HALF_WAY - score) / _SLOPE))), 4)
