"""Whether a memory bears on a message. No block is better than an irrelevant one."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from hearth.services.memory.language.sentences import sentences, terms
from hearth.services.memory.retrieval.query import Query
from hearth.services.memory.storage.vectors import Floats, units

_PERSONAL = re.compile(r"(?i)\b(?:i|my|mine|myself)\b|\b(?:about|for|call|to) me\b")
_HOW_TO = re.compile(r"(?i)\bhow (?:do|can|should|would|could) i\b|\bi (?:need|want|get|have) (?:to|an?)\b")
_RECOLLECTS = re.compile(
    r"(?i)\b(?:remember|recall|remind me|last time|earlier|previously|i told you"
    r"|you (?:said|told|suggested|recommended)"
    r"|did (?:i|we|you) (?:\w+ )?(?:say|tell|talk|discuss|decide|mention|agree|suggest|recommend|ask|work on)"
    r"|(?:were|have) we (?:been )?(?:talking|discuss|working|doing))"
)
_ASKING_WORDS = frozenset(terms("know remember recall remind told earlier previously now currently again name called"))
_BEHIND_THE_BEST = 0.25


class Judge:
    """A question about the user or the past is after a memory, so less likeness will do than for any other message."""

    def __init__(self, query: Query, vector: Floats | None, *, seeks: bool = False) -> None:
        self._vector = vector
        self._terms = set(query.terms) - _ASKING_WORDS or set(query.terms)
        self.recollects = bool(_RECOLLECTS.search(query.text))
        asks = [sentence.text for sentence in sentences(query.text) if not sentence.tells]
        self.personal = any(_PERSONAL.search(text) and not _HOW_TO.search(text) for text in asks)
        self.seeks = seeks or self.recollects or self.personal or bool(query.speakers and query.speakers != ["user"])

    def score(self, cosine: float | None, words: Iterable[str]) -> float:
        """0 for what does not bear on the message."""
        shared = len(self._terms.intersection(words))
        share = shared / max(1, len(self._terms))
        if cosine is None or self._vector is None:
            return share if share >= (0.5 if self.seeks else 0.67) else 0.0
        if self.seeks:
            passes = cosine >= 0.42 or (shared > 0 and cosine >= 0.25) or (share >= 0.5 and cosine >= 0.1)
        else:
            passes = cosine >= 0.6 or (shared > 0 and cosine >= 0.5) or (share >= 0.5 and cosine >= 0.35)
        return cosine + 0.3 * share if passes else 0.0

    def is_covered_by(self, words: Iterable[str]) -> bool:
        return self._terms <= set(words)

    def passing(self, cards: Sequence[Sequence[Any]]) -> dict[int, float]:
        """Of (id, terms, vector) rows, the ids that bear on the message, with their scores, best first."""
        cosines: dict[bytes, float] = {}
        if self._vector is not None and (known := [c[2] for c in cards if len(c[2] or b"") == len(self._vector)]):
            cosines = dict(zip(known, np.matmul(units(known), self._vector).tolist(), strict=True))
        scores: dict[int, float] = {}
        for number, words, vector in cards:
            scores[number] = max(scores.get(number, 0.0), self.score(cosines.get(vector), words.split()))
        least = floor(scores.values())
        return {n: scores[n] for n in sorted(scores, key=lambda n: -scores[n]) if scores[n] >= least}


def floor(scores: Iterable[float]) -> float:
    """What is far behind the best would only cost tokens, and mislead a small model."""
    return max(1e-6, max(scores, default=0.0) - _BEHIND_THE_BEST)
