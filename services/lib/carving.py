"""Rows read straight from the pages of a SQLite file, where damage keeps SQLite from reaching them.

The layout is that of https://www.sqlite.org/fileformat.html.
"""

import contextlib
import os
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

_PAGE = 4096  # SQLite's default, which Hearth never changes
_TABLE_LEAF = 13
_WAL_HEADER, _FRAME_HEADER = 32, 24
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}
_CONSTANTS = {0: None, 8: 0, 9: 1}
_MOST_COLUMNS = 64


def rows_in(path: Path) -> Iterator[tuple[int, list[Any]]]:
    """The rowid and values of each row of any table that has rowids. This process must not have the file open."""
    log = Path(f"{path}-wal")
    with path.open("rb") as file, open(log if log.exists() else os.devnull, "rb") as wal:
        newer = _committed_frames(wal)
        count = max([-(-path.stat().st_size // _PAGE), *newer])

        def page(number: int) -> bytes:
            source, offset = (wal, newer[number]) if number in newer else (file, (number - 1) * _PAGE)
            source.seek(offset)
            return source.read(_PAGE)

        for number in sorted({*range(2, path.stat().st_size // _PAGE + 2), *newer} - {1}):
            data = page(number)
            cells = int.from_bytes(data[3:5]) if data and data[0] == _TABLE_LEAF else 0
            for at in range(8, min(8 + 2 * cells, _PAGE), 2):
                with contextlib.suppress(ValueError, IndexError, struct.error):
                    rowid, payload = _cell(data, int.from_bytes(data[at : at + 2]), page, count)
                    yield rowid, _values(payload)


def _committed_frames(wal: BinaryIO) -> dict[int, int]:
    """Where in the write-ahead log the newest copy of each page is."""
    salt, committed, pending = wal.read(_WAL_HEADER)[16:24], dict[int, int](), dict[int, int]()
    while len(header := wal.read(_FRAME_HEADER)) == _FRAME_HEADER:
        if header[8:16] == salt and (number := int.from_bytes(header[:4])):
            pending[number] = wal.tell()
            if any(header[4:8]):
                committed |= pending
                pending.clear()
        wal.seek(_PAGE, os.SEEK_CUR)
    return committed


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """A number and where it ends. Hearth stores no rowid or length that needs the ninth byte."""
    number = 0
    for end in range(at, at + 8):
        number = number << 7 | data[end] & 0x7F
        if data[end] < 0x80:
            return number, end + 1
    raise ValueError


def _cell(data: bytes, at: int, page: Callable[[int], bytes], pages: int) -> tuple[int, bytes]:
    size, at = _varint(data, at)
    rowid, at = _varint(data, at)
    most, least = _PAGE - 35, (_PAGE - 12) * 32 // 255 - 23
    local = size if size <= most else least + (size - least) % (_PAGE - 4)
    local = local if local <= most else least
    payload, following = bytearray(data[at : at + local]), data[at + local : at + local + 4]
    seen: set[int] = set()
    while len(payload) < size:
        if not 0 < (number := int.from_bytes(following)) <= pages or number in seen:
            raise ValueError
        seen.add(number)
        overflow = page(number)
        following = overflow[:4]
        payload += overflow[4:]
    return rowid, bytes(payload[:size])


def _values(payload: bytes) -> list[Any]:
    body, at = _varint(payload, 0)
    header_end, values = body, list[Any]()
    while at < header_end and len(values) < _MOST_COLUMNS:
        kind, at = _varint(payload, at)
        size = (kind - 12) // 2 if kind >= 12 else 8 if kind == 7 else _INTEGER_BYTES.get(kind, 0)
        raw, body = payload[body : body + size], body + size
        if kind >= 12:
            values.append(raw.decode(errors="replace") if kind % 2 else raw)
        elif kind == 7:
            values.append(struct.unpack(">d", raw)[0])
        else:
            values.append(int.from_bytes(raw, signed=True) if size else _CONSTANTS.get(kind))
    if body != len(payload):
        raise ValueError
    return values
