"""Downloads for a front that serves many requests, which must never block on one."""

import asyncio
import concurrent.futures
import threading
from collections.abc import Callable
from typing import TypeVar

from msgspec import Struct

from hearth.configs.errors import Code, HearthError
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.setup import download_progress, provision
from hearth.services.lib.models import catalog

T = TypeVar("T")
_embedders_tried: set[str] = set()


class Download(Struct, frozen=True, tag=True):
    model: str
    stage: str
    done: int
    total: int  # in bytes; 0 where it is not known
    seconds_left: int | None = None  # only while llama.cpp is compiled, when `done` and `total` count steps


OnDownload = Callable[[Download], None]


async def provisioning(work: Callable[[], T], on_download: OnDownload | None = None) -> T:
    """Run what may download. Its thread is a daemon, so a client that leaves need not wait for it.

    A download that is watched stops when its watcher leaves, and the next goes on from there.
    """
    result: concurrent.futures.Future[T] = concurrent.futures.Future()
    loop, awaited = asyncio.get_running_loop(), asyncio.wrap_future(result)
    reported: dict[str, object] = {}

    def report(name: str, stage: str, done: int, total: int, seconds_left: int | None = None) -> None:
        if awaited.cancelled():
            raise HearthError("The download was stopped.", Code.CANCELLED)
        reached = (stage, done // catalog.MB if seconds_left is None else (done, seconds_left // 10), done == total)
        if on_download and reached != reported.get(name):
            reported[name] = reached
            loop.call_soon_threadsafe(on_download, Download(name, stage, done, total, seconds_left))

    def run() -> None:
        download_progress.REPORT.set(report if on_download else None)
        if result.set_running_or_notify_cancel():
            try:
                result.set_result(work())
            except Exception as error:
                result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await awaited


async def ensure_embedder(invocation: Invocation, on_download: OnDownload | None = None) -> None:
    """One try for each process, so that with no network only the first search waits for it to fail."""
    name = invocation.settings.embedding.model
    if name and name not in _embedders_tried and not catalog.embedding_model(name).location(invocation.models).exists():
        await provisioning(lambda: provision.ensure_embedder(invocation), on_download)
        _embedders_tried.add(name)
