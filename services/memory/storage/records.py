"""Records: the one authority. Each is stored once, without its secrets, and never changed."""

import json
import secrets
from collections.abc import Iterable
from datetime import date, datetime
from typing import Any, NamedTuple

import msgspec

from hearth.bus.messages.memory import MAX_TEXT_CHARACTERS, Detail, Kind
from hearth.configs.errors import UsageError
from hearth.services.lib.redact import redact
from hearth.services.lib.tombstones import record_digest
from hearth.services.memory.language.dates import parse_time
from hearth.services.memory.storage.schema import MemoryFile

USER = "user"
_LONGEST_LABEL = 200
_SPEAKERS = {"": USER, "user": USER, "me": USER, "human": USER}
_MACHINES = frozenset({"assistant", "ai", "bot", "model", "system", "tool", "hearth", "gpt", "function", "developer"})
_COLUMNS = "id, time, kind, speaker, session, workspace, everywhere, private, text, detail, seq"
_NO_DETAIL = Detail()


class Record(NamedTuple):
    id: str
    time: str
    kind: Kind
    speaker: str
    session: str
    workspace: str
    everywhere: bool
    private: bool
    text: str
    detail: Detail = _NO_DETAIL
    seq: int = 0

    @property
    def scope(self) -> str:
        return "" if self.everywhere else self.workspace

    @property
    def day(self) -> date:
        return datetime.fromisoformat(self.time).date()

    @property
    def at(self) -> float:
        return datetime.fromisoformat(self.time).timestamp()

    @property
    def digest(self) -> str:
        """What a tombstone keeps of it."""
        return record_digest(self.id, self.text)


class Viewer(NamedTuple):
    workspace: str
    shareable: bool = False

    def sees(self, scope: str, private: bool) -> bool:
        return scope in ("", self.workspace) and not (private and self.shareable)


def new_id() -> str:
    return f"r{secrets.token_hex(6)}"


def speaker_and_kind(speaker: str, user: str = "", assistant: str = "") -> tuple[str, Kind]:
    name = speaker.strip()
    if name.lower() in _SPEAKERS or name.casefold() == user.casefold():
        return USER, "said"
    return name, "reply" if name.lower() in _MACHINES or name.casefold() == assistant.casefold() else "said"


def cleaned(record: Record) -> Record:
    """The record as it will be stored. Raises if it cannot be."""
    if not record.text.strip():
        raise UsageError("The text is empty. Write something to remember.")
    if len(record.text) > MAX_TEXT_CHARACTERS:
        raise UsageError(f"A record may have {MAX_TEXT_CHARACTERS:,} characters at most. Split the text.")
    for name in ("id", "speaker", "session"):
        if len(label := getattr(record, name)) > _LONGEST_LABEL or not label.isprintable() or redact(label) != label:
            raise UsageError(f"The {name} must be one line of {_LONGEST_LABEL} characters at most, with no secret.")
    time = parse_time(record.time).isoformat(timespec="seconds")
    detail = record.detail
    if detail.steps or detail.command:
        detail = msgspec.structs.replace(detail, steps=list(map(redact, detail.steps)), command=redact(detail.command))
    return record._replace(time=time, text=redact(record.text.replace("\0", " ")), detail=detail)


def _record(row: Any) -> Record:
    detail = msgspec.json.decode(row[9], type=Detail) if row[9] else _NO_DETAIL
    return Record._make((*row[:6], bool(row[6]), bool(row[7]), row[8], detail, row[10]))


class Records:
    def __init__(self, file: MemoryFile) -> None:
        self._file = file

    def where(self, condition: str, *values: Any) -> list[Record]:
        return [_record(row) for row in self._file.rows(f"select {_COLUMNS} from records where {condition}", *values)]

    def named(self, name: str) -> Record | None:
        return next(iter(self.where("id = ?", name)), None)

    def at(self, seqs: Iterable[int]) -> list[Record]:
        """In the order asked for."""
        wanted = [int(seq) for seq in seqs]
        found = {r.seq: r for r in self.where("seq in (select value from json_each(?))", json.dumps(wanted))}
        return [found[seq] for seq in wanted if seq in found]

    def after(self, seq: int, limit: int) -> list[Record]:
        return self.where("seq > ? order by seq limit ?", seq, limit)

    def is_forgotten(self, record: Record) -> bool:
        return bool(self._file.value("select 1 from tombstones where digest = ?", record.digest))

    def sources_of(self, name: str) -> list[str]:
        return self._file.column("select source from origins where record = ?", name)

    def led_to_work(self, record: Record) -> bool:
        """Whether a task was carried out for this message."""
        query = "select detail from origins join records on id = record where source = ? and kind = 'task'"
        details = (msgspec.json.decode(text, type=Detail) for text in self._file.column(query, record.id) if text)
        return any(detail.request == record.id for detail in details)

    def insert(self, record: Record, sources: Iterable[str] = ()) -> bool:
        """Whether it was new. `sources` are the records that it was written from, and is forgotten with."""
        if (text := self._file.value("select text from records where id = ?", record.id)) is not None:
            if text != record.text:
                raise UsageError(f"The id '{record.id}' belongs to a record with another text. Give it a new id.")
            return False
        detail = "" if record.detail == _NO_DETAIL else msgspec.json.encode(record.detail).decode()
        self._file.rows("insert into records values (null, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", *record[:9], detail)
        self._file.many("insert or ignore into origins values (?, ?)", [(record.id, source) for source in sources])
        return True
