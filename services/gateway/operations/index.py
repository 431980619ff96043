"""Bringing the workspace's index up to date."""

from collections.abc import Awaitable, Callable

from hearth.bus.client import Answerer, Client
from hearth.bus.messages.indexer import Index, IndexProgress, IndexSummary
from hearth.configs.errors import Code, HearthError

OnProgress = Callable[[IndexProgress], Awaitable[None] | None]


async def run(bus: Client, request: Index, on_progress: OnProgress, answerer: Answerer | None = None) -> IndexSummary:
    async for update in bus.stream(request, answerer=answerer):
        if isinstance(update, IndexProgress) and (sending := on_progress(update)):
            await sending
    assert isinstance(update, IndexSummary)
    return update


def notices_of(summary: IndexSummary) -> list[str]:
    return summary.notices if summary.chunks else [*summary.notices, summary.empty_notice]


async def refresh(bus: Client, request: Index, on_progress: OnProgress, answerer: Answerer | None = None) -> list[str]:
    """Before a lookup, which an old index serves better than none. Returns what the user should know."""
    try:
        return notices_of(await run(bus, request, on_progress, answerer))
    except HearthError as error:
        if error.code not in (Code.UNAVAILABLE, Code.DISK_FULL):
            raise
        return [f"The index may be out of date. {error}"]
