"""What each copy has been sent, and what it has yet to delete. This is in memory's file, so it outlives an outage."""

import contextlib
import hashlib
import json
import secrets
from pathlib import Path
from typing import Any, NamedTuple

from hearth.configs.textfile import write_atomically
from hearth.services.lib.vector_servers import Choice
from hearth.services.memory.storage.schema import MemoryFile

_MAY_GO = "from vectors join records using (seq) where (?1 or not private)"


class Entry(NamedTuple):
    id: int
    kind: str
    url: str  # as written, with its variables
    place: str
    name: str
    model: str  # that made its vectors
    with_private: bool
    sent: int  # it has the records up to this one
    stale: bool  # all that it holds must go
    made: bool  # it may hold something, which one with a mistyped address never does

    @property
    def choice(self) -> Choice:
        return Choice(self.kind, self.url)


def own_name(folder: Path) -> str:
    """The name of this home's copies. It survives a damaged memory file, and a home that is copied gets another."""
    seed, machine = folder / "vectors.id", b""
    if not seed.exists():
        write_atomically(seed, secrets.token_hex(16).encode())
    with contextlib.suppress(OSError):
        machine = Path("/etc/machine-id").read_bytes()
    return f"hearth_{hashlib.sha256(seed.read_bytes() + machine + bytes(folder.resolve())).hexdigest()[:20]}"


class Ledger:
    """A trigger in the schema queues the erasures, in the transaction that erases the record."""

    def __init__(self, file: MemoryFile) -> None:
        self._file = file

    def where(self, condition: str, *values: Any) -> list[Entry]:
        return [Entry(*row) for row in self._file.rows(f"select * from copies where {condition}", *values)]

    def enter(self, choice: Choice, place: str, name: str, *, with_private: bool) -> Entry:
        """The copy in use. A new one starts stale, as a memory file that was lost may have left vectors there."""
        key, model = (choice.kind, place, name), self._file.mark("embedding", "")
        found = self.where("(kind, place, name) = (?, ?, ?)", *key)
        if not found:
            self._file.rows(
                "insert into copies values (null, ?1, ?4, ?2, ?3, ?5, ?6, 0, true, false)",
                *(*key, choice.url, model, with_private),
            )
        elif (found[0].model, found[0].with_private, found[0].url) != (model, with_private, choice.url):
            self._file.rows(
                """update copies set stale = stale or (model, with_private) != (?2, ?3),
                   model = ?2, with_private = ?3, url = ?4 where id = ?1""",
                *(found[0].id, model, with_private, choice.url),
            )
        return self.where("(kind, place, name) = (?, ?, ?)", *key)[0]

    def unsent(self, entry: Entry, limit: int) -> list[tuple[int, bytes]]:
        if entry.model != self._file.mark("embedding", ""):
            return []
        query = f"select seq, vector {_MAY_GO} and seq > ?2 order by seq limit ?3"
        return self._file.rows(query, entry.with_private, entry.sent, limit)

    def counts(self, entry: Entry) -> tuple[int, int]:
        """The vectors that it has been sent, and those that wait."""
        query = f"select count(*) filter (where seq <= ?2), count(*) filter (where seq > ?2) {_MAY_GO}"
        sent, waiting = self._file.rows(query, entry.with_private, 0 if entry.stale else entry.sent)[0]
        return sent, waiting

    def erasures(self, entry: Entry, limit: int = -1) -> list[int]:
        return self._file.column("select seq from erasures where copy = ? limit ?", entry.id, limit)

    def note_sent(self, entry: Entry, seq: int) -> None:
        self._file.rows("update copies set sent = ? where id = ?", seq, entry.id)

    def note_removed(self, entry: Entry, seqs: list[int]) -> None:
        self._file.rows(
            "delete from erasures where copy = ? and seq in (select value from json_each(?))",
            entry.id,
            json.dumps(seqs),
        )

    def note_made(self, entry: Entry) -> None:
        self._file.rows("update copies set made = true where id = ?", entry.id)

    def note_stale(self, entry: Entry) -> None:
        self._file.rows("update copies set stale = true where id = ?", entry.id)

    def note_dropped(self, entry: Entry, *, for_good: bool) -> None:
        with self._file.transaction():
            self._file.rows("delete from erasures where copy = ?", entry.id)
            change = "delete from copies" if for_good else "update copies set sent = 0, stale = false, made = false"
            self._file.rows(f"{change} where id = ?", entry.id)
