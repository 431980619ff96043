"""What code derives from a record as soon as it is stored: its words, names, dates, facts and lessons."""

import re
import time
from collections.abc import Sequence

from hearth.services.memory.facts.facts import Facts, Slot
from hearth.services.memory.language import dates
from hearth.services.memory.language.entities import entities
from hearth.services.memory.language.remarks import Remark, remarks_in
from hearth.services.memory.language.sentences import LONGEST_READ, Sentence, sentences, terms, topic_terms
from hearth.services.memory.language.statements import Statement, as_a_rule, in_sentence, is_personal
from hearth.services.memory.learning.notes import Notes
from hearth.services.memory.storage.records import USER, Record
from hearth.services.memory.storage.schema import MemoryFile

_OWN = re.compile(r"(?i)\b(?:i|my|we|our|me)\b")
_COUNTS = re.compile(r"(?i)\d|\b(?:two|three|four|five|six|seven|eight|nine|ten|twice|second|third|years?|months?)\b")
_TOPIC_KEYS = ("likes", "dislikes", "uses", "plays", "studies", "editor", "database", "runner", "installer")
_OF_A_RULE = {"none": 0.0, "+over": 0.0, "+changed": 0.0}


def _sentences_of(record: Record) -> list[Sentence]:
    """What the user said outside any conversation was added on purpose."""
    return sentences(record.text, to_keep=record.speaker == USER and not record.session)


def remarks_of(record: Record, cache: str) -> list[Remark]:
    """Of what the user said."""
    if record.detail.added == "rule":
        return [Remark(record.text, as_a_rule(record.text), _OF_A_RULE, is_sure=True)]
    return remarks_in(record.text, record.day, cache, to_keep=not record.session, is_added=bool(record.detail.added))


def holds_everywhere(record: Record, cache: str) -> bool:
    """Whether a record is about the user and nothing else, so that every workspace may recall it."""
    said = [sentence for sentence in _sentences_of(record) if topic_terms(sentence.text)]
    if record.kind != "said" or not said or len(record.text) > LONGEST_READ or "```" in record.text:
        return False
    stated = {one.text: one.statements for one in remarks_of(record, cache) if one.is_sure}
    return all(_is_about_the_speaker(sentence, stated.get(sentence.text, [])) for sentence in said)


def _is_about_the_speaker(sentence: Sentence, found: list[Statement]) -> bool:
    if len(found) == 1 and len(found[0].text) >= len(sentence.text) - 1:
        return found[0].everywhere
    return bool(found) and is_personal(sentence.text) and all(statement.everywhere for statement in found)


def _stated(record: Record, cache: str) -> tuple[list[Statement], bool]:
    """What counts at once, and whether anything is left for a model. Of other speakers, only the rules' facts count."""
    if record.speaker != USER:
        return [one for sentence in _sentences_of(record) for one in in_sentence(sentence, record.day)], False
    remarks = remarks_of(record, cache)
    return [one for remark in remarks if remark.is_sure for one in remark.statements], bool(remarks)


def read(file: MemoryFile, facts: Facts, notes: Notes, records: Sequence[Record], cache: str) -> None:
    slots: dict[Slot, None] = {}
    for record in records:
        # A call's receipt says the same, and more. A receipt of voice has no words that are worth recalling.
        if record.detail.revokes:
            slots |= dict.fromkeys(facts.revoke(record))
        if record.kind == "call" or record.detail.voice or record.detail.revokes:
            continue
        text, words = record.text, terms(record.text)
        names, said = entities(text), _sentences_of(record) if record.kind == "said" else []
        periods = list(dates.periods(text[:LONGEST_READ], record.day))
        file.rows(
            "insert into readings values (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(record.seq, record.day.toordinal(), len(words), "?" in text, any(one.tells for one in said)),
            *(bool(_OWN.search(text)), bool(names), bool(_COUNTS.search(text))),
            min((period.first.toordinal() for period in periods), default=0),
            max((period.last.toordinal() for period in periods), default=0),
        )
        file.rows("insert into words (rowid, terms) values (?, ?)", record.seq, " ".join(words))
        if record.kind == "said":
            found, is_for_a_model = _stated(record, cache)
            slots |= {slot: None for statement in found for slot in facts.claim(record, statement)}
            names += [one.value for one in found if one.key in _TOPIC_KEYS and one.value.count(" ") < 2]
            jobs = [job for job, is_due in (("summarise", record.session), ("extract", is_for_a_model)) if is_due]
            file.many(
                "insert into jobs (kind, seq, queued) values (?, ?, ?)", [(j, record.seq, time.time()) for j in jobs]
            )
        elif record.kind == "receipt" and record.detail.quality > 0:
            notes.learn(record)
        if record.kind != "reply":  # a model may make names up
            file.many("insert or ignore into mentions values (?, ?, ?)", [(n.casefold(), record.seq, n) for n in names])
    facts.settle(slots)
