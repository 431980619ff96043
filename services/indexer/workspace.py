"""One watched workspace: changes come in, the words are brought up to date, and the vectors follow."""

import asyncio
import contextlib
import logging
import os
import shutil
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal, TypeVar

import apsw
import msgspec

from hearth.bus.client import Client
from hearth.bus.contract import Context
from hearth.bus.messages.indexer import IndexProgress
from hearth.bus.messages.supervisor import Pause
from hearth.bus.pacing import Pacer
from hearth.configs.errors import Code, HearthError
from hearth.services.indexer import shelving
from hearth.services.indexer.job import Job
from hearth.services.indexer.store import Counts, Store
from hearth.services.indexer.sync import sync
from hearth.services.indexer.vector_fill import VectorFill
from hearth.services.indexer.vector_store import VectorStore, cache_file
from hearth.services.lib.codeindex.schema import index_file
from hearth.services.lib.files.git import Git, Rules
from hearth.services.lib.files.scan import Scanner
from hearth.services.lib.files.watcher import Watcher
from hearth.services.lib.models.catalog import embedding_model, installed
from hearth.services.lib.storage import delete_database

T = TypeVar("T")
log = logging.getLogger(__name__)
# A save is several events, and they are best handled together.
_SETTLE_SECONDS = 0.015
# Vectors can wait for a pause in the typing.
_VECTOR_DELAY_SECONDS = 1.0
# Past this many changed paths, one scan of everything is cheaper.
_MOST_PATHS = 2000
# With fewer files to link than this, the graph is there in a moment, and a search is the better for it.
_LONG_LINKING = 300
# How damage shows where SQLite does not notice it.
_GARBLED = (msgspec.DecodeError, UnicodeDecodeError, apsw.SQLError, apsw.ConstraintError)


