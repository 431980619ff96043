"""Ranks candidates. Fusing words and vectors gets the topic; the rules pick the place that a programmer wants."""

import functools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from hearth.bus.messages.retriever import Term
from hearth.services.lib.codeindex.schema import Role
from hearth.services.lib.codeindex.words import stems
from hearth.services.retriever.hits import Place


@dataclass(frozen=True)
class Weights:
    """Setting one to 0 turns its rule off. benchmarks/search_quality.py measures each."""

    words: float = 1.0
    vectors: float = 1.0
    title: float = 0.3  # the query's words are in the symbol's name
    file_name: float = 0.4  # or in the file's
    definition: float = 1.5  # it defines an identifier that the query quotes
    frames: float = 3.0  # a pasted traceback passes through it
    file_support: float = 0.5  # other chunks of its file match too
    popularity: float = 0.1  # other files use it
    side_roles: float = 0.45  # discount for tests, examples, prose and data
    loose_code: float = 0.2  # discount for imports, re-exports and other code outside any definition
    same_file: float = 0.6  # discount for each better hit in its file


# The rules find the right file for a topic. An answer needs the one right symbol, and there they only get in the way.
FOR_ANSWERS = Weights(title=0, file_name=0, file_support=0, popularity=0, side_roles=0.6, loose_code=0, same_file=0)


@dataclass
class Evidence:
    """What the lanes found out about one chunk."""

    place: Place
    words: float = 0.0
    similarity: float | None = None
    definition: float = 0.0
    frames: float = 0.0
    users: int = 0


_ROLE_DISCOUNTS = {Role.EXAMPLE: 0.9, Role.TEST: 1.0, Role.PROSE: 0.7, Role.DATA: 0.8}
_ROLE_WORDS = {
    Role.TEST: stems("test spec fixture"),
    Role.EXAMPLE: stems("example demo sample benchmark"),
    Role.PROSE: stems("documentation docs readme changelog license install guide tutorial"),
    Role.DATA: stems("pyproject toml yaml dockerfile makefile workflow html css dependency"),
}
_HISTORY = re.compile(r"(?:^|/)(?:change(?:s|log)|history|news|releases?)\b", re.IGNORECASE)
_HISTORY_WORDS = stems("changelog changed history release version deprecated")
# Unrelated texts have a cosine of about this, and a good match at least the second.
_NOISE, _GOOD = 0.1, 0.4
_cached_stems = functools.lru_cache(maxsize=2**14)(stems)


def prepare(places: Iterable[Place]) -> None:
    """Half of ranking is finding the words of names, which can be done while the query's vector is made."""
    for place in places:
        _cached_stems(place.title)
        _cached_stems(_file_name(place.path))


@functools.lru_cache(maxsize=2**12)
def _file_name(path: str) -> str:
    return "/".join(path.rpartition(".")[0].split("/")[-2:])


def rank(found: list[Evidence], terms: list[Term], weights: Weights) -> list[tuple[float, Evidence]]:
    best_words = max((e.words for e in found), default=0.0) or 1.0
    best_similarity = max([_GOOD, *(e.similarity or 0.0 for e in found)])
    asked = {term.stem: term.weight for term in terms if term.chunks}
    total = sum(asked.values()) or 1.0
    wanted_roles = {role for role, words in _ROLE_WORDS.items() if len(terms) < 12 and not words.isdisjoint(asked)}

    in_file_name = {path: _overlap(_file_name(path), "/", asked, total) for path in {e.place.path for e in found}}

    scores = []
    for evidence in found:
        place, words = evidence.place, evidence.words / best_words
        close = (
            words
            if evidence.similarity is None
            else max(0.0, evidence.similarity - _NOISE) / (best_similarity - _NOISE)
        )
        score = (weights.words * words + weights.vectors * close) / (weights.words + weights.vectors)
        score *= 1 + weights.title * _overlap(place.title, ".", asked, total)
        score *= 1 + weights.file_name * in_file_name[place.path]
        score *= 1 + weights.popularity * math.log1p(min(evidence.users, 20))
        if place.kind == "module":
            score *= 1 - weights.loose_code
        score += weights.definition * evidence.definition + weights.frames * evidence.frames
        if place.role != Role.CODE and place.role not in wanted_roles:
            score *= 1 - weights.side_roles * _ROLE_DISCOUNTS[Role(place.role)]
        if place.role == Role.PROSE and _HISTORY.search(place.path) and _HISTORY_WORDS.isdisjoint(asked):
            score *= 1 - weights.side_roles  # it tells how things were
        scores.append((score, evidence))
    scores.sort(key=_order)

    by_file: defaultdict[int, list[float]] = defaultdict(list)
    for score, evidence in scores:
        by_file[evidence.place.file].append(score)
    support = {file: sum(s * 0.6**n for n, s in enumerate(others[1:5])) / 2 for file, others in by_file.items()}
    ahead: Counter[int] = Counter()
    ranked = []
    for score, evidence in scores:
        file = evidence.place.file
        score = (score + weights.file_support * support[file]) * (1 - weights.same_file) ** ahead[file]
        ahead[file] += 1
        ranked.append((score, evidence))
    return sorted(ranked, key=_order)


def _order(pair: tuple[float, Evidence]) -> tuple[float, str, int]:
    return -pair[0], pair[1].place.path, pair[1].place.start


def _overlap(name: str, separator: str, asked: dict[str, float], total: float) -> float:
    """How much of the query a name has, and how much of the name's last part is in the query."""
    if not (shared := asked.keys() & _cached_stems(name)):
        return 0.0
    own_words = _cached_stems(name.rpartition(separator)[2])
    return math.fsum(asked[word] for word in shared) / total + len(own_words & asked.keys()) / (len(own_words) or 1) / 2
