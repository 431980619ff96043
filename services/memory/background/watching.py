"""Listens for what happens around Hearth, and stores it as notices."""

import contextlib
import time
from collections.abc import Sequence

from hearth.bus.contract import Context
from hearth.bus.messages.supervisor import GetStatus, StateChanged
from hearth.bus.worker import Worker
from hearth.configs.errors import HearthError
from hearth.services.memory.background import notices
from hearth.services.memory.state.store import Store
from hearth.services.memory.state.store_thread import StoreThread
from hearth.services.memory.storage.records import Record, cleaned


def _store_new(store: Store, found: Sequence[Record]) -> None:
    if new := [(cleaned(record), ()) for record in found if not store.records.named(record.id)]:
        store.add(new)


class Watcher:
    def __init__(self, worker: Worker, thread: StoreThread) -> None:
        self._worker, self._thread = worker, thread
        self._seen: dict[str, int] = {}  # the size of each workspace's log of HEAD
        self._failures: set[str] = set()
        self._up_since = min((path.stat().st_mtime for path in worker.home.run.glob("*.json")), default=time.time())

    async def look_at(self, context: Context) -> None:
        """Called with each request, since a notice is of use only to a request that comes after it."""
        workspace = context.workspace

        def work(store: Store) -> None:
            mark = f"watched {workspace}"
            if not (since := store.file.mark(mark)):
                store.file.set_mark(mark, since := max(self._up_since, store.file.mark("purged") + 1))
            _store_new(store, notices.branch_switches(workspace, since, context.settings.private))

        with contextlib.suppress(OSError):
            size = notices.reflog_of(workspace).stat().st_size
            if self._seen.get(workspace) != size and context.settings.memory.enabled:
                self._seen[workspace] = size
                await self._thread.run(work)

    async def services(self) -> None:
        bus = self._worker.client()
        with contextlib.suppress(HearthError):
            await self.note_failures()
        with contextlib.suppress(HearthError):  # a subscription ends when the supervisor stops
            async for event in bus.events(StateChanged):
                if event.state in ("backoff", "failed"):
                    with contextlib.suppress(HearthError):
                        await self.note_failures()

    async def note_failures(self) -> None:
        status = await self._worker.client().call(GetStatus())
        if found := [one for one in notices.service_failures(status) if one.id not in self._failures]:
            self._failures.update(record.id for record in found)
            await self._thread.run(lambda store: _store_new(store, found))
