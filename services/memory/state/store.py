"""Memory's file, with what is kept in step with it in RAM. It knows no socket, and one thread owns it."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from hearth.services.memory.facts.facts import Facts
from hearth.services.memory.learning.concepts import Concepts
from hearth.services.memory.learning.habits import Habits
from hearth.services.memory.learning.hourglass import Hourglass
from hearth.services.memory.learning.notes import Notes
from hearth.services.memory.state import reading
from hearth.services.memory.storage.records import Record, Records
from hearth.services.memory.storage.schema import DERIVED, MemoryFile
from hearth.services.memory.storage.timeline import Timeline
from hearth.services.memory.storage.vectors import VectorIndex

_BATCH = 256
_EMBEDDED_CHARACTERS = 1000


class Wanted(NamedTuple):
    """A text that has no vector yet."""

    table: str
    number: int
    text: str


class Store:
    """Three marks trail the records: those up to `read` have words, up to `placed` vectors, up to `learned` weights."""

    def __init__(self, path: Path, cache: str) -> None:
        self.cache = cache  # the folder for the classifier's weights
        self.file = MemoryFile(path)
        try:
            self.records, self.facts = Records(self.file), Facts(self.file)
            self.notes = Notes(self.file, self.records)
            self.load()
        except Exception:
            self.file.abandon()
            raise

    def load(self) -> None:
        self.vectors = VectorIndex()
        self.timeline = Timeline(self.file)
        seq = 0
        while rows := self.file.rows("select seq, vector from vectors where seq > ? order by seq limit 1024", seq):
            self.vectors.put(*zip(*rows, strict=True))
            seq = rows[-1][0]
        self.graph = Hourglass(self.file)
        self.concepts = Concepts(self.file, self.graph)
        self.habits = Habits(self.file, self.records, self.graph, self.concepts)

    @contextlib.contextmanager
    def changing(self) -> Iterator[None]:
        """A transaction that also changes what is in RAM, which is loaded again if it fails."""
        try:
            with self.file.transaction():
                yield
        except Exception:
            self.load()
            raise

    @property
    def newest(self) -> int:
        return int(self.file.value("select max(seq) from records") or 0)

    def behind(self, mark: str) -> int:
        return max(0, self.newest - int(self.file.mark(mark)))

    def take_news(self) -> list[str]:
        """What the user must be told once."""
        if news := self.file.mark("news", ""):
            self.file.set_mark("news", "")
        return [news] if news else []

    def add(self, records: Sequence[tuple[Record, Sequence[str]]], *, live: bool = False) -> list[bool]:
        """Whether each was new. One that was forgotten, or was written from one that was, is not stored.

        A `live` record has the clock's time, not one that was given.
        """
        with self.file.transaction():
            new = [
                not self.records.is_forgotten(record)
                and all(map(self.records.named, sources))
                and self.records.insert(self._in_order(record) if live else record, sources)
                for record, sources in records
            ]
            self._read_some()
        self.timeline.extend()
        return new

    def _in_order(self, record: Record) -> Record:
        """What is said now outdates what was said before, even if the clock has been set back since."""
        if record.kind != "said":
            return record
        if record.at < (latest := self.file.mark("latest")):
            return record._replace(detail=replace(record.detail, after=latest))
        self.file.set_mark("latest", record.at)
        return record

    def read_some(self) -> None:
        with self.file.transaction():
            self._read_some()
        self.timeline.extend()

    def _read_some(self) -> None:
        if records := self.records.after(self.file.mark("read"), _BATCH):
            reading.read(self.file, self.facts, self.notes, records, self.cache)
            self.file.set_mark("read", records[-1].seq)

    def use_embedding(self, model: str) -> None:
        """The vectors of two models cannot be compared, so a new model starts them again."""
        if (old := self.file.mark("embedding", "")) != model:
            if old:
                self.start_again("vectors clusters edges tasks".split(), ("placed", "learned"))
            self.file.set_mark("embedding", model)

    def rebuild(self) -> None:
        self.start_again(DERIVED, ("read", "placed", "learned"))

    def start_again(self, tables: Sequence[str], marks: Sequence[str]) -> None:
        with self.file.transaction():
            for table in tables:
                self.file.rows(f"delete from {table}")
            if "read" in marks:
                self.file.rows("insert into words (words) values ('delete-all')")
            self.file.rows("update facts set vector = null; update notes set vector = null")
            for mark in marks:
                self.file.set_mark(mark, 0)
        self.load()

    def wanted(self) -> list[Wanted]:
        """The next texts to embed."""
        rows = self.file.rows(
            """select * from (select 'records', seq, substr(text, 1, ?1) from readings join records using (seq)
                              where seq > ?2 order by seq limit ?3)
               union all select * from (select 'facts', facts.id, text from facts join claims on claims.id = claim
                                        where vector is null limit ?3)
               union all select * from (select 'notes', id, text from notes where vector is null limit ?3)""",
            *(_EMBEDDED_CHARACTERS, self.file.mark("placed"), _BATCH),
        )
        return [Wanted(*row) for row in rows]

    def place(self, wanted: Sequence[Wanted], vectors: Sequence[bytes]) -> None:
        still = set(self.wanted())  # something may have been forgotten meanwhile
        with self.changing():
            for (table, number, text), vector in zip(wanted, vectors, strict=True):
                if (table, number, text) not in still:
                    continue
                if table == "records":
                    (record,) = self.records.at([number])
                    self.vectors.put([number], [vector])
                    self.concepts.place(number, record.kind, vector, self.timeline.count_up_to(number))
                    self.file.set_mark("placed", number)
                    self._learn(number)
                else:
                    self.file.rows(f"update {table} set vector = ? where id = ?", vector, number)

    def learn_without_vectors(self) -> None:
        if self.file.mark("learned") < self.file.mark("read"):
            with self.changing():
                self._learn(self.file.mark("read"))

    def _learn(self, up_to: int) -> None:
        if (mark := self.file.mark("learned")) < up_to:
            for record in self.records.where("seq > ? and seq <= ? and kind in ('receipt', 'task')", mark, up_to):
                self.habits.learn(record)
            self.file.set_mark("learned", up_to)
