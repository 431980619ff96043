"""How well each line of some files fits a request, by the words on it, around it and in the names above it."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from hearth.services.agent.context.words import code_names, flags_in, is_an_error, quotes_in, topic
from hearth.services.agent.edit import regions
from hearth.services.agent.tools import syntax
from hearth.services.agent.tools.document import lines_of
from hearth.services.lib.codeindex.words import STOP_WORDS, index_words, stem, stems
from hearth.services.lib.syntax.languages import language_of

# What a word of the request counts for, by where it is.
_ON_THE_LINE, _NEARBY, _IN_THE_NAME, _IN_THE_DOC, _IN_THE_PATH = 1.0, 0.65, 0.75, 0.45, 0.6
_ABBREVIATED = 0.75  # as `min` for "minimum"
_GENERIC = 0.4
_AROUND = 2
_QUOTE, _NUMBER, _A_VALUE, _PAIR = 0.9, 0.3, 0.12, 0.08
_A_TEXT, _WHOLE_TEXT, _SET_HERE = 0.2, 0.7, 0.6
_STRING = re.compile(r"""(["'`])(.*?)\1""")
SENTENCE = re.compile(r"""["'`][^"'`]*\w,? \w+,? \w[^"'`]*["'`]""")
_SETTING = re.compile(
    r"""\s*(?:(?:pub|export|const|let|var|static) )*"?([\w.-]+)"?(?::[^=]+)? ?[:=] ?"""
    r"""(?:.*\W)?(?:\d|["']|[Tt]rue|[Ff]alse)"""
)
_LONGEST_LINE = 400
NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)*(?!\w)")
_IMPORT = re.compile(r"\s*(?:import |from \S+ import|use |package |#include)")


class _File(NamedTuple):
    lines: list[str]
    held: list[dict[str, float]]  # for each line, the request's words that it has
    comments: set[int]


def _ordered_stems(text: str) -> list[str]:
    return [stem(word) for word in index_words(text).split() if word not in STOP_WORDS]


