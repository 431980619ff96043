"""What ranking needs to know of every record, as columns in memory. A record's place in them is its `seq`."""

from collections import defaultdict
from itertools import count
from typing import get_args

import numpy as np

from hearth.bus.messages.memory import Kind
from hearth.services.memory.storage.records import Viewer
from hearth.services.memory.storage.schema import MemoryFile
from hearth.services.memory.storage.vectors import Mask

KINDS: tuple[Kind, ...] = get_args(Kind)
_NUMBERS = "scope speaker session day length first_day last_day previous next turn".split()
_FLAGS = "present private asks tells own names counts".split()
_SHAPE = np.dtype([*((name, np.int32) for name in _NUMBERS), *((name, np.bool_) for name in _FLAGS), ("kind", np.int8)])
_BATCH = 2048


class Timeline:
    """Row 0 is no record, and stands for the missing neighbour at either end of a conversation."""

    def __init__(self, file: MemoryFile) -> None:
        self._file = file
        self._rows = np.zeros(1, _SHAPE)
        self.size = 1
        self._count = self._words = 0
        self.speakers: defaultdict[str, int] = defaultdict(count(1).__next__)
        self._scopes: defaultdict[str, int] = defaultdict(count(1).__next__, {"": 0})
        self._sessions: defaultdict[tuple[str, str], int] = defaultdict(count(1).__next__)
        self._ends: dict[int, int] = {}
        self._masks: dict[Viewer, Mask] = {}
        self.extend()

    def __getitem__(self, name: str) -> np.ndarray:
        return self._rows[name][: self.size]

    @property
    def sessions(self) -> int:
        return len(self._sessions) + 1

    @property
    def mean_length(self) -> float:
        return max(1.0, self._words / max(1, self._count))

    def count_up_to(self, seq: int) -> int:
        return self._count - int(np.count_nonzero(self["present"][seq + 1 :]))

    def visible(self, viewer: Viewer) -> Mask:
        if viewer not in self._masks:
            mask = self["present"] & np.isin(self["scope"], (0, self._scopes.get(viewer.workspace, 0)))
            self._masks = {viewer: mask & ~self["private"] if viewer.shareable else mask}
        return self._masks[viewer]

    def extend(self) -> None:
        """Take in the records that have been read since."""
        while found := self._file.rows(
            """select seq, iif(everywhere, '', workspace), speaker, workspace, session, day, length, first_day,
                      last_day, private, asks, tells, own, names, counts, kind
               from readings join records using (seq) where seq >= ? order by seq limit ?""",
            *(self.size, _BATCH),
        ):
            self.size, self._masks = found[-1][0] + 1, {}
            if self.size > len(self._rows):
                self._rows = np.concatenate([self._rows, np.zeros(self.size * 5 // 4 - len(self._rows), _SHAPE)])
            rows, turns = [], dict[int, int]()
            for seq, scope, speaker, workspace, name, day, length, first, last, *flags, kind in found:
                # What was added by hand has no conversation, and so no neighbours.
                session = self._sessions[workspace, name] if name else 0
                previous = 0
                if session and kind in ("said", "reply"):
                    previous, self._ends[session] = self._ends.get(session, 0), seq
                turns[seq] = turn = (turns.get(previous) or int(self._rows["turn"][previous])) + 1
                labels = (self._scopes[scope], self.speakers[speaker], session)
                rows.append((*labels, day, length, first, last, previous, 0, turn, True, *flags, KINDS.index(kind)))
            seqs = np.array([row[0] for row in found])
            self._rows[seqs] = np.array(rows, _SHAPE)
            self._rows["next"][self._rows["previous"][seqs]] = seqs
            self._rows["next"][0] = 0
            self._count += len(seqs)
            self._words += int(self._rows["length"][seqs].sum())
