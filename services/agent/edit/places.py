"""Where a request is about: the regions that its paths, names and quotes point to, and what search finds."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from hearth.bus.messages.indexer import FIRST_VECTORS_SECONDS
from hearth.bus.messages.retriever import Search
from hearth.services.agent.context.index import ask_index, definitions_of
from hearth.services.agent.context.reading import OF_CODE, Reading
from hearth.services.agent.context.words import (
    LONGEST_READ,
    code_names,
    flags_in,
    identifiers_in,
    is_stub,
    quotes_in,
    sentences_in,
    topic,
)
from hearth.services.agent.edit import regions
from hearth.services.agent.edit.generate import PROMPTS
from hearth.services.agent.edit.line_scores import LineScores
from hearth.services.agent.edit.regions import Region
from hearth.services.agent.edit.trim import key_of
from hearth.services.agent.edit.workspace import Workspace
from hearth.services.agent.tools import syntax
from hearth.services.agent.tools.document import lines_of
from hearth.services.lib.codeindex.words import stems
from hearth.services.lib.syntax.languages import is_test, language_of
from hearth.services.lib.syntax.outline import TYPE_KINDS, Symbol

_SETTINGS = re.compile(
    r"\.(?:toml|ya?ml|json5?|ini|cfg|conf|properties|xml|env|mod|html|s?css|sql)$|^requirements|^\.\w+$|^(?:Make|Docker)file$"
)
_OF_CI = re.compile(r"\.(?:github|circleci)/.*\.ya?ml|\.(?:gitlab-ci|travis)\.yml")
_CI = stems("ci workflow github gitlab circleci travis action pipeline job matrix dependabot")
_MODAL = r"(?:should|must|ought|needs)"
_HITS = 16
_MOST_NAMES = 8
_MOST_PLACES = 4
_COMMON = 8  # a name with more definitions than this singles out none of them
_MOST_FILES = 40  # whose lines are scored
_MOST_CHARACTERS = 1_500_000
_BEST_LINES = 60
# What each kind of evidence adds to a line, whose own words give it about 1 at most.
_SEARCHED, _NAMED, _PLAIN_WORD, _HINTED_FILE, _LAST_TURN = 0.4, 0.7, 0.08, 0.5, 1.0
_A_TYPE, _LIKE_REQUEST = 0.3, 0.11  # alone, the second is too little for a line to be listed
_LIKELY_A_NAME, _NO_COMMON_WORD = 0.35, 10  # for a plain word that opens the request, or has so many letters
_OF_A_TEST, _OF_PROSE, _OF_A_SCRIPT, _OF_TOOLING = 0.25, 0.3, 0.6, 0.8
_UNFIT, _UNFIT_CODE = 0.4, 0.75  # a default in code reads like a setting
LEAST = 0.33  # a place with less of the request in it is a guess, and the model would change it all the same
_LISTED = 0.12
_CLOSE = 0.8
_OVERRULES = 2  # times the odds that the model gives the first place


class Place(NamedTuple):
    path: str
    text: str  # of the whole file
    region: Region
    symbol: Symbol | None  # the definition that it is, or is in
    score: float
    line: int = 0  # the one that fits best

    @property
    def key(self) -> tuple[str, str]:
        """Its file, and its definition or setting."""
        if self.symbol:
            return self.path, self.symbol.qualified
        return self.path, key_of(self.best_line) if is_settings(self.path) else ""

    @property
    def best_line(self) -> str:
        return "".join(lines_of(self.text)[self.line : self.line + 1])

    def __str__(self) -> str:
        return f"{self.symbol.qualified} in {self.path}" if self.symbol else f"{self.path}:{self.region.start + 1}"


class Clues(NamedTuple):
    request: str  # what is asked of this place
    whole: str = ""  # the whole message, whose paths count where `request` has none
    recent: Sequence[tuple[str, str]] = ()  # the files and symbols that it goes on from
    goes_on: bool = False  # whether it surely does
    refused: Sequence[tuple[str, str]] = ()  # those that the user said were the wrong ones
    tested: bool = False  # it is for a test, so a test file that it names is not the place
    prose: bool = False  # documentation is as likely as code
    reading: Reading | None = None  # which says how likely code, settings and documents are


def is_prose(path: str) -> bool:
    """Anything that is neither code nor settings."""
    return not (language_of(path, "").grammar or _SETTINGS.search(path.rpartition("/")[2]))


def is_auxiliary(path: str) -> bool:
    """Code that is run for its own sake, and that the project does not import."""
    return bool(re.match(r"(?:scripts?|tools?|examples?|bench\w*)/", path))


def is_settings(path: str) -> bool:
    return not is_prose(path) and not language_of(path, "").grammar


class Ranking:
    """The lines of the likely files, each scored against a request."""

    def __init__(self, workspace: Workspace, clues: Clues) -> None:
        self._workspace, self._clues = workspace, clues
        named = workspace.files_named(clues.request) or workspace.files_named(clues.whole)
        self._named = [
            path for path in named if (path, "") not in clues.refused and not (clues.tested and is_test(path))
        ]
        self._request = clues.request[:LONGEST_READ]
        for path in named:  # or its folders and ending would count as words of the request
            name = re.escape(path.rpartition("/")[2])
            self._request = re.sub(rf"\S*{name}", " ", self._request, flags=re.IGNORECASE)
        self._hinted = [] if named else workspace.files_hinted(self._request)[:4]
        self._spans: list[tuple[str, range, float]] = []  # what other evidence than their words adds to lines
        self._lines: list[tuple[float, str, int]] = []
        self._ends: list[tuple[float, str, int]] = []  # where new text goes, for want of a better place
        self.texts: dict[str, str] = {}

    async def score(self) -> None:
        await self._by_search()
        await self._by_names()
        await self._by_types()
        await self._by_the_last_turn()
        await self._by_like_requests()
        self.texts = await self._texts()
        scores = LineScores(self._request, self.texts, with_comments=self._clues.prose)
        for path, text in self.texts.items():
            own, comments = scores.of(path), set() if self._clues.prose else regions.comment_lines(path, text)
            added: defaultdict[int, float] = defaultdict(float)
            for where, span, worth in self._spans:
                for at in span if where == path else ():
                    added[at] += worth
            filled = [at for at, line in enumerate(lines_of(text)) if line.strip() and at not in comments]
            bonus = _HINTED_FILE / (1 + self._hinted.index(path) / 4) if self._is_hinted(path) else 0
            share = self._share(path) * self._fit(path)
            self._lines += [
                ((own.get(at, 0) + added[at] + bonus) * share, path, at) for at in filled if at in own or at in added
            ]
            if path in self._named or self._is_hinted(path):
                self._ends.append((max(LEAST if is_settings(path) else _LISTED, bonus), path, max(filled, default=0)))

    def places(self, shape: re.Pattern[str] | None = None, within: tuple[str, str] | None = None) -> list[Place]:
        """The likeliest first. With `shape`, only a line that has it will do. `within` is a place's key."""
        if within:
            path, name = within
            spans = [range(s.start, s.end) for s in syntax.symbols_of(path, self.texts[path]) if s.qualified == name]
            found = [one for one in self._lines if one[1] == path and any(one[2] in span for span in spans)]
        elif shape:
            lines = {path: lines_of(text) for path, text in self.texts.items()}
            found = [(score, path, at) for score, path, at in self._lines if shape.search(lines[path][at])]
        else:
            found = [*self._lines, *self._ends]
        return self._regions(sorted(found, key=lambda one: (-one[0], one[1], one[2]))[:_BEST_LINES], bool(shape))

    def _regions(self, lines: Sequence[tuple[float, str, int]], may_overlap: bool) -> list[Place]:
        found: list[Place] = []
        for score, path, at in lines:
            text = self.texts[path]
            is_listed = any(p.path == path and p.region.start <= at < p.region.end for p in found)
            if score < _LISTED or (is_listed and not may_overlap):
                continue
            region = regions.around(path, text, at) if text else Region(0, 0)
            symbol = region.symbol or regions.holder_of(at, syntax.symbols_of(path, text))
            place = Place(path, text, region, symbol, score, at)
            if symbol and "tests." in symbol.qualified and path not in self._named:
                continue
            is_special = symbol and re.fullmatch(r"__(?!init|call|new)\w+__", symbol.name)
            if (
                symbol
                and is_special
                and not stems(symbol.name) <= stems(self._request)
                and not code_names(self._request)
            ):
                continue  # it has its type's words, and little of its own
            if place.key not in self._clues.refused:
                found.append(place)
            if len(found) == _MOST_PLACES:
                break
        return found

    def _is_hinted(self, path: str) -> bool:
        """A source file's name counts as words of its lines. Prose is known by name only at the top."""
        if language_of(path, "").grammar:
            return self._is_spoken_of(path)
        return path in self._hinted and not (is_prose(path) and "/" in path)

    def _is_spoken_of(self, path: str) -> bool:
        """Whether the request has both the top folder and the name of a source file."""
        return path in self._hinted and "/" in path and stems(path.partition("/")[0]) <= stems(self._request)

    def _fit(self, path: str) -> float:
        """How well the kind of file suits the kind of request."""
        if not (reading := self._clues.reading) or path in self._named:
            return 1.0
        anywhere = reading.of("remove", "everywhere")
        odds = reading.among(code=OF_CODE, settings=("setting",), prose=("prose",))
        if is_prose(path):
            return min(_UNFIT + anywhere + 2 * odds["prose"], 1) / (
                _OF_PROSE if odds["prose"] > 0.5 and self._share(path) == _OF_PROSE else 1
            )
        if is_settings(path):
            return min(_UNFIT + anywhere + 2 * odds["settings"] + reading.of("value") / 2, 1)
        return min(_UNFIT_CODE + anywhere + 2 * odds["code"], 1)

    def _share(self, path: str) -> float:
        if path in self._named or self._is_hinted(path) or any(path == recent for recent, _ in self._clues.recent):
            return 1.0
        if not is_test(path) and self._is_spoken_of(path):
            return 1.0
        if is_test(path) or re.match(r"(?:examples?|bench\w*|tests?)/", path):
            return _OF_A_TEST
        if is_stub(path):
            return _OF_PROSE
        if _OF_CI.match(path):
            return 1.0 if _CI & stems(self._request) else _OF_A_SCRIPT
        if path.startswith(".") and "/" not in path:  # a tool's own settings, which a request would name
            return _OF_A_SCRIPT
        if re.match(r"(?:scripts?|tools?)/", path) and language_of(path, "").grammar:
            return _OF_A_SCRIPT
        if is_prose(path):
            return _OF_TOOLING if self._clues.prose else _OF_PROSE
        return (
            _OF_TOOLING
            if "/" in path and (path.startswith((".", "docs/")) or not language_of(path, "").grammar)
            else 1.0
        )

    async def _texts(self) -> dict[str, str]:
        """The files that are named; else those that anything points to, the settings at the top, and other source."""
        files = self._workspace.files
        pointed = [path for path, _, _ in sorted(self._spans, key=lambda span: -span[2] * self._share(span[0]))]
        for quote in [] if self._named else [*quotes_in(self._request), *code_names(self._request)][:_MOST_NAMES]:
            holding = dict.fromkeys(
                path for path, _ in await self._workspace.grep(re.escape(quote)) if not is_test(path)
            )
            pointed[:0] = holding if len(holding) <= _COMMON else []
        settings = [path for path in files if "/" not in path and not is_prose(path) and "lock" not in path]
        settings += [path for path in files if _OF_CI.match(path) and self._share(path) == 1]
        source = [path for path in files if language_of(path, "").grammar and self._share(path) == 1]
        chosen = self._named or [*self._hinted, *pointed, *settings, *(source if len(source) <= _MOST_FILES else ())]
        texts, room = dict[str, str](), _MOST_CHARACTERS
        for path in list(dict.fromkeys(chosen))[: 2 * _MOST_FILES]:
            text = await self._workspace.text(path)
            if (text or path in self._named) and (len(text) <= room or not texts):
                texts[path], room = text, room - len(text)
        return texts

    async def _by_search(self) -> None:
        search = Search(self._request.strip() or self._clues.request, _HITS, "semantic", True, tuple(self._named))
        result = await ask_index(self._workspace.turn.call, search, vectors_seconds=FIRST_VECTORS_SECONDS)
        hits = result.hits if result else []
        best = max((hit.score for hit in hits if hit.role not in ("test", "prose")), default=0) or 1
        self._spans += [(hit.path, range(hit.start - 1, hit.end), _SEARCHED * min(hit.score / best, 1)) for hit in hits]

    async def _by_names(self) -> None:
        as_code = code_names(self._request)
        plain = [word for word in identifiers_in(self._request) if word not in as_code and topic(word)]
        for name in [*as_code[:_MOST_NAMES], *plain[: 2 * _MOST_NAMES]]:
            nodes = [node for node in await definitions_of(self._workspace.turn.call, name) if not node.test]
            # The first name is usually the subject, and a later one what it is to use.
            worth = _NAMED / (1 + 0.3 * as_code.index(name)) if name in as_code else _PLAIN_WORD
            if name not in as_code and (
                self._clues.tested or len(name) >= _NO_COMMON_WORD or self._request.startswith(name)
            ):
                worth = _LIKELY_A_NAME
            if name not in as_code and re.search(rf"(?<![\w ]\w )\b{re.escape(name)} {_MODAL}", self._request):
                worth = _NAMED  # it is the sentence's subject
            for node in nodes if len(nodes) <= _COMMON else ():
                self._spans.append((node.path, range(node.start - 1, node.end), worth))

    async def _by_types(self) -> None:
        """People write a type's name as a plain noun."""
        words = [word for word in identifiers_in(self._request) if word.islower() and word.isalpha() and topic(word)]
        for word in words[: 2 * _MOST_NAMES]:
            nodes = await definitions_of(self._workspace.turn.call, word.title())
            for node in [node for node in nodes if not node.test and node.kind in TYPE_KINDS][:2]:
                self._spans.append((node.path, range(node.start - 1, node.end), _A_TYPE))

    async def _by_the_last_turn(self) -> None:
        for rank, (path, name) in enumerate(self._clues.recent):
            text = await self._workspace.text(path)
            own = [s for s in syntax.symbols_of(path, text) if f".{s.qualified}".endswith(f".{name}")]
            span = range(own[0].start - 1, own[0].end) if own else range(len(lines_of(text)))
            self._spans.append((path, span, (_LAST_TURN if self._clues.goes_on else _SEARCHED / 2) / (1 + rank)))

    async def _by_like_requests(self) -> None:
        for path in self._workspace.turn.briefing.experience.files:
            if path in self._workspace.files:
                self._spans.append((path, range(len(lines_of(await self._workspace.text(path)))), _LIKE_REQUEST))


