"""Writes a workspace's vectors, and the cache of vectors that all workspaces share."""

from pathlib import Path
from typing import NamedTuple

from hearth.services.lib.codeindex.cards import cards_of
from hearth.services.lib.codeindex.schema import Role, open_vectors, stable_id
from hearth.services.lib.models.catalog import EmbeddingModel
from hearth.services.lib.storage import Database

_CACHED_VECTORS = 400_000  # about 170 MB; the oldest go first


class Stale(NamedTuple):
    """A file whose vectors are missing or out of date."""

    id: int
    path: str
    revision: int  # 0 if it is past the budget for prose, and is to have none
    role: Role
    chunks: int


class Batch(NamedTuple):
    files: list[Stale]
    cards: dict[str, dict[int, int]]  # the hash of each chunk's card, by path and key
    vectors: dict[int, bytes]  # by card hash
    missing: dict[int, str]  # the cards that are in no cache


def cache_file(folder: Path, model: str) -> Path:
    return folder.parent / f"cache-{model}.db"


class VectorStore:
    def __init__(self, folder: Path, model: EmbeddingModel, index: Database) -> None:
        self.model = model
        self._index = index
        self._db = open_vectors(folder, model.name)
        self._cache = Database(cache_file(folder, model.name))
        self._cache.rows("create table if not exists cache (id integer primary key, card integer unique, vector blob)")

    def close(self) -> None:
        self._db.close()
        self._cache.close()

    def plan(self, prose_budget: int) -> list[Stale]:
        """Drop the vectors of files that are gone, and list the files to embed, source code first."""
        embedded = dict(self._db.rows("select path, revision from embedded"))
        stale = []
        for file, path, revision, role, chunks in self._index.rows(
            """select id, path, revision, role, (select count(*) from chunks where file = files.id)
               from files where skipped is null order by role, length(path) - length(replace(path, '/', '')), path"""
        ):
            if role >= Role.PROSE:
                prose_budget -= chunks
                revision = revision if prose_budget >= 0 else 0
            if embedded.pop(path, None) != revision:
                stale.append(Stale(file, path, revision, Role(role), chunks if revision else 0))
        if embedded:
            with self._db.transaction():
                for path in embedded:
                    self._place(path, {}, {})
                    self._db.rows("delete from embedded where path = ?", path)
        return stale

    def prepare(self, files: list[Stale]) -> Batch:
        batch = Batch([], {}, {}, {})
        for file in files:
            current = self._index.value("select revision from files where id = ? and path = ?", file.id, file.path)
            if file.revision and current != file.revision:
                continue  # it changed again, and the next plan will have it
            batch.files.append(file)
            hashes = batch.cards[file.path] = {}
            placed = dict(self._db.rows("select key, card from vectors where path = ?", file.path))
            for key, text in cards_of(self._index, file.id, file.path).items() if file.revision else ():
                card = hashes[key] = stable_id(text)
                if placed.get(key) != card:
                    if vector := self._cache.value("select vector from cache where card = ?", card):
                        batch.vectors[card] = vector
                    else:
                        batch.missing[card] = text
        return batch

    def commit(self, batch: Batch, computed: list[bytes]) -> None:
        fresh = dict(zip(batch.missing, computed, strict=True))
        if fresh:
            with self._cache.transaction():
                self._cache.many("insert or ignore into cache (card, vector) values (?, ?)", list(fresh.items()))
                self._cache.rows("delete from cache where id <= (select max(id) from cache) - ?", _CACHED_VECTORS)
        with self._db.transaction():
            for file in batch.files:
                self._place(file.path, batch.cards[file.path], batch.vectors | fresh)
                self._db.rows("insert or replace into embedded values (?, ?)", file.path, file.revision)

    def _place(self, path: str, cards: dict[int, int], vectors: dict[int, bytes]) -> None:
        placed = dict(self._db.rows("select key, card from vectors where path = ?", path))
        outdated = [(key,) for key, card in placed.items() if cards.get(key) != card]
        self._db.many("delete from vectors where key = ?", outdated)
        self._db.many("delete from signs where key = ?", outdated)
        new = [(key, path, card, vectors[card]) for key, card in cards.items() if placed.get(key) != card]
        self._db.many("insert into vectors values (?, ?, ?, ?)", new)
        self._db.many(
            "insert into signs values (?, vec_quantize_binary(vec_int8(?)))",
            [(key, vector) for key, _, _, vector in new],
        )
