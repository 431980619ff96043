"""The chunks whose vectors are nearest to a query's: a shortlist by their signs, which the whole vectors rescore."""

import json
from collections.abc import Collection

import numpy as np

from hearth.services.lib.storage import Database

_SHORTLIST = 128


class Nearest:
    """Keeps the signs in memory, a bit to a dimension, where comparing them all takes a twentieth of SQLite's time."""

    def __init__(self, vectors: Database) -> None:
        self._vectors = vectors
        self._version = None
        self._keys = np.empty(0, np.int64)
        self._signs = np.empty((0, 0), np.uint64)

    def shortlist(self, query: bytes, least: int) -> list[int]:
        """Chunk keys, in no order."""
        self._refresh()
        count = max(_SHORTLIST, least)
        keys = self._keys
        if len(keys) > count:
            signs = np.packbits(np.frombuffer(query, np.int8) > 0, bitorder="little").view(np.uint64)
            distances = np.bitwise_count(self._signs ^ signs[:, None]).sum(axis=0, dtype=np.int16)
            keys = keys[np.argpartition(distances, count)[:count]]
        found: list[int] = keys.tolist()
        return found

    def similarities(self, query: bytes, keys: Collection[int]) -> dict[int, float]:
        """Cosine by chunk key, for those that have a vector."""
        sql = """select vectors.key, 1 - vec_distance_cosine(vec_int8(vector), vec_int8(?))
                 from json_each(?) join vectors on vectors.key = value"""
        return dict(self._vectors.rows(sql, query, json.dumps(list(keys))))

    def _refresh(self) -> None:
        version = self._vectors.value("pragma data_version")
        if version != self._version:
            rows = self._vectors.rows("select key, bits from signs")
            self._keys = np.array([key for key, _ in rows], np.int64)
            if rows:
                self._signs = (
                    np.frombuffer(b"".join([bits for _, bits in rows]), np.uint64).reshape(len(rows), -1).T.copy()
                )
            self._version = version
