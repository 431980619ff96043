"""Cuts text that has no parser into chunks: at its headings, then between paragraphs."""

import re
from collections.abc import Iterator, Sequence

from hearth.services.lib.syntax.chunks import trimmed
from hearth.services.lib.syntax.outline import Chunk

_ENOUGH_CHARACTERS = 900
_MAX_CHARACTERS = 2400
_MAX_LINES = 40
_HASHES = re.compile(r" {0,3}(#{1,6})[ \t]+(\S.*)")
_UNDERLINE = re.compile(r"([=\-~^*+#\"'])\1{2,}\s*")
_FENCE = re.compile(r"\s*(`{3,}|~{3,})")


def chunk_text(lines: Sequence[str], language: str) -> list[Chunk]:
    headings = dict(headings_of(lines, language)) if language in ("markdown", "rst") else {}
    chunks = []
    start, size, heading = 1, 0, ""
    for number, line in enumerate([*lines, ""], 1):
        full = size + len(line) > _MAX_CHARACTERS or number - start >= _MAX_LINES
        if number > len(lines) or number in headings or full or (size >= _ENOUGH_CHARACTERS and not line.strip()):
            if span := trimmed(lines, start, number - 1):
                chunks.append(Chunk(*span, heading=heading))
            start, size, heading = number, 0, headings.get(number, heading)
        size += len(line)
    return chunks


def headings_of(lines: Sequence[str], language: str) -> Iterator[tuple[int, str]]:
    """Each heading's line, with the trail of headings that leads to it."""
    trail: list[tuple[int, str]] = []
    underlines = ["=", "-"] if language == "markdown" else []
    fence = ""
    for number, (line, following) in enumerate(zip(lines, [*lines[1:], ""], strict=True), 1):
        if language == "markdown" and (opener := _FENCE.match(line)):
            fence = "" if fence and opener[1].startswith(fence) else fence or opener[1]
        if fence:
            continue
        if language == "markdown" and (hashes := _HASHES.match(line)):
            level, title = len(hashes[1]), hashes[2].rstrip("# \t")
        elif line[:1].strip() and _UNDERLINE.fullmatch(following) and not _UNDERLINE.fullmatch(line):
            if following[0] not in underlines:
                if language == "markdown":
                    continue
                underlines.append(following[0])
            level, title = underlines.index(following[0]) + 1, line.strip()
        else:
            continue
        trail = [*((depth, text) for depth, text in trail if depth < level), (level, title[:80])]
        yield number, " > ".join(text for _, text in trail[-3:])
