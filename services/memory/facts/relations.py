"""What a later statement does to an earlier one, weighed from what code sees in the two and from a model's opinion.

A small model alone ends too many true facts, so its opinion is one signal of several. relations.toml has the weights.
"""

import difflib
import math
import re
from collections.abc import Mapping
from typing import Literal, NamedTuple, get_args

from hearth.services.memory.language.entities import entities
from hearth.services.memory.language.sentences import terms
from hearth.services.memory.language.shipped import WORDS, load

Relation = Literal["add", "repeat", "replace", "end"]
RELATIONS: tuple[Relation, ...] = get_args(Relation)
Odds = Mapping[Relation, float]

_WEIGHTS = load("facts/relations")
_SURE_TO_END = 0.8  # a true fact that is ended costs more than an old one that stays beside the new
_LIKELY_A_REPEAT, _SURELY_A_REPEAT = 0.65, 0.9
_SURE_TO_LAST, _MAY_LAST = 0.6, -1.3
_LEAST_ODDS = 0.003
_NEARLY_THE_SAME = 0.65


class Pair(NamedTuple):
    earlier: str
    later: str
    tags: Mapping[str, float]  # of the later one, by the classifier of remarks
    cosine: float | None  # None without an embedder

    @property
    def likeness(self) -> float:
        return _shared(self.earlier, self.later) if self.cosine is None else self.cosine


class Opinion(NamedTuple):
    odds: tuple[float, ...]  # in the order of RELATIONS
    topics: tuple[str, str]  # what the model says that each statement is about
    holds: float  # the chance, by its answer to another question, that the earlier one is still true
    cosine: float | None = None  # of the topics


def _shared(earlier: str, later: str) -> float:
    words = set(terms(earlier))
    return len(words.intersection(terms(later))) / max(1, len(words))


def _names(text: str) -> set[str]:
    return {term for entity in entities(text) for term in terms(entity)} | set(re.findall(r"\d+", text))


def _has_new_names(pair: Pair) -> bool:
    return bool(_names(pair.later) - set(terms(pair.earlier)) - _names(pair.earlier))


def _log_odds(chance: float) -> float:
    chance = min(max(chance, 0.01), 0.99)
    return math.log(chance / (1 - chance)) / 3


def _differences(pair: Pair) -> tuple[int, float]:
    """In how many places one has other words than the other, and how much of them is the same."""
    earlier, later = (re.findall(r"\w+", text.lower()) for text in (pair.earlier, pair.later))
    matcher = difflib.SequenceMatcher(None, earlier, later)
    return sum(kind == "replace" for kind, *_ in matcher.get_opcodes()), matcher.ratio()


def _swaps_one_word(pair: Pair) -> bool:
    places, sameness = _differences(pair)
    return places == 1 and sameness >= _NEARLY_THE_SAME


def _has_new_subject(pair: Pair) -> bool:
    """Whether the later one starts with "my sister" or "our cache", of which the earlier one says nothing."""
    words = re.findall(r"\w+", pair.later.lower())
    owned = next((words[at + 1 : at + 3] for at, word in enumerate(words[:2]) if word in WORDS["possessives"]), None)
    return owned is not None and not _shared(" ".join(owned), pair.earlier)


def signals(pair: Pair, opinion: Opinion | None = None) -> dict[str, float]:
    earlier_names, later_words = _names(pair.earlier), set(terms(pair.later))
    places, sameness = _differences(pair)
    found = {
        "always": 1.0,
        "likeness": 3 * pair.likeness,
        "shared_words": 2 * _shared(pair.earlier, pair.later),
        "says_over": _log_odds(pair.tags["+over"]),
        "says_changed": _log_odds(pair.tags["+changed"]),
        "says_also": _log_odds(pair.tags["+also"]),
        "new_names": float(_has_new_names(pair)),
        "kept_names": float(bool(earlier_names & later_words)),
        "same_names": 2.0 if earlier_names and earlier_names <= later_words and not _has_new_names(pair) else 0.0,
        "new_subject": 2.0 if _has_new_subject(pair) else 0.0,
        "dropped_names": float(bool(earlier_names - later_words)),
        "lost_words": math.log1p(len(set(terms(pair.earlier)) - later_words)),
        "sameness": 3 * sameness,
        "one_swap": 2.0 if _swaps_one_word(pair) else 0.0,
        # One frame with another subject and another value: "The app is in Swift", "The server is in Go".
        "parallel": 2.0 if places >= 2 and sameness >= 0.4 else 0.0,
    }
    if opinion:
        logs = [math.log(chance + _LEAST_ODDS) for chance in opinion.odds]
        found |= {f"model_{name}": one - sum(logs) / len(logs) for name, one in zip(RELATIONS, logs, strict=True)}
        found["model_holds"] = 3 * _log_odds(opinion.holds)
        found["topic_likeness"] = 3 * (_shared(*opinion.topics) if opinion.cosine is None else opinion.cosine)
        found["same_topic"] = float(opinion.topics[0] == opinion.topics[1])
        found["new_value"] = 2.0 if found["topic_likeness"] > 2.4 and _has_new_names(pair) else 0.0
    return found


def odds_of(pair: Pair, opinion: Opinion | None = None) -> Odds:
    weights, seen = _WEIGHTS["with_model" if opinion else "code_alone"], signals(pair, opinion)
    scores = [math.exp(sum(weights[name][at] * value for name, value in seen.items())) for at in range(len(RELATIONS))]
    return {relation: score / sum(scores) for relation, score in zip(RELATIONS, scores, strict=True)}


def ends(odds: Odds) -> float:
    """The chance that the earlier statement no longer holds."""
    return odds["replace"] + odds["end"]


def checked(pair: Pair, odds: Odds) -> Relation:
    if ends(odds) >= _SURE_TO_END:
        if odds["replace"] >= odds["end"]:
            return "replace"
        # What has stopped must be what the earlier one names, and not something else of its kind.
        names = _names(pair.earlier)
        is_of_another = names and _has_new_names(pair) and not names.intersection(terms(pair.later))
        return "add" if is_of_another else "end"
    # A repeat is not kept as a fact of its own, so it may hold no new name or number. A swap may be for an opposite.
    least = _SURELY_A_REPEAT if _swaps_one_word(pair) else _LIKELY_A_REPEAT
    return "repeat" if odds["repeat"] >= least and not _has_new_names(pair) else "add"


def decided(pair: Pair, opinion: Opinion) -> Relation:
    return checked(pair, odds_of(pair, opinion))


def lasting(by_classifier: float, by_model: float) -> Literal["no", "maybe", "yes"]:
    """Whether a sentence is worth keeping. One that only may be is kept if it ends an older fact."""
    evidence = _log_odds(by_classifier) + 2 * _log_odds(by_model)
    if evidence >= _SURE_TO_LAST:
        return "yes"
    return "maybe" if evidence >= _MAY_LAST else "no"
