"""Export and import, as JSON Lines. Only records and tombstones travel, since all else is derived from them."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from hearth.bus.messages.memory import MAX_IMPORT_MEGABYTES, Detail, Kind
from hearth.configs.errors import Code, HearthError, UsageError
from hearth.configs.textfile import decode_text
from hearth.services.lib.redact import redact
from hearth.services.memory.language import dates
from hearth.services.memory.state.store import Store
from hearth.services.memory.storage.records import Record, cleaned, speaker_and_kind

_EXPORTED_AT_ONCE = 100
_SHAPE = 'Each line is a JSON object such as {"text": "I work at Acme"}. Nothing was imported.'


class _Line(msgspec.Struct, frozen=True, omit_defaults=True):
    id: str | int | None = None
    session: str | int | None = None
    time: str | float | None = None  # a number counts seconds or milliseconds since 1970
    speaker: str | None = None
    text: str | None = None
    kind: Kind | None = None
    workspace: str | None = None  # without one, the record holds everywhere
    everywhere: bool = False
    private: bool = False
    sources: list[str] = []
    detail: Detail | None = None
    forgotten: str | None = None  # a tombstone, which is all that its line holds


class Defaults(NamedTuple):
    private: bool = False
    user: str = ""
    assistant: str = ""


class Loaded(NamedTuple):
    added: int
    known: int
    forgotten: int
    tombstones: set[str]  # those that are new here
    unread: list[str]  # the keys that mean nothing to Hearth


# What other tools call a line's fields. The first that a line has is taken.
_OTHER_KEYS = {
    "text": ("content", "memory", "message", "body"),
    "speaker": ("role", "author", "sender", "from", "name"),
    "time": ("timestamp", "created_at", "create_time", "createdAt", "date"),
    "session": ("session_id", "conversation_id", "thread_id", "chat_id"),
    "id": ("uuid", "message_id"),
}
_MOST_NAMED = 12


def tombstone_lines(store: Store) -> list[str]:
    return [_encoded(_Line(forgotten=digest)) for digest in store.file.column("select digest from tombstones")]


def lines_after(store: Store, seq: int) -> tuple[str, int]:
    """Some lines, and the place to go on from."""
    lines, size = [], 0
    for r in store.records.after(seq, _EXPORTED_AT_ONCE):
        where = (r.workspace or None, r.everywhere and bool(r.workspace), r.private)
        line = _Line(r.id, r.session or None, r.time, r.speaker, r.text, r.kind, *where)
        lines.append(
            _encoded(
                replace(line, sources=store.records.sources_of(r.id), detail=r.detail if r.detail != Detail() else None)
            )
        )
        seq, size = r.seq, size + len(r.text)
        if size > 2**20:
            break
    return "".join(lines), seq


def _encoded(line: _Line) -> str:
    return msgspec.json.encode(line).decode() + "\n"


def read_file(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_IMPORT_MEGABYTES * 2**20:
            raise HearthError(f"{path} is over the limit of {MAX_IMPORT_MEGABYTES} MB. Split it.", Code.TOO_LARGE)
        if not path.is_file():
            raise UsageError(f"{path} is not a file. Name a file of JSON Lines.")
        text = decode_text(path.read_bytes())
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if text is None:
        raise HearthError(f"{path} is not text. {_SHAPE}")
    return text


def _numbered(text: str) -> Iterator[tuple[int, str]]:
    if re.match(r"\s*\[\s*\n", text):  # one JSON list, laid out over many lines
        yield 1, text
        return
    at = number = 0
    while at < len(text):
        end = found if (found := text.find("\n", at)) >= 0 else len(text)
        number += 1
        if line := text[at:end].strip().lstrip("\ufeff"):
            yield number, line
        at = end + 1


def load(store: Store, text: str, name: str, defaults: Defaults) -> Loaded:
    """Store every line or none. The tombstones that it returns are the caller's to apply."""
    outcomes, repeats, tombstones = Counter[str](), Counter[str](), set[str]()
    now, left_out, unread = dates.now(), set[str](), set[str]()
    with store.file.transaction():
        for number, raw in _numbered(text):
            try:
                for fields in _objects(raw):
                    line = _line(fields, unread)
                    if line.forgotten:
                        tombstones.add(line.forgotten)
                        continue
                    record = _record(line, now, repeats, defaults)
                    if store.records.is_forgotten(record) or record.digest in tombstones or left_out & {*line.sources}:
                        left_out.add(record.id)
                    else:
                        outcomes["added" if store.records.insert(record, line.sources) else "known"] += 1
            except (msgspec.DecodeError, msgspec.ValidationError, UnicodeError, RecursionError) as error:
                raise HearthError(f"{name}, line {number}: {error}. {_SHAPE}") from None
            except UsageError as error:
                raise HearthError(f"{name}, line {number}: {error} Nothing was imported.") from None
    tombstones -= set(store.file.column("select digest from tombstones"))
    return Loaded(outcomes["added"], outcomes["known"], len(left_out), tombstones, sorted(unread)[:_MOST_NAMED])


