"""Export and import, as JSON Lines. Only records and tombstones travel, since all else is derived from them."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from hearth.bus.messages.memory import MAX_IMPORT_MEGABYTES, Detail, Kind
from hearth.configs.errors import Code, HearthError, UsageError
from hearth.configs.textfile import decode_text
from hearth.services.lib.redact import redact
from hearth.services.memory.language import dates
from hearth.services.memory.records import Record, cleaned, speaker_and_kind
from hearth.services.memory.store import Store

_EXPORTED_AT_ONCE = 100
_SHAPE = 'Each line is a JSON object such as {"text": "I work at Acme"}. Nothing was imported.'


class _Line(msgspec.Struct, frozen=True, omit_defaults=True):
    id: str | int | None = None
    session: str | int | None = None
    time: str | None = None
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


_decode = msgspec.json.Decoder(_Line).decode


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
    now, left_out = dates.now(), set[str]()
    with store.file.transaction():
        for number, raw in _numbered(text):
            try:
                line = _decode(raw)
                if line.forgotten:
                    tombstones.add(line.forgotten)
                    continue
                record = _record(line, now, repeats, defaults)
                if store.records.is_forgotten(record) or record.digest in tombstones or left_out & {*line.sources}:
                    left_out.add(record.id)
                else:
                    outcomes["added" if store.records.insert(record, line.sources) else "known"] += 1
            except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
                raise HearthError(f"{name}, line {number}: {error}. {_SHAPE}") from None
            except UsageError as error:
                raise HearthError(f"{name}, line {number}: {error} Nothing was imported.") from None
    tombstones -= set(store.file.column("select digest from tombstones"))
    return Loaded(outcomes["added"], outcomes["known"], len(left_out), tombstones)


def _record(line: _Line, now: str, repeats: Counter[str], defaults: Defaults) -> Record:
    if line.text is None:
        raise UsageError('There is no "text", which every line needs.')
    name, session = ("" if value is None else str(value) for value in (line.id, line.session))
    if not name:  # the same line gets the same id in every import
        name = hashlib.sha256(repr((session, line.time, line.speaker, redact(line.text))).encode()).hexdigest()[:12]
        repeats[name] += 1
        name = f"r{name}" + (f"-{repeats[name]}" if repeats[name] > 1 else "")
    speaker, kind = speaker_and_kind(line.speaker or "", defaults.user, defaults.assistant)
    where = (line.workspace or "", line.everywhere or not line.workspace, line.private or defaults.private)
    detail = line.detail or Detail()
    return cleaned(Record(name, line.time or now, line.kind or kind, speaker, session, *where, line.text, detail))