class Workspace:
    def __init__(
        self,
        context: Context,
        folder: Path,
        client_for: Callable[[Context], Client],
        pacer: Pacer,
        on_vanished: Callable[[str], None],
    ) -> None:
        self.context = context
        self.root = context.workspace
        self.words = Job(self._sync_words, _SETTLE_SECONDS)
        self.vectors = Job(self._fill_vectors, _VECTOR_DELAY_SECONDS)
        self.code_has_vectors = asyncio.Event()
        self.listeners: set[Callable[[IndexProgress], None]] = set()
        self.changed = self.embedded = 0
        self.polling_because: str | None = None
        self._folder = folder
        self._client_for = client_for
        self._pacer = pacer
        self._waiters = 0
        self._on_vanished = on_vanished
        self._loop = asyncio.get_running_loop()
        # All use of the databases happens on this thread.
        self._thread = ThreadPoolExecutor(1, "workspace")
        self._closing = threading.Event()
        self._store: Store | None = None
        self._vector_store: VectorStore | None = None
        self._counts: Counts | None = None
        self._watcher: Watcher | None = None
        self._poll: asyncio.TimerHandle | None = None
        self._identity: tuple[int, int] | None = None
        self._git_rules: dict[str, Rules] = {}  # by the top of each repository
        self._dirty: set[str] = set()
        self._damaged = False
        self.look_at("")

    def look_at(self, path: str) -> None:
        self._dirty.add(path if len(self._dirty) < _MOST_PATHS else "")
        self.words.request()

    def adopt(self, context: Context) -> None:
        """Follow the newest request's settings, and redo whatever went missing or failed."""
        before, self.context = self.context, context
        broken = not index_file(self._folder).exists() or self._identity not in (None, _identity_of(self.root))
        broken |= self._watcher is not None and not self._watcher.is_alive()
        # Terminals differ in PATH all the time, and one git ignores what another does.
        chooses_otherwise = before.settings.index != context.settings.index or (
            before.git_variables | {"PATH": ""} != context.git_variables | {"PATH": ""}
        )
        if broken or self.words.error or chooses_otherwise:
            self.look_at("")
        if self.vectors.error or (before.settings.embedding, before.models) != (
            context.settings.embedding,
            context.models,
        ):
            self.vectors.request()

    async def notice_changes(self) -> None:
        """Take in all that has happened up to now, including what no file event tells."""
        if watcher := self._watcher:
            watcher.deliver()
            await asyncio.sleep(0)  # for the calls of `look_at` that it has scheduled
        rules = list(self._git_rules.values())
        if self.polling_because is not None or (
            rules and await asyncio.to_thread(lambda: any(one.have_changed() for one in rules))
        ):
            self.look_at("")

    def rebuild(self) -> None:
        self._damaged = True
        self.look_at("")

    @contextlib.contextmanager
    def awaited(self) -> Iterator[None]:
        """Work that someone waits for is not background work, so it goes on through a pause."""
        self._waiters += 1
        self._pacer.reconsider()
        try:
            yield
        finally:
            self._waiters -= 1

    def _may_parse(self, pause: Pause) -> bool:
        return bool(self._waiters) or self._closing.is_set() or not (pause.reason or pause.cores_taken)

    def _may_embed(self, pause: Pause) -> bool:
        return not pause.cores_taken and self._may_parse(pause)

    async def counts(self) -> Counts:
        with self.awaited():
            return self._counts or await self._in_thread(self._count)

    async def close(self) -> None:
        self._closing.set()
        self._pacer.reconsider()
        if self._poll:
            self._poll.cancel()
        await self.words.stop()
        await self.vectors.stop()
        await self._in_thread(self._stop_watching)
        await self._in_thread(self._close_stores)
        self._thread.shutdown()

    async def _in_thread(self, work: Callable[..., T], *arguments: Any) -> T:
        return await self._loop.run_in_executor(self._thread, work, *arguments)

    def _announce(self, stage: Literal["words", "graph", "vectors"], done: int, total: int) -> None:
        event = IndexProgress(self.root, stage, done, total)
        self._client_for(self.context).publish(event)
        for listener in self.listeners:
            listener(event)

    # Words

    async def _sync_words(self) -> None:
        if shelving.has_vanished(self.root, self._folder):
            self._on_vanished(self.root)
            raise HearthError(
                f"The folder {self.root} no longer exists, or its drive is not mounted. "
                "Its index is kept for a while; `hearth index --forget` deletes it."
            )
        paths, self._dirty = self._dirty, set()
        if self._damaged or (self._store and not index_file(self._folder).exists()):
            await self._discard()
        try:
            try:
                changed = await self._in_thread(self._sync, paths)
            except (HearthError, *_GARBLED) as error:
                if isinstance(error, HearthError) and error.code != Code.DAMAGED:
                    raise
                await self._discard()
                changed = await self._in_thread(self._sync, {""})
        except Exception:
            self._dirty |= paths
            raise
        finally:
            self._schedule_poll()
        self.changed += changed
        if changed or "" in paths:
            self.vectors.request()

    def _sync(self, paths: set[str]) -> int:
        def report(stage: Literal["words", "graph"], done: int, total: int) -> None:
            if done < total and not self._may_parse(self._pacer.pause):  # a few files are one batch, and never wait
                asyncio.run_coroutine_threadsafe(self._pacer.until(self._may_parse), self._loop).result()
            if self._closing.is_set():
                raise HearthError("Indexing was stopped.", Code.CANCELLED)
            if stage == "graph" and not done and total >= _LONG_LINKING:
                self._count()  # now, since this thread will be busy
                self._loop.call_soon_threadsafe(self.words.mark_partly_done)
            self._loop.call_soon_threadsafe(self._announce, stage, done, total)

        if self._store is None:
            self._store, paths = Store(self._folder, Path(self.root).name), {""}
            shelving.label(self.root, self._folder)
        if "" in paths:
            self._watch()  # before the scan, so that no change falls between the two
        self._counts = None
        settings, git, watcher = self.context.settings.index, Git(self.context), self._watcher
        rules = {} if "" in paths else dict(self._git_rules)

        def on_repository(top: str) -> None:
            rules[top] = rules.get(top) or Rules(git, top)

        with watcher.looking_at(paths) if watcher else contextlib.nullcontext(lambda _: None) as watch:
            scanner = Scanner(self.root, settings, git, paths, watch, on_repository)
            changed = sync(self._store, self.root, settings, paths, report, scanner)
        self._git_rules = rules
        if watcher and watcher.failure:
            self._stop_watching()
            self.polling_because = watcher.failure.strerror
        return changed

    def _count(self) -> Counts:
        if self._store is None:
            raise HearthError("The index is being rebuilt. Try again.", Code.NOT_INDEXED)
        self._counts = self._store.counts()
        return self._counts

    async def _discard(self) -> None:
        log.warning("The index of %s is damaged, outdated or gone; rebuilding it", self.root)
        self._damaged = False
        await self.vectors.stop()
        await self._in_thread(self._close_stores)
        shutil.rmtree(self._folder, ignore_errors=True)

    def _close_stores(self) -> None:
        if self._vector_store:
            self._vector_store.close()
        if self._store:
            self._store.db.close()
        self._store = self._vector_store = None

    # Watching

    def _watch(self) -> None:
        identity = _identity_of(self.root)
        asked_to_poll = self.context.settings.index.watch == "poll"
        if self._watcher and self._watcher.is_alive() and identity == self._identity and not asked_to_poll:
            return
        self._stop_watching()
        self._identity = identity
        if asked_to_poll:
            self.polling_because = ""
        elif not self.polling_because:
            try:
                self._watcher = Watcher(self.root, lambda path: self._loop.call_soon_threadsafe(self.look_at, path))
                self.polling_because = None
            except OSError as error:
                self.polling_because = error.strerror or str(error)

    def _stop_watching(self) -> None:
        if self._watcher:
            self._watcher.close()
            self._watcher = None

    def _schedule_poll(self) -> None:
        if self._poll:
            self._poll.cancel()
        if self.polling_because is not None and not self._closing.is_set():
            self._poll = self._loop.call_later(self.context.settings.index.poll_seconds, self.look_at, "")

    # Vectors

    async def _fill_vectors(self) -> None:
        def report(done: int, total: int, computed: int, code_done: bool) -> None:
            self.embedded += computed
            self._announce("vectors", done, total)
            if code_done:
                self.code_has_vectors.set()

        settings = self.context.settings
        try:
            if store := await self._in_thread(self._open_vectors):
                fill = VectorFill(store, self._in_thread, self._client_for(self.context))
                await fill.run(settings.index.prose_vectors, lambda: self._pacer.until(self._may_embed), report)
        except HearthError as error:
            if error.code == Code.DAMAGED:
                await self._in_thread(delete_database, cache_file(self._folder, settings.embedding.model))
                self.rebuild()
            raise
        finally:
            self.code_has_vectors.set()

    def _open_vectors(self) -> VectorStore | None:
        name = self.context.settings.embedding.model
        if not name or self._store is None:
            return None
        model = embedding_model(name)
        installed(model, Path(self.context.models))
        if self._vector_store and self._vector_store.model != model:
            self._vector_store.close()
            self._vector_store = None
        self._vector_store = self._vector_store or VectorStore(self._folder, model, self._store.db)
        return self._vector_store


def _identity_of(folder: str) -> tuple[int, int] | None:
    with contextlib.suppress(OSError):
        status = os.stat(folder)
        return status.st_dev, status.st_ino
    return None
