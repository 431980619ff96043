"""What a handler can do while it serves one request."""

import asyncio
import contextlib
import itertools
import threading
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from concurrent.futures import Executor
from typing import TypeVar

from hearth.bus import frames
from hearth.bus.client import Client
from hearth.bus.connection import Connection
from hearth.bus.contract import Context, Question, reply_type
from hearth.bus.frames import Failure, Header, Kind

T = TypeVar("T")
_PROGRESS_SECONDS = 0.2


class Call:
    def __init__(self, connection: Connection, call_id: int, context: Context) -> None:
        self.context = context
        # Requests made through this client inherit the context, and are cancelled with this call.
        self.bus = Client(connection, context, parent=call_id)
        # Work in a thread must watch this; a worker whose thread ignores it is killed.
        self.cancelled = threading.Event()
        # Entered for as long as a question waits for its answer.
        self.asking: Callable[[], contextlib.AbstractAsyncContextManager[None]] = contextlib.nullcontext
        # Tells the user of something at once, such as a wait. Only the event loop's thread may call it.
        self.notify: Callable[[str], None] = lambda text: connection.send(Header(Kind.PROGRESS, call_id, text))
        self._connection = connection
        self._id = call_id
        self._loop = asyncio.get_running_loop()
        self._reported_at = time.monotonic()
        self._numbers = itertools.count(1)
        self._answers: dict[int, asyncio.Future[tuple[Header, bytes]]] = {}

    def use_context(self, context: Context) -> None:
        """Make further calls in another context, such as one that names the model chosen for this turn."""
        self.context = context
        self.bus = Client(self._connection, context, parent=self._id)

    def progress(self) -> None:
        """Tell the supervisor that this call is slow, not stuck. Any thread may call it, as often as it likes."""
        now = time.monotonic()
        if now - self._reported_at >= _PROGRESS_SECONDS:
            self._reported_at = now
            self._loop.call_soon_threadsafe(self._connection.send, Header(Kind.PROGRESS, self._id))

    def keep_going(self) -> bool:
        """For a blocking loop to call at each step: reports progress, and says whether the work is still wanted."""
        self.progress()
        return not self.cancelled.is_set()

    @contextlib.asynccontextmanager
    async def queued(self) -> AsyncIterator[None]:
        """Report progress while this call waits for work that has a deadline of its own."""

        async def tick() -> None:
            while True:
                await asyncio.sleep(_PROGRESS_SECONDS * 1.5)
                self.progress()

        ticker = asyncio.create_task(tick())
        try:
            yield
        finally:
            ticker.cancel()

    async def ask(self, question: Question[T]) -> T:
        """Put a question to the caller. Deadlines pause until it is answered."""
        number = next(self._numbers)
        waiting = self._answers[number] = self._loop.create_future()
        async with self.asking():
            self._connection.send(Header(Kind.ASK, self._id, type(question).__name__, number), frames.encode(question))
            header, body = await waiting
        if not header.name:
            raise frames.decode(body, Failure).error()
        answer: T = frames.decode(body, reply_type(type(question)))
        return answer

    def take_answer(self, header: Header, body: bytes) -> None:
        waiting = self._answers.pop(header.count, None)
        if waiting and not waiting.done():
            waiting.set_result((header, body))

    async def in_thread(self, executor: Executor, work: Callable[[], T]) -> T:
        """Run blocking work. If cancelled, wait until it has really stopped, so the supervisor sees the truth."""
        job = executor.submit(work)
        result = asyncio.wrap_future(job)
        try:
            return await asyncio.shield(result)
        except asyncio.CancelledError:
            self.cancelled.set()
            if not job.cancel():
                with contextlib.suppress(Exception):
                    await result
            raise

    async def stream_from_thread(self, executor: Executor, produce: Callable[[], Iterator[T]]) -> AsyncGenerator[T]:
        """Run a blocking generator, which never waits for its reader."""
        items: asyncio.Queue[tuple[T] | None] = asyncio.Queue()

        def work() -> None:
            for item in produce():
                if self.cancelled.is_set():
                    break
                self._loop.call_soon_threadsafe(items.put_nowait, (item,))

        task = asyncio.create_task(self.in_thread(executor, work))
        task.add_done_callback(lambda _: items.put_nowait(None))
        try:
            while (entry := await items.get()) is not None:
                yield entry[0]
            await task
        finally:
            if not task.done():
                task.cancel()
                await asyncio.wait([task])
