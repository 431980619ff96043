"""From evidence to places in order. Scores are sums of log odds."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from hearth.services.agent.tools.locate.evidence import Evidence
from hearth.services.agent.tools.locate.sources import Part, Source
from hearth.services.lib.codeindex.words import STOP_WORDS, index_words, stem, stems

MOST_LINES = 80
_COVERAGE = 1.5  # for the logarithm of Ochiai's score
_TRACE = (3.0, 1.2, 0.6)  # from the innermost frame outwards
_CALLED, _FOUND, _EDITED = 0.6, 0.8, 6.0
_ALONE = 5  # how many times as much the graph and search count where there is no coverage
_WORDS, _NAME, _LINE_WORDS = 2.5, 1.0, 1.0
_SIZE = 0.6  # for the logarithm of the number of lines that are as suspicious as the best
_TABLE, _PATTERNS = -0.5, 1.5  # a table of regular expressions is as easy to get wrong as code is
_ANOTHER_PIECE = -1.0
_NOT_RUN = -3.0  # against the least suspicious line that was
_MOST_FILES, _MOST_WORDS, _MOST_PIECES, _MOST_COUNTED = 200, 6, 4, 20
_COMMON = STOP_WORDS | stems(
    "test assert self def func function return not none true false len str int const let import"
)
_PATTERN = re.compile(r"\\[bdsw]|\(\?")
_IDENTIFIER = re.compile(r"[A-Za-z_$][\w$]*")


class Place(NamedTuple):
    path: str
    start: int  # from 0, and without the end
    end: int
    part: Part
    score: float
    lines: dict[int, float]  # the lines that may be at fault; the likeliest has 0, and the others less
    reasons: list[str]

    @property
    def line(self) -> int:
        return max(self.lines, key=self.lines.__getitem__)


class _Suspect:
    def __init__(self, source: Source, part: Part) -> None:
        self.source, self.part = source, part
        self.score = 0.0
        self.lines: dict[int, float] = {}
        self.reasons: list[str] = []


def ranked(evidence: Evidence) -> list[Place]:
    return _Ranking(evidence).places()


class _Ranking:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._suspects: dict[tuple[str, int], _Suspect] = {}
        self._floor = 0.0  # what a line starts with if coverage does not speak for it
        self._scale = 1 if evidence.spectrum else _ALONE

    def places(self) -> list[Place]:
        self._by_coverage()
        self._by_graph()
        self._by_search()
        self._by_trace()
        self._by_edits()
        self._tables()
        suspects = [suspect for suspect in self._suspects.values() if suspect.lines]
        words = _Words(self._evidence, suspects)
        places = [place for suspect in suspects for place in _pieces(suspect, words)]
        return sorted(places, key=lambda place: -place.score)

    def _at(self, path: str, line: int) -> _Suspect | None:
        source = self._evidence.sources[path]
        if not (part := source.part_at(line)) or source.is_test(part):
            return None
        return self._suspects.setdefault((path, part.start), _Suspect(source, part))

    def _suspected(self, path: str, line: int, score: float, reason: str) -> _Suspect | None:
        if suspect := self._at(path, line):
            suspect.lines = suspect.lines or dict.fromkeys(range(suspect.part.start, suspect.part.end), self._floor)
            if reason not in suspect.reasons:
                suspect.score += score
                suspect.reasons.append(reason)
        return suspect

    def _by_coverage(self) -> None:
        if not (spectrum := self._evidence.spectrum):
            return
        scores = {line: _COVERAGE * math.log(spectrum.ochiai(line)) for line in spectrum.failing}
        paths = set(list(dict.fromkeys(path for path, _ in sorted(scores, key=lambda one: -scores[one])))[:_MOST_FILES])
        for (path, line), score in sorted(scores.items()):
            suspect = self._at(path, line) if path in paths else None
            if suspect and suspect.part.symbol:
                suspect.lines[line] = score
        for suspect in self._suspects.values():
            part = suspect.part
            if part.end - part.start > 1 and set(suspect.lines) <= set(range(part.start, _head_end(suspect))):
                suspect.lines.clear()  # it was only defined
            elif len(suspect.lines) > 1:
                suspect.lines.pop(part.start, None)
            if suspect.lines:
                best = suspect.source.path, max(suspect.lines, key=suspect.lines.__getitem__)
                failing, passing = spectrum.failing[best], spectrum.passing[best]
                tests = f"{failing} failing and {passing} passing tests" if passing else "only failing tests"
                if not spectrum.per_test and passing:
                    tests = "failing and passing tests"
                suspect.reasons.append(f"{tests} run line {best[1] + 1}")
        self._floor = min(scores.values(), default=0) + _NOT_RUN

    def _by_graph(self) -> None:
        for (path, line), depth in sorted(self._evidence.called.items(), key=lambda item: item[1]):
            origin = "the failing test" if self._evidence.test.path else "the code that failed"
            reason = f"{origin} calls it" if depth <= 1 else f"{origin} reaches it in {depth} calls"
            self._suspected(path, line, self._scale * _CALLED / max(depth, 1), reason)

    def _by_search(self) -> None:
        for rank, (path, start, end) in enumerate(self._evidence.found):
            parts = [part for part in self._evidence.sources[path].parts if part.start < end and start < part.end]
            for part in parts:
                weight = self._scale * _FOUND / (1 + rank / 3) / len(parts)
                is_long = part.end - part.start > MOST_LINES
                if suspect := self._suspected(path, part.start, 0 if is_long else weight, "search finds it"):
                    for line in suspect.lines.keys() & range(start, end) if is_long else ():
                        suspect.lines[line] += weight

    def _by_trace(self) -> None:
        frames = [frame for frame in self._evidence.failure.frames if self._at(*frame)]
        for depth, (path, line) in enumerate(frames):
            reason = f"the trace passes through line {line + 1}" if depth else f"the error comes from line {line + 1}"
            if suspect := self._suspected(path, line, 0, reason):
                weight = _TRACE[min(depth, len(_TRACE) - 1)]
                suspect.score += weight / 2
                suspect.lines[line] = suspect.lines.get(line, max(suspect.lines.values())) + weight / 2

    def _by_edits(self) -> None:
        edits = self._evidence.edits
        for edit in edits:
            weight = _EDITED / math.sqrt(len(edits))
            for line in range(edit.line, edit.line + len(edit.after)) or (edit.line - 1, edit.line):
                if suspect := self._suspected(edit.path, line, weight / 2, "it has changed since the last commit"):
                    suspect.lines[line] = suspect.lines.get(line, max(suspect.lines.values()) - 1) + weight / 2

    def _tables(self) -> None:
        """A table or a constant is as suspicious as the code that reads it, since it is run before any test."""
        sources, spectrum, readers = self._evidence.sources, self._evidence.spectrum, self._readers()
        paths = [suspect.source.path for suspect in self._suspects.values()]
        paths += sorted({path for path, _ in (*spectrum.loading, *spectrum.failing)}) if spectrum else []
        for path in list(dict.fromkeys(paths))[:_MOST_FILES]:
            for part in [] if sources[path].is_test(None) else sources[path].parts:
                if not part.symbol and part.name in readers and (suspect := self._at(path, part.start)):
                    score, reader = readers[part.name]
                    for line in range(part.start, part.end):
                        suspect.lines[line] = score + suspect.lines.get(line, self._floor) - self._floor
                    suspect.score += _TABLE + (_PATTERNS if _PATTERN.search(sources[path].code(part)) else 0)
                    suspect.reasons.append(f"{reader} reads it")

    def _readers(self) -> dict[str, tuple[float, str]]:
        """For each name, the score of the most suspicious line that has it, and whose line that is."""
        evidence, readers = self._evidence, dict[str, tuple[float, str]]()
        for reader in (one for one in self._suspects.values() if one.part.symbol):
            for line, score in reader.lines.items():
                for name in _IDENTIFIER.findall(reader.source.lines[line]):
                    readers[name] = max(readers.get(name, (-math.inf, "")), (score, reader.part.name))
        usual = self._floor - _NOT_RUN if evidence.spectrum else 0.0
        for name in filter(str.isupper, _IDENTIFIER.findall(evidence.test.code)):
            readers[name] = max(readers.get(name, (-math.inf, "")), (usual, "the failing test"))
        if spectrum := evidence.spectrum:
            # What is read once, at the start or into a cache, serves every test.
            paths = {suspect.source.path for suspect in self._suspects.values()}
            for path, line in spectrum.passing.keys() | spectrum.loading:
                if path in paths and spectrum.passing[path, line] <= 1:
                    code = "".join(evidence.sources[path].lines[line : line + 1])
                    for name in _IDENTIFIER.findall(code.partition(" = ")[2] or code):
                        readers.setdefault(name, (usual, "code that sets up the tests"))
        return readers


def _head_end(suspect: _Suspect) -> int:
    part, lines = suspect.part, suspect.source.lines
    return next(
        (at + 1 for at in range(part.start, part.end) if re.search(r"[:{]\s*(?:#.*)?$", lines[at])), part.start + 1
    )


class _Words:
    """What a place shares with the failing tests, their error and the description, rare words counting most."""

    def __init__(self, evidence: Evidence, suspects: Iterable[_Suspect]) -> None:
        told = _stems(f"{evidence.names} {evidence.description}")
        wanted = dict.fromkeys(_stems(f"{evidence.test.code} {evidence.failure.message}"), 1.0) | dict.fromkeys(
            told, 2.0
        )
        codes = [suspect.source.code(suspect.part) for suspect in suspects]
        source = evidence.sources[evidence.test.path]
        in_code, in_tests = _rarity(codes), _rarity([source.code(part) for part in source.parts if part.symbol])
        # A word that every test of the file has says little of this one.
        self._weights = {word: wanted[word] * in_code[word] * in_tests.get(word, 1) for word in wanted.keys() & in_code}
        self._total = sum(sorted(self._weights.values())[-_MOST_WORDS:]) or 1.0
        self._told = {word: in_tests.get(word, 1) for word in told}

    def shared(self, text: str) -> list[str]:
        return sorted(_stems(text) & self._weights.keys(), key=lambda word: (-self._weights[word], word))[:_MOST_WORDS]

    def worth(self, text: str) -> float:
        """From 0 to 1."""
        return sum(self._weights[word] for word in self.shared(text)) / self._total

    def of_name(self, name: str) -> float:
        own = _stems(name.rpartition(".")[2])
        return sum(self._told.get(word, 0) for word in own) / len(own) if own else 0.0


def _stems(text: str) -> set[str]:
    return {word for word in stems(text) - _COMMON if len(word) > 1}


def _rarity(texts: Sequence[str]) -> dict[str, float]:
    """From 1 for a word that one text has, down towards 0."""
    spread = Counter(word for text in texts for word in _stems(text))
    return {word: math.log(1 + len(texts) / count) / math.log(1 + len(texts)) for word, count in spread.items()}


def _pieces(suspect: _Suspect, words: _Words) -> Iterator[Place]:
    """The part, or pieces of it that are short enough, each around the best lines that no earlier one has."""
    source, part = suspect.source, suspect.part
    left = {line: score + _LINE_WORDS * words.worth(source.lines[line]) for line, score in suspect.lines.items()}
    for number in range(_MOST_PIECES):
        if not left:
            return
        best = max(left, key=left.__getitem__)
        odds = {line: math.exp(score - left[best]) for line, score in left.items()}
        start = _best_start(part, best, odds)
        end = min(part.end, start + MOST_LINES)
        own = {line: left.pop(line) for line in range(start, end) if line in left}
        text = "\n".join([part.name, part.symbol.doc[:200] if part.symbol else "", *(source.lines[at] for at in own)])
        score = suspect.score + own[best] + _WORDS * words.worth(text) + _NAME * words.of_name(part.name)
        score += _SIZE * math.log(min(sum(odds[line] for line in own), _MOST_COUNTED)) + _ANOTHER_PIECE * number
        reasons = list(suspect.reasons)
        spelt = {stem(word): word for word in index_words(text).split()}
        if shared := [spelt[word] for word in words.shared(text)][:3]:
            reasons.append(f"it shares the words {', '.join(shared)}")
        yield Place(source.path, start, end, part, score, {line: one - own[best] for line, one in own.items()}, reasons)


def _best_start(part: Part, best: int, odds: dict[int, float]) -> int:
    def worth(start: int) -> tuple[float, int]:
        held = sum(odds.get(line, 0) ** 2 for line in range(start, start + MOST_LINES))
        return round(held, 3), -abs(start + MOST_LINES // 2 - best)

    first = max(part.start, best - MOST_LINES + 1)
    return max(range(first, max(first, min(best, part.end - MOST_LINES)) + 1), key=worth)