async def picked_first(workspace: Workspace, request: str, places: Sequence[Place]) -> list[Place]:
    """Where words cannot tell the likeliest definitions apart, the model may, by their names and what they are for."""
    close = {p.symbol.name: p for p in reversed(places) if p.symbol and p.score >= _CLOSE * places[0].score}
    if len(close) < 2 or places[0] not in close.values() or regions.literals_in(request):
        return list(places)
    symbols = [place.symbol for place in close.values() if place.symbol]
    listed = "\n".join(f"- {one.qualified}: {' '.join(one.doc.split())[:90]}".rstrip(": ") for one in symbols)
    prompt = PROMPTS["pick"]["ask"].format(listed=listed, request=request)
    odds = await workspace.turn.choose(
        prompt, [f"{one.qualified}`" for one in symbols], prefill=PROMPTS["pick"]["prefill"], spaced=False
    )
    share, best = max(zip(odds, close.values(), strict=True), key=lambda pair: pair[0])
    if share <= _OVERRULES * odds[list(close.values()).index(places[0])]:
        return list(places)
    return [best._replace(score=places[0].score), *(place for place in places if place != best)]


def asked_of(ranking: Ranking, request: str, first: Place) -> Place | None:
    """Where a request compares two functions and then asks of one, its words may fit the other better."""
    *reasons, asking = map(identifiers_in, sentences_in(request))
    compared = set().union(*reasons)
    if not first.symbol or first.symbol.name in asking or first.symbol.name not in compared:
        return None
    for path, text in ranking.texts.items():
        for symbol in regions.functions(syntax.symbols_of(path, text)) if not is_test(path) else ():
            if symbol.name in asking and symbol.name in compared and topic(symbol.name):
                for place in ranking.places(within=(path, symbol.qualified))[:1]:
                    return place._replace(score=first.score)
    return None


def with_its_function(place: Place, request: str) -> Place:
    """A new option is declared in a function's decorators, but it is the function that must act on it."""
    flags = flags_in(request)
    if place.symbol and not place.region.symbol and any(flag not in place.text for flag in flags):
        region = regions.around(place.path, place.text, place.symbol.end - 1)
        return place._replace(region=region) if region.symbol else place
    return place


async def rank(workspace: Workspace, clues: Clues) -> Ranking:
    ranking = Ranking(workspace, clues)
    await ranking.score()
    return ranking
