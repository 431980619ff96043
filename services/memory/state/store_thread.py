"""Runs work on the store in the one thread that owns it, and keeps its vectors up with its records."""

import asyncio
import contextlib
import functools
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import apsw

from hearth.bus.client import Client
from hearth.bus.contract import Context
from hearth.bus.messages.embedder import Embed
from hearth.configs.errors import Code, HearthError
from hearth.services.lib.salvage import damage_in, salvage
from hearth.services.memory.state import erasing
from hearth.services.memory.state.store import Store
from hearth.services.memory.storage.schema import FORMAT, is_damage
from hearth.services.memory.storage.vectors import Floats, units

T = TypeVar("T")
log = logging.getLogger(__name__)
_MANY = 64  # texts; up to this a request waits for them, in the embedder's quick lane
_KEPT_VECTORS = _MANY
_BEHIND = "Memory is still embedding, so recall finds some records by their words alone."


class StoreThread:
    def __init__(self, path: Path, cache: str) -> None:
        self.path, self._cache = path, cache
        self._thread = ThreadPoolExecutor(1, "store")
        self._store: Store | None = None
        self._placing = asyncio.Lock()
        self.placed = asyncio.Event()  # set when there are new vectors
        self._in_bulk = False
        self._changes = 0  # to the file so far
        self._caught_up: tuple[str, int] | None = None  # for which model, and at how many changes, nothing waited
        self._recent: dict[tuple[str, str], bytes] = {}  # a message is embedded once, as a record and as a query

    async def run(self, work: Callable[[Store], T]) -> T:
        return await asyncio.wrap_future(self._thread.submit(self._run, work))

    def _run(self, work: Callable[[Store], T]) -> T:
        try:
            return work(self._opened())
        except HearthError as error:
            if not is_damage(error):
                raise
        except (ValueError, apsw.SQLError):  # a bug, or bytes that were garbled where SQLite does not notice
            self._let_go()
            if not (self.path.exists() and damage_in(self.path, FORMAT)):
                raise
        finally:
            self._changes = self._store.file.connection.total_changes() if self._store else -1
        self._let_go()
        news = salvage(self.path, FORMAT)
        log.error("%s", news)
        self._opened().file.set_mark("news", news)
        return work(self._opened())

    def _let_go(self) -> None:
        if self._store:
            self._store.file.abandon()
        self._store = self._caught_up = None

    def _opened(self) -> Store:
        if self._store is None:
            self._store = Store(self.path, self._cache)
            with contextlib.suppress(HearthError):  # it is tried again at the next start or forget
                erasing.scrub(self._store)
        return self._store

    def drop_cache(self) -> None:
        self._recent.clear()

    async def vector_of(self, bus: Client, context: Context, text: str) -> Floats:
        found: Floats = units(await self._embed(bus, context, [text]))[0]
        return found

    async def vectors_of(self, bus: Client, context: Context, texts: list[str]) -> Floats | None:
        """None without an embedder."""
        try:
            return units(await self._embed(bus, context, texts))
        except HearthError:
            return None

    async def _embed(self, bus: Client, context: Context, texts: list[str]) -> list[bytes]:
        model = context.settings.embedding.model
        if not model:
            raise HearthError("embedding.model is not set.", Code.NO_MODEL)
        known = {text: self._recent[model, text] for text in texts if (model, text) in self._recent}
        if missing := [text for text in dict.fromkeys(texts) if text not in known]:
            known |= zip(missing, await bus.call(Embed(missing, query=len(missing) <= _MANY)), strict=True)
            latest = [*self._recent.items(), *(((model, text), known[text]) for text in missing)]
            self._recent = dict(latest[-_KEPT_VECTORS:])
        return [known[text] for text in texts]

    async def read_all(self) -> None:
        while await self.run(lambda store: store.behind("read")):
            await self.run(Store.read_some)

    async def catch_up(self, bus: Client, context: Context, report: Callable[[int], None] | None = None) -> list[str]:
        """Derive what waits, and return what the user should know. Without `report`, a backlog is left for later."""
        model = context.settings.embedding.model
        if self._caught_up == (model, self._changes):
            return []
        if self._in_bulk and not report:
            return [_BEHIND]
        async with self._placing:
            self._in_bulk = await self.run(lambda store: store.behind("read")) > _MANY
            try:
                await (self.read_all() if report else self.run(Store.read_some))
                if model:
                    await self.run(lambda store: store.use_embedding(model))
                while model and (wanted := await self.run(Store.wanted)):
                    self._in_bulk = len(wanted) > _MANY
                    if self._in_bulk and not report:
                        return [_BEHIND]
                    vectors = await self._embed(bus, context, [one.text for one in wanted])
                    await self.run(functools.partial(Store.place, wanted=wanted, vectors=vectors))
                    self.placed.set()
                    if report:
                        report(await self.run(lambda store: store.behind("placed")))
            except HearthError as error:
                await self.run(Store.learn_without_vectors)
                return [without_vectors(error)]
            finally:
                self._in_bulk = False
            await self.run(functools.partial(self._note_caught_up, model))
        return []

    def _note_caught_up(self, model: str, store: Store) -> None:
        if not model:
            store.learn_without_vectors()
        if not store.behind("read") and not (model and store.wanted()):
            self._caught_up = (model, store.file.connection.total_changes())


def without_vectors(error: HearthError) -> str:
    return f"Memory goes by words alone for now. {error}"
