"""Reads one file into the rows that the index stores for it."""

import hashlib
import logging
import os
import re
import stat
from collections import Counter

import msgspec
from msgspec import Struct

from hearth.configs import posix
from hearth.configs.textfile import decode_text
from hearth.services.lib.codeindex.schema import id_in_file
from hearth.services.lib.codeindex.words import index_words
from hearth.services.lib.files.admission import role_of, skipped_by_content
from hearth.services.lib.files.scan import Found
from hearth.services.lib.masking import placeholders
from hearth.services.lib.syntax.facts import LINK, key
from hearth.services.lib.syntax.languages import language_of, outline_of, readable_text
from hearth.services.lib.syntax.outline import Outline, Symbol

_LONGEST_CHUNK = 20_000
# Constants are no symbols, but the chunk that sets one is found by its name as if they were.
_CONSTANT = re.compile(
    r"""^[ \t]*(?:[a-z#]+ ){0,4}["']?([A-Z][A-Z0-9]*_[A-Z0-9_]+)["']?[ \t]*(?::|=[^=]|[ \t]\d)""", re.MULTILINE
)
_CONSTANT_SIGN = re.compile(r"_(?<=[A-Z0-9]_)[A-Z0-9_]")  # a quick test, since it starts with plain text


class Job(Struct, array_like=True):
    path: str
    location: bytes
    stamp: str
    max_bytes: int
    known_hash: bytes | None
    placeholder_key: bytes  # for a helper process, which knows no home


class ChunkRow(Struct, array_like=True):
    key: int
    symbol: int | None
    title: str
    kind: str
    part: int
    start: int
    end: int
    text: str
    name_words: str
    body_words: str


class Parsed(Struct, array_like=True):
    path: str
    stamp: str = ""
    hash: bytes | None = None
    skipped: str | None = None
    unchanged: bool = False
    language: str | None = None
    role: int | None = None
    symbols: list[Symbol] = []
    chunks: list[ChunkRow] = []
    lines: int = 0
    doc: str = ""
    facts: bytes | None = None
    references: bytes = b""


def unread(found: Found) -> Parsed:
    """A file that is skipped unopened. Imports may pass through a link, so where it leads is a fact."""
    parsed = Parsed(found.path, found.stamp, skipped=found.skipped)
    if found.link:
        parsed.facts, parsed.references = map(msgspec.msgpack.encode, ({key("", LINK): [found.link]}, []))
    return parsed


def read_file(job: Job) -> Parsed:
    try:
        # The path may have become a link or a FIFO since it was listed.
        with open(os.open(job.location, posix.READ_PLAINLY), "rb") as file:
            if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                return Parsed(job.path, skipped="special file")
            data = file.read(job.max_bytes + 1)
    except OSError:
        return Parsed(job.path, skipped="unreadable")
    if len(data) > job.max_bytes:
        return Parsed(job.path, skipped="too large")
    digest = hashlib.blake2b(data, digest_size=16).digest()
    if digest == job.known_hash:
        return Parsed(job.path, job.stamp, digest, unchanged=True)
    text = decode_text(data)
    if text is None:
        return Parsed(job.path, job.stamp, digest, "binary")
    language = language_of(job.path, text)
    text, role = readable_text(language, text), role_of(job.path, language)
    if reason := skipped_by_content(text, role):
        return Parsed(job.path, job.stamp, digest, reason)
    placeholders.use_key(job.placeholder_key)
    text = placeholders.mask(text)
    outline, lines = outline_of(job.path, language, text), text.split("\n")
    chunks = _chunk_rows(job.path, lines, outline, bool(language.grammar))
    parsed = Parsed(job.path, job.stamp, digest, None, False, language.name, role, outline.symbols, chunks)
    parsed.lines, parsed.doc = max(1, len(lines) - (not lines[-1])), outline.doc
    if outline.facts is not None:
        parsed.facts, parsed.references = map(msgspec.msgpack.encode, (outline.facts, outline.references))
    return parsed


def _chunk_rows(path: str, lines: list[str], outline: Outline, is_code: bool) -> list[ChunkRow]:
    parts: Counter[object] = Counter()
    rows = []
    for chunk in outline.chunks:
        symbol = outline.symbols[chunk.symbol] if chunk.symbol >= 0 else None
        owner = symbol.scope if symbol else chunk.heading
        title = symbol.qualified if symbol else chunk.heading
        text = "\n".join(lines[chunk.start - 1 : chunk.end])[:_LONGEST_CHUNK]
        constants = _CONSTANT.findall(text) if is_code and _CONSTANT_SIGN.search(text) else []
        rows.append(
            ChunkRow(
                id_in_file(path, owner, parts[owner]),
                id_in_file(path, symbol.scope) if symbol else None,
                title,
                symbol.kind if symbol else "module" if is_code else "text",
                parts[owner],
                chunk.start,
                chunk.end,
                text,
                index_words(" ".join([title, *constants])),
                index_words(text),
            )
        )
        parts[owner] += 1
    return rows


def read_files(jobs: list[Job]) -> list[Parsed]:
    return [_guarded(job) for job in jobs]


def _guarded(job: Job) -> Parsed:
    try:
        return read_file(job)
    except Exception:  # one odd file must not cost the workspace its index
        logging.exception("Cannot read %s", job.path)
        return Parsed(job.path, job.stamp, skipped="unparsable")
