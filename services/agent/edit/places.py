"""Where a request is about: the regions that its paths, names and quotes point to, and what search finds."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from hearth.bus.messages.indexer import FIRST_VECTORS_SECONDS
from hearth.bus.messages.retriever import Search
from hearth.services.agent.context.index import ask_index, definitions_of
from hearth.services.agent.context.words import LONGEST_READ, code_names, identifiers_in, quotes_in, topic
from hearth.services.agent.edit import regions
from hearth.services.agent.edit.regions import Region
from hearth.services.agent.edit.workspace import Workspace
from hearth.services.agent.tools import syntax
from hearth.services.agent.tools.document import lines_of
from hearth.services.lib.codeindex.words import STOP_WORDS
from hearth.services.lib.syntax.languages import is_test, language_of
from hearth.services.lib.syntax.outline import CONTAINER_KINDS, Symbol

_HITS = 12
_MOST_NAMES = 8
_MOST_PLACES = 4
_COMMON = 8  # a name or a quote with more places than this singles out none of them
# What each kind of evidence adds to a place. Search's first hit has 1.
_NAMED, _PLAIN_WORD, _QUOTED, _HINTED_FILE, _LAST_TURN = 1.2, 0.35, 1.0, 0.9, 1.5
_OF_A_TEST, _OF_PROSE = 0.25, 0.4


class Place(NamedTuple):
    path: str
    text: str  # of the whole file
    region: Region
    symbol: Symbol | None  # the definition that it is, or is in
    score: float

    @property
    def key(self) -> tuple[str, str]:
        return self.path, self.symbol.qualified if self.symbol else ""

    def __str__(self) -> str:
        return f"{self.symbol.qualified} in {self.path}" if self.symbol else f"{self.path}:{self.region.start + 1}"


class Clues(NamedTuple):
    request: str  # what is asked of this place
    whole: str = ""  # the whole message, whose paths count where `request` has none
    recent: Sequence[tuple[str, str]] = ()  # the files and symbols that it goes on from
    goes_on: bool = False  # whether it surely does
    refused: Sequence[tuple[str, str]] = ()  # those that the user said were the wrong ones
    prose: bool = False  # documentation is as likely as code


def is_prose(path: str) -> bool:
    return language_of(path, "").name in ("markdown", "rst", "text")


class _Finder:
    def __init__(self, workspace: Workspace, clues: Clues) -> None:
        self._workspace, self._clues = workspace, clues
        self._named = (workspace.files_named(clues.request) or workspace.files_named(clues.whole))[
            : 1 if clues.refused else None
        ]
        self._request = clues.request[:LONGEST_READ]
        for path in self._named:  # or its folders and ending would count as words of the request
            self._request = re.sub(rf"\S*{re.escape(path.rpartition('/')[2])}", " ", self._request, flags=re.IGNORECASE)
        self._texts: dict[str, str] = {}
        self._found: dict[tuple[str, int], Place] = {}
        self._evidence: dict[tuple[str, int], dict[str, float]] = {}

    async def places(self) -> list[Place]:
        await self._by_search()
        await self._by_names()
        await self._by_quotes()
        for path in self._named:
            await self._add(path, None, "file", 0.5)
        if not self._named:
            for path in self._workspace.files_hinted(self._request)[:3]:
                if not language_of(path, "").grammar:
                    await self._add(path, None, "file", 0.3)
        for rank, (path, name) in enumerate(self._clues.recent):
            symbols = syntax.symbols_of(path, await self._text(path))
            span = next((range(s.start - 1, s.end) for s in symbols if s.qualified == name), None)
            await self._add(path, span, "recent", (_LAST_TURN if self._clues.goes_on else _PLAIN_WORD) / (1 + rank))
        hinted = set(self._workspace.files_hinted(self._request))
        scored = [place._replace(score=self._score(key, place, hinted)) for key, place in self._found.items()]
        allowed = [place for place in scored if place.key not in self._clues.refused]
        return sorted(allowed, key=lambda place: -place.score)[:_MOST_PLACES]

    def _score(self, key: tuple[str, int], place: Place, hinted: set[str]) -> float:
        score, words = sum(self._evidence[key].values()), set(identifiers_in(self._request)) - STOP_WORDS
        if place.symbol:
            score += _PLAIN_WORD * len(words & set(place.symbol.qualified.split(".")))
        is_code = bool(language_of(place.path, "").grammar)
        if place.path in hinted:
            score += _PLAIN_WORD if is_code else _HINTED_FILE
        if place.path in self._named:
            return score
        if is_test(place.path) or (place.symbol and "tests." in place.symbol.qualified):
            return score * _OF_A_TEST
        return (
            score * _OF_PROSE if is_prose(place.path) and not self._clues.prose and place.path not in hinted else score
        )

    async def _by_search(self) -> None:
        search = Search(self._request.strip() or self._clues.request, _HITS, "semantic", True, tuple(self._named))
        result = await ask_index(self._workspace.turn.call, search, vectors_seconds=FIRST_VECTORS_SECONDS)
        hits = result.hits if result else []
        best = max((hit.score for hit in hits if hit.role not in ("test", "prose")), default=0) or 1
        for hit in hits:
            await self._add(hit.path, range(hit.start - 1, hit.end), "search", min(hit.score / best, 1.2))

    async def _by_names(self) -> None:
        as_code = code_names(self._request)
        plain = [word for word in identifiers_in(self._request) if word not in as_code and topic(word)]
        for name in [*as_code[:_MOST_NAMES], *plain[: 2 * _MOST_NAMES]]:
            nodes = [node for node in await definitions_of(self._workspace.turn.call, name) if not node.test]
            nodes = [node for node in nodes if not self._named or node.path in self._named]
            for node in nodes if len(nodes) <= _COMMON else ():
                # The first name is usually the subject, and a later one what it is to use.
                worth = _NAMED / (1 + 0.2 * as_code.index(name)) if name in as_code else _PLAIN_WORD
                await self._add(node.path, range(node.start - 1, node.end), "name", worth)
            if name in as_code and not nodes:  # a constant, a key or a parameter
                await self._by_text(name, rf"\b{re.escape(name.rpartition('.')[2])}\b[\"']?\s*(?::[^=\n]*)?[:=](?!=)")

    async def _by_quotes(self) -> None:
        for quote in [*quotes_in(self._request), *re.findall(r"(?<!\S)--[a-z][\w-]+", self._request)][:_MOST_NAMES]:
            if len(quote) > 2 and quote not in code_names(self._request):
                await self._by_text(quote, re.escape(quote))

    async def _by_text(self, text: str, pattern: str) -> None:
        found = [
            (path, line) for path, line in await self._workspace.grep(pattern) if not self._named or path in self._named
        ]
        found = [(path, line) for path, line in found if not is_test(path)] or found
        for path, line in found if len(found) <= _COMMON else ():
            if line not in regions.docstring_lines(path, await self._text(path)) or self._clues.prose:
                await self._add(path, range(line, line + 1), text, _QUOTED / len(found) ** 0.3)

    async def _text(self, path: str) -> str:
        if path not in self._texts:
            self._texts[path] = await self._workspace.text(path)
        return self._texts[path]

    async def _add(self, path: str, span: range | None, evidence: str, worth: float) -> None:
        text = await self._text(path)
        lines = lines_of(text)
        if (self._named and path not in self._named) or (span and span.start >= len(lines)):
            return
        if not lines:
            if path in self._named:
                self._found[path, 0], self._evidence[path, 0] = (
                    Place(path, text, Region(0, 0), None, 0),
                    {"file": worth},
                )
            return
        symbols = syntax.symbols_of(path, text)
        line = self._line_in(path, text, symbols, span or range(len(lines)))
        region = regions.around(path, text, line)
        symbol = region.symbol or regions.holder_of(line, symbols)
        # Evidence for any part of one function, or for lines that overlap, is evidence for one place.
        is_function = symbol is not None and symbol.kind not in CONTAINER_KINDS
        key = (path, symbol.start - 1 if symbol and is_function else region.start)
        for other, place in self._found.items():
            if place.path == path and place.region.start <= line < place.region.end:
                key = other
        weights = self._evidence.setdefault(key, {})
        if key not in self._found or (worth > max(weights.values()) and not self._found[key].region.symbol):
            self._found[key] = Place(path, text, region, symbol, 0)
        weights[evidence] = max(weights.get(evidence, 0), worth)

    def _line_in(self, path: str, text: str, symbols: Sequence[Symbol], span: range) -> int:
        lines, request = lines_of(text), self._request
        owner = next((s for s in symbols if s.start - 1 >= span.start and s.start - 1 in span), None)
        skipped = set() if self._clues.prose else regions.docstring_lines(path, text)
        if owner and owner.end - 1 in span and owner.start - 1 == span.start:  # its name is in its every mention
            request = re.sub(rf"\b{re.escape(owner.name)}\b", " ", request)
        best = regions.best_line(request, lines, span, skipped)
        if best is not None:
            return best
        if owner:
            return regions.of_symbol(owner, lines).start
        filled = [at for at in span if at < len(lines) and lines[at].strip()] or [span.start]
        return filled[-1] if len(span) == len(lines) else filled[0]


async def find(workspace: Workspace, clues: Clues) -> list[Place]:
    """The likeliest first."""
    return await _Finder(workspace, clues).places()
