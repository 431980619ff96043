"""Nearest records by meaning. Recall needs only `VectorIndex`, so the vectors could live in another store."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Seqs = NDArray[np.intp]
Mask = NDArray[np.bool_]
_BLOCK = 4096  # rows that are allocated together
_STRIDE = 256  # rows that are widened together, which stay in the processor's cache


class Nearness(Protocol):
    """How near one query is to the records."""

    mean: float
    spread: float

    def nearest(self, count: int) -> Seqs:
        """Best first."""

    def of(self, seqs: Seqs) -> Floats:
        """Cosines. A record that is hidden, or has no vector, gets the mean."""


class VectorIndex(Protocol):
    def put(self, seqs: Sequence[int], vectors: Sequence[bytes]) -> None: ...

    def remove(self, seqs: Sequence[int]) -> None: ...

    def get(self, seqs: Seqs) -> Floats:
        """Unit vectors; zeros for a record that has none."""

    def search(self, query: Floats, visible: Mask) -> Nearness: ...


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
        self.mean = float(self._seen.mean()) if len(self._seqs) else 0.0
        self.spread = float(self._seen.std()) if len(self._seqs) else 0.0
        self._all = np.where(known, cosines, np.float32(self.mean))

    def nearest(self, count: int) -> Seqs:
        return self._seqs[best(self._seen, count)]

    def of(self, seqs: Seqs) -> Floats:
        return self._all[seqs]


class ExactIndex:
    """A byte a dimension in memory, all of it scanned for each query, so the nearest really are the nearest."""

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

    def remove(self, seqs: Sequence[int]) -> None:
        for seq in seqs:
            for part in self._blocks.get(seq // _BLOCK, ()):
                part[seq % _BLOCK] = 0

    def get(self, seqs: Seqs) -> Floats:
        found = np.zeros((len(seqs), self._width), np.float32)
        numbers, places = np.divmod(seqs, _BLOCK)
        for number in self._blocks.keys() & set(numbers.tolist()):
            (rows, scales), here = self._blocks[number], numbers == number
            found[here] = rows[places[here]] * scales[places[here], None]
        return found

    def search(self, query: Floats, visible: Mask) -> Nearness:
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
