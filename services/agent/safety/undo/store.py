"""What tools remember about one workspace: what was read, what is always allowed, and what undo needs."""

import contextlib
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

from hearth.configs.errors import Code, HearthError
from hearth.configs.paths import Home
from hearth.services.agent.safety.audit import digest
from hearth.services.lib.salvage import Format
from hearth.services.lib.storage import Database

_MIGRATIONS = (
    (
        "reads, grants and undo",
        """
        create table reads (path blob primary key, hash text not null) without rowid;
        create table grants (key text primary key, description text not null);
        create table contents (hash text primary key, data blob not null);
        create table hashes (path blob primary key, stamp text not null, hash text not null) without rowid;
        create table steps (id integer primary key, turn text not null);
        create table changes (step integer not null, path blob not null, before text, after text);
        create index changes_by_step on changes (step);
        """,
    ),
    (
        "reads of each conversation",
        """
        alter table reads rename to shared_reads;
        create table reads (reader text not null, path blob not null, hash text not null, unique (path, reader));
        insert into reads select 'by hand', path, hash from shared_reads;
        drop table shared_reads;
        """,
    ),
    (
        "a write-ahead journal",
        """
        drop table hashes;
        create table files (path blob primary key, stamp text not null, state text not null) without rowid;
        create table copies (hash text primary key) without rowid;
        create table workspace (path text not null);
        alter table steps add status text not null default 'done';
        alter table steps add position integer not null default 0;
        alter table steps add time text not null default '';
        alter table steps add tool text not null default '';
        alter table steps add branch text not null default '';
        alter table steps add left_branch text not null default '';
        alter table steps add scope text not null default '{}';
        update steps set position = id;
        """,
    ),
)
BY_HAND = "by hand"  # the reader that all `hearth tool` calls share
# Half a turn's snapshot must not be put back, so none is saved from a damaged file.
FORMAT = Format(_MIGRATIONS, {"grants": tuple}, "Permissions")
_LOCKS: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)


class InUse(Exception):
    pass


def workspace_key(workspace: Path) -> str:
    return digest(os.fsencode(workspace))[:24]


def store_file(home: Home, workspace: Path) -> Path:
    return Path(home.data, "workspaces", f"{workspace_key(workspace)}.db")


def store_files(home: Home) -> list[Path]:
    return sorted(path for path in Path(home.data, "workspaces").glob("*.db") if "." not in path.stem)


class WorkspaceStore:
    def __init__(self, path: Path, reader: str = BY_HAND) -> None:
        self.path = path
        self.folder = path.with_suffix("")  # for the files that are not in the database
        self._reader = reader
        self._lock = _LOCKS[path.stem]
        self._opened: Database | None = None

    @property
    def database(self) -> Database:
        """Opened at first use, so that a turn which calls no tool goes on when the file is damaged or has no room."""
        with _LOCKS["opening"]:
            if self._opened is None:
                database = Database(self.path, durable=True)
                database.migrate(_MIGRATIONS)
                self._opened = database
            return self._opened

    @property
    def has_changed(self) -> bool:
        return self._opened is not None and self._opened.connection.total_changes() > 0

    def close(self) -> None:
        if self._opened:
            self._opened.close()

    @contextlib.contextmanager
    def changing(self, check: Callable[[], None]) -> Iterator[None]:
        """One change to a workspace at a time, or undo could not tell whose it was. `check` raises to give up."""
        while not self._lock.acquire(timeout=0.1):
            check()
        try:
            yield
        finally:
            self._lock.release()

    def unless_in_use(self) -> contextlib.AbstractContextManager[None]:
        """As `changing`, but it raises InUse where that would wait."""

        def give_way() -> None:
            raise InUse

        return self.changing(give_way)

    @property
    def workspace(self) -> str:
        """Its path, which is known once a step has been recorded."""
        return str(self.database.value("select path from workspace") or "")

    def note_read(self, name: str, data: bytes) -> None:
        self._note("insert or replace into reads values (?, ?, ?)", self._reader, os.fsencode(name), digest(data))

    def forget_read(self, name: str) -> None:
        self._note("delete from reads where reader = ? and path = ?", self._reader, os.fsencode(name))

    def _note(self, sql: str, *values: object) -> None:
        """A note that a full disk has no room for only means that the file must be read again before an edit."""
        try:
            self.database.rows(sql, *values)
        except HearthError as error:
            if error.code != Code.DISK_FULL:
                raise

    def hash_when_read(self, name: str) -> str | None:
        query = "select hash from reads where reader = ? and path = ?"
        found: str | None = self.database.value(query, self._reader, os.fsencode(name))
        return found

    def grant(self, key: str, description: str) -> None:
        self.database.rows("insert or replace into grants values (?, ?)", key, description)

    def is_granted(self, key: str) -> bool:
        return bool(self.database.value("select 1 from grants where key = ?", key))

    def grants(self) -> list[str]:
        return self.database.column("select description from grants order by rowid")

    def forget_grants(self) -> None:
        self.database.rows("delete from grants")
