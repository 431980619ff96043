"""Background work that is run again whenever it is asked for, never twice at once."""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import Awaitable, Callable

from hearth.configs.errors import Code, HearthError, explain

log = logging.getLogger(__name__)
# Work that is asked for again as soon as it is done waits twice as long each time, after the first few.
_SOON_SECONDS = 1.0
_FREE_REPEATS = 4
_LONGEST_DELAY_SECONDS = 10.0


class Job:
    def __init__(self, work: Callable[[], Awaitable[None]], delay: float) -> None:
        """A run starts `delay` seconds after a request, so that it covers the requests that follow.

        The delay grows for as long as requests keep coming. Someone who waits for the work never waits for a delay.
        """
        self.error: HearthError | None = None  # of the last run
        self._work = work
        self._delay = delay
        self._requested = self._running = self._partly_served = self._served = 0
        self._repeats = 0
        self._ended_at = -math.inf
        self._task: asyncio.Task[None] | None = None
        self._hurry = asyncio.Event()
        self._ran = asyncio.Event()

    @property
    def is_done(self) -> bool:
        return self._served >= self._requested

    def request(self) -> None:
        self._requested += 1
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._run())

    def hurry(self) -> None:
        if not self.is_done:
            self._hurry.set()

    async def caught_up(self, *, partly: bool = False) -> bool:
        """Wait for a run that began after the latest request, so that a stream of new ones cannot starve the wait.

        With `partly`, it is enough that the run has called `mark_partly_done`. Returns whether it has ended.
        """
        target = self._requested
        while self._served < target and not (partly and self._partly_served >= target):
            self.hurry()
            await self._ran.wait()
        return self._served >= target

    def mark_partly_done(self) -> None:
        self._partly_served = self._running
        self._mark_served(self._served)

    async def stop(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])
        self._mark_served(self._requested)

    async def _run(self) -> None:
        while not self.is_done:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(self._next_delay()):
                    await self._hurry.wait()
            self._running, error = self._requested, None
            try:
                await self._work()
            except Exception as caught:
                error = explain(caught)
                if error is None:
                    log.exception("Background work failed")
                    error = HearthError("The indexer hit a bug. See `hearth logs indexer`.", Code.INTERNAL)
                elif str(error) != str(self.error):
                    log.warning("%s", error)
            self.error = error
            self._hurry.clear()
            self._ended_at = time.monotonic()
            self._mark_served(self._running)

    def _next_delay(self) -> float:
        self._repeats = self._repeats + 1 if time.monotonic() - self._ended_at < _SOON_SECONDS else 0
        doublings = min(max(self._repeats - _FREE_REPEATS, 0), 16)
        return min(self._delay * 2.0**doublings, _LONGEST_DELAY_SECONDS)

    def _mark_served(self, target: int) -> None:
        self._served = target
        self._ran.set()
        self._ran = asyncio.Event()
