"""What a turn is told: a small block of memories, what earlier tasks taught, and the standing rules."""

import re
from collections.abc import Mapping, Sequence
from datetime import date
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from hearth.bus.messages.memory import Briefed, Experience, Fact, Rules
from hearth.configs.settings import Settings
from hearth.services.lib.tokens import tokens_in
from hearth.services.memory.language import dates
from hearth.services.memory.language.sentences import is_small_talk, sentences, terms
from hearth.services.memory.retrieval import recall
from hearth.services.memory.retrieval.experience import experience_for
from hearth.services.memory.retrieval.lanes import RAIL
from hearth.services.memory.retrieval.query import Query
from hearth.services.memory.retrieval.relevance import Judge, floor
from hearth.services.memory.state.reading import remarks_of
from hearth.services.memory.state.rivals import disputes
from hearth.services.memory.state.store import Store
from hearth.services.memory.storage.records import USER, Record, Viewer
from hearth.services.memory.storage.timeline import KINDS
from hearth.services.memory.storage.vectors import Floats, Mask, Shortlist

HEADING = "My notes from earlier:"
_CANDIDATES = 12
_NOTES_IN_VIEW = 200
_LONGEST_EPISODE = 260
_ANSWERS_AT = 0.7  # a memory this relevant answers even a question that does not ask for one
_ABOUT_ME = re.compile(r"(?i)\b(?:know|remember|tell me|told you)\b.*\babout (?:me|myself)\W*$|^who am i\b")
_MY_NAME = re.compile(r"(?i)^[^,.?]*\b(?:my name(?: is)?|who am i|am i called)\W*$")
_ABOUT_TALKS = re.compile(
    r"(?i)\b(?:we|our)\b.*\b(?:talk|discuss|work|chat|conversation|do|doing|decide)|\blast time\b"
)
_ABOUT_REPLIES = re.compile(r"(?i)\byou (?:said|say|told|tell|suggest|recommend)")
_ABOUT_EVENTS = re.compile(r"(?i)\bbranch|\bcrash|\bservices?\b.*\b(?:fail|die|restart)")
_ABOUT_THE_PAST = re.compile(
    r"(?i)\b(?:used? to|before|previous\w*|former\w*|old|past|ever|history|did i|was my)\b|\b\d{4}\b"
)
_A_STATEMENT = re.compile(r"(?i)\b(?:i|we|my|our|is|are)\b")


class Item(NamedTuple):
    text: str
    score: float
    sources: list[str]
    private: bool


def rules_for(store: Store, viewer: Viewer) -> Rules:
    """All of them, since a rule shares no words with the work that it governs."""
    facts, disputed = store.facts.rules(viewer), disputes(store, viewer)
    items = [_item(fact, 0.0, disputed) for fact in facts]
    texts, sources = dict.fromkeys(item.text for item in items), dict.fromkeys(item.sources[0] for item in items)
    return Rules(list(texts), list(sources), any(item.private for item in items))


def _item(fact: Fact, score: float, disputed: Mapping[int, tuple[Record, str]]) -> Item:
    """Until a model has settled a conflict, the newer statement stands in for the older."""
    if newer := disputed.get(int(fact.id[1:])):
        record, text = newer
        return Item(f"{dates.anchored(text, record.day).rstrip('.!')}.", score, [record.id], record.private)
    ended = f" (no longer true since {dates.spoken(dates.parse_time(fact.valid_to))})" if fact.valid_to else ""
    return Item(f"{fact.text}{ended}.", score, [fact.source], fact.private)


