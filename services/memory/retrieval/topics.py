"""The entity graph. Two names are linked by each record that mentions both, so a link is as private as its records."""

import json
import re
from collections import Counter
from collections.abc import Iterable

from hearth.services.memory.storage.schema import MemoryFile
from hearth.services.memory.storage.vectors import Mask

_NEWEST_MENTIONS = 60
_LONGEST_NAME = 3  # words
_WORDS_READ = 60


class Topics:
    def __init__(self, file: MemoryFile, visible: Mask) -> None:
        self._file, self._visible = file, visible

    def mentions(self, entity: str) -> list[int]:
        newest = "select seq from mentions where entity = ? order by seq desc limit ?"
        found = self._file.column(newest, entity, _NEWEST_MENTIONS)
        return [seq for seq in found if seq < len(self._visible) and self._visible[seq]]

    def named_in(self, text: str) -> list[str]:
        """The known entities that `text` names, however it capitalises them."""
        words = [word.strip(".") for word in re.findall(r"[\w+#&./-]+", text.casefold())[:_WORDS_READ]]
        runs = {" ".join(words[at : at + n]) for at in range(len(words)) for n in range(1, _LONGEST_NAME + 1)}
        known = "select value from json_each(?) where exists (select 1 from mentions where entity = value)"
        return self._file.column(known, json.dumps(sorted(runs)))

    def of(self, seqs: Iterable[int]) -> list[tuple[str, str, int]]:
        """(entity, name, seq)"""
        wanted = json.dumps([int(seq) for seq in seqs])
        return self._file.rows(
            "select entity, name, seq from mentions where seq in (select value from json_each(?))", wanted
        )

    def related(self, start: list[str], hops: int, count: int, skip: Iterable[int] = ()) -> dict[str, int]:
        """Names near `start`, the most linked first, each with a record that links it."""
        found: dict[str, int] = {}
        seen, skipped = set(start), set(skip)
        for _ in range(hops):
            links = self.of({seq for entity in start for seq in self.mentions(entity)} - skipped)
            counts = Counter(entity for entity, _, _ in links if entity not in seen)
            start = [entity for entity, _ in counts.most_common(count - len(found))]
            latest = {entity: (name, seq) for entity, name, seq in links}
            found |= dict(latest[entity] for entity in start)
            seen.update(start)
        return found
