"""Applies `forget` and `purge` to the saved conversations, the history of typed lines, the audit log and undo."""

import asyncio
import contextlib
import logging
import re
import weakref
from collections.abc import Iterator
from pathlib import Path

import apsw
import msgspec

from hearth.configs.errors import HearthError
from hearth.configs.paths import Home
from hearth.configs.textfile import write_atomically
from hearth.services.agent.history.conversations import MIGRATIONS
from hearth.services.agent.safety import audit
from hearth.services.lib import tombstones
from hearth.services.lib.salvage import damaged_copies
from hearth.services.lib.storage import Database, delete_database
from hearth.services.lib.tombstones import FORGOTTEN, Tombstone

log = logging.getLogger(__name__)
_HISTORY_ENTRY = re.compile(r"(?=\n# )")


class Meanwhile:
    """The tombstones that come during one turn, which holds old text in RAM and may save it again."""

    def __init__(self) -> None:
        self.arrived: list[Tombstone] = []
        _RUNNING.add(self)

    def apply_again(self, home: Home) -> bool:
        _RUNNING.discard(self)
        for tombstone in self.arrived:
            tombstones.leave(home, tombstone)
        if self.arrived:
            apply_quietly(home)
        return bool(self.arrived)


_RUNNING = weakref.WeakSet[Meanwhile]()


def apply_quietly(home: Home) -> None:
    """What fails is tried again next time, and `hearth memory status` reports it until then."""
    try:
        paths = tombstones.waiting(home, "agent")
        waiting = list(map(tombstones.read, paths))
        _apply(home, waiting)
        for notice in _from_audit_and_undo(home, waiting):
            log.warning("%s", notice)
        _remove(paths)
    except (HearthError, OSError, apsw.Error) as error:
        log.error("Something forgotten is still in the saved conversations: %s", error)


async def apply(home: Home) -> list[str]:
    """Returns what is left, and how to remove it."""
    paths = tombstones.waiting(home, "agent")
    waiting = list(map(tombstones.read, paths))
    for turn in _RUNNING:
        turn.arrived += waiting
    _apply(home, waiting)
    notices = await asyncio.to_thread(_from_audit_and_undo, home, waiting)
    _remove(paths)
    return notices


def _apply(home: Home, waiting: list[Tombstone]) -> None:
    file = Path(home.data, "conversations.db")
    for tombstone in waiting:
        _from_history(Path(home.data, "history"), tombstone)
        for copy in damaged_copies(file) if tombstone.purge else ():
            delete_database(copy)
    if waiting and file.exists():
        with contextlib.closing(Database(file, durable=True)) as database:
            database.migrate(MIGRATIONS)
            with database.transaction():
                for tombstone in waiting:
                    _from_conversations(database, tombstone)
            tombstones.rewrite(database)


def _remove(paths: list[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)


def _from_audit_and_undo(home: Home, waiting: list[Tombstone]) -> list[str]:
    if not waiting:
        return []
    from hearth.services.agent.safety.undo import erasing  # only now, so that the agent starts without the tools

    audit.erase_from(home, waiting)
    return erasing.apply(home, waiting)


def _from_conversations(database: Database, tombstone: Tombstone) -> None:
    if tombstone.purge:
        database.rows("delete from exchanges; delete from sessions")
        return
    for session, first_kept in database.rows("select id, first_kept from sessions"):
        rows = database.rows(
            """select id, question, prompt, trace, reply, answer, steps, focus from exchanges
               where session = ? order by id""",
            session,
        )
        touched = session in tombstone.sessions
        for place, (number, question, prompt, trace, reply, answer, *rest) in enumerate(rows):
            written = "\n".join([reply, answer, *rest])
            if tombstone.everywhere.found_in(question) or (touched and tombstone.wholes.is_one(question)):
                database.rows("delete from exchanges where id = ?", number)
                database.rows(
                    "update sessions set first_kept = first_kept - ? where id = ?", place < first_kept, session
                )
                touched = True
            elif tombstone.everywhere.found_in(f"{prompt}\n{written}") or (
                touched and (tombstone.echoes.found_in(written) or tombstone.wholes.is_one(answer))
            ):
                blank = "update exchanges set reply = ?1, answer = ?1, steps = '[]', focus = '[]' where id = ?2"
                database.rows(blank, FORGOTTEN, number)
                touched = True
            elif any(map(tombstone.everywhere.found_in, _texts_in(msgspec.json.decode(trace)))):
                touched = True
        if touched:  # a prompt may hold any part of it, in its notes, a summary of older turns, a call or a result
            # And a later "yes" must not take up another request than the one that has gone.
            database.rows(
                """update exchanges set prompt = question, work = '{}',
                   trace = json_object('undo', coalesce(trace ->> 'undo', '')) where session = ?""",
                session,
            )


def _texts_in(value: object) -> Iterator[str]:
    """Each string of decoded JSON, where escapes no longer hide a match."""
    waiting = [value]
    while waiting:
        match waiting.pop():
            case str(text):
                yield text
            case dict(fields):
                waiting += fields.values()
            case list(items):
                waiting += items


def _from_history(path: Path, tombstone: Tombstone) -> None:
    if tombstone.purge:
        path.unlink(missing_ok=True)
    elif path.exists():
        entries = _HISTORY_ENTRY.split(path.read_text(encoding="utf-8", errors="replace"))
        typed = [entry.lstrip("\n").partition("\n")[2] for entry in entries]
        doomed = [
            tombstone.everywhere.found_in(text) or tombstone.echoes.found_in(text) or tombstone.wholes.is_one(text)
            for text in typed
        ]
        if any(doomed):
            write_atomically(path, "".join(e for e, gone in zip(entries, doomed, strict=True) if not gone).encode())
