"""Runs work as a task of its own, so that code at any depth can report without being a generator."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


async def relayed(
    events: "asyncio.Queue[T | None]", work: Coroutine[Any, Any, None], on_cancel: Callable[[], None] | None = None
) -> AsyncGenerator[T]:
    """What the work puts in the queue, until it ends. Closing this cancels the work, and waits for it."""
    running = asyncio.create_task(work)
    running.add_done_callback(lambda _: events.put_nowait(None))
    try:
        while (event := await events.get()) is not None:
            yield event
            events.task_done()
        await running
    finally:
        if running.cancel() and on_cancel:
            on_cancel()
        await asyncio.wait([running])
