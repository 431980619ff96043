"""The file that holds memory: its format, and what is done with one that is newer or damaged."""

import contextlib
import time
from pathlib import Path
from typing import Any

import apsw

from hearth.configs.errors import Code, HearthError
from hearth.services.lib.storage import Database

# Append only: users' files have had these applied. All but `records` and `tombstones` can be rebuilt.
MIGRATIONS = (
    (
        "records and what is derived from them",
        """
        create table records (
            seq integer primary key autoincrement, id text not null unique, time text not null, kind text not null,
            speaker text not null, session text not null, workspace text not null, everywhere integer not null,
            private integer not null, text text not null, detail text not null
        );
        create index records_by_session on records (session, seq);
        create trigger records_are_immutable before update on records
            begin select raise(abort, 'records are immutable'); end;
        create table origins (record text not null, source text not null, primary key (source, record)) without rowid;
        create index origins_by_record on origins (record);
        create table tombstones (digest text primary key) without rowid;
        create table marks (name text primary key, value) without rowid;

        create table readings (
            seq integer primary key, day integer not null, length integer not null, asks integer not null,
            tells integer not null, own integer not null, names integer not null, counts integer not null,
            first_day integer not null, last_day integer not null
        );
        create virtual table words using fts5(terms, content='', contentless_delete=1, detail=none, tokenize=ascii);
        create table vectors (seq integer primary key, vector blob not null, cluster integer not null);
        create index vectors_by_cluster on vectors (cluster);
        create table mentions (
            entity text not null, seq integer not null, name text not null, primary key (entity, seq)
        ) without rowid;
        create index mentions_by_record on mentions (seq);

        create table claims (
            id integer primary key autoincrement, seq integer not null, scope text not null, subject text not null,
            slot text not null, key text not null, value text not null, text text not null, says text not null,
            replaces integer not null, inferred integer not null, valid_from text not null, at real not null,
            fact integer
        );
        create index claims_by_slot on claims (scope, subject, slot);
        create index claims_by_record on claims (seq);
        create index claims_by_fact on claims (fact);
        create table facts (
            id integer primary key, claim integer not null, scope text not null, subject text not null,
            valid_to text, inferred integer not null, private integer not null, importance real not null,
            used real not null, archived integer not null default 0, terms text not null, vector blob
        );
        create index facts_by_subject on facts (subject, scope);
        create index facts_without_vector on facts (id) where vector is null;

        create table clusters (id integer primary key, size integer not null, concept integer not null, centre blob);
        create table edges (
            source text not null, target text not null, strength real not null, penalty real not null,
            used real not null, primary key (source, target)
        ) without rowid;
        create table tasks (
            seq integer primary key, request integer not null, tools text not null, skill integer not null,
            ok integer not null
        );
        create table notes (
            id integer primary key, kind text not null, scope text not null, session text not null,
            private integer not null, time text not null, text text not null, terms text not null, vector blob
        );
        create index notes_by_session on notes (session, kind);
        create index notes_by_scope on notes (scope, kind);
        create index notes_without_vector on notes (id) where vector is null;
        create table note_sources (seq integer not null, note integer not null, primary key (seq, note)) without rowid;
        create index note_sources_by_note on note_sources (note);
        create table jobs (
            kind text not null, seq integer not null, queued real not null, attempts integer not null default 0,
            error text not null default '', primary key (kind, seq)
        ) without rowid;
        """,
    ),
    (
        "copies of the vectors on servers",
        """
        create table copies (
            id integer primary key autoincrement, kind text not null, url text not null, place text not null,
            name text not null, model text not null, with_private integer not null, sent integer not null,
            stale integer not null, made integer not null, unique (kind, place, name)
        );
        create table erasures (copy integer not null, seq integer not null, primary key (copy, seq)) without rowid;
        create trigger erasing_reaches_copies after delete on records begin
            insert or ignore into erasures select id, old.seq from copies
                where made and (with_private or not old.private);
        end;
        """,
    ),
)
DERIVED = "readings vectors mentions claims facts clusters edges tasks notes note_sources jobs".split()
_KEPT = ("records", "origins", "tombstones")


class MemoryFile(Database):
    def __init__(self, path: Path) -> None:
        if path.exists():  # opening it to write could change its journal mode
            with contextlib.closing(Database(path, read_only=True)) as found:
                if found.value("pragma user_version") > len(MIGRATIONS):
                    found.migrate(MIGRATIONS)
        super().__init__(path, durable=True)
        try:
            self.migrate(MIGRATIONS)
        except HearthError:
            self.close()
            raise

    def mark(self, name: str, default: Any = 0) -> Any:
        found = self.value("select value from marks where name = ?", name)
        return default if found is None else found

    def set_mark(self, name: str, value: Any) -> None:
        self.rows("insert or replace into marks values (?, ?)", name, value)

    def insert(self, sql: str, *values: Any) -> int:
        self.rows(sql, *values)
        return self.connection.last_insert_rowid()


def damaged_copies(path: Path) -> list[Path]:
    return sorted(path.parent.glob(f"{path.stem}.damaged-*.db"))


def set_aside(path: Path) -> str:
    """Move a damaged file away, start a new one with the records that can still be read, and say so."""
    aside = path.with_name(f"{path.stem}.damaged-{time.strftime('%Y%m%d-%H%M%S')}-{len(damaged_copies(path)) + 1}.db")
    for suffix in ("-wal", "-shm", ""):
        with contextlib.suppress(FileNotFoundError):
            Path(f"{path}{suffix}").rename(f"{aside}{suffix}")
    with contextlib.closing(MemoryFile(path)) as fresh, fresh.transaction():
        for table in _KEPT:
            with contextlib.suppress(apsw.Error), contextlib.closing(_as_it_is(aside)) as old:
                for row in old.execute(f"select * from {table}"):
                    fresh.rows(f"insert or ignore into {table} values ({', '.join('?' * len(row))})", *row)
        saved = fresh.value("select count(*) from records")
    return f"{path} was damaged, and is set aside as {aside.name}. Memory goes on with {saved:,} records saved from it."


def _as_it_is(path: Path) -> apsw.Connection:
    connection = apsw.Connection(str(path), apsw.SQLITE_OPEN_READONLY)
    connection.pragma("writable_schema", True)  # which lets a file that was cut short be read
    return connection


def is_damage(error: BaseException) -> bool:
    return isinstance(error, HearthError) and error.code == Code.DAMAGED
