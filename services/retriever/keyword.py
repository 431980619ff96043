"""Search for exact text or a regular expression. Each matching line is a hit."""

import math
import time
from collections.abc import Iterator

import msgspec
import regex

from hearth.bus.messages.retriever import Hit
from hearth.services.lib.codeindex.words import index_words, quoted
from hearth.services.lib.storage import Database
from hearth.services.retriever.hits import places, to_hit

MAX_PATTERN_CHARACTERS = 500
MAX_TEXT_CHARACTERS = 5000
MAX_SECONDS = 2.0
# The regex module writes counted repeats out in full, so nested ones can take gigabytes to compile.
_MOST_REPEATS = 10_000


def search(index: Database, text: str, is_regex: bool, files: str | None, k: int) -> tuple[list[Hit], list[str]]:
    """The hits and any notices. Text in lower case matches in any case."""
    if len(text) > MAX_TEXT_CHARACTERS:
        return [], [f"Exact text may have {MAX_TEXT_CHARACTERS:,} characters at most."]
    notices = []
    pattern = _compiled(text) if is_regex else None
    if is_regex and pattern is None:
        notices.append("That is not a regular expression that Hearth can run, so it was searched for as plain text.")
    hits: dict[tuple[str, int], Hit] = {}
    deadline = time.monotonic() + MAX_SECONDS
    matcher = pattern or regex.compile(regex.escape(text), regex.IGNORECASE if text.islower() else 0)
    try:
        for chunk, content in _candidates(index, None if pattern else text, files):
            left = deadline - time.monotonic()
            if left <= 0:
                raise TimeoutError
            for match in matcher.finditer(content, timeout=left, concurrent=True):
                hit = _line_hit(index, chunk, content, *match.span())
                hits.setdefault((hit.path, hit.start), hit)
                if len(hits) >= k:
                    return list(hits.values()), notices
    except TimeoutError:
        notices.append(
            f"The search was stopped after {MAX_SECONDS:g} s. Simplify the pattern, or narrow it with --path."
        )
    return list(hits.values()), notices


def _compiled(text: str) -> regex.Pattern[str] | None:
    counts = [max(1, int(count)) for count in regex.findall(r"\{\s*(\d{1,12})", text[:MAX_PATTERN_CHARACTERS])]
    if (
        len(text) > MAX_PATTERN_CHARACTERS
        or math.prod(counts) > _MOST_REPEATS
        or regex.search(r"\(\?(?:R|[&+-]?\d|&|P>)|\\g<", text)
    ):
        return None
    try:
        return regex.compile(text, regex.MULTILINE)
    except (regex.error, RecursionError, ValueError, KeyError, OverflowError):
        return None


def _candidates(index: Database, literal: str | None, files: str | None) -> Iterator[tuple[int, str]]:
    """Chunks to try, source code first. For plain text, those with its words come before a scan of all the rest."""
    allowed = "(?1 is null or files.id in (select value from json_each(?1)))"
    with index.explained():
        if literal and (words := index_words(literal).split()[:16]):
            yield from index.connection.execute(
                f"""select chunks.id, text from words join chunks on chunks.id = words.rowid
                    join files on files.id = file
                    where words match ?2 and {allowed} order by role, path, start limit 500""",
                (files, " ".join(map(quoted, words))),
            )
        # SQLite can rule out most chunks by itself, but it knows the case of ASCII letters only.
        clue = literal if literal and literal.isascii() and "\0" not in literal else ""
        like = "%" + regex.sub(r"[%_\\]", r"\\\g<0>", clue[:200]) + "%"
        for file in index.column(
            f"select id from files where skipped is null and {allowed} order by role, path", files
        ):
            yield from index.rows(r"select id, text from chunks where file = ? and text like ? escape '\'", file, like)


def _line_hit(index: Database, chunk: int, content: str, begin: int, end: int) -> Hit:
    (place,) = places(index, "id", [chunk])
    first, last = content.count("\n", 0, begin), content.count("\n", 0, max(begin, end - 1))
    lines = "\n".join(content.split("\n")[first : last + 1])
    return msgspec.structs.replace(
        to_hit(index, place, 1.0), start=place.start + first, end=place.start + last, text=lines
    )
