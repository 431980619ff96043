"""What gets ready behind the prompt while the user types. A failure will show in the first turn, where it matters."""

import asyncio
import contextlib
import importlib
from collections.abc import Callable

from hearth.bus.messages.agent import WarmUp
from hearth.bus.messages.indexer import Index, IndexProgress
from hearth.configs.errors import Code, HearthError
from hearth.services.gateway.slash.state import ChatState
from hearth.services.lib.models import catalog
from hearth.services.lib.models.catalog import Entry

Report = Callable[[str, str], None]
_STAGES = {"words": "indexing", "graph": "linking", "vectors": "embedding"}
_RETRY_SECONDS = 2.0


def missing_embedder(state: ChatState) -> Entry | None:
    name = state.settings.embedding.model
    entry = catalog.embedding_model(name) if name and not state.settings.offline else None
    return entry if entry and not entry.location(state.invocation.models).exists() else None


async def warm_up(state: ChatState, report: Report) -> None:
    with contextlib.suppress(HearthError):
        async with state.invocation.connected() as bus:
            try:
                report("index", "indexing")
                async for update in bus.stream(Index()):
                    if isinstance(update, IndexProgress):
                        report("index", _progress(update))
                report("index", "")
            except HearthError as error:
                report("index", "not indexed" if error.code == Code.NOT_INDEXED else "")
            try:
                report("model", "warming")
                await bus.call(WarmUp())
            finally:
                report("model", "")


async def learn_commands(state: ChatState) -> None:
    from hearth.services.gateway.slash import extensions

    with contextlib.suppress(HearthError):
        await extensions.refresh(state)


async def load_drawing() -> None:
    await asyncio.to_thread(importlib.import_module, f"{__package__}.live_turn")


async def fetch_embedder(state: ChatState, entry: Entry, report: Report) -> None:
    """Search works without it, so the prompt does not wait for a network that may not be there."""

    def fetch() -> None:
        from hearth.services.lib.models.pull import pull

        pull(entry, state.invocation.models, lambda *_: None)

    report("embedder", f"fetching {entry.name}")
    try:
        await asyncio.to_thread(fetch)
        report("embedder", "")
    except (HearthError, OSError):
        report("embedder", f"no {entry.name}")


async def follow_index(state: ChatState, report: Report) -> None:
    """The progress of the vectors, and of later changes. It never starts a supervisor that the user has stopped."""
    from hearth.bus import launcher
    from hearth.bus.client import Client

    while True:
        with contextlib.suppress(HearthError):
            if attached := await launcher.attach(state.invocation.home):
                with contextlib.closing(attached[0]) as connection:
                    async for update in Client(connection).events(IndexProgress):
                        if update.workspace == str(state.invocation.workspace):
                            report("index", _progress(update))
        await asyncio.sleep(_RETRY_SECONDS)


def _progress(update: IndexProgress) -> str:
    return f"{_STAGES[update.stage]} {update.done / update.total:.0%}" if update.done < update.total else ""
