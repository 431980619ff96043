"""What rules derive from a record as soon as it is stored: its words, names, dates, facts and lessons."""

import re
import time
from collections.abc import Sequence

from hearth.services.memory.facts import Facts, Slot
from hearth.services.memory.language import dates
from hearth.services.memory.language.entities import entities
from hearth.services.memory.language.sentences import LONGEST_READ, Sentence, sentences, terms, topic_terms
from hearth.services.memory.language.statements import in_sentence, is_personal
from hearth.services.memory.notes import Notes
from hearth.services.memory.records import USER, Record
from hearth.services.memory.schema import MemoryFile

_OWN = re.compile(r"(?i)\b(?:i|my|we|our|me)\b")
_COUNTS = re.compile(r"(?i)\d|\b(?:two|three|four|five|six|seven|eight|nine|ten|twice|second|third|years?|months?)\b")
_UNFIT = re.compile(r"(?i)\byour?\b|REDACTED")
_TOPIC_KEYS = ("likes", "dislikes", "uses", "plays", "studies", "editor", "database", "runner", "installer")
_LONGEST_FOR_A_MODEL = 240


def _sentences_of(record: Record) -> list[Sentence]:
    """What the user said outside any conversation was added on purpose."""
    return sentences(record.text, to_keep=record.speaker == USER and not record.session)


def holds_everywhere(record: Record) -> bool:
    """Whether a record is about the user and nothing else, so that every workspace may recall it."""
    said = [sentence for sentence in _sentences_of(record) if topic_terms(sentence.text)]
    if record.kind != "said" or not said or len(record.text) > LONGEST_READ or "```" in record.text:
        return False
    return all(_is_about_the_speaker(sentence, record) for sentence in said)


def _is_about_the_speaker(sentence: Sentence, record: Record) -> bool:
    found = in_sentence(sentence, record.day)
    if len(found) == 1 and len(found[0].text) >= len(sentence.text) - 1:
        return found[0].everywhere
    plain = sentence.tells and not sentence.complains
    return plain and is_personal(sentence.text) and all(statement.everywhere for statement in found)


def left_for_a_model(record: Record) -> list[str]:
    """The sentences that tell something in which the rules found no fact."""
    return [
        sentence.text
        for sentence in _sentences_of(record)
        if _may_hold_a_fact(sentence) and not in_sentence(sentence, record.day)
    ]


def _may_hold_a_fact(sentence: Sentence) -> bool:
    text = sentence.text
    if not sentence.tells or sentence.complains or len(text) > _LONGEST_FOR_A_MODEL or _UNFIT.search(text):
        return False
    return len(topic_terms(text)) >= 2 and bool(_OWN.search(text) or entities(text))


def read(file: MemoryFile, facts: Facts, notes: Notes, records: Sequence[Record]) -> None:
    slots: dict[Slot, None] = {}
    for record in records:
        # A call's receipt says the same, and more. A receipt of voice has no words that are worth recalling.
        if record.kind == "call" or record.detail.voice:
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
            jobs = {"summarise"} if record.session else set()
            for sentence in said:
                found = in_sentence(sentence, record.day)
                slots |= {facts.claim(record, statement): None for statement in found}
                names += [one.value for one in found if one.key in _TOPIC_KEYS and one.value.count(" ") < 2]
                jobs |= {"extract"} if not found and _may_hold_a_fact(sentence) else set()
            file.many(
                "insert into jobs (kind, seq, queued) values (?, ?, ?)", [(j, record.seq, time.time()) for j in jobs]
            )
        elif record.kind == "receipt" and record.detail.quality > 0:
            notes.learn(record)
        if record.kind != "reply":  # a model may make names up
            file.many("insert or ignore into mentions values (?, ?, ?)", [(n.casefold(), record.seq, n) for n in names])
    facts.settle(slots)
