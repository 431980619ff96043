"""What a front that serves many requests needs: to outlive any one's failure, and never to block on a download."""

import asyncio
import concurrent.futures
import threading
import traceback
from collections.abc import Callable
from typing import TypeVar

from hearth.configs.errors import Code, HearthError, explain
from hearth.services.gateway import provision, terminal
from hearth.services.gateway.invocation import Invocation
from hearth.services.lib.models import catalog
from hearth.services.lib.redact import redact

T = TypeVar("T")
_DOWNLOADING = threading.Lock()
_embedders_tried: set[str] = set()


def explained(caught: Exception) -> HearthError:
    if known := explain(caught):
        return known
    terminal.notice(redact("".join(traceback.format_exception(caught))))
    return HearthError(f"Hearth hit a bug ({type(caught).__name__}). The traceback is on its stderr.", Code.INTERNAL)


async def provisioning(work: Callable[[], T]) -> T:
    """Run what may download, one at a time. Its thread is a daemon, so a client that leaves need not wait for it."""
    result: concurrent.futures.Future[T] = concurrent.futures.Future()

    def run() -> None:
        with _DOWNLOADING:
            if result.set_running_or_notify_cancel():
                try:
                    result.set_result(work())
                except Exception as error:
                    result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(result)


async def ensure_embedder(invocation: Invocation) -> None:
    """One try for each process, so that with no network only the first search waits for it to fail."""
    name = invocation.settings.embedding.model
    if name and name not in _embedders_tried and not catalog.embedding_model(name).location(invocation.models).exists():
        await provisioning(lambda: provision.ensure_embedder(invocation))
        _embedders_tried.add(name)
