"""What form of answer a question calls for, by a classifier that is fitted on the labelled questions in forms.txt.

- one name: of a `function`, a `class` or an `error`, of any definition (`place`), or of a setting or the like (`key`)
- a `value`, with the tag `+number` if it is one
- a sentence (`fact`), a path through the code (`how`), an explanation (`why`), or instructions (`usage`)
- the `outline` of a file or folder, or of the `project`; the `tests` of something
- a list or a count: of `files` and lines, test `cases`, `classes`, `functions`, `subclasses`, `parameters` or `items`
- nothing from the code: a `general` question, or any `other` message
"""

import asyncio
import functools
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from hearth.services.agent.context.reading import classified
from hearth.services.agent.context.words import topic

DEFINITIONS = ("function", "class", "place")
CHOSEN = (*DEFINITIONS, "error", "key", "value")
COUNTED = ("files", "cases", "classes", "functions", "subclasses", "parameters")
NOT_OF_THE_CODE = ("general", "other")
_EXAMPLES = Path(__file__).with_name("forms.txt")
_LONGEST_PLAIN = 24  # words. A longer question wants more than a name or a number.
_SURE, _POSSIBLE = 0.6, 0.12


class Form(NamedTuple):
    name: str = "other"
    is_a_number: float = 0.0  # a probability
    kinds: Mapping[str, float] = {}  # of answer that may be meant, for one that is chosen, with the likeliest as 1


async def form_of(question: str, cache: str) -> Form:
    odds = await asyncio.to_thread(classified, _EXAMPLES, cache, question)
    name = max((label for label in odds if label[0] != "+"), key=odds.__getitem__)
    if name in (*CHOSEN, *COUNTED, "project", "fact") and len(question.split()) > _LONGEST_PLAIN:
        return Form("why")
    if name in CHOSEN and sum(odds[label] for label in CHOSEN) >= _SURE:
        # Only its noun says whether "which loader" asks for a class, a function or a value, so the model sees each.
        return Form(
            name, odds["+number"], {kind: odds[kind] / odds[name] for kind in CHOSEN if odds[kind] >= _POSSIBLE}
        )
    return Form("fact" if name in CHOSEN else name)


@functools.cache
def wording_of(*labels: str, least: int = 1) -> set[str]:
    """The stems that the examples of these labels use `least` times. Any other word narrows what is asked for."""
    lines = (line.partition(" | ") for line in _EXAMPLES.read_text(encoding="utf-8").splitlines())
    words = (word.strip("?,") for label, _, message in lines if label in labels for word in message.split())
    counts = Counter(root for word in words if word.isalpha() and word[1:].islower() for root in topic(word))
    return {root for root, count in counts.items() if count >= least}
