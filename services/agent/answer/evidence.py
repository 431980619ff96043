"""Picks the hits that really bear on a question. A search always returns something; an answer must not rest on that."""

import re
from collections.abc import Sequence
from enum import Enum, auto

from hearth.bus.messages.retriever import Hit, SearchResult
from hearth.services.agent.answer import values
from hearth.services.agent.answer.excerpts import kind_asked
from hearth.services.agent.context.words import code_names, topic
from hearth.services.lib.codeindex.words import stems

# A hit far behind the best one only distracts a small model.
_SHARE_OF_BEST = 0.55
_BARE_LINES = 3
_STATED_VALUE = 2.5
_OTHER_KIND = 0.6
_UNASKED_TEST = 0.4
_ASKS_FOR_TESTS = re.compile(
    r"\btested\b|\b(?:(?:which|what) tests?|(?:any|its|the|their|there) tests)\b|\btests? (?:for|of|cover)", re.I
)


class Intent(Enum):
    CHAT = auto()  # a remark, which needs no code
    GENERAL = auto()  # probably about programming at large, so only strong evidence brings code in
    REPOSITORY = auto()  # about this code, so an answer must come from it
    OVERVIEW = auto()  # about the project as a whole
    FOLLOW_UP = auto()  # about what the last answer was about
    UNCLEAR = auto()  # no model was asked, so the search's evidence decides


def term_weights(question: str, result: SearchResult) -> dict[str, float]:
    about = topic(question)
    return {term.stem: term.weight for term in result.terms if term.stem in about}


def asks_for_tests(question: str) -> bool:
    return bool(_ASKS_FOR_TESTS.search(question))


def select(question: str, intent: Intent, focus: Sequence[str], result: SearchResult, limit: int) -> list[Hit]:
    hits = [hit for hit in result.hits if hit.role == "test"] if asks_for_tests(question) else result.hits
    weights = term_weights(question, result)
    if intent is Intent.FOLLOW_UP:
        names = [name.rpartition(".")[2] for name in focus]
        subject = term_weights(" ".join(names), result)
    else:
        names, subject = code_names(question), weights
    if not any(_bears_on(hit, subject, names, intent) for hit in hits[: 2 * limit]):
        return []
    scored = sorted(((hit.score * _aptness(hit, question, weights), hit) for hit in hits), key=lambda pair: -pair[0])
    best_score, best = scored[0]
    close = [hit for score, hit in scored if score >= _SHARE_OF_BEST * best_score or hit.score >= 0.9 * hits[0].score]
    if best.title in {*names, *re.findall(r"\w+", question)} or best.end - best.start < _BARE_LINES:
        # A type's own passage is only its heading. What it does is in its members, which score far below its name.
        members = [hit for _, hit in scored if hit.path == best.path and hit.title.startswith(f"{best.title}.")]
        close += [hit for hit in members if hit not in close]
    return [hit for hit in close if hit.role != "test" or best.role != "code"][:limit]


def _aptness(hit: Hit, question: str, weights: dict[str, float]) -> float:
    """Search finds the topic. The answer is likelier where the words stand together, in the kind asked for."""
    texts = [line for line in hit.text.split("\n") if line.strip()] or [""]
    lines = [stems(line) & weights.keys() for line in texts]
    named = stems(hit.title) & weights.keys()
    total = sum(weights.values()) or 1.0
    wants_a_value = values.are_asked_for(question)
    together = max(
        (sum(weights[word] for word in line) + sum(weights[word] for word in (following | named) - line) / 2)
        * (_STATED_VALUE if wants_a_value and hit.role == "code" and line and values.STATED.search(text) else 1)
        for text, line, following in zip(texts, lines, [*lines[1:], set()], strict=True)
    )
    kind = kind_asked(question)
    fits = not kind or hit.kind in ("function", "method") or (kind == "class" and hit.kind not in ("text", "module"))
    aptness = (0.7 + together / total) * (1 if fits else _OTHER_KIND)
    # A question about testing is not one for tests, though the search cannot tell.
    is_unasked_test = hit.role == "test" and "test" in weights and not asks_for_tests(question)
    return aptness * _UNASKED_TEST if is_unasked_test else aptness


def _bears_on(hit: Hit, weights: dict[str, float], names: Sequence[str], intent: Intent) -> bool:
    whole = f"{hit.path} {hit.symbol or hit.title} {hit.text}"
    if any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", whole) for name in names):
        return True
    present = stems(whole)
    covered = sum(weight for term, weight in weights.items() if term in present) / (sum(weights.values()) or 1)
    # A question that is plainly about the repository needs less proof than one that might be about anything.
    doubt = {Intent.UNCLEAR: 0.1, Intent.GENERAL: 0.25}.get(intent, 0.0)
    if hit.similarity is None:
        return covered >= 0.45 + doubt
    return covered / 2 + hit.similarity >= 0.52 + doubt
