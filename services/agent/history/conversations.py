"""Saved conversations: the one place where the user's words are kept."""

import contextlib
import datetime
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import apsw
import msgspec

from hearth.bus.messages.agent import SessionInfo
from hearth.bus.messages.inference import Image
from hearth.configs.errors import Code, HearthError, UsageError
from hearth.services.agent.context.exchange import Conversation, Exchange, Trace, WorkRecord, new_conversation
from hearth.services.lib.salvage import Format, damage_in
from hearth.services.lib.storage import Database, damaged

_LONGEST_ID = 100
# Append only: users' files have had these applied.
MIGRATIONS = (
    (
        "sessions and exchanges",
        """
        create table sessions (
            id text primary key, workspace text not null, updated text not null, first_kept integer not null default 0
        );
        create index sessions_by_workspace on sessions (workspace, updated);
        create table exchanges (
            id integer primary key, session text not null references sessions, time text not null,
            question text not null, prompt text not null, reply text not null, answer text not null, focus text not null
        );
        create index exchanges_by_session on exchanges (session);
        """,
    ),
    (
        "images and privacy of exchanges",
        """
        alter table exchanges add column images blob not null default x'90';
        alter table exchanges add column private integer not null default 0;
        """,
    ),
    (
        "steps of exchanges",
        """
        alter table exchanges add column steps text not null default '[]';
        alter table exchanges add column complete integer not null default 1;
        """,
    ),
    ("work of exchanges", "alter table exchanges add column work text not null default '{}';"),
    (
        "traces and endings of exchanges",
        """
        alter table exchanges add column trace text not null default '{}';
        alter table exchanges add column ending text not null default '';
        """,
    ),
)


def _now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds")


def _exchange(row: Sequence[Any]) -> Exchange:
    question, prompt, reply, answer, focus, images, private, steps, complete, work, trace, ending = row
    return Exchange(
        question,
        prompt,
        reply,
        answer,
        json.loads(focus),
        msgspec.msgpack.decode(images, type=tuple[Image, ...]),
        bool(private),
        tuple(json.loads(steps)),
        bool(complete),
        msgspec.json.decode(work, type=WorkRecord),
        msgspec.json.decode(trace, type=Trace),
        ending,
    )


FORMAT = Format(
    MIGRATIONS,
    {"exchanges": lambda row: _exchange(row[3:]), "sessions": tuple},
    "Turns",
    """
    insert or ignore into sessions select session, '', max(time), 0 from exchanges group by session;
    update sessions set first_kept = min(first_kept, (select count(*) from exchanges where session = sessions.id));
    """,
)


class Conversations:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._opened: Database | None = None
        self._found_damaged: object = ()

    def _stamp(self) -> object:
        with contextlib.suppress(OSError):
            status = self._path.stat()
            return status.st_ino, status.st_mtime_ns
        return None

    @contextlib.contextmanager
    def _using(self) -> Iterator[Database]:
        """Once damage shows, nothing more is written to the file until it has been repaired or replaced."""
        if self._opened is None and self._stamp() == self._found_damaged:
            raise damaged(self._path)
        try:
            if self._opened is None:
                database = Database(self._path, durable=True)
                database.migrate(MIGRATIONS)
                self._opened = database
            yield self._opened
        except (HearthError, ValueError, apsw.SQLError) as error:
            if isinstance(error, HearthError) and error.code != Code.DAMAGED:
                raise
            if self._opened:
                self._opened.abandon()
            self._opened = None
            if not isinstance(error, HearthError) and not damage_in(self._path, FORMAT):
                raise
            self._found_damaged = self._stamp()
            raise damaged(self._path) from None

    def open(self, session: str | None, *, create: bool = False) -> Conversation:
        if session is None:
            return new_conversation()
        with self._using() as database:
            first_kept = database.value("select first_kept from sessions where id = ?", session)
            if first_kept is None and create and 0 < len(session) <= _LONGEST_ID:
                return Conversation(session, [], 0)
            if first_kept is None:
                raise UsageError(f"There is no conversation '{session}'. See `hearth sessions`.")
            rows = database.rows(
                """select question, prompt, reply, answer, focus, images, private, steps, complete, work, trace, ending
                   from exchanges where session = ? order by id""",
                session,
            )
            return Conversation(session, [_exchange(row) for row in rows], first_kept)

    def save(self, session: str, workspace: str, exchange: Exchange, first_kept: int, row: int | None = None) -> int:
        """Add an exchange, or write it over the `row` that an earlier call returned."""
        with self._using() as database, database.transaction():
            database.rows(
                """insert into sessions values (?1, ?2, ?3, ?4) on conflict do update
                   set workspace = iif(workspace = '', ?2, workspace), updated = ?3, first_kept = ?4""",
                *(session, workspace, _now(), first_kept),
            )
            saved: int = database.value(
                "insert or replace into exchanges values (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) returning id",
                *(row, session, _now(), *exchange[:4], json.dumps(exchange.focus)),
                *(msgspec.msgpack.encode(exchange.images), exchange.private),
                *(json.dumps(exchange.steps, ensure_ascii=False), exchange.complete),
                *(msgspec.json.encode(part).decode() for part in (exchange.work, exchange.trace)),
                exchange.ending,
            )
        return saved

    def discard(self, session: str, row: int, first_kept: int) -> None:
        with self._using() as database, database.transaction():
            database.rows("delete from exchanges where id = ? and session = ?", row, session)
            database.rows("update sessions set first_kept = min(first_kept, ?) where id = ?", first_kept, session)

    def keep_from(self, session: str, first_kept: int) -> None:
        with self._using() as database:
            database.rows("update sessions set first_kept = ? where id = ?", first_kept, session)

    def of_workspace(self, workspace: str) -> list[SessionInfo]:
        """The newest first, by the order of saving, since the clock may have jumped.

        One whose workspace was lost to damage is listed in all of them.
        """
        with self._using() as database:
            rows = database.rows(
                """select sessions.id, workspace, updated, turns, substr(question, 1, 80) from sessions
                   join (select session, count(*) turns, min(id) first, max(id) last from exchanges group by session)
                        as span on span.session = sessions.id
                   join exchanges on exchanges.id = first
                   where workspace in (?, '') order by last desc""",
                workspace,
            )
        return [SessionInfo(*row) for row in rows]
