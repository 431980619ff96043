"""Cuts Markdown, as it is written, into pieces that can be spoken. Code blocks are left out."""

import re
import textwrap
from typing import NamedTuple

from hearth.bus.messages.tts import MAX_CHARACTERS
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
_LIST_MARKER = re.compile(r"[-*+•]|\d{1,3}[.)]")
_FENCE = re.compile(r"(`{3,}|~{3,})[^`~]*")
_CLOSERS = "\"')]*_”’"


class Sentences:
    """It works a word at a time, so the pieces do not depend on how the text arrives."""

    def __init__(self, *, hurried: bool) -> None:
        self._count = 0 if hurried else len(_LENGTHS)
        self._unread = self._piece = self._fence = ""
        self._ready: list[str] = []
        self._indent, self._at_start, self._after_blank = 0, True, True
        self._stands_alone = self._in_list = self._in_indented_code = False

    def add(self, text: str) -> list[str]:
        """The pieces that this text completes. An empty line completes all."""
        tokens = _TOKEN.findall(self._unread + text.replace("\r", ""))
        self._unread = tokens.pop() if tokens and not re.match(r"\s|.*[。！？]", tokens[-1]) else ""
        for token in tokens:
            if token == "\n":
                self._end_line()
            elif token.isspace():
                self._indent += self._at_start * (4 if token == "\t" else 1)
            elif not self._is_code(token):
                self._take(token)
        ready, self._ready = self._ready, []
        return ready

    def _end_line(self) -> None:
        self._after_blank = self._at_start
        if self._after_blank or self._stands_alone or self._piece.endswith(":"):
            self._cut(".")
        self._indent, self._at_start, self._stands_alone = 0, True, False

    def _is_code(self, word: str) -> bool:
        if self._fence:
            self._fence = "" if word.endswith(self._fence) else self._fence
        elif self._in_indented_code and self._indent >= 4:
            pass
        elif fence := _FENCE.fullmatch(word):
            self._fence = fence[1]
            self._announce_code()
        else:
            self._in_indented_code = self._at_start and self._after_blank and self._indent >= 4 and not self._in_list
            if not self._in_indented_code:
                return False
            self._announce_code()
        self._at_start = False
        return True

    def _announce_code(self) -> None:
        self._cut(".")
        self._ready.append(SAYINGS["code_block"])

    def _take(self, word: str) -> None:
        if self._at_start and self._is_marker(word):
            return
        self._at_start = False
        lengths = _LENGTHS[min(self._count, len(_LENGTHS) - 1)]
        if word in _JOINERS and len(self._piece) >= lengths.at_joiner and self._is_closed():
            self._cut()
        self._piece = f"{self._piece} {word}".lstrip()
        size, at_comma = len(self._piece), word.rstrip(_CLOSERS).endswith((",", ";", ":"))
        is_long = size >= lengths.anywhere and word not in _JOINERS and len(word) > 3  # so not after "the" or "of"
        is_due = _ends_sentence(word) or is_long or (at_comma and size >= lengths.at_comma)
        if (is_due and self._is_closed()) or size >= _LONGEST_WORD:
            self._cut()

    def _is_marker(self, word: str) -> bool:
        """Note what kind of line a word begins. True if the word only marks a quote or an item."""
        if not word.strip(">"):
            return True
        if word.startswith(("|", "---", "===")) or re.fullmatch("#+", word):
            self._cut(".")
            self._stands_alone, self._in_list = True, False
            return False
        if _LIST_MARKER.fullmatch(word):
            self._cut(".")
            self._piece, self._at_start, self._in_list = f"{word[:-1]}," * word[0].isdigit(), False, True
            return True
        if self._in_list and not self._indent:
            self._cut(".")
            self._in_list = False
        return False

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
