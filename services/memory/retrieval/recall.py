"""Answers a query from both lanes, and can say how each record was reached."""

import re
from typing import NamedTuple

from hearth.bus.messages.memory import Fact, Hit, Reason
from hearth.services.memory.language.sentences import LONGEST_READ, sentences, terms
from hearth.services.memory.learning.concepts import top_words
from hearth.services.memory.learning.hourglass import SELF, concept_node
from hearth.services.memory.retrieval import lanes, ranking
from hearth.services.memory.retrieval.query import Query
from hearth.services.memory.retrieval.relevance import Judge
from hearth.services.memory.retrieval.topics import Topics
from hearth.services.memory.state.store import Store
from hearth.services.memory.storage.records import Record, Viewer
from hearth.services.memory.storage.vectors import Floats, Mask, Shortlist

MOST_TOPICS = 5
_FACTS_IN_VIEW = 300
_TRUNKS = {"said": "HEAR", "reply": "SPEAK", "notice": "NOTICE"}


class Found(NamedTuple):
    record: Record
    score: float
    cosine: float
    parts: list[float]  # of the score, in the order of the weights
    outdated: bool
    on_rail: bool
    step: str  # the link that led to it, if any

    @property
    def signals(self) -> dict[str, float]:
        return {name: round(part, 2) for name, part in zip(ranking.WEIGHTS, self.parts, strict=False) if round(part, 2)}

    @property
    def hit(self) -> Hit:
        r = self.record
        about = (r.id, r.text, r.time, ranking.shown(self.score), r.speaker, r.session, r.kind)
        return Hit(*about, "rail" if self.on_rail else "graph", r.private, self.outdated)


def search(
    store: Store,
    query: Query,
    vector: Floats | None,
    visible: Mask,
    k: int,
    words: lanes.Words | None = None,
    shortlist: Shortlist | None = None,
) -> tuple[list[Found], lanes.Evidence]:
    evidence = lanes.gather(store, query, vector, visible, k, words, shortlist)
    places, parts = ranking.rank(evidence, k)
    found = [
        Found(
            *(record, sum(own), float(evidence.cosines[place]), own, bool(evidence.signals["outdated"][place])),
            *(record.seq in evidence.rail, evidence.steps.get(record.seq, "")),
        )
        for place, own, record in zip(places, parts.tolist(), store.records.at(evidence.seqs[places]), strict=True)
    ]
    return found, evidence


def bearing_facts(store: Store, viewer: Viewer, judge: Judge, found: list[Found], *, ended: bool) -> dict[Fact, float]:
    """With how relevant each is, best first."""
    cards = store.facts.cards(viewer, [one.record.seq for one in found], _FACTS_IN_VIEW)
    scores = judge.passing([card[:3] for card in cards if ended or not card[3]])
    return {fact: scores[int(fact.id[1:])] for fact in store.facts.numbered(viewer, list(scores))}


def is_relevant(judge: Judge, found: Found) -> bool:
    """Whether it tells something on the subject, as the question that was just asked does not."""
    record = found.record
    if record.kind == "said" and not any(one.tells for one in sentences(record.text)):
        return False
    return judge.score(found.cosine, terms(record.text[:LONGEST_READ])) > 0


def related(store: Store, query: Query, visible: Mask, hops: int) -> dict[str, int]:
    """Topics near those that the query names, each with a record that links it."""
    topics = Topics(store.file, visible)
    start = topics.named_in(query.meaning)[:4]
    outdated = store.facts.outdated([seq for entity in start for seq in topics.mentions(entity)])
    found = topics.related(start, hops, MOST_TOPICS, outdated)
    return {name: seq for name, seq in found.items() if name not in store.timeline.speakers}


def reason(store: Store, viewer: Viewer, name: str, found: Found) -> Reason:
    record = found.record
    route = [SELF, (record.detail.voice and record.detail.trunk) or _TRUNKS.get(record.kind, "SEE")]
    concept = store.concepts.concept_of(record.seq)
    if concept and (way := store.graph.route(concept_node(concept), route[1:])):
        members = store.records.at(store.concepts.vault(concept))
        words = top_words((one.text for one in members if viewer.sees(one.scope, one.private)), 3)
        route.append(f"concept {'-'.join(words) or concept} (travel time {way.seconds:.1f})")
    if found.signals:
        route.append("rail: one of the three nearest" if found.on_rail else found.step or "its words and meaning")
    return Reason(name, found.hit, [*route, record.id], found.signals)


def source_of(store: Store, viewer: Viewer, name: str) -> Reason | None:
    """Where the record or fact of this id came from."""
    facts = store.facts.numbered(viewer, [int(name[1:])]) if re.fullmatch(r"f\d{1,15}", name) else []
    record = store.records.named(name) or (store.records.named(facts[0].source) if facts else None)
    if not record or not (facts or viewer.sees(record.scope, record.private)):
        return None
    if not viewer.sees(record.scope, record.private):  # the rest of it is another project's
        record = record._replace(text=facts[0].text)
    return reason(store, viewer, name, Found(record, ranking.CERTAIN, 1.0, [], False, False, ""))
