"""The facts that a new remark may repeat, replace or end."""

from typing import NamedTuple

import numpy as np

from hearth.services.memory.facts import relations
from hearth.services.memory.facts.relations import Pair
from hearth.services.memory.language.remarks import Remark
from hearth.services.memory.language.sentences import terms
from hearth.services.memory.state.reading import remarks_of
from hearth.services.memory.state.store import Store
from hearth.services.memory.storage.records import USER, Record, Viewer
from hearth.services.memory.storage.vectors import Floats, units

_IN_VIEW = 500  # the newest facts
_MOST = 3
_LEAST_LIKENESS, _BEHIND_THE_BEST = 0.1, 0.2
_NEWEST_WAITING = 20
_ON_ONE_SUBJECT = 0.45
_LIKELY_TO_LAST, _LIKELY_TO_END = 0.2, 0.6


class Rival(NamedTuple):
    fact: int
    pair: Pair


def rivals_of(store: Store, viewer: Viewer, record: Record, remark: Remark, vector: Floats | None) -> list[Rival]:
    """The nearest of the user's facts that hold, and that were stated before the record."""
    rows = store.file.rows(
        """select facts.id, shown.text, vector from facts join claims shown on shown.id = claim
           where facts.scope in ('', ?) and not (private and ?) and valid_to is null
                 and exists (select 1 from records where seq = shown.seq and speaker = ?)
                 and not exists (select 1 from claims where fact = facts.id and (at, seq) >= (?, ?))
           order by facts.id desc limit ?""",
        *(*viewer, USER, max(record.at, record.detail.after), record.seq, _IN_VIEW),
    )
    words, found = set(terms(remark.text)), []
    for fact, text, known in rows:
        has_vectors = vector is not None and len(known or b"") == len(vector)
        cosine = float(units([known])[0] @ vector) if vector is not None and has_vectors else None
        if cosine is not None or words.intersection(terms(text)) or len(rows) <= _MOST:
            found.append(Rival(fact, Pair(text, remark.text, remark.odds, cosine)))
    found.sort(key=lambda rival: -rival.pair.likeness)
    least = max([_LEAST_LIKENESS, *(rival.pair.likeness - _BEHIND_THE_BEST for rival in found[:1])])
    return [rival for rival in found[:_MOST] if rival.pair.likeness >= least]


def disputes(store: Store, viewer: Viewer) -> dict[int, tuple[Record, str]]:
    """By fact, a newer remark that waits for a model, and that code alone expects to end it."""
    waiting = store.records.where(
        """seq in (select seq from jobs where kind = 'extract') and (everywhere or workspace = ?)
           and not (private and ?) and speaker = ? order by seq desc limit ?""",
        *(*viewer, USER, _NEWEST_WAITING),
    )
    found: dict[int, tuple[Record, str]] = {}
    for record in waiting:
        (vector,) = store.vectors.get(np.array([record.seq]))
        for remark in remarks_of(record, store.cache):
            if remark.is_parsed or remark.lasts < _LIKELY_TO_LAST:
                continue
            for fact, pair in rivals_of(store, viewer, record, remark, vector if vector.any() else None)[:1]:
                if pair.likeness >= _ON_ONE_SUBJECT and relations.ends(relations.odds_of(pair)) >= _LIKELY_TO_END:
                    found.setdefault(fact, (record, remark.text))
    return found
