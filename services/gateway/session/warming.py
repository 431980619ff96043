"""What gets ready behind the prompt while the user types. A failure will show in the first turn, where it matters."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from hearth.bus.messages.agent import WarmUp
from hearth.bus.messages.indexer import Index, IndexProgress
from hearth.bus.messages.supervisor import Retain
from hearth.configs.errors import Code, HearthError
from hearth.configs.paths import Home
from hearth.services.gateway.invocation import if_running
from hearth.services.gateway.render.events import STAGES
from hearth.services.gateway.session.state import ChatState
from hearth.services.lib.models import catalog
from hearth.services.lib.models.catalog import Entry

if TYPE_CHECKING:
    from hearth.bus.client import Client

Report = Callable[[str, str], None]
_RETRY_SECONDS = 2.0


async def _whenever_running(home: Home, work: Callable[["Client"], Awaitable[None]]) -> None:
    while True:
        with contextlib.suppress(HearthError):
            await if_running(home, work)
        await asyncio.sleep(_RETRY_SECONDS)


async def keep_model(home: Home) -> None:
    """Until cancelled, a loaded model stays loaded, unless its memory is needed."""
    await _whenever_running(home, lambda bus: bus.call(Retain("inference")))


def missing_embedder(state: ChatState) -> Entry | None:
    name = state.settings.embedding.model
    entry = catalog.embedding_model(name) if name and not state.settings.offline else None
    return entry if entry and not entry.location(state.invocation.models).exists() else None


async def warm_up(state: ChatState, report: Report) -> None:
    """Index and load the model side by side, since one needs the cores and the other the disk. Then keep it loaded."""
    from hearth.services.gateway.operations.index import (
        run as run_indexer,  # and the bus, which the prompt does without
    )

    async def index(bus: "Client") -> None:
        try:
            report("index", "indexing")
            await run_indexer(bus, Index(), lambda update: report("index", _progress(update)))
            report("index", "")
        except HearthError as error:
            report("index", "not indexed" if error.code == Code.NOT_INDEXED else "")

    async def load(bus: "Client") -> None:
        report("model", "warming")
        with contextlib.suppress(HearthError):
            await bus.call(WarmUp())
        report("model", "")

    with contextlib.suppress(HearthError):
        async with state.invocation.connected() as bus:
            await asyncio.gather(index(bus), load(bus))
    await keep_model(state.invocation.home)


async def learn_commands(state: ChatState) -> None:
    from hearth.services.gateway.session.slash import extensions

    with contextlib.suppress(HearthError):
        await extensions.refresh(state)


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
    """The progress of the vectors, and of later changes."""

    async def follow(bus: "Client") -> None:
        async for update in bus.events(IndexProgress):
            if update.workspace == str(state.invocation.workspace):
                report("index", _progress(update))

    await _whenever_running(state.invocation.home, follow)


def _progress(update: IndexProgress) -> str:
    return f"{STAGES[update.stage].lower()} {update.done / update.total:.0%}" if update.done < update.total else ""