class LineScores:
    def __init__(self, request: str, texts: Mapping[str, str], *, with_comments: bool) -> None:
        ordered = [word for word in _ordered_stems(request) if not word.isdigit()]
        self._wanted, self._pairs = set(ordered), set(itertools.pairwise(ordered))
        self._quotes = [*quotes_in(request), *code_names(request), *flags_in(request)]
        self._quotes += re.findall(r"\b[a-z]{3,}\d+\b", request.lower())  # as tools and encodings are named
        self._quotes += re.findall(r"(?<!\S)[\[<]\w+[\]>]", request)
        self._quotes = [one for one in dict.fromkeys(self._quotes) if not is_an_error(one)]
        self._numbers = NUMBER.findall(request)
        self._matches: dict[str, dict[str, float]] = {}
        self._texts, self._with_comments = texts, with_comments
        self._files = {path: self._read(path, text) for path, text in texts.items()}
        lines = [held for file in self._files.values() for held in file.held]
        spread = Counter(word for held in lines for word in held)
        spread.update(word for path in texts for word in self._words_of(path))
        self._weights = {word: math.log(1 + len(lines) / count) ** 1.5 for word, count in spread.items()}
        self._quoted = Counter(
            q for text in texts.values() for line in lines_of(text) for q in self._quotes if q in line
        )

        # A sentence in quotes that no file has is the new text, and says little of where the old one is.
        new = [quote for quote in quotes_in(request) if re.search(r"\w\w \w+", quote) and not self._quoted[quote]]
        self._gives_a_text = bool(new)
        for word in stems(" ".join(new)) - stems(re.sub("|".join(map(re.escape, new)) or "^$", " ", request)):
            self._weights[word] = self._weights.get(word, 0) * 0.3
        for word in self._weights.keys() - topic(request):
            self._weights[word] *= _GENERIC
        self._request = " ".join(request.lower().split())
        self._total = sum(self._weights.values()) or 1.0

    def _words_of(self, text: str) -> dict[str, float]:
        found: dict[str, float] = {}
        for word in stems(text[:_LONGEST_LINE]):
            if word not in self._matches:
                self._matches[word] = {
                    wanted: 1.0 if wanted == word else _ABBREVIATED
                    for wanted in self._wanted
                    if wanted == word
                    or (len(word) > 2 and word not in STOP_WORDS and wanted.startswith(word))
                    or (len(wanted) > 3 and word.startswith(wanted))
                }
            for wanted, worth in self._matches[word].items():
                found[wanted] = max(found.get(wanted, 0), worth)
        return found

    def _read(self, path: str, text: str) -> _File:
        lines = lines_of(text)
        return _File(lines, list(map(self._words_of, lines)), regions.comment_lines(path, text))

    def of(self, path: str) -> dict[int, float]:
        """By line, from 0: about 1 for a line that has all of the request's words."""
        file, text = self._files[path], self._texts[path]
        everywhere = {word: worth * _IN_THE_PATH for word, worth in self._words_of(path).items()}
        above = [everywhere] * len(file.lines)
        for symbol in syntax.symbols_of(path, text):  # an inner one comes after its outer one
            named = _merged(
                [
                    (_IN_THE_NAME, self._words_of(symbol.qualified)),
                    (_IN_THE_DOC, self._words_of(symbol.doc)),
                    (1, everywhere),
                ]
            )
            above[symbol.start - 1 : symbol.end] = [named] * len(above[symbol.start - 1 : symbol.end])
        scores, section, named_section = {}, dict[str, float](), 0.0
        for at, line in enumerate(file.lines):
            if not language_of(path, "").grammar and re.match(r"\[.*\]\s*$|#+ ", line):
                section = file.held[at]
                tool = re.fullmatch(r"\[(?:tool[.:])?([\w-]+)\]\s*", line)
                is_named = any(regions.holds(line, one) for one in self._quotes)
                is_its_tool = tool and line.startswith("[tool") and regions.holds(self._request, tool[1])
                named_section = _QUOTE if is_its_tool else _QUOTE / 2 if is_named else 0
            if not re.search(r"\w", line) or _IMPORT.match(line) or (at in file.comments and not self._with_comments):
                continue
            near = [(_NEARBY, held) for held in file.held[max(0, at - _AROUND) : at + _AROUND + 1] if held]
            own = self._worth(file.held[at])
            words = _merged([(_ON_THE_LINE, file.held[at]), *near, (1, above[at]), (_IN_THE_NAME, section)])
            if score := self._worth(words) + self._spelt(line, own) + named_section:
                scores[at] = score
        return scores

    def _worth(self, words: Mapping[str, float]) -> float:
        return sum(self._weights.get(word, 0) * share for word, share in words.items()) / self._total

    def _spelt(self, line: str, own: float) -> float:
        """For what the line has letter for letter, and for a number where the request gives one."""
        score = sum(
            _QUOTE / self._quoted[one] ** 0.5 for one in self._quotes if one in line and regions.holds(line, one)
        )
        if self._numbers and (values := NUMBER.findall(line)):
            pairs = [(value.split("."), number.split(".")) for value in values for number in self._numbers]
            if any(ours == theirs or (len(ours) == len(theirs) > 1 and ours[0] == theirs[0]) for ours, theirs in pairs):
                score += _NUMBER
            elif any((len(ours) > 1) == (len(theirs) > 1) for ours, theirs in pairs):
                score += _A_VALUE
        for _, text in _STRING.findall(line[:_LONGEST_LINE]):  # the request has the whole of one of its texts
            if text in self._quotes or (" " in text.strip() and len(text) > 8 and text.lower() in self._request):
                score += _WHOLE_TEXT
                break
        if self._gives_a_text and SENTENCE.search(line):
            score += _A_TEXT
        if own and (setting := _SETTING.match(line)):  # a value is changed where it is set, not where it is used
            shared = len(self._words_of(setting[1]))
            score += _SET_HERE * min(shared / 3, 1) * min(shared / len(stems(setting[1]) or "1"), 1)
        if own:
            score += _PAIR * len(self._pairs.intersection(itertools.pairwise(_ordered_stems(line[:_LONGEST_LINE]))))
        return score


def _merged(sources: Sequence[tuple[float, Mapping[str, float]]]) -> dict[str, float]:
    merged: dict[str, float] = {}
    for share, words in sources:
        for word, worth in words.items():
            merged[word] = max(merged.get(word, 0), share * worth)
    return merged
