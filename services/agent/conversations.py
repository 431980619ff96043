"""Saved conversations: the one place where the user's words are kept."""

import datetime
import json
import secrets
from pathlib import Path
from typing import NamedTuple

import msgspec

from hearth.bus.messages.agent import SessionInfo
from hearth.bus.messages.inference import Image
from hearth.configs.errors import UsageError
from hearth.services.lib.storage import Database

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
        "steps of exchanges and summaries of sessions",
        """
        alter table exchanges add column steps text not null default '[]';
        alter table exchanges add column complete integer not null default 1;
        alter table sessions add column summary text not null default '';
        """,
    ),
)


class Exchange(NamedTuple):
    question: str  # as the user wrote it
    prompt: str  # as the model read it, with its excerpts
    reply: str  # as the model wrote it
    answer: str  # as the user saw it, with its citations
    focus: list[str]  # the symbols that it was about, for follow-ups
    images: tuple[Image, ...] = ()
    private: bool = False  # made offline or in a local-only workspace, so never shown to a cloud model


class Conversation(NamedTuple):
    id: str
    exchanges: list[Exchange]
    first_kept: int  # exchanges before this one no longer fit in the model's context


def _now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds")


def _exchange(question: str, prompt: str, reply: str, answer: str, focus: str, images: bytes, private: int) -> Exchange:
    pictures = msgspec.msgpack.decode(images, type=tuple[Image, ...])
    return Exchange(question, prompt, reply, answer, json.loads(focus), pictures, bool(private))


class Conversations:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._opened: Database | None = None

    @property
    def _db(self) -> Database:
        if self._opened is None:
            database = Database(self._path, durable=True)
            database.migrate(MIGRATIONS)
            self._opened = database
        return self._opened

    def open(self, session: str | None) -> Conversation:
        if session is None:
            return Conversation(secrets.token_hex(4), [], 0)
        first_kept = self._db.value("select first_kept from sessions where id = ?", session)
        if first_kept is None:
            raise UsageError(f"There is no conversation '{session}'. See `hearth sessions`.")
        rows = self._db.rows(
            """select question, prompt, reply, answer, focus, images, private
               from exchanges where session = ? order by id""",
            session,
        )
        return Conversation(session, [_exchange(*row) for row in rows], first_kept)

    def add(self, session: str, workspace: str, exchange: Exchange, first_kept: int) -> None:
        with self._db.transaction():
            self._db.rows(
                """insert into sessions values (?1, ?2, ?3, ?4, '')
                   on conflict do update set updated = ?3, first_kept = ?4""",
                *(session, workspace, _now(), first_kept),
            )
            self._db.rows(
                "insert into exchanges values (null, ?, ?, ?, ?, ?, ?, ?, ?, ?, '[]', 1)",
                *(session, _now(), *exchange[:4], json.dumps(exchange.focus)),
                *(msgspec.msgpack.encode(exchange.images), exchange.private),
            )

    def of_workspace(self, workspace: str) -> list[SessionInfo]:
        rows = self._db.rows(
            """select sessions.id, workspace, updated, count(*), substr(question, 1, 80), min(exchanges.id)
               from sessions join exchanges on session = sessions.id
               where workspace = ? group by sessions.id order by updated desc""",
            workspace,
        )
        return [SessionInfo(*row[:5]) for row in rows]