class Briefer:
    def __init__(
        self,
        store: Store,
        settings: Settings,
        viewer: Viewer,
        message: Record,
        query: Query,
        vector: Floats | None,
        shortlist: Shortlist | None = None,
    ) -> None:
        self._store, self._settings, self._viewer = store, settings, viewer
        self._message, self._query, self._vector = message, query, vector
        self._judge = Judge(query, vector)
        self._visible = self._worth_telling()
        self.found, evidence = recall.search(store, query, vector, self._visible, _CANDIDATES, None, shortlist)
        self._ends = evidence.ends
        self._disputed = disputes(store, viewer)

    def _worth_telling(self) -> Mask:
        """Old questions, and what a model or a tool once wrote, would crowd out what the user has told."""
        line, text = self._store.timeline, self._query.text
        kinds = [
            KINDS.index(kind)
            for kind, cue in (("reply", _ABOUT_REPLIES), ("notice", _ABOUT_EVENTS))
            if cue.search(text)
        ]
        mask: Mask = line.visible(self._viewer) & (line["tells"] | np.isin(line["kind"], kinds))
        mask[self._message.seq : self._message.seq + 1] = False
        return mask

    def briefed(self, tokens: int) -> Briefed:
        store, message, memory = self._store, self._message, self._settings.memory
        said = [sentence for sentence in sentences(message.text) if not is_small_talk(sentence.text)]
        tells = bool(said) and all(one.tells and not one.complains and _A_STATEMENT.search(one.text) for one in said)
        stated = {remark.text for remark in remarks_of(message, store.cache) if remark.is_sure}
        only_tells = bool(said) and all(one.tells and one.text in stated for one in said)
        items = [] if only_tells else self._chosen(min(tokens, memory.tokens) - tokens_in(HEADING))
        asks = any(item.score >= (0.01 if self._judge.seeks else _ANSWERS_AT) for item in items)
        # What it teaches ends up in calls, which a cloud model may see later unless this turn is private.
        learner = Viewer(self._viewer.workspace, self._viewer.shareable or not self._settings.private)
        experience = experience_for(store, learner, message.text, self._vector) if memory.skills else Experience()
        # A local model has read this conversation's private turns, and may repeat them.
        private = bool(store.file.value("select 1 from records where session = ? and private", message.session))
        private = private or any(item.private for item in items)
        shown = {name for item in items for name in item.sources}
        self.found = [one for one in self.found if one.record.id in shown]
        return Briefed(
            notes="\n".join([HEADING, *(f"- {item.text}" for item in items)]) if items else "",
            sources=sorted(shown),
            answers=tells or only_tells or asks,
            noted=only_tells and all(one.to_remember for one in said),
            states=only_tells,
            recalls=self._judge.seeks and any(map(self._answers_whole, items)),
            private=private and not self._viewer.shareable,
            tools=store.habits.tools_for(self._ends),
            experience=experience,
        )

    def _answers_whole(self, item: Item) -> bool:
        """A note on Python bears on "which Python version am I running?", but only a command can answer that."""
        return item.score >= _ANSWERS_AT or self._judge.is_covered_by(terms(item.text))

    def _chosen(self, room: int) -> list[Item]:
        """Each kind gets its best item in before any gets a second. An item that does not fit is left out whole."""
        facts = self._facts()
        kinds: list[Sequence[Item | None]] = [
            [self._pinned_name(), *(_item(fact, score, self._disputed) for fact, score in facts.items())],
            self._episodes(),
        ]
        least = floor(item.score for kind in kinds for item in kind if item)
        kinds = [[item for item in kind if item and item.score >= least] for kind in kinds]
        kinds += [self._notes("lesson"), self._summaries(has_more=any(kinds))]
        chosen: dict[str, Item] = {}
        most = RAIL + self._settings.memory.beyond_rail
        for item in (item for row in zip_longest(*kinds) for item in row if item):
            if len(chosen) < most and item.text not in chosen and (size := tokens_in(item.text) + 2) <= room:
                chosen[item.text], room = item, room - size
        used = [fact for fact in facts if _item(fact, 0, self._disputed).text in chosen]
        self._store.facts.note_use(used)
        topics = self._topics(" ".join([self._query.text, *chosen]).casefold())
        return [*chosen.values(), *([topics] if topics and tokens_in(topics.text) + 2 <= room else [])]

    def _pinned_name(self) -> Item | None:
        name = self._settings.identity.user
        return Item(f"My name is {name}.", 1.0, [], False) if name and _MY_NAME.search(self._query.text) else None

    def _facts(self) -> dict[Fact, float]:
        store, viewer, text = self._store, self._viewer, self._query.text
        if _ABOUT_ME.search(text):
            mine = store.facts.where(viewer, "facts.subject = ? and valid_to is null and not archived", USER)
            found = dict.fromkeys(sorted(mine, key=lambda fact: fact.importance)[::-1], 1.0)
        elif _MY_NAME.search(text):  # by likeness, the name of a sister or a dog would do as well
            named = "facts.subject = ? and shown.key in ('name', 'nickname') and valid_to is null"
            found = dict.fromkeys(store.facts.where(viewer, named, USER), 1.0)
        else:
            found = recall.bearing_facts(
                store, viewer, self._judge, self.found, ended=bool(_ABOUT_THE_PAST.search(text))
            )
        pinned = (USER, "name") if self._settings.identity.user else None
        return {f: s for f, s in found.items() if f.source != self._message.id and (f.subject, f.key) != pinned}

    def _episodes(self) -> list[Item | None]:
        items: list[Item | None] = []
        for one in () if _MY_NAME.search(self._query.text) else self.found:
            record = one.record
            if self._store.records.led_to_work(record) and not self._judge.recollects:
                continue  # an earlier task and its constraints would read as part of this one
            text = self._passage(record)
            score = self._judge.score(one.cosine if self._vector is not None else None, terms(text))
            if text and score and not one.outdated:
                who = {USER: "", "assistant": "You said: "}.get(record.speaker, f"{record.speaker}: ")
                when = "" if record.day == date.today() else f" (said on {dates.spoken(record.day)})"
                items.append(
                    Item(f"{who if record.kind != 'notice' else ''}{text}{when}", score, [record.id], record.private)
                )
        return items

    def _passage(self, record: Record) -> str:
        """What a record tells beside its facts, which speak for themselves and may since have ended."""
        stated = self._store.file.column(
            "select text from claims where seq = ? and (says = 'holds' or about is null)", record.seq
        )
        covered = {term for text in stated for term in terms(text)}
        told = [dates.anchored(s.text, record.day) for s in sentences(record.text) if s.tells or record.kind != "said"]
        told = [text for text in told if not covered.issuperset(terms(text))]
        if sum(map(len, told)) > _LONGEST_EPISODE:
            told = [text for text in told if set(self._query.terms) & set(terms(text))][:2]
        return " ".join(told)

    def _notes(self, kind: str) -> list[Item | None]:
        cards = self._store.notes.cards(self._viewer, [one.record.seq for one in self.found], _NOTES_IN_VIEW)
        scores = self._judge.passing([card[:3] for card in cards if card[3] == kind])
        return [self._note_item(number, score if kind == "summary" else 0.0) for number, score in scores.items()][:2]

    def _note_item(self, number: int, score: float) -> Item | None:
        note, seqs = self._store.notes.get(number)
        stale = self._store.facts.outdated(seqs) and not _ABOUT_TALKS.search(self._query.text)
        if note.kind == "summary" and (stale or note.session == self._message.session):
            return None
        sources = [record.id for record in self._store.records.at(seqs)]
        return Item(f"Lesson: {note.text}" if note.kind == "lesson" else note.text, score, sources, note.private)

    def _summaries(self, *, has_more: bool) -> list[Item | None]:
        if not self._judge.recollects and not (self._query.periods and _ABOUT_TALKS.search(self._query.text)):
            return []
        if not _ABOUT_TALKS.search(self._query.text):
            return [] if has_more else self._notes("summary")
        period = next(iter(self._query.periods), None)
        days = (str(period.first), str(period.last)) if period else ("0", "9")
        latest = self._store.notes.latest_summaries(self._viewer, self._message.session, days, 2 if period else 1)
        by_topic = [] if period or "last time" in self._query.text.lower() else self._notes("summary")[:1]
        return [*by_topic, *(self._note_item(number, 1.0) for number in latest)]

    def _topics(self, shown: str) -> Item | None:
        found = recall.related(self._store, self._query, self._visible, self._settings.memory.hops)
        found = {name: seq for name, seq in found.items() if name.casefold() not in shown}
        records = self._store.records.at(set(found.values()))
        private = any(record.private for record in records)
        return Item(f"Related topics: {', '.join(found)}.", 0.0, [r.id for r in records], private) if found else None
