"""The retriever's handlers. What takes milliseconds runs on the event loop, and what may take longer in a thread."""

import itertools
from collections.abc import AsyncGenerator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from hearth.bus.call import Call
from hearth.bus.messages import retriever as messages
from hearth.bus.messages.embedder import Embed
from hearth.bus.messages.indexer import Index, Rebuild
from hearth.configs.errors import Code, HearthError, UsageError
from hearth.configs.paths import Home
from hearth.services.lib.codeindex.schema import index_folder
from hearth.services.lib.models.catalog import embedding_model
from hearth.services.lib.storage import Database
from hearth.services.retriever import contents, graph, repository_map, search, symbols
from hearth.services.retriever.entropy.report import measure
from hearth.services.retriever.lanes import Vocabulary
from hearth.services.retriever.reader import Readers

if TYPE_CHECKING:
    from hearth.services.retriever.nearest import Nearest
    from hearth.services.retriever.reports.postings import Postings

T = TypeVar("T")
# Enough for the embedder to start on a small board. Past it, words alone are better than more waiting.
_EMBED_SECONDS = 8.0
_EDGES_PER_CHUNK = 10_000


class Retriever:
    def __init__(self, home: Home) -> None:
        self.home = home
        self.quick, self.slow = Readers(), Readers()
        self.slow_thread = ThreadPoolExecutor(1, "slow")

    async def search(self, request: messages.Search, call: Call) -> messages.SearchResult:
        if len(request.query) > messages.MAX_QUERY_CHARACTERS:
            raise UsageError(f"A query may be {messages.MAX_QUERY_CHARACTERS} characters long at most. Shorten it.")
        if not 1 <= request.k <= messages.MAX_HITS:
            raise UsageError(f"The number of hits must be from 1 to {messages.MAX_HITS}.")
        if not request.query.strip():
            return messages.SearchResult("semantic", [])
        access = IndexAccess(self, call)
        return await access.mending(lambda: search.search(access, request))

    async def query_graph(self, request: messages.QueryGraph, call: Call) -> messages.GraphResult:
        if not 0 <= request.depth <= messages.MAX_DEPTH:
            raise UsageError(f"The depth must be from 1 to {messages.MAX_DEPTH}.")
        if len(request.symbol) > symbols.LONGEST:
            raise UsageError(f"A symbol's name may be {symbols.LONGEST} characters long at most.")
        access = IndexAccess(self, call)

        async def answer() -> messages.GraphResult:
            if request.verb == "blast" or request.depth > 1:
                return await access.read_slowly(lambda index: graph.answer(index, request))
            return access.read(lambda index: graph.answer(index, request))

        return await access.mending(answer)

    async def list_edges(self, request: messages.ListEdges, call: Call) -> AsyncGenerator[list[messages.GraphEdge]]:
        edges = await self._slowly(call, lambda index: graph.all_edges(index, request.kinds))
        while chunk := list(itertools.islice(edges, _EDGES_PER_CHUNK)):
            yield chunk

    async def draw_map(self, request: messages.DrawMap, call: Call) -> messages.RepositoryMap:
        if not 1 <= request.tokens <= 200_000:
            raise UsageError("A map's budget must be from 1 to 200,000 tokens.")
        return await self._slowly(call, lambda index: repository_map.draw(index, request.tokens))

    async def read_indexed(self, request: messages.ReadIndexed, call: Call) -> list[messages.IndexedFile]:
        return await self._slowly(call, lambda index: contents.read(index, request.paths))

    async def list_indexed(self, _request: messages.ListIndexed, call: Call) -> list[messages.FileSummary]:
        return await self._slowly(call, contents.summaries)

    async def measure_entropy(self, _request: messages.MeasureEntropy, call: Call) -> messages.EntropyReport:
        return await self._slowly(call, lambda index: measure(index, Path(call.context.workspace), call.keep_going))

    async def _slowly(self, call: Call, work: Callable[[Database], T]) -> T:
        access = IndexAccess(self, call)
        return await access.mending(lambda: access.read_slowly(work))


class IndexAccess:
    """One call's way to its workspace's index."""

    def __init__(self, retriever: Retriever, call: Call) -> None:
        self._retriever = retriever
        self._call = call
        self._folder = index_folder(retriever.home, call.context.workspace)
        self._model = call.context.settings.embedding.model

    async def mending(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Try again after having the indexer build an index that is missing or damaged."""
        try:
            return await attempt()
        except HearthError as error:
            if error.code == Code.DAMAGED:
                await self._call.bus.call(Rebuild())
            elif error.code == Code.NOT_INDEXED:
                async for _ in self._call.bus.stream(Index()):
                    pass
            else:
                raise
        return await attempt()

    def read(self, work: Callable[[Database], T], readers: Readers | None = None) -> T:
        index = (readers or self._retriever.quick).index(self._folder)
        with index.transaction():
            return work(index)

    async def read_slowly(self, work: Callable[[Database], T]) -> T:
        return await self._call.in_thread(self._retriever.slow_thread, lambda: self.read(work, self._retriever.slow))

    def vocabulary(self, index: Database) -> Vocabulary:
        return self._retriever.quick.vocabulary(index)

    def vectors(self) -> "Nearest | None":
        return self._retriever.quick.vectors(self._folder, embedding_model(self._model)) if self._model else None

    def postings(self, index: Database) -> "Postings":
        return self._retriever.slow.postings(index)

    async def embed(self, texts: list[str], notices: list[str]) -> list[bytes]:
        if not self._model:
            return []
        try:
            return await self._call.bus.call(Embed(texts, query=True), timeout=_EMBED_SECONDS)
        except HearthError as error:
            notices.append(f"Searching by words alone. {error}")
            return []
