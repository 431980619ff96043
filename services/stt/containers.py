"""The kinds of file of which libsndfile reads only a part, and says nothing."""

import mmap
import re
import struct
from itertools import pairwise
from typing import NamedTuple

WHOLE_ENOUGH = 0.9  # of the length that a header gives
_STREAMED_BYTES = 0x7FFF0000  # a recorder that writes WAV to a pipe claims this much, or more
_OGG_PAGE, _OGG_FIRST_PAGE = b"OggS\0", re.compile(b"OggS\0\x02\0{8}")


class Part(NamedTuple):
    """A range of the file, after a mended header, that is to be read as a stream: to its end, not to a length."""

    start: int
    end: int
    header: bytes = b""


def streamed_parts(data: mmap.mmap) -> list[Part]:
    """Empty for a file that can be read as it is."""
    if data[:4] == b"OggS":  # of files that were joined, it reads only the first
        starts = [found.start() for found in _OGG_FIRST_PAGE.finditer(data)]
        return [Part(*span) for span in pairwise([*starts, len(data)])] if len(starts) > 1 else []
    if wav := _wav_samples(data):  # a recorder that was killed has not written the length
        at, length = wav
        return [] if length else [Part(at, len(data), data[: at - 4] + struct.pack("<I", _STREAMED_BYTES))]
    at = 0
    while data[at : at + 3] == b"ID3":
        at += 10 + sum((byte & 0x7F) << 7 * place for place, byte in enumerate(data[at + 6 : at + 10][::-1]))
    # Where an MP3 does not give its length, it stops at a guess from the first frame.
    return [Part(at, len(data))] if re.match(b"\xff[\xe0-\xff]", data[at : at + 2]) else []


def is_cut_short(data: mmap.mmap) -> bool:
    if wav := _wav_samples(data):
        at, length = wav
        return length < _STREAMED_BYTES and len(data) - at < length * WHOLE_ENOUGH
    if data[:4] == b"OggS":  # a page has a header of 27 bytes, whose last counts the lengths that follow it
        at = data.rfind(_OGG_PAGE)
        page = data[at : at + 27 + 255]
        return len(page) < 27 or len(data) - at < 27 + page[26] + sum(page[27 : 27 + page[26]])
    return False


def _wav_samples(data: mmap.mmap) -> tuple[int, int] | None:
    """Where they start, and how many bytes the header says that they take."""
    at = 12
    while data[:4] == b"RIFF" and at + 8 <= min(len(data), 2**20):
        kind, length = struct.unpack_from("<4sI", data, at)
        if kind == b"data":
            return at + 8, length
        at += 8 + length + length % 2
    return None
