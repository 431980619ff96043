"""Lessons and summaries: short texts that are derived from several records."""

import json
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from hearth.services.memory.language import dates
from hearth.services.memory.language.entities import entities
from hearth.services.memory.language.sentences import is_small_talk, sentences, terms, topic_terms
from hearth.services.memory.learning.concepts import top_words
from hearth.services.memory.storage.records import USER, Record, Records, Viewer
from hearth.services.memory.storage.schema import MemoryFile

NoteKind = Literal["lesson", "summary"]
_SUMMARISED_RECORDS = 400
_SUMMARY_SENTENCES = 3
_LONGEST_SENTENCE = 140
_RECEIPTS_BACK = 12


class Note(NamedTuple):
    id: int
    kind: NoteKind
    session: str
    private: bool
    text: str


class Notes:
    def __init__(self, file: MemoryFile, records: Records) -> None:
        self._file, self._records = file, records

    def _add(self, kind: NoteKind, text: str, sources: Sequence[Record], about: str = "") -> None:
        last = sources[-1]
        scope = next((record.scope for record in sources if record.scope), "")
        number = self._file.insert(
            "insert into notes values (null, ?, ?, ?, ?, ?, ?, ?, null)",
            *(kind, scope, last.session, any(record.private for record in sources), last.time, text),
            " ".join(terms(f"{text} {about}")),
        )
        self._file.many("insert or ignore into note_sources values (?, ?)", [(r.seq, number) for r in sources])

    def delete(self, condition: str, *values: Any) -> None:
        doomed = [(number,) for number in self._file.column(f"select id from notes where {condition}", *values)]
        self._file.many("delete from note_sources where note = ?", doomed)
        self._file.many("delete from notes where id = ?", doomed)

    def learn(self, receipt: Record) -> None:
        """A success that follows a failure of the same tool is a lesson, if something was done differently."""
        earlier = self._records.where(
            "session = ? and seq < ? and kind = 'receipt' order by seq desc limit ?",
            *(receipt.session, receipt.seq, _RECEIPTS_BACK),
        )
        call, changes = _call(receipt), list[Record]()
        for failure in earlier:
            if failure.workspace != receipt.workspace or (_call(failure) == call and failure.detail.quality > 0):
                return
            if failure.detail.quality < 0 and failure.detail.tool == receipt.detail.tool:
                break
            if failure.detail.quality > 0 and failure.detail.trunk == "DO":
                changes.insert(0, failure)
        else:
            return
        tried, error = _call(failure), failure.text.partition("\n")[2]
        if tried == call and changes:
            text = f"`{tried}` {error}; it passed after {', '.join(f'`{_call(one)}`' for one in changes[-2:])}."
        elif tried != call and (set(terms(tried)) & set(terms(call))) - set(terms(receipt.detail.tool)):
            text = f"`{tried}` {error}; `{call}` worked instead."
        else:
            return
        request = self._records.named(receipt.detail.request)
        self.delete("kind = 'lesson' and scope = ? and text = ?", receipt.scope, text)
        sources = [*([request] if request else []), failure, *changes[-2:], receipt]
        self._add("lesson", text, sources, request.text[:300] if request else "")

    def summarise(self, workspace: str, session: str) -> None:
        """A conversation's topics and its weightiest sentences, in the speakers' own words."""
        said = self._records.where(
            "session = ? and workspace = ? and kind = 'said' order by seq desc limit ?",
            *(session, workspace, _SUMMARISED_RECORDS),
        )[::-1]
        self.delete("session = ? and kind = 'summary' and scope in ('', ?)", session, workspace)
        lines = [
            (record, sentence.text)
            for record in said
            for sentence in sentences(record.text)
            if len(sentence.text) <= _LONGEST_SENTENCE and not is_small_talk(sentence.text)
        ]
        if not lines:
            return
        topics = top_words((record.text for record in said), 5)
        wanted, chosen = set(terms(" ".join(topics))), list[int]()
        worth = [(set(topic_terms(text)), len(entities(text))) for _, text in lines]
        for _ in range(min(_SUMMARY_SENTENCES, len(lines))):
            left = (number for number in range(len(lines)) if lines[number][1] not in [lines[n][1] for n in chosen])
            pick = max(left, key=lambda n: 2 * len(worth[n][0] & wanted) + min(worth[n][1], 2), default=None)
            if pick is not None:
                chosen.append(pick)
                wanted -= worth[pick][0]
        quotes = " ".join(quoted(*lines[number]) for number in sorted(chosen))
        self._add("summary", f"Conversation of {dates.spoken(said[-1].day)}, on {', '.join(topics)}: {quotes}", said)

    def cards(self, viewer: Viewer, seqs: list[int], most: int) -> list[Any]:
        """(id, terms, vector, kind) of the newest notes, and of those made from `seqs`."""
        found = self._file.rows(
            """select id, terms, vector, kind from notes where scope in ('', ?1) and not (private and ?2) and id in (
                   select * from (select id from notes where scope in ('', ?1) order by id desc limit ?3)
                   union select note from note_sources where seq in (select value from json_each(?4)))""",
            *(*viewer, most, json.dumps(seqs)),
        )
        # A lesson is also as near as the request that it was learned on.
        return found + self._file.rows(
            """select id, terms,
                      (select vector from note_sources join vectors using (seq) where note = id order by seq), kind
               from notes where id in (select value from json_each(?))""",
            json.dumps([card[0] for card in found if card[3] == "lesson"]),
        )

    def latest_summaries(self, viewer: Viewer, but: str, days: tuple[str, str], count: int) -> list[int]:
        return self._file.column(
            """select id from notes where scope in ('', ?) and not (private and ?) and kind = 'summary' and session != ?
               and substr(time, 1, 10) between ? and ? order by time desc, id desc limit ?""",
            *(*viewer, but, *days, count),
        )

    def get(self, number: int) -> tuple[Note, list[int]]:
        """With the records that it was made from."""
        (row,) = self._file.rows("select id, kind, session, private, text from notes where id = ?", number)
        return Note(*row), self._file.column("select seq from note_sources where note = ?", number)


def _call(receipt: Record) -> str:
    return receipt.text.partition("\n")[0]


def quoted(record: Record, text: str) -> str:
    return f'"{text}"' if record.speaker == USER else f'{record.speaker}: "{text}"'
