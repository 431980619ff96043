"""Concepts: clusters of records that grew large enough. Each has a vector, a vault and a node in the graph."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from hearth.services.memory.language.sentences import content_words, is_small_talk
from hearth.services.memory.learning.hourglass import Hourglass, Route, concept_node
from hearth.services.memory.storage.schema import MemoryFile
from hearth.services.memory.storage.vectors import Floats, best, normalised, units

_JOINS_AT = 0.70
_REACHED_AT = 0.45
_MOST_CLUSTERS = 4096  # then the smallest and stalest makes way
_VAULT = 48  # the newest records of a concept
_ARRIVES_BY = {"said": "HEAR", "reply": "SPEAK", "receipt": "SEE", "task": "SEE", "notice": "NOTICE"}
_HOME_TRUNKS = frozenset(_ARRIVES_BY.values())


class End(NamedTuple):
    """A concept that a query's meaning picks."""

    concept: int
    similarity: float
    route: Route
    ease: float


class Concepts:
    def __init__(self, file: MemoryFile, graph: Hourglass) -> None:
        self._file, self._graph = file, graph
        self._centres = np.zeros((0, 0), np.float32)
        self._lengths = np.zeros(_MOST_CLUSTERS)  # of the sum of the members' vectors
        self._ids, self._sizes, self._touched = (np.zeros(_MOST_CLUSTERS, np.int64) for _ in range(3))
        self._is_concept = np.zeros(_MOST_CLUSTERS, np.bool_)
        self._used = 0
        for number, size, concept, centre in file.rows("select * from clusters"):
            total = np.frombuffer(centre, np.float16).astype(np.float32) * size
            row = self._free_row(len(total))
            self._ids[row] = self._touched[row] = number
            self._is_concept[row] = concept
            self._set(row, total, size)

    @property
    def numbers(self) -> list[int]:
        return [int(number) for number in self._ids[self._is_concept]]

    def place(self, seq: int, kind: str, vector: bytes, records: int) -> None:
        """Store a record's vector in the nearest cluster, or in one of its own."""
        unit = units([vector])[0]
        cosines = self._centres[: self._used] @ unit if self._used else np.zeros(1)
        if cosines.max() >= _JOINS_AT:
            row = int(cosines.argmax())
        else:
            row = self._free_row(len(unit))
            self._ids[row] = seq
        number = int(self._ids[row])
        self._touched[row] = seq
        self._set(row, self._centres[row] * self._lengths[row] + unit, int(self._sizes[row]) + 1)
        self._file.rows("insert or replace into vectors values (?, ?, ?)", seq, vector, number)
        if self._is_concept[row]:
            self._graph.link(_ARRIVES_BY[kind], concept_node(number))
        elif self._sizes[row] >= max(2, math.log2(records + 1)):
            self._is_concept[row] = True
            self._link_members(number)
        self._save(row)

    def recount(self, numbers: Iterable[int]) -> None:
        """After members were erased, so that a centre keeps no trace of them."""
        for number in numbers:
            vectors = self._file.column("select vector from vectors where cluster = ?", number)
            for row in np.flatnonzero(self._ids[: self._used] == number).tolist() if number else ():
                if len(vectors) < 2 and self._is_concept[row]:
                    self._is_concept[row] = False
                    self._graph.remove(concept_node(number))
                if vectors:
                    self._set(row, units(vectors).sum(axis=0), len(vectors))
                    self._save(row)
                else:
                    self._clear(row)

    def ends(self, query: Floats, count: int) -> list[End]:
        """The concepts near a query, the quickest to reach first."""
        if not self._is_concept.any() or len(query) != self._centres.shape[1]:
            return []
        cosines = (self._centres[: self._used] @ query) * self._is_concept[: self._used]
        found = []
        for row in best(cosines, 2 * count):
            number = int(self._ids[row])
            if cosines[row] >= _REACHED_AT and (route := self._graph.route(concept_node(number), _HOME_TRUNKS)):
                found.append(End(number, float(cosines[row]), route, self._graph.ease(route)))
        return sorted(found, key=lambda end: end.route.seconds / end.similarity**4)[:count]

    def vault(self, number: int) -> list[int]:
        return self._file.column("select seq from vectors where cluster = ? order by seq desc limit ?", number, _VAULT)

    def concept_of(self, seq: int) -> int | None:
        found: int | None = self._file.value(
            "select id from vectors join clusters on id = cluster where seq = ? and concept", seq
        )
        return found

    def _link_members(self, number: int) -> None:
        kinds = self._file.column(
            "select distinct kind from vectors join records using (seq) where cluster = ?", number
        )
        for kind in kinds:
            self._graph.link(_ARRIVES_BY[kind], concept_node(number))

    def _free_row(self, width: int) -> int:
        if not self._used:
            self._centres = np.zeros((_MOST_CLUSTERS, width), np.float32)
        if self._used < _MOST_CLUSTERS:
            self._used += 1
            return self._used - 1
        row = int(np.argmin(self._touched + 1024 * self._sizes + 2**40 * self._is_concept))
        self._clear(row)
        return row

    def _clear(self, row: int) -> None:
        number = int(self._ids[row])
        if self._is_concept[row]:
            self._graph.remove(concept_node(number))
        self._file.rows("delete from clusters where id = ?", number)
        self._file.rows("update vectors set cluster = 0 where cluster = ?", number)
        for column in (self._centres, self._lengths, self._ids, self._sizes, self._touched, self._is_concept):
            column[row] = 0

    def _set(self, row: int, total: Floats, size: int) -> None:
        self._centres[row], self._lengths[row], self._sizes[row] = normalised(total), np.linalg.norm(total), size

    def _save(self, row: int) -> None:
        size = int(self._sizes[row])
        mean = (self._centres[row] * self._lengths[row] / size).astype(np.float16).tobytes()
        self._file.rows(
            "insert or replace into clusters values (?, ?, ?, ?)",
            int(self._ids[row]),
            size,
            bool(self._is_concept[row]),
            mean,
        )


def top_words(texts: Iterable[str], count: int) -> list[str]:
    """A name is made when it is shown, from the texts that its reader may see."""
    seen = Counter(word for text in texts for word in dict.fromkeys(content_words(text[:1000])))
    return [word for word, _ in seen.most_common(10 * count) if len(word) > 2 and not is_small_talk(word)][:count]
