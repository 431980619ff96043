"""The file that holds memory: its format, and what is done with one that is newer or damaged."""

import contextlib
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from hearth.bus.messages.memory import Detail
from hearth.configs.errors import Code, HearthError
from hearth.services.lib.salvage import Format
from hearth.services.lib.storage import Database, refuse_newer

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
    (
        "claims that settle other records' claims, rules, and tasks without skills",
        """
        alter table claims add column about integer;
        alter table claims add column rule integer not null default 0;
        update claims set rule = true where key = 'rule' or text like 'we always %' or text like 'we never %';
        create index claims_by_about on claims (about) where about is not null;
        create index claims_of_rules on claims (scope) where rule;
        create table untold (seq integer primary key);
        alter table tasks drop column tools;
        alter table tasks drop column skill;
        """,
    ),
)
DERIVED = "readings vectors mentions claims facts clusters edges tasks notes note_sources jobs untold".split()


def _read_record(row: Sequence[Any]) -> None:
    datetime.fromisoformat(row[2])
    msgspec.json.decode(row[10] or "{}", type=Detail)


FORMAT = Format(
    MIGRATIONS,
    {"records": _read_record, "origins": tuple, "tombstones": tuple, "copies": tuple},
    "Records",
    "update copies set stale = true",
)


class MemoryFile(Database):
    def __init__(self, path: Path) -> None:
        if path.exists():  # opening it to write could change its journal mode
            with contextlib.closing(Database(path, untouched=True)) as found:
                refuse_newer(path, found.value("pragma user_version"), MIGRATIONS)
        super().__init__(path, durable=True)
        try:
            self.migrate(MIGRATIONS)
        except HearthError:
            self.abandon()
            raise

    def mark(self, name: str, default: Any = 0) -> Any:
        found = self.value("select value from marks where name = ?", name)
        return default if found is None else found

    def set_mark(self, name: str, value: Any) -> None:
        self.rows("insert or replace into marks values (?, ?)", name, value)

    def insert(self, sql: str, *values: Any) -> int:
        self.rows(sql, *values)
        return self.connection.last_insert_rowid()


def is_damage(error: BaseException) -> bool:
    return isinstance(error, HearthError) and error.code == Code.DAMAGED
