"""Read-only access to a workspace's index, which the indexer may be writing or replacing meanwhile."""

from collections.abc import Callable
from pathlib import Path

from hearth.configs.errors import Code, HearthError
from hearth.services.lib.codeindex.schema import index_file, open_index, open_vectors, vectors_file
from hearth.services.lib.models.catalog import EmbeddingModel
from hearth.services.lib.storage import Database
from hearth.services.retriever.lanes import Vocabulary

_MOST_OPEN = 16
_MAPPED_BYTES = 2**30


class Readers:
    def __init__(self) -> None:
        self._open: dict[Path, tuple[int, Database]] = {}
        self._vocabularies: dict[Database, Vocabulary] = {}

    def vocabulary(self, index: Database) -> Vocabulary:
        known = self._vocabularies.get(index)
        if known is None or known.revision != index.value("select revision from state"):
            still_open = {database for _, database in self._open.values()}
            self._vocabularies = {db: kept for db, kept in self._vocabularies.items() if db in still_open}
            known = self._vocabularies[index] = Vocabulary(index)
        return known

    def index(self, folder: Path) -> Database:
        database = self._get(index_file(folder), lambda: open_index(folder, read_only=True))
        if database is None:
            raise HearthError("This folder is not indexed. Run `hearth index`.", Code.NOT_INDEXED)
        return database

    def vectors(self, folder: Path, model: EmbeddingModel) -> Database | None:
        path = vectors_file(folder, model.name)
        return self._get(path, lambda: open_vectors(folder, model.name, read_only=True))

    def _get(self, path: Path, opener: Callable[[], Database]) -> Database | None:
        try:
            inode = path.stat().st_ino
        except (FileNotFoundError, NotADirectoryError):
            inode = None
        entry = self._open.pop(path, None)
        if entry and entry[0] != inode:
            entry[1].close()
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
            self._open.pop(next(iter(self._open)))[1].close()
        return self._open[path][1]