def _objects(raw: str) -> list[dict[str, Any]]:
    """A line is one message, a list of them, or a conversation with its `messages`."""
    found = msgspec.json.decode(raw, type=dict[str, Any] | list[dict[str, Any]])
    if isinstance(found, list):
        if not found:
            raise UsageError("The list is empty.")
        return found
    if not isinstance(found.get("messages"), list):
        return [found]
    shared = {key: value for key, value in found.items() if key not in ("messages", "id", "uuid")}
    shared.setdefault("session", found.get("id") or hashlib.sha256(redact(raw).encode()).hexdigest()[:12])
    return [shared | message for message in msgspec.convert(found["messages"], list[dict[str, Any]])]


def _line(fields: dict[str, Any], unread: set[str]) -> _Line:
    for own, others in _OTHER_KEYS.items():
        if fields.get(own) is None and (other := next((key for key in others if fields.get(key) is not None), None)):
            fields[own] = fields.pop(other)
    if isinstance(speaker := fields.get("speaker"), dict):
        fields["speaker"] = speaker.get("role") or speaker.get("name")
    if isinstance(parts := fields.get("text"), list):  # as the chat APIs have it
        texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
        fields["text"] = "\n".join(text for text in texts if isinstance(text, str))
    strange = [redact(key)[:40] for key in fields if key not in _Line.__struct_fields__]
    if fields.get("text") is None and not fields.get("forgotten"):
        has = f" It has {', '.join(strange[:_MOST_NAMED])}." if strange else ""
        raise UsageError(f'There is no "text" or "content", which every line needs.{has}')
    unread.update(strange)
    return msgspec.convert(fields, _Line)


def _time(given: str | float) -> str:
    if isinstance(given, str):
        return given
    try:
        return datetime.fromtimestamp(given / 1000 if given > 1e11 else given).isoformat()
    except (OverflowError, OSError, ValueError):
        raise UsageError(f"{given} is no time. Give seconds since 1970, or a date such as 2023-05-08.") from None


def _record(line: _Line, now: str, repeats: Counter[str], defaults: Defaults) -> Record:
    assert line.text is not None
    name, session = ("" if value is None else str(value) for value in (line.id, line.session))
    if not name:  # the same line gets the same id in every import
        name = hashlib.sha256(repr((session, line.time, line.speaker, redact(line.text))).encode()).hexdigest()[:12]
        repeats[name] += 1
        name = f"r{name}" + (f"-{repeats[name]}" if repeats[name] > 1 else "")
    speaker, kind = speaker_and_kind(line.speaker or "", defaults.user, defaults.assistant)
    where = (line.workspace or "", line.everywhere or not line.workspace, line.private or defaults.private)
    detail = line.detail or Detail()
    return cleaned(
        Record(name, _time(line.time or now), line.kind or kind, speaker, session, *where, line.text, detail)
    )
