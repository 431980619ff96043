"""Writes a workspace's index."""

import array
import json
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import msgspec

from hearth.services.indexer.linker import Linked
from hearth.services.indexer.reading import Parsed
from hearth.services.indexer.sources import changed_ids
from hearth.services.lib.codeindex.schema import id_in_file, open_index
from hearth.services.lib.codeindex.words import index_words
from hearth.services.lib.syntax.languages import LANGUAGES
from hearth.services.lib.syntax.modules import module_name
from hearth.services.lib.syntax.outline import Symbol

_PARSED_LANGUAGES = frozenset(language.name for language in LANGUAGES if language.grammar)


class Known(NamedTuple):
    stamp: str
    hash: bytes | None
    skipped: str | None


class Counts(NamedTuple):
    files: int
    symbols: int
    chunks: int
    skipped: dict[str, int]


def _details(symbol: Symbol) -> tuple[str, int, int, str, str, str]:
    return symbol.kind, symbol.start, symbol.end, symbol.signature, symbol.doc, "\n".join(symbol.decorators)


class Store:
    def __init__(self, folder: Path, root_name: str) -> None:
        self.db = open_index(folder)
        self.folder = folder
        self.root_name = root_name
        self._layout: tuple[set[str], set[str]] | None = None  # the folders of packages and of projects

    def known_under(self, path: str) -> dict[str, Known]:
        """What is recorded for the file at `path` or the files below it; the empty path is everything."""
        select = "select path, stamp, hash, skipped from files"
        if path:  # "0" is the character after "/"
            rows = self.db.rows(f"{select} where path = ?1 or (path > ?1 || '/' and path < ?1 || '0')", path)
        else:
            rows = self.db.rows(select)
        return {row[0]: Known(*row[1:]) for row in rows}

    def write(self, files: Iterable[Parsed], removed: Iterable[str] = ()) -> int:
        """Apply one batch of changes, all or nothing. Returns how many files really changed."""
        changed = 0
        differences: set[int] = set()
        with self.db.transaction():
            revision = self._next_revision()
            any_linked = self.db.value("select 1 from looked_at limit 1")
            for path, parsed in [*((path, None) for path in removed), *((parsed.path, parsed) for parsed in files)]:
                if parsed and parsed.unchanged:
                    self.db.rows("update files set stamp = ? where path = ?", parsed.stamp, path)
                    continue
                old = self._remove(path, revision, keep_edges=bool(parsed and parsed.facts))
                if parsed:
                    self._add(parsed, old[0], revision)
                if any_linked:
                    before, after = (
                        msgspec.msgpack.decode(d) if d else None for d in (old[1], parsed and parsed.facts)
                    )
                    differences.update(changed_ids(path, before, after))
                changed += 1
            if differences:
                # In the same transaction, so that a crash cannot lose what remains to be done.
                watching = self.db.connection.execute("select file, ids from looked_at")
                stale = [(file,) for file, ids in watching if not differences.isdisjoint(array.array("I", ids))]
                self.db.many("update links set linked = 0 where file = ? and linked", stale)
        return changed

    def _next_revision(self) -> int:
        revision: int = self.db.value("update state set revision = revision + 1 returning revision")
        return revision

    def _remove(self, path: str, revision: int, *, keep_edges: bool) -> tuple[int | None, bytes | None]:
        """Returns the file's id and facts. Edges that are kept are replaced when the file is linked."""
        db = self.db
        file = db.value("delete from files where path = ? returning id", path)
        if file is None:
            return None, None
        db.many("delete from words where rowid = ?", db.rows("delete from chunks where file = ? returning id", file))
        db.rows("delete from symbols where file = ?", file)
        db.rows("delete from looked_at where file = ?", file)
        if not keep_edges:
            self._refresh_cards(db.column("delete from edges where file = ? returning target", file), revision)
        return file, db.value("delete from links where file = ? returning facts", file)

    def _add(self, parsed: Parsed, file: int | None, revision: int) -> None:
        db, path = self.db, parsed.path
        db.rows(
            "insert into files values (?, ?, ?, ?, ?, ?, ?, null, ?)",
            *(file, path, parsed.stamp, parsed.hash, parsed.skipped, parsed.language, parsed.role, revision),
        )
        file = db.connection.last_insert_rowid()
        if parsed.facts is not None:
            base = path.rpartition("/")[2]
            db.rows("insert into links values (?, ?, 0, ?, ?)", file, base, parsed.facts, parsed.references)
        if parsed.language in _PARSED_LANGUAGES:
            module = id_in_file(path, "")
            ids = [*(id_in_file(path, symbol.scope) for symbol in parsed.symbols), module]
            rows = [
                (n, file, s.name, s.qualified, s.scope, ids[s.parent], *_details(s))
                for n, s in zip(ids, parsed.symbols, strict=False)
            ]
            whole = (module, file, "", "", "", None, "module", 1, parsed.lines, "", parsed.doc, "")
            db.many("insert or ignore into symbols values (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", [whole, *rows])
        if parsed.chunks:
            numbered = list(enumerate(parsed.chunks, db.value("select coalesce(max(id), 0) + 1 from chunks")))
            db.many(
                "insert into chunks values (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                [(n, c.key, file, c.symbol, c.title, c.kind, c.part, c.start, c.end, c.text) for n, c in numbered],
            )
            path_words = index_words(path)
            db.many(
                "insert into words (rowid, name, place, body) values (?, ?, ?, ?)",
                [(n, c.name_words, path_words, c.body_words) for n, c in numbered],
            )

    def name_modules(self) -> None:
        """Give each source file its module name, which in Python depends on where the __init__.py files are."""
        db = self.db
        sources = "links join files on id = file where skipped is null"
        inits = db.column(f"select path from {sources} and base = '__init__.py'")
        packages = {path.rpartition("/")[0] for path in inits}
        manifests = db.column(f"select path from {sources} and base in ('pyproject.toml', 'setup.py', 'setup.cfg')")
        projects = {path.rpartition("/")[0] for path in manifests}
        which = "module is null" if (packages, projects) == self._layout else "1"
        rows = db.rows(f"select id, path, language, module from {sources} and {which}")
        named = [
            (module_name(path, language, packages, self.root_name, projects), file, path, old)
            for file, path, language, old in rows
        ]
        if renamed := [row for row in named if row[0] != row[3]]:
            with db.transaction():
                db.many("update files set module = ? where id = ?", [row[:2] for row in renamed])
                last_names = [(name.rpartition(".")[2], id_in_file(path, "")) for name, _, path, _ in renamed]
                db.many("update symbols set name = ? where id = ?", last_names)
        self._layout = packages, projects

    def unlinked(self) -> list[tuple[int, str]]:
        return self.db.rows("select id, path from links join files on id = file where not linked order by path")

    def write_links(self, results: Iterable[Linked]) -> None:
        db = self.db
        with db.transaction():
            revision = self._next_revision()
            for linked in results:
                old = db.rows("delete from edges where file = ? returning kind, source, target, certain", linked.file)
                db.many("insert into edges values (?, ?, ?, ?, ?, ?)", [(linked.file, *edge) for edge in linked.edges])
                db.rows("insert or replace into looked_at values (?, ?)", linked.file, linked.looked_at)
                db.rows("update links set linked = 1 where file = ?", linked.file)
                moved = set(old).symmetric_difference(edge[:4] for edge in linked.edges)
                self._refresh_cards([end for edge in moved if edge[3] for end in edge[1:3]], revision)

    def _refresh_cards(self, symbols: list[int], revision: int) -> None:
        """A symbol's card names its neighbours, so it is made again when an edge to or from it comes or goes."""
        if symbols:
            self.db.rows(
                """update files set revision = ?1 where revision != ?1
                   and id in (select file from json_each(?2) join symbols on symbols.id = value)""",
                *(revision, json.dumps(list(set(symbols)))),
            )

    def counts(self) -> Counts:
        by_reason = dict(self.db.rows("select skipped, count(*) from files group by skipped order by count(*) desc"))
        symbols, chunks = (self.db.value(f"select count(*) from {table}") for table in ("symbols", "chunks"))
        symbols -= self.db.value(
            "select count(*) from files where language in (select value from json_each(?))",
            json.dumps(list(_PARSED_LANGUAGES)),
        )
        return Counts(by_reason.pop(None, 0), symbols, chunks, by_reason)
