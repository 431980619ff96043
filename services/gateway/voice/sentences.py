"""Cuts Markdown, as it is written, into pieces that can be spoken. Code blocks are left out."""

import re
import textwrap
from typing import NamedTuple

from hearth.bus.messages.tts import MAX_CHARACTERS
from hearth.services.gateway.render.markdown import parse
from hearth.services.gateway.voice.speakable import SAYINGS, speakable


class Lengths(NamedTuple):
    """From how many characters on a sentence is cut."""

    at_comma: int
    at_joiner: int
    anywhere: int


# The first pieces are short, so that the sound starts before their sentence is written. Later ones keep its melody.
_LENGTHS = (Lengths(10, 16, 32), Lengths(24, 40, 70), Lengths(60, 100, 160), Lengths(140, 220, 300))
_LONGEST_WORD = 400
_ABBREVIATIONS, _JOINERS = frozenset(SAYINGS["abbreviations"].split()), frozenset(SAYINGS["joiners"].split())
_TOKEN = re.compile(rf"\s|[^\s。！？]{{0,{_LONGEST_WORD}}}[。！？]|\S{{1,{_LONGEST_WORD}}}")
_MARKER = re.compile(r"[-*+•]|\d{1,3}[.)]|>+")  # of an item or a quote
_IN_AN_ITEM = re.compile(rf"\s|(?:{_MARKER.pattern})\s")
_CONTEXT_LINES = 8
_CLOSERS = "\"')]*_”’"


class Sentences:
    """It works a word at a time, so the pieces do not depend on how the text arrives."""

    def __init__(self, *, hurried: bool) -> None:
        self._count = 0 if hurried else len(_LENGTHS)
        self._unread = self._piece = self._line = ""
        self._lines: list[str] = []  # enough of the last blocks for the parser to tell what the next line is
        self._kind = ""  # of this line, once its first word has come
        self._ready: list[str] = []

    def add(self, text: str) -> list[str]:
        """The pieces that this text completes. An empty line completes all."""
        tokens = _TOKEN.findall(self._unread + text.replace("\r", ""))
        self._unread = tokens.pop() if tokens and not re.match(r"\s|.*[。！？]", tokens[-1]) else ""
        for token in tokens:
            if token == "\n":
                self._end_line()
                continue
            self._line = (self._line + token)[:_LONGEST_WORD]
            if not token.isspace() and (self._kind or self._begin_line(token)) and self._kind != "code":
                self._take(token)
        ready, self._ready = self._ready, []
        return ready

    def _end_line(self) -> None:
        if self._kind in ("", "alone") or self._piece.endswith(":"):
            self._cut(".")
        self._lines.append(self._line)
        if len(self._lines) > _CONTEXT_LINES:  # the first says what block this is, such as a fence
            del self._lines[1]
        self._line = self._kind = ""

    def _begin_line(self, word: str) -> bool:
        """Note what kind of line a word begins. False if the word only marks a quote or an item."""
        number, tree = (
            len(self._lines),
            parse("\n".join([*self._lines, f"{self._line} x" if _MARKER.fullmatch(word) else self._line])),
        )
        blocks = [node for node in tree.walk(include_self=False) if node.map and node.map[0] <= number < node.map[1]]
        kinds, is_new = {node.type for node in blocks}, bool(blocks and blocks[-1].map and blocks[-1].map[0] == number)
        if blocks and blocks[0].map:
            del self._lines[: blocks[0].map[0]]
        if kinds & {"fence", "code_block"}:
            if is_new:
                self._announce_code()
            self._kind = "code"
            return True
        # To Markdown, a line at the margin goes on with the item above it. A listener hears a new paragraph.
        leaves_its_item = "list_item" in kinds and not _IN_AN_ITEM.match(self._line) and self._was_in_an_item()
        if is_new or leaves_its_item:
            self._cut(".")
        if _MARKER.fullmatch(word):
            if word[0] != ">":
                self._cut(".")
            self._piece = f"{word[:-1]}," if word[0].isdigit() else self._piece
            self._kind = "" if word[0] == ">" else "text"
            return False
        self._kind = "alone" if kinds & {"heading", "hr", "table"} or word.startswith(("|", "===")) else "text"
        return True

    def _was_in_an_item(self) -> bool:
        return bool(self._lines and _IN_AN_ITEM.match(self._lines[-1]))

    def _announce_code(self) -> None:
        self._cut(".")
        self._ready.append(SAYINGS["code_block"])

    def _take(self, word: str) -> None:
        lengths = _LENGTHS[min(self._count, len(_LENGTHS) - 1)]
        if word in _JOINERS and len(self._piece) >= lengths.at_joiner and self._is_closed():
            self._cut()
        self._piece = f"{self._piece} {word}".lstrip()
        size, at_comma = len(self._piece), word.rstrip(_CLOSERS).endswith((",", ";", ":"))
        is_long = size >= lengths.anywhere and word not in _JOINERS and len(word) > 3  # so not after "the" or "of"
        is_due = _ends_sentence(word) or is_long or (at_comma and size >= lengths.at_comma)
        if (is_due and self._is_closed()) or size >= _LONGEST_WORD:
            self._cut()

    def _is_closed(self) -> bool:
        """Whether a cut here leaves no span of code and no link in two halves."""
        return self._piece.count("`") % 2 == 0 and self._piece.count("[") <= self._piece.count("]")

    def _cut(self, ending: str = "") -> None:
        said, self._piece = speakable(self._piece), ""
        if said:
            self._count += 1
            whole = said if not ending or said[-1] in ".!?:。" else said.rstrip(",;") + ending
            self._ready += textwrap.wrap(whole, MAX_CHARACTERS)


def _ends_sentence(word: str) -> bool:
    bare = word.rstrip(_CLOSERS)
    if bare.endswith("."):
        stem = bare[:-1].lstrip("(\"'*")
        return stem.lower() not in _ABBREVIATIONS and not re.fullmatch(r"[A-Z](?:\.[A-Z])*", stem)
    return bare.endswith(("!", "?", "。", "！", "？"))
