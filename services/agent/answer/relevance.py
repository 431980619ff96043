"""Picks the hits that really bear on a question. A search always returns something; an answer must not rest on that."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto

from hearth.bus.messages.retriever import Hit
from hearth.services.agent.answer.excerpts import Query
from hearth.services.agent.answer.passages import Passage
from hearth.services.lib.codeindex.words import stems

# A hit far behind the best one only distracts a small model.
_SHARE_OF_BEST = 0.55
_UNASKED_TEST = 0.5
_NAMED = 1.5
_USUAL_WORDS = 6


class Intent(Enum):
    CHAT = auto()  # a remark, which needs no code
    GENERAL = auto()  # probably about programming at large, so only strong evidence brings code in
    REPOSITORY = auto()  # about this code, so an answer must come from it
    OVERVIEW = auto()  # about the project as a whole
    FOLLOW_UP = auto()  # about what the last answer was about
    UNCLEAR = auto()  # no model was asked, so the search's evidence decides


def bears_on(hit: Hit, query: Query, names: Sequence[str], intent: Intent) -> bool:
    whole = f"{hit.path} {hit.symbol or hit.title} {hit.text}"
    if any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", whole) for name in names):
        return True
    # No one passage has all the words of a long question.
    covered = query.share(stems(whole) & query.weights.keys()) * math.sqrt(max(1.0, len(query.weights) / _USUAL_WORDS))
    # A question that is plainly about the repository needs less proof than one that might be about anything.
    doubt = {Intent.UNCLEAR: 0.1, Intent.GENERAL: 0.25}.get(intent, 0.0)
    doubt -= min(0.1, 0.01 * max(0, len(query.weights) - _USUAL_WORDS))  # a long question's vector is near nothing
    if hit.similarity is None:
        return covered >= 0.45 + doubt
    return covered / 2 + hit.similarity >= 0.52 + doubt


def best_of(found: Sequence[Passage], query: Query, names: Sequence[str], most: int) -> list[Passage]:
    scored = sorted(
        (replace(one, score=one.score * _aptness(one, query, names)) for one in found), key=lambda one: -one.score
    )
    close = [one for one in scored if one.score >= _SHARE_OF_BEST * scored[0].score]
    wants_tests = "test" in query.weights or scored[0].file.role != "code"
    return [one for one in close if wants_tests or one.file.role != "test"][:most]


def _aptness(passage: Passage, query: Query, names: Sequence[str]) -> float:
    """Search finds the topic. The answer is likelier where the words stand together."""
    lines = [query.found_in(line) for line in passage.text.split("\n") if line.strip()] or [set()]
    named = query.found_in(passage.title)
    together = max(
        query.share(line) + query.share((following | named) - line) / 2
        for line, following in zip(lines, [*lines[1:], set()], strict=True)
    )
    is_named = passage.node is not None and any(f".{passage.node.symbol}".endswith(f".{name}") for name in names)
    if is_named:
        return (0.7 + together) * _NAMED
    # A question about testing is not one for tests, though the search cannot tell.
    return (0.7 + together) * (_UNASKED_TEST if passage.file.role == "test" and "test" in query.weights else 1)
