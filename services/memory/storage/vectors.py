"""Nearest records by meaning. The search is a scan of all the vectors, or of those that a server has shortlisted."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Seqs = NDArray[np.intp]
Mask = NDArray[np.bool_]
_BLOCK = 4096  # rows that are allocated together
_STRIDE = 512  # rows that are widened together, which stay in the processor's cache
_SETTLING = 32  # the newest records that a server was sent, which it may not find yet
_LEAST_LISTED = 50
_SAMPLE = 1024  # records, for the mean and spread of all


class Nearness(Protocol):
    """How near one query is to the records."""

    mean: float
    spread: float

    def nearest(self, count: int) -> Seqs:
        """Best first."""

    def of(self, seqs: Seqs) -> Floats:
        """Cosines. A record that is hidden, or has no vector, gets the mean."""


class Shortlist(NamedTuple):
    """The nearest records as a server found them, whoever may see them."""

    seqs: Seqs
    up_to: int  # it knows of no later record
    with_private: bool

    def candidates(self, visible: Mask, private: Mask, k: int) -> Mask | None:
        """These and the records that the server lacks. None if those that are hidden have crowded out the rest."""
        there = visible.copy() if self.with_private else visible & ~private
        there[max(0, self.up_to + 1 - _SETTLING) :] = False
        listed = np.zeros(len(visible), np.bool_)
        listed[self.seqs[self.seqs < len(visible)]] = True
        if int(np.count_nonzero(listed & there)) < min(max(k, _LEAST_LISTED), int(np.count_nonzero(there))):
            return None
        return visible & (listed | ~there)


def units(vectors: Sequence[bytes]) -> Floats:
    rows = np.frombuffer(b"".join(vectors), np.int8).reshape(len(vectors), -1).astype(np.float32)
    return normalised(rows)


def normalised(rows: Floats) -> Floats:
    scaled: Floats = rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-9)
    return scaled


def best(scores: Floats, count: int) -> Seqs:
    """The places of the highest scores, highest first."""
    found = np.argpartition(-scores, count)[:count] if len(scores) > count else np.arange(len(scores))
    return found[np.lexsort((-found, -scores[found]))]


class _Scanned:
    def __init__(self, cosines: Floats, known: Mask) -> None:
        self._seqs = np.flatnonzero(known)
        self._seen = cosines[self._seqs]
        self.mean, self.spread = _mean_and_spread(self._seen)
        self._all = np.where(known, cosines, np.float32(self.mean))

    def nearest(self, count: int) -> Seqs:
        return self._seqs[best(self._seen, count)]

    def of(self, seqs: Seqs) -> Floats:
        return self._all[seqs]


class _Rescored:
    """A cosine is worked out when it is asked for, and from the vectors here: a server is trusted only to choose."""

    def __init__(self, index: "VectorIndex", query: Floats, visible: Mask, candidates: Mask) -> None:
        self._index, self._query, self._candidates = index, query, np.flatnonzero(candidates)
        self._cosines, self._wanted = np.full(len(visible), np.nan, np.float32), visible.copy()
        seqs = np.flatnonzero(visible)
        spaced = np.random.default_rng(0).choice(seqs, _SAMPLE, replace=False) if len(seqs) > _SAMPLE else seqs
        sample = self._found(spaced)
        self.mean, self.spread = _mean_and_spread(sample[~np.isnan(sample)])

    def _found(self, seqs: Seqs) -> Floats:
        """NaN for a record that is hidden, or has no vector."""
        new = seqs[self._wanted[seqs]]
        for at in range(0, len(new), _STRIDE):
            rows = self._index.get(some := new[at : at + _STRIDE])
            self._cosines[some] = np.where(rows.any(axis=1), rows @ self._query, np.nan)
        self._wanted[new] = False
        return self._cosines[seqs]

    def nearest(self, count: int) -> Seqs:
        seqs = self._candidates[~np.isnan(self._found(self._candidates))]
        return seqs[best(self._cosines[seqs], count)]

    def of(self, seqs: Seqs) -> Floats:
        return np.nan_to_num(self._found(seqs), nan=self.mean)


def _mean_and_spread(cosines: Floats) -> tuple[float, float]:
    return (float(cosines.mean()), float(cosines.std())) if len(cosines) else (0.0, 0.0)


class VectorIndex:
    """A byte a dimension in memory. With no candidates all of it is scanned, so the nearest really are the nearest."""

    def __init__(self) -> None:
        self._blocks: dict[int, tuple[NDArray[np.int8], Floats]] = {}  # the rows, and 1 / their lengths
        self._width = 0

    def put(self, seqs: Sequence[int], vectors: Sequence[bytes]) -> None:
        if not seqs:
            return
        rows = np.frombuffer(b"".join(vectors), np.int8).reshape(len(vectors), -1)
        self._width = rows.shape[1]
        scales = 1 / np.maximum(np.linalg.norm(rows.astype(np.float32), axis=1), 1e-9)
        numbers, places = np.divmod(seqs, _BLOCK)
        for number in set(numbers.tolist()):
            if number not in self._blocks:
                self._blocks[number] = (np.zeros((_BLOCK, self._width), np.int8), np.zeros(_BLOCK, np.float32))
            here = numbers == number
            self._blocks[number][0][places[here]], self._blocks[number][1][places[here]] = rows[here], scales[here]

    def get(self, seqs: Seqs) -> Floats:
        """Unit vectors; zeros for a record that has none."""
        found = np.zeros((len(seqs), self._width), np.float32)
        numbers, places = np.divmod(seqs, _BLOCK)
        for number in self._blocks.keys() & set(numbers.tolist()):
            (rows, scales), here = self._blocks[number], numbers == number
            found[here] = rows[places[here]] * scales[places[here], None]
        return found

    def search(self, query: Floats, visible: Mask, candidates: Mask | None = None) -> Nearness:
        if candidates is not None and len(query) == self._width:
            return _Rescored(self, query, visible, candidates)
        size = len(visible)
        cosines, known = np.zeros(size + _BLOCK, np.float32), np.zeros(size + _BLOCK, np.bool_)
        wide = np.empty((_STRIDE, self._width), np.float32)
        for number, (rows, scales) in self._blocks.items():
            first = number * _BLOCK
            if first < size and len(query) == self._width:
                for at in range(0, min(_BLOCK, size - first), _STRIDE):
                    np.copyto(wide, rows[at : at + _STRIDE])
                    np.matmul(wide, query, out=cosines[first + at : first + at + _STRIDE])
                cosines[first : first + _BLOCK] *= scales
                known[first : first + _BLOCK] = scales > 0
        return _Scanned(cosines[:size], known[:size] & visible)
