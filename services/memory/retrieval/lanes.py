"""Recall's two lanes: the rail of nearest vectors, and the records reached through the graph, with their signals."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from hearth.services.lib.codeindex.words import quoted
from hearth.services.memory.learning.concepts import End
from hearth.services.memory.retrieval.query import Query
from hearth.services.memory.retrieval.topics import Topics
from hearth.services.memory.storage.vectors import Floats, Mask, Seqs, Shortlist, best

if TYPE_CHECKING:
    from hearth.services.memory.state.store import Store

RAIL = 3
_POOL = 150  # from each of vectors, words and dates
_SEEDS = 50  # whose neighbours are looked at too
_OPENED_VAULTS = 3
_LEAST_SPREAD = 0.05  # of cosines, which a handful of records cannot estimate
_YEARS_BACK = 3  # for a date with no year


@dataclass(frozen=True)
class Evidence:
    seqs: Seqs  # ascending
    signals: dict[str, Floats]  # a value for each of `seqs`
    cosines: Floats
    rail: list[int]
    ends: list[End]
    steps: dict[int, str]  # how a record was reached, unless by its own words or vector


def _union(*parts: Seqs | list[int]) -> Seqs:
    return np.array(sorted(set(np.concatenate([np.asarray(part, np.intp) for part in parts]).tolist())), np.intp)


class Words:
    """BM25, with a term counted once in a record, since records are short."""

    def __init__(self, store: "Store", query: Query, visible: Mask) -> None:
        self._line = line = store.timeline
        self.visible = visible
        count, sessions = int(np.count_nonzero(visible)), line["session"]
        self.postings: list[tuple[Seqs, float]] = []
        self.scores = np.zeros(line.size, np.float32)
        self.by_session = np.zeros(line.sessions, np.float32)
        for term in query.terms:
            listed = store.file.value("select group_concat(rowid) from words where words match ?", quoted(term))
            seqs = np.fromstring(listed or "", np.intp, sep=",")
            if len(seqs := seqs[visible[seqs]]):
                rarity = math.log(1 + (count - len(seqs) + 0.5) / (len(seqs) + 0.5))
                self.postings.append((seqs, rarity))
                self.scores[seqs] += rarity
                uses = np.bincount(sessions[seqs], minlength=line.sessions)
                self.by_session += uses / (uses + 1.2) * math.log(1 + line.sessions / (1 + np.count_nonzero(uses)))
        self.matched = np.flatnonzero(self.scores)
        self.scores[self.matched] /= 0.7 + 0.3 * line["length"][self.matched] / line.mean_length
        self.scores /= self.scores.max() + 1e-6
        self.by_session /= self.by_session.max() + 1e-6

    def coverage(self, seqs: Seqs, window: list[Seqs]) -> tuple[Floats, Floats]:
        """The share of the query in the turns around each record, and the share that it was the first to bring up."""
        around, first = np.zeros(len(seqs), np.float32), np.zeros(len(seqs), np.float32)
        sessions, total = self._line["session"], sum(rarity for _, rarity in self.postings)
        for holders, rarity in self.postings:
            holds = np.zeros(self._line.size, np.bool_)
            holds[holders] = True
            around += rarity / total * np.any([holds[near] for near in window], axis=0)
            earliest = np.zeros(self._line.sessions, np.intp)
            earliest[sessions[holders[::-1]]] = holders[::-1]
            first += rarity / total * np.where(sessions[seqs], earliest[sessions[seqs]] == seqs, holds[seqs])
        return around, first


def _dates(store: "Store", query: Query, seqs: Seqs | slice) -> tuple[Mask, Mask, Floats]:
    """Whether records were made in the days asked about, speak of those days, or came soon after them."""
    day, first, last = (store.timeline[name][seqs] for name in ("day", "first_day", "last_day"))
    within, speaks, after = np.zeros(len(day), np.bool_), np.zeros(len(day), np.bool_), np.zeros(len(day), np.float32)
    for period in query.periods[:4]:
        for years in range(_YEARS_BACK + 1 if period.yearless else 1):
            start, end = (one.toordinal() - round(365.25 * years) for one in (period.first, period.last))
            within |= (day >= start) & (day <= end)
            speaks |= (first <= end) & (last >= start) & (last - first <= end - start + 35)
            if not isinstance(seqs, slice):
                after = np.maximum(after, (day > end) * np.exp(-np.abs(day - end) / 10))
    return within, speaks, after


def gather(
    store: "Store",
    query: Query,
    vector: Floats | None,
    visible: Mask,
    k: int,
    words: Words | None = None,
    shortlist: Shortlist | None = None,
) -> Evidence:
    """`words` may have been scored while the vector was made. They are scored again if the records changed since."""
    words = words if words and words.visible is visible else Words(store, query, visible)
    line, topics = store.timeline, Topics(store.file, visible)
    candidates = shortlist.candidates(visible, line["private"], k) if shortlist else None
    near = store.vectors.search(vector if vector is not None else np.zeros(0, np.float32), visible, candidates)
    named = [line.speakers[name] for name in query.speakers if name in line.speakers]

    def meaning(seqs: Seqs) -> Floats:
        return (near.of(seqs) - np.float32(near.mean)) / np.float32(max(near.spread, _LEAST_SPREAD))

    def by_speaker(seqs: Seqs) -> Mask:
        found: Mask = line["speaker"][seqs] == (named[0] if named else -1)
        return found

    def first_look(seqs: Seqs, count: int) -> Seqs:
        within, speaks, _ = _dates(store, query, seqs)
        rough = 0.7 * meaning(seqs) + 4 * words.scores[seqs] + 1.5 * by_speaker(seqs) + 2 * (within | speaks)
        return seqs[best(rough, count)]

    nearest = near.nearest(max(_POOL, k))
    pool = _union(nearest, words.matched[best(words.scores[words.matched], max(_POOL, k))])
    if query.periods:
        within, speaks, _ = _dates(store, query, slice(None))
        pool = _union(pool, first_look(np.flatnonzero((within | speaks) & visible), _POOL))
    seeds = first_look(pool, _SEEDS)

    def step(seqs: Seqs, way: str) -> Seqs:
        found: Seqs = line[way][seqs] * visible[line[way][seqs]]
        return found

    before, after = step(seeds, "previous"), step(seeds, "next")
    beside = _union(before, after, step(before, "previous"), step(after, "next"))
    steps = dict.fromkeys(beside.tolist(), "a nearby turn")
    asked = {seq: entity for entity in topics.named_in(query.meaning)[:6] for seq in topics.mentions(entity)}
    steps |= {seq: f"entity {name}" for seq, name in asked.items()}
    ends = store.concepts.ends(vector, _OPENED_VAULTS) if vector is not None else []
    vaults = {seq: end for end in ends[::-1] for seq in store.concepts.vault(end.concept)}

    rail = nearest[:RAIL].tolist()
    seqs = _union(rail, first_look(pool, max(_POOL, k)), beside, list(asked), list(vaults))
    seqs = seqs[visible[seqs]]
    listed: list[int] = seqs.tolist()
    before, after = step(seqs, "previous"), step(seqs, "next")
    earlier, later, sessions = step(before, "previous"), step(after, "next"), line["session"][seqs]
    signals: dict[str, Floats | Mask] = {}
    for name, score in (("meaning", meaning), ("words", lambda some: words.scores[some])):
        peaks = np.zeros(line.sessions, np.float32)
        np.maximum.at(peaks, line["session"][pool], score(pool))
        signals |= {
            name: score(seqs),
            f"{name}_answered": score(before) * line["asks"][before],
            f"{name}_before": score(before),
            f"{name}_after": score(after),
            f"{name}_two_before": score(earlier),
            f"{name}_two_after": score(later),
            f"{name}_conversation": np.maximum(peaks[sessions] * (sessions > 0), score(seqs)),
        }
    signals["words_passage"], signals["words_first_use"] = words.coverage(seqs, [earlier, before, seqs, after])
    signals["words_whole_conversation"] = np.where(sessions, words.by_session[sessions], words.scores[seqs])
    signals["date_within"], signals["date_spoken_of"], signals["date_soon_after"] = _dates(store, query, seqs)
    speaker, dated = by_speaker(seqs), line["first_day"][seqs] > 0
    outdated = store.facts.outdated(listed)
    signals |= {
        "speaker": speaker * (len(named) == 1),
        "speaker_first_named": speaker * (len(named) > 1),
        "speaker_on_themselves": speaker * line["own"][seqs] * (len(named) == 1),
        "speaker_words": speaker * words.scores[seqs],
        "answer_has_date": dated * query.wants_time,
        "answer_has_name": line["names"][seqs] * query.wants_name,
        "answer_has_number": line["counts"][seqs] * query.wants_number,
        "form_dated": dated,
        "form_length": np.log1p(np.minimum(line["length"][seqs], 40)),
        "form_asks": line["asks"][seqs],
        "form_opens": 1 / line["turn"][seqs],
        "learned_route": np.array(
            [vaults[seq].ease * vaults[seq].similarity if seq in vaults else 0 for seq in listed]
        ),
        "outdated": np.array([seq in outdated for seq in listed]),
    }
    floats = {name: values.astype(np.float32) for name, values in signals.items()}
    return Evidence(seqs, floats, near.of(seqs), rail, ends, steps | dict.fromkeys(seeds.tolist(), ""))
