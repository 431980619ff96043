"""Which of the user's sentences are worth keeping, by a small classifier that is fitted on remarks.txt.

The rules find a key and a value in plain English, but cannot tell "I have a dog" from "I have a list of names".
"""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import NamedTuple

from hearth.services.lib.classifier import fitted
from hearth.services.lib.redact import MARK
from hearth.services.memory.language.sentences import Sentence, is_small_talk, sentences
from hearth.services.memory.language.standing_rules import wording_of
from hearth.services.memory.language.statements import (
    PROJECT,
    Statement,
    as_a_note,
    as_a_rule,
    in_sentence,
)

_EXAMPLES = Path(__file__).with_name("remarks.txt")
_LONGEST = 240  # characters
_MOST = 12  # sentences of one message
# How likely a sentence must be to last: for a model to be asked, for the rules to be believed, and with neither.
_POSSIBLE, _PLAUSIBLE, _SURE = 0.01, 0.3, 0.98


class Remark(NamedTuple):
    text: str
    statements: list[Statement]
    odds: Mapping[str, float]  # by label and tag
    is_sure: bool  # otherwise its statements count only once a model has agreed

    @property
    def lasts(self) -> float:
        return 1 - self.odds["none"]

    @property
    def is_parsed(self) -> bool:
        """Whether it has keys and values, by which the rules settle what it ends."""
        return all(one.key not in ("note", "rule") for one in self.statements)


def odds_of(sentence: str, cache: str) -> dict[str, float]:
    return fitted(_EXAMPLES, cache, ordinary="none")(sentence)


def remarks_in(message: str, today: date, cache: str, *, to_keep: bool, is_added: bool) -> list[Remark]:
    """`to_keep` is as for `sentences`. A text that `is_added` by hand is likelier to be meant as a fact."""
    said = [one for one in sentences(message, to_keep=to_keep) if one.is_rule or not (one.asks or one.supposes)]
    has_request = any(one.commands and not wording_of(one.text) for one in said)
    found = []
    for number, sentence in enumerate(said):
        statements = in_sentence(sentence, today)
        is_loose = number < _MOST and not has_request and _may_last(sentence)
        if not statements and not is_loose:
            continue
        odds = odds_of(sentence.text, cache)
        lasts = 1 - odds["none"]
        is_asked_for = sentence.to_remember or (
            sentence.is_rule and (to_keep or wording_of(sentence.text) == "lasting")
        )
        is_whole = len(sentence.text) >= len(message.strip()) - 1
        if is_asked_for or (is_added and is_whole) or lasts >= _POSSIBLE:
            labelled = _labelled(sentence, statements, odds, today)
            # "Use tabs" and "the limit should be 5" may be about the task in hand, which only the turn's end tells.
            may_be_a_request = sentence.commands or wording_of(sentence.text) is not None
            stands_alone = is_whole and sentence.text.count(" ") > 1
            is_likely = lasts >= _PLAUSIBLE if statements else lasts >= _SURE and stands_alone and not may_be_a_request
            found.append(Remark(sentence.text, labelled, odds, is_asked_for or is_added or is_likely))
    return [remark for remark in found if remark.statements]


def _may_last(sentence: Sentence) -> bool:
    text = sentence.text
    return len(text) <= _LONGEST and MARK not in text and not is_small_talk(text) and not text.endswith(":")


def _labelled(sentence: Sentence, found: list[Statement], odds: Mapping[str, float], today: date) -> list[Statement]:
    label = max(("self", "project", "rule"), key=odds.__getitem__)
    if found:
        is_rule = label == "rule" or sentence.text.lower().startswith(("we always ", "we never "))
        return [replace(one, is_rule=True) if is_rule and one.subject == PROJECT else one for one in found]
    return as_a_rule(sentence.text) if label == "rule" else [as_a_note(sentence.text, today, label == "self")]
