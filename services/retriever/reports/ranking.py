"""Ranks files for a report by a weighted sum of their signals. The best of them are then compared by meaning too."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from hearth.bus.messages.retriever import Hit
from hearth.services.lib.codeindex.cards import cards_of
from hearth.services.lib.storage import Database
from hearth.services.retriever.hits import places, to_hit
from hearth.services.retriever.reports.clues import clues_in
from hearth.services.retriever.reports.postings import Postings, Scores
from hearth.services.retriever.reports.signals import signals_of

# From `python -m benchmarks.bug_reports CASES RELEASES --fit`, on half of SWE-bench Lite (Jimenez et al.).
WEIGHTS = {
    "title_in_file": 0.78,
    "title_in_chunk": 0.39,
    "title_in_names": 0.46,
    "title_rare": 0.43,
    "text_in_file": 0.57,
    "text_in_chunk": 0.63,
    "text_in_names": 0.59,
    "text_rare": 0.62,
    "file_name": 0.45,
    "folder_name": 0.43,
    "path": 0.87,
    "path_in_title": 0.25,
    "module": 0.4,
    "defines": 0.57,
    "frames": 0.44,
    "quoted": 0.34,
    "best_chunk": 0.56,
    "callee": 0.75,
    "callee_of_named": 0.76,
    "caller": 0.14,
    "base": 0.33,
    "folder": 0.86,
    "size": 0.18,
    "title_meaning": 0.79,
    "text_meaning": 0.47,
}
# The reports of that set are all of faults in source code, so these two are chosen and not fitted.
_OF_OTHER_ROLES = 0.55  # the share of its score that a test, an example, a document or data keeps
_NAMED_IN_TITLE = 3.0  # for such a file
_COMPARED_FILES = 14
_CHUNKS_OF_A_FILE = 2
_FURTHER_HIT = 0.4  # the share of its file's score that a second hit in it has


class Candidate(NamedTuple):
    signals: dict[str, float]
    hits: list[Hit]  # the likeliest first
    cards: list[str]  # of those, if it is among the files that are compared by meaning


class Shortlist(NamedTuple):
    candidates: list[Candidate]
    queries: list[str]  # the title, and the whole

    @property
    def texts(self) -> list[str]:
        """To be embedded."""
        return [*self.queries, *(card for candidate in self.candidates for card in candidate.cards)]


def shortlist(index: Database, postings: Postings, report: str, allowed: Sequence[int] | None, count: int) -> Shortlist:
    clues = clues_in(report)
    by_file, by_chunk = signals_of(index, postings, clues)
    scores: Scores = sum((WEIGHTS[name] * values for name, values in by_file.items()), np.zeros(len(postings.roles)))
    scores = np.where(postings.is_code, scores, _OF_OTHER_ROLES * scores + _NAMED_IN_TITLE * by_file["path_in_title"])
    is_reached = sum(by_file[name] for name in ("best_chunk", "path", "module", "callee", "callee_of_named", "base"))
    files = np.flatnonzero((is_reached > 0) & (postings.chunks > 0))
    files = files if allowed is None else files[np.isin(files, allowed)]
    candidates = []
    for rank, file in enumerate(
        files[np.argsort(-scores[files], kind="stable")][: max(count, _COMPARED_FILES)].tolist()
    ):
        chunks = np.flatnonzero(postings.file_of == file)
        chunks = chunks[np.argsort(-by_chunk[chunks], kind="stable")][:_CHUNKS_OF_A_FILE]
        best = places(index, "id", [chunk for chunk in chunks.tolist() if by_chunk[chunk] or chunk == chunks[0]])
        cards = cards_of(index, file, postings.paths[file], with_neighbours=False) if rank < _COMPARED_FILES else {}
        signals = {name: float(values[file]) for name, values in by_file.items()}
        candidates.append(
            Candidate(
                signals, [to_hit(index, place, 0) for place in best], [cards[place.key] for place in best if cards]
            )
        )
    return Shortlist(candidates, [clues.text.partition("\n")[0], clues.text])


def with_meaning(found: Shortlist, vectors: Sequence[bytes]) -> list[Candidate]:
    """`vectors` are those of `found.texts`. Each signal counts from the least that any of the files has."""
    if len(vectors) <= len(found.queries):
        return found.candidates
    rows = np.array([np.frombuffer(vector, np.int8) for vector in vectors], float)
    rows /= np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)
    cosines = rows[len(found.queries) :] @ rows[: len(found.queries)].T
    compared = [candidate for candidate in found.candidates if candidate.cards]
    best = np.maximum.reduceat(cosines, np.cumsum([0, *(len(one.cards) for one in compared[:-1])]))
    for candidate, (title, text) in zip(compared, (4 * (best - best.min(axis=0))).tolist(), strict=True):
        candidate.signals.update(title_meaning=title, text_meaning=text)
    return found.candidates


def score_of(candidate: Candidate, weights: Mapping[str, float] = WEIGHTS) -> float:
    score = sum(weights[name] * value for name, value in candidate.signals.items())
    if candidate.hits[0].role == "code":
        return score
    return _OF_OTHER_ROLES * score + _NAMED_IN_TITLE * candidate.signals["path_in_title"]


def hits_of(candidates: Sequence[Candidate], k: int) -> list[Hit]:
    scored = [
        (score_of(candidate) * _FURTHER_HIT**number, hit)
        for candidate in candidates
        for number, hit in enumerate(candidate.hits)
    ]
    scored.sort(key=lambda pair: (-pair[0], pair[1].path, pair[1].start))
    return [replace(hit, score=round(score / scored[0][0], 4)) for score, hit in scored[:k]]
