"""A pending erasure, for the stores of other services. It waits on the disk until applied, and holds no text."""

import functools
import hashlib
import logging
import re
import secrets
from collections.abc import Collection, Iterable, Iterator
from itertools import accumulate
from pathlib import Path
from typing import Literal, get_args

import msgspec

from hearth.configs.errors import Code, HearthError
from hearth.configs.paths import Home, private_folder
from hearth.configs.textfile import write_atomically
from hearth.services.lib import speech_cache
from hearth.services.lib.masking.placeholders import PLACEHOLDER
from hearth.services.lib.redact import MARK
from hearth.services.lib.storage import Database

log = logging.getLogger(__name__)
FORGOTTEN = "[forgotten]"
Keeper = Literal["agent", "inference"]
_ESCAPED_BREAK = re.compile(r"\\[nt]")
_BASE, _PRIME = 1_000_003, 2**61 - 1


def words_of(text: str) -> list[str]:
    text = PLACEHOLDER.sub(MARK, text)  # a conversation has the one where memory has the other
    return re.findall(r"[^\W_]+", _ESCAPED_BREAK.sub(" ", text).casefold())


def record_digest(name: str, text: str) -> str:
    """What memory and its exports keep of a forgotten record."""
    return hashlib.sha256(f"{name}\0{text}".encode()).hexdigest()[:32]


class Phrases(msgspec.Struct, frozen=True):
    """Salted hashes of runs of words, by which a text can be recognised and not read."""

    salt: bytes
    runs: dict[str, list[tuple[int, str]]]  # by the first word: the number of words, and the whole
    sums: set[int] = set()  # rolling hashes, which rule a place out in constant time
    longer: "Phrases | None" = None  # a run that is only part of one of these does not count

    @classmethod
    def of(cls, texts: Iterable[str], *, unless_in: Collection[str] = ()) -> "Phrases":
        made = cls(secrets.token_bytes(16), {}, set(), cls.of(unless_in) if unless_in else None)
        for words in filter(None, map(words_of, set(texts))):
            made.runs.setdefault(made._hash(words[:1]), []).append((len(words), made._hash(words)))
            made.sums.add(_rolling([made._hash([word]) for word in words])[-1])
        return made

    def _hash(self, words: list[str]) -> str:
        return hashlib.blake2b(" ".join(words).encode(), key=self.salt, digest_size=12).hexdigest()

    def _spans(self, words: list[str]) -> Iterator[slice]:
        """The longest run at each place, from left to right, without overlaps."""
        hashes = {word: self._hash([word]) for word in set(words)}
        if self.runs.keys().isdisjoint(hashes.values()):
            return
        sums, end = _rolling([hashes[word] for word in words]), 0
        runs = {word: sorted(self.runs.get(hashed, ()), reverse=True) for word, hashed in hashes.items()}
        for at, word in enumerate(words):
            for length, whole in runs[word] if at >= end else ():
                if at + length > len(words):
                    continue
                if self.sums and (sums[at + length] - sums[at] * _power(length)) % _PRIME not in self.sums:
                    continue
                if self._hash(words[at : at + length]) == whole:
                    end = at + length
                    yield slice(at, end)
                    break

    def found_in(self, text: str) -> bool:
        words = words_of(text) if self.runs else []
        for span in list(self.longer._spans(words)) if self.longer else ():
            words[span] = [""] * (span.stop - span.start)
        return any(self._spans(words))

    def is_one(self, text: str) -> bool:
        words = words_of(text)
        return (len(words), self._hash(words)) in self.runs.get(self._hash(words[:1]), ())


def _rolling(hashes: list[str]) -> list[int]:
    """Of each start of a text, from the empty one."""
    return list(accumulate(hashes, lambda total, word: (total * _BASE + int(word, 16)) % _PRIME, initial=0))


@functools.lru_cache(maxsize=1024)
def _power(length: int) -> int:
    return pow(_BASE, length, _PRIME)


class Tombstone(msgspec.Struct, frozen=True):
    everywhere: Phrases = msgspec.field(default_factory=lambda: Phrases.of(()))  # what was said
    sessions: frozenset[str] = frozenset()  # the conversations in which it was said or recalled
    echoes: Phrases = msgspec.field(default_factory=lambda: Phrases.of(()))  # its names, which those may repeat
    wholes: Phrases = msgspec.field(default_factory=lambda: Phrases.of(()))  # the messages of those that are erased
    purge: bool = False
    periods: tuple[tuple[float, float], ...] = ()  # in which the erased turns ran tools


def _folder(home: Home, keeper: Keeper) -> Path:
    return Path(home.data, "tombstones", keeper)


def leave(home: Home, tombstone: Tombstone, keepers: Iterable[Keeper] = get_args(Keeper)) -> None:
    speech_cache.clear(home)  # which needs no service, and so does not wait
    for keeper in keepers:
        private_folder(_folder(home, keeper).parent)
        write_atomically(_folder(home, keeper) / f"{secrets.token_hex(8)}.json", msgspec.json.encode(tombstone))


def waiting(home: Home, keeper: Keeper) -> list[Path]:
    """Delete each once it is applied."""
    return sorted(_folder(home, keeper).glob("*.json"))


def last_change(home: Home) -> int:
    """A time that moves whenever one is left or applied, by which an open page knows to draw itself again."""
    folder = _folder(home, "agent")
    return folder.stat().st_mtime_ns if folder.exists() else 0


def read(path: Path) -> Tombstone:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Tombstone)
    except ValueError:  # it must not hold up the others, or keep its service from starting
        log.error("%s is damaged, so something forgotten may still be in the saved conversations", path)
        return Tombstone()


def rewrite(database: Database) -> None:
    """Leave nothing that was deleted in a free page or in the WAL."""
    database.rows("vacuum")
    if database.value("pragma wal_checkpoint(truncate)"):
        raise HearthError(
            f"Another program is reading {database.path}, so it still holds old pages. Close it.", Code.BUSY
        )
