"""Which chunks and files hold a word, as arrays, so that hundreds of words can be scored at once."""

import math
from collections import Counter

import numpy as np
import numpy.typing as npt

from hearth.services.lib.codeindex.schema import Role
from hearth.services.lib.codeindex.words import quoted, stems
from hearth.services.lib.storage import Database

Scores = npt.NDArray[np.float64]
Numbers = npt.NDArray[np.intp]
Mask = npt.NDArray[np.bool_]
_MOST_WORDS = 150
_TEXT = "{name body}"
_SATURATION, _LENGTH_SHARE = 1.2, 0.75  # BM25's k1 and b


class Postings:
    """Of one revision of an index. An array over files or chunks has each at its id."""

    def __init__(self, index: Database) -> None:
        self.revision = index.value("select revision from state")
        self._index = index
        rows = np.array(index.rows("select id, file, end - start + 1 from chunks"), np.intp).reshape(-1, 3)
        files = index.rows("select id, path, role, module from files where skipped is null")
        self.paths: dict[int, str] = {file: path for file, path, _, _ in files}
        self.modules: dict[str, int] = {module: file for file, _, _, module in files if module}
        self.roles = np.full(max(self.paths, default=0) + 1, -1)
        self.roles[list(self.paths)] = [role for _, _, role, _ in files]
        self.file_of, lines = np.zeros((2, rows[:, 0].max(initial=0) + 1), np.intp)
        self.file_of[rows[:, 0]], lines[rows[:, 0]] = rows[:, 1], rows[:, 2]
        self.chunks = np.bincount(rows[:, 1], minlength=len(self.roles))
        self.is_code = self.roles == Role.CODE
        folders = [self.paths.get(file, "").rpartition("/")[0] for file in range(len(self.roles))]
        self.folders = np.unique(folders, return_inverse=True)[1]  # a number for each
        self.name_stems = {file: stems(_name_of(path)) for file, path in self.paths.items()}
        self.folder_stems = {file: stems(path.rpartition("/")[0]) for file, path in self.paths.items()}
        self._chunk_lengths = _lengths(lines, lines > 0)
        self._file_lengths = _lengths(self.chunks, self.is_code & (self.chunks > 0))
        self._found: dict[tuple[str, str], Numbers] = {}

    def holders(self, word: str, column: str) -> Numbers:
        if (word, column) not in self._found:
            if len(self._found) > 8 * _MOST_WORDS:
                self._found.clear()
            sql = "select group_concat(rowid, ' ') from words where words match ?"
            listed = self._index.value(sql, f"{column}: {quoted(word)}") or ""
            self._found[word, column] = np.fromstring(listed, np.intp, sep=" ")
        return self._found[word, column]

    def scores(self, words: Counter[str], column: str = _TEXT) -> tuple[Scores, Scores]:
        """BM25 by file and by chunk. A word counts once in a chunk, and in a file once for each chunk that has it."""
        by_file, by_chunk = np.zeros(len(self.roles)), np.zeros(len(self.file_of))
        sources = max(1, int(np.count_nonzero(self.is_code)))
        for word, times in words.most_common(_MOST_WORDS):
            chunks, weight = self.holders(word, column), 1 + math.log(times)
            counts = np.bincount(self.file_of[chunks], minlength=len(self.roles))
            rarity = _rarity(int(np.count_nonzero(counts[self.is_code])), sources)
            by_file += weight * rarity * counts / (counts + self._file_lengths)
            by_chunk[chunks] += weight * _rarity(len(chunks), self.chunks.sum())
        return by_file, by_chunk / (1 + self._chunk_lengths)

    def rare(self, words: Counter[str]) -> Scores:
        """By file. A word that only a few files have, such as an error's code, tells more than BM25 allows."""
        scores = np.zeros(len(self.roles))
        for word, _ in words.most_common(_MOST_WORDS):
            files = np.unique(self.file_of[self.holders(word, _TEXT)])
            scores[files] += 1 / max(1, int(np.count_nonzero(self.is_code[files])))
        return np.log1p(scores)

    def best_by_file(self, by_chunk: Scores) -> Scores:
        best = np.zeros(len(self.roles))
        np.maximum.at(best, self.file_of, by_chunk)
        return best

    def leading(self, by_chunk: Scores, role: Role, count: int) -> Numbers:
        chunks = np.flatnonzero((self.roles[self.file_of] == role) & (by_chunk > 0))
        return chunks[np.argsort(-by_chunk[chunks], kind="stable")[:count]]


def _name_of(path: str) -> str:
    """A file that stands for its folder has that folder's name."""
    *folders, name = path.rpartition(".")[0].split("/")
    return folders[-1] if folders and name in ("__init__", "index", "mod", "base") else name


def _lengths(sizes: Numbers, counted: Mask) -> Scores:
    usual = sizes[counted].mean() if counted.any() else 1
    return _SATURATION * (1 - _LENGTH_SHARE + _LENGTH_SHARE * sizes / usual)


def _rarity(holders: float, total: float) -> float:
    return math.log(1 + (total - holders + 0.5) / (holders + 0.5))
