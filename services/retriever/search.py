"""One search: route it, run its strategy, and fall back if that finds nothing."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Protocol, TypeVar

import msgspec

from hearth.bus.messages.retriever import FELL_BACK, Search, SearchResult
from hearth.services.lib.codeindex.routing import Route, is_report, route, route_as
from hearth.services.lib.storage import Database
from hearth.services.retriever import keyword, semantic, structural
from hearth.services.retriever.filters import allowed_files
from hearth.services.retriever.lanes import Vocabulary
from hearth.services.retriever.ranking import FOR_ANSWERS, Weights
from hearth.services.retriever.semantic import Corpus

if TYPE_CHECKING:
    from hearth.services.retriever.nearest import Nearest
    from hearth.services.retriever.reports.postings import Postings

T = TypeVar("T")


class Access(Protocol):
    """How a search reaches the index and the embedder."""

    def read(self, work: Callable[[Database], T]) -> T: ...
    def read_slowly(self, work: Callable[[Database], T]) -> Awaitable[T]: ...
    def vocabulary(self, index: Database) -> Vocabulary: ...
    def vectors(self) -> "Nearest | None": ...
    def postings(self, index: Database) -> "Postings": ...
    async def embed(self, texts: list[str], notices: list[str]) -> list[bytes]: ...


async def search(access: Access, request: Search) -> SearchResult:
    chosen = route_as(request.query, request.strategy) if request.strategy else route(request.query)
    files = access.read(lambda index: allowed_files(index, request)) if request.paths or request.languages else None
    notices: list[str] = []
    if files == "[]":
        return SearchResult(chosen.strategy, [], notices=["No indexed file matches that path and language."])

    if is_report(request.query) and chosen.strategy == "semantic" and not request.for_answer:
        return await _for_a_report(access, request, files)

    answers = []
    if chosen.strategy == "structural":
        answers = access.read(lambda index: structural.ask_graph(index, chosen))
        if hits := access.read(lambda index: structural.as_hits(index, answers, files, request.k)):
            return SearchResult("structural", hits, graph=answers)
        is_plain_word = chosen.subject.isalpha() and chosen.subject.islower()
        if not answers and chosen.verb in ("callers", "blast") and not request.strategy and not is_plain_word:
            # No symbol has that name, but a constant or a library's function may.
            chosen = Route("keyword", chosen.subject)
    if chosen.strategy == "keyword":
        hits, notices = await access.read_slowly(
            lambda index: keyword.search(index, chosen.subject, chosen.is_regex, files, request.k)
        )
        if hits:
            return SearchResult("keyword", hits, notices=notices)
    if chosen.strategy in FELL_BACK:
        notices.append(FELL_BACK[chosen.strategy])

    return await _by_meaning(access, request, chosen, files, SearchResult("semantic", [], [], notices, answers))


async def _for_a_report(access: Access, request: Search, files: str | None) -> SearchResult:
    from hearth.services.retriever.reports import ranking  # and numpy

    allowed, notices = json.loads(files) if files else None, list[str]()
    found = await access.read_slowly(
        lambda index: ranking.shortlist(index, access.postings(index), request.query, allowed, request.k)
    )
    candidates = ranking.with_meaning(found, await access.embed(found.texts, notices))
    return SearchResult("semantic", ranking.hits_of(candidates, request.k), notices=notices)


async def _by_meaning(
    access: Access, request: Search, chosen: Route, files: str | None, so_far: SearchResult
) -> SearchResult:
    is_hybrid = chosen.strategy == "hybrid"
    asked = chosen.subject if is_hybrid else request.query
    query = access.read(lambda index: access.vocabulary(index).essence(asked))

    def match(index: Database) -> tuple[Vocabulary, semantic.TextMatches]:
        vocabulary = access.vocabulary(index)  # which is another once the index has changed
        return vocabulary, semantic.by_text(index, vocabulary, files, query, request.k)

    embedding = asyncio.ensure_future(access.embed([query], so_far.notices))
    try:
        await asyncio.sleep(0)  # sends the request
        vocabulary, text = access.read(match)
        vector = next(iter(await embedding), None)
    finally:
        embedding.cancel()

    def finish(index: Database) -> SearchResult:
        current = text if vocabulary is access.vocabulary(index) else match(index)[1]  # a file was saved meanwhile
        weights = FOR_ANSWERS if request.for_answer or is_hybrid else Weights()
        hits, terms = semantic.search(Corpus(index, access.vectors(), files), current, vector, request.k, weights)
        if is_hybrid:
            return SearchResult(
                "hybrid", structural.hybrid(index, chosen, hits, files, request.k), terms, so_far.notices
            )
        return msgspec.structs.replace(so_far, hits=hits, terms=terms)

    return access.read(finish)
