"""What a message asks for, by a small classifier and by the turn's model, neither of which sees any code.

A message has one label, for the first thing that it asks:

- an answer: `code`, `project`, `general`, `advice`, or one that takes running: `tests`, `look`; or nothing: `remark`
- as a reply: `yes`, `no`, `elsewhere` (the wrong place was changed), `instead` (make the change in another way)
- a change to code: one of OF_CODE; or to other text: `setting`, `prose`
- a step of the same name, such as `remove`, `delete` or `stash`

Its tags say that it also asks for a `+test`, a `+commit` or `+more`, that it has a condition (`+if`), that it goes
on from the last turn (`+it`), or that it means `+all` changes. An answer may be one of the small jobs: a `+review`, a
commit's `+message`, or a shell `+command`.
"""

import asyncio
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from hearth.services.agent.context.questions import QUESTIONS, clipped, odds_of
from hearth.services.agent.context.turn_context import TurnContext
from hearth.services.agent.context.words import sentences_in

DEFINITIONS = ("function", "method", "property", "class")
OF_CODE = ("value", "text", "guard", "logic", "parameter", "option", "comment", "rename", "fix", *DEFINITIONS)
_HARMLESS = ("code", "project", "general", "advice", "tests", "look", "remark", "no")
_CHOICES = {label: choice for choice, labels in QUESTIONS["kind"]["labels"].items() for label in labels}
_OF_THE_MODEL, _LEAST_ODDS = 0.7, 0.002  # its probabilities are floored, and raised to that power
_MESSAGES = Path(__file__).parents[2] / "lib" / "messages.txt"
_OF_GIT = 0.03
_SURE_OF_A_SENTENCE = 0.9
_COMMITS_AFTER = 0.7


class Reading(NamedTuple):
    odds: Mapping[str, float]

    def of(self, *names: str) -> float:
        return sum(self.odds.get(name, 0) for name in names)

    @property
    def acts(self) -> float:
        """That it asks for something to be changed or run."""
        return 1 - self.of(*_HARMLESS)

    def among(self, **groups: Sequence[str]) -> dict[str, float]:
        """The probability of each group of labels, if the label is in one of them."""
        odds = {name: self.of(*labels) + 1e-9 for name, labels in groups.items()}
        return {name: share / sum(odds.values()) for name, share in odds.items()}

    def weighted(self, weights: Mapping[str, float]) -> "Reading":
        """With other evidence for some labels."""
        labels = {name: share * weights.get(name, 1) for name, share in self.odds.items() if name[0] != "+"}
        total = sum(labels.values())
        return Reading({**self.odds, **{name: share / total for name, share in labels.items()}})


def classified(labelled: Path, cache: str, text: str) -> dict[str, float]:
    from hearth.services.lib.classifier import fitted  # and numpy, which the agent starts without

    return fitted(labelled, cache)(clipped(text))


async def read(turn: TurnContext, text: str) -> Reading:
    """By the classifier alone, which costs the model no time."""
    return Reading(await asyncio.to_thread(classified, _MESSAGES, turn.home.cache, text))


async def _read_together(turn: TurnContext, text: str) -> Reading:
    reading, odds = await asyncio.gather(read(turn, text), odds_of(turn, "kind", text))
    odds["git"] += odds["run"] + _OF_GIT  # a small model says of a git chore whatever it does to the files
    choices = {label: _CHOICES.get(label, "git") for label in reading.odds}
    return reading.weighted({label: (odds[one] + _LEAST_ODDS) ** _OF_THE_MODEL for label, one in choices.items()})


async def read_with_the_model(turn: TurnContext, text: str) -> Reading:
    """What leads up to a request can make it read as a question, so a last sentence that surely asks is heeded."""
    whole, last = await _read_together(turn, text), sentences_in(text)[-1]
    if last != text and whole.acts < _SURE_OF_A_SENTENCE <= (await read(turn, last)).acts:
        asking = await _read_together(turn, last)
        return asking if asking.acts >= _SURE_OF_A_SENTENCE else whole
    if last != text and min(whole.of("commit"), whole.of("+commit")) >= _COMMITS_AFTER:  # it is not first and later too
        first = await _read_together(turn, text[: text.rfind(last)].strip())
        if first.of(*OF_CODE, "setting", "prose", "remove") >= _COMMITS_AFTER:
            return Reading({**first.odds, "+commit": whole.of("+commit")})
    return whole
