"""Read-only access to a workspace's index, which the indexer may be writing or replacing meanwhile."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from hearth.configs.errors import Code, HearthError
from hearth.services.lib.codeindex.schema import index_file, open_index, open_vectors, vectors_file
from hearth.services.lib.models.catalog import EmbeddingModel
from hearth.services.lib.storage import Database
from hearth.services.retriever.lanes import Vocabulary

if TYPE_CHECKING:
    from hearth.services.retriever.nearest import Nearest
    from hearth.services.retriever.reports.postings import Postings

_MOST_OPEN = 16
_MAPPED_BYTES = 2**30


class Readers:
    def __init__(self) -> None:
        self._open: dict[Path, tuple[int, Database]] = {}
        self._vocabularies: dict[Database, Vocabulary] = {}
        self._postings: dict[Database, Postings] = {}
        self._nearest: dict[Database, Nearest] = {}

    def vocabulary(self, index: Database) -> Vocabulary:
        known = self._vocabularies.get(index)
        if known is None or known.revision != index.value("select revision from state"):
            known = self._vocabularies[index] = Vocabulary(index)
        return known

    def postings(self, index: Database) -> "Postings":
        from hearth.services.retriever.reports.postings import Postings

        known = self._postings.get(index)
        if known is None or known.revision != index.value("select revision from state"):
            known = self._postings[index] = Postings(index)
        return known

    def index(self, folder: Path) -> Database:
        database = self._get(index_file(folder), lambda: open_index(folder, read_only=True))
        if database is None:
            raise HearthError("This folder is not indexed. Run `hearth index`.", Code.NOT_INDEXED)
        return database

    def vectors(self, folder: Path, model: EmbeddingModel) -> "Nearest | None":
        path = vectors_file(folder, model.name)
        database = self._get(path, lambda: open_vectors(folder, model.name, read_only=True))
        if database is None:
            return None
        if database not in self._nearest:
            from hearth.services.retriever.nearest import Nearest  # and numpy, which the graph's queries do without

            self._nearest[database] = Nearest(database)
        return self._nearest[database]

    def _close(self, database: Database) -> None:
        self._vocabularies.pop(database, None)
        self._postings.pop(database, None)
        self._nearest.pop(database, None)
        database.close()

    def _get(self, path: Path, opener: Callable[[], Database]) -> Database | None:
        try:
            inode = path.stat().st_ino
        except (FileNotFoundError, NotADirectoryError):
            inode = None
        entry = self._open.pop(path, None)
        if entry and entry[0] != inode:
            self._close(entry[1])
            entry = None
        if inode is None:
            return None
        try:
            self._open[path] = entry or (inode, opener())
            if entry is None:  # one search reads more than SQLite's own cache holds, and the system's is shared
                self._open[path][1].rows(f"pragma mmap_size = {_MAPPED_BYTES}")
        except HearthError as error:
            if error.code == Code.NOT_INDEXED:
                return None
            raise
        if len(self._open) > _MOST_OPEN:
            self._close(self._open.pop(next(iter(self._open)))[1])
        return self._open[path][1]
