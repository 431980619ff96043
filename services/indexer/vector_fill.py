"""Fills in a workspace's vectors behind its words."""

from collections.abc import Awaitable, Callable, Iterator
from typing import Any

from hearth.bus.client import Client
from hearth.bus.messages.embedder import MAX_TEXTS, Embed
from hearth.services.indexer.vector_store import Stale, VectorStore
from hearth.services.lib.codeindex.schema import Role

_CHUNKS_PER_ROUND = 192


class VectorFill:
    """One pass over the files whose vectors are out of date."""

    def __init__(self, store: VectorStore, in_thread: Callable[..., Awaitable[Any]], bus: Client) -> None:
        self._store = store
        self._in_thread = in_thread
        self._bus = bus

    async def run(
        self, prose_budget: int, pace: Callable[[], Awaitable[None]], report: Callable[[int, int, int, bool], None]
    ) -> None:
        """`report` gets the chunks done and in all, the vectors just computed, and whether source code is done."""
        stale: list[Stale] = await self._in_thread(self._store.plan, prose_budget)
        done, total = 0, sum(file.chunks for file in stale)
        code = sum(file.chunks for file in stale if file.role is Role.CODE)
        for files in _rounds(stale):
            await pace()
            batch = await self._in_thread(self._store.prepare, files)
            texts, computed = list(batch.missing.values()), []
            for start in range(0, len(texts), MAX_TEXTS):
                await pace()
                computed += await self._bus.call(Embed(texts[start : start + MAX_TEXTS]))
            await self._in_thread(self._store.commit, batch, computed)
            done += sum(file.chunks for file in files)
            report(done, total, len(computed), done >= code)


def _rounds(stale: list[Stale]) -> Iterator[list[Stale]]:
    files: list[Stale] = []
    size = 0
    for file in stale:
        files.append(file)
        size += max(file.chunks, 1)
        if size >= _CHUNKS_PER_ROUND:
            yield files
            files, size = [], 0
    if files:
        yield files
