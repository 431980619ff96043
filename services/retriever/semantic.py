"""Search by meaning: gather candidates from every lane, then rank them."""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING

from hearth.bus.messages.retriever import Hit, Term
from hearth.services.lib.storage import Database
from hearth.services.retriever import lanes
from hearth.services.retriever.hits import Place, places, to_hit
from hearth.services.retriever.ranking import Evidence, Weights, prepare, rank

if TYPE_CHECKING:
    from hearth.services.retriever.nearest import Nearest

_CANDIDATES = 40


@dataclass(frozen=True)
class Corpus:
    """What one query runs against."""

    index: Database
    vectors: "Nearest | None"
    files: str | None  # the filter


@dataclass(frozen=True)
class TextMatches:
    """What can be found without the query's vector, and so while the embedder makes it."""

    terms: list[Term]
    words: dict[int, float]
    places: set[Place]
    named: dict[Place, float]
    frames: dict[Place, float]
    limit: int


def by_text(index: Database, vocabulary: lanes.Vocabulary, files: str | None, query: str, k: int) -> TextMatches:
    terms, limit = vocabulary.terms(query), max(_CANDIDATES, 2 * k)
    words = lanes.by_words(index, terms, files, 2 * limit)
    named, frames = lanes.by_name(index, query), lanes.by_frames(index, query)
    found = {*places(index, "id", words), *named, *frames}
    prepare(found)
    return TextMatches(terms, words, found, named, frames, limit)


def gather(corpus: Corpus, text: TextMatches, vector: bytes | None) -> tuple[list[Evidence], list[Term]]:
    index, vectors, files = corpus.index, corpus.vectors, corpus.files
    terms, words, named, frames = text.terms, text.words, text.named, text.frames
    known = {place.key for place in text.places}
    near: dict[int, float] = {}
    nearest: set[int] = set()
    if vectors and vector:
        if files:  # the shortlist would be filtered only after it is cut
            keys = index.column("select key from chunks where file in (select value from json_each(?))", files)
        else:
            keys = vectors.shortlist(vector, text.limit)
        near = vectors.similarities(vector, known.union(keys))
        nearest = set(sorted(near, key=near.__getitem__, reverse=True)[: text.limit])
    candidates = text.places.union(places(index, "key", nearest - known))
    if files:
        allowed = set(json.loads(files))
        candidates = {place for place in candidates if place.file in allowed}
    users = dict(
        index.rows(
            """select value, (select count(*) from (select 1 from edges where target = value and certain limit 20))
               from json_each(?)""",
            json.dumps([place.symbol for place in candidates if place.symbol]),
        )
    )
    found = [
        Evidence(
            p, words.get(p.id, 0.0), near.get(p.key), named.get(p, 0.0), frames.get(p, 0.0), users.get(p.symbol, 0)
        )
        for p in candidates
    ]
    return found, terms


def search(
    corpus: Corpus, text: TextMatches, vector: bytes | None, k: int, weights: Weights
) -> tuple[list[Hit], list[Term]]:
    found, terms = gather(corpus, text, vector)
    best = rank(found, terms, weights)[:k]
    return [to_hit(corpus.index, e.place, score, e.similarity) for score, e in best if score > 0], terms
