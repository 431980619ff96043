"""The worker loop: a service registers its handlers and calls `run`."""

import asyncio
import gc
import logging
import os
import sys
import threading
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine
from contextlib import aclosing
from typing import Any, NoReturn, TypeVar

import msgspec
import uvloop

from hearth.bus import frames
from hearth.bus.build import installed_build
from hearth.bus.call import Call
from hearth.bus.client import Client
from hearth.bus.connection import Connection
from hearth.bus.contract import Addressed, Context, Request, Stream, method_name
from hearth.bus.frames import Header, Kind, Ticket
from hearth.configs import posix
from hearth.configs.errors import Code, HearthError, explain

R = TypeVar("R")
log = logging.getLogger(__name__)
# Processor time that tells a spell of work from a heartbeat.
_WORK_SECONDS = 0.05


class Worker:
    """One service process. The supervisor starts it and writes its ticket to stdin."""

    def __init__(self, name: str) -> None:
        posix.die_with_parent()
        logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s")
        self.name = name
        self._ticket = msgspec.json.decode(sys.stdin.buffer.readline(), type=Ticket)
        self.home = self._ticket.home
        self._handlers: dict[str, tuple[type[Addressed], Callable[[Any, Call], Any]]] = {}
        self._running: dict[int, tuple[Call, asyncio.Task[bytes]]] = {}
        self._resident = False
        self._cpu_at_beat = self._cpu_at_shrink = 0.0
        self._stop = asyncio.Event()

    def handle(self, kind: type[Request[R]], handler: Callable[[Any, Call], Awaitable[R]]) -> None:
        self._handlers[method_name(kind)] = (kind, handler)

    def handle_stream(self, kind: type[Stream[R]], handler: Callable[[Any, Call], AsyncGenerator[R]]) -> None:
        self._handlers[method_name(kind)] = (kind, handler)

    def client(self, context: Context | None = None) -> Client:
        """A client for background work, which belongs to no request."""
        return Client(self._connection, context)

    def stay_resident(self, resident: bool) -> None:
        """Ask not to be stopped when idle."""
        self._resident = resident
        self._heartbeat()

    def run(self, background: Callable[[], Coroutine[Any, Any, None]] | None = None) -> NoReturn:
        """Serve until stopped. `background` runs beside the handlers and is cancelled at the end."""
        threading.Thread(target=_exit_with_supervisor, daemon=True).start()
        uvloop.run(self._serve(background))
        raise AssertionError("the worker loop ends by exiting")

    async def _serve(self, background: Callable[[], Coroutine[Any, Any, None]] | None) -> None:
        self._connection = Connection(self._ticket.address, self._ticket.identity)
        self._connection.on_work = self._on_work
        await self._connection.handshake(self._ticket.token, installed_build())
        tasks = [asyncio.create_task(background())] if background else []
        for task in tasks:
            task.add_done_callback(_exit_on_crash)
        self._connection.send(Header(Kind.READY))
        while not self._stop.is_set() and not self._connection.lost:
            self._heartbeat()
            self._shrink_after_work()
            try:
                await asyncio.wait_for(self._stop.wait(), self._ticket.heartbeat_seconds)
            except TimeoutError:
                continue
        everything: list[asyncio.Task[Any]] = [*tasks, *(task for _, task in self._running.values())]
        for job in everything:
            job.cancel()
        await asyncio.gather(*everything, return_exceptions=True)
        # Whatever matters is committed. Tearing down native libraries is slow and can crash.
        os._exit(0)

    def _heartbeat(self) -> None:
        self._connection.send(Header(Kind.HEARTBEAT, count=int(self._resident)))

    def _shrink_after_work(self) -> None:
        used = time.process_time()
        if used - self._cpu_at_beat < _WORK_SECONDS < self._cpu_at_beat - self._cpu_at_shrink and not self._running:
            gc.collect()
            posix.return_free_memory()
            self._cpu_at_shrink = used = time.process_time()
        self._cpu_at_beat = used

    def _on_work(self, header: Header, payload: list[bytes]) -> None:
        if header.kind is Kind.REQUEST:
            self._begin(header, payload)
        elif header.kind is Kind.STOP:
            self._stop.set()
        elif running := self._running.get(header.id):
            call, task = running
            if header.kind is Kind.CANCEL:
                call.cancelled.set()
                task.cancel()
            elif header.kind is Kind.ANSWER:
                call.take_answer(header, payload[0])

    def _begin(self, header: Header, payload: list[bytes]) -> None:
        try:
            if header.name not in self._handlers:
                raise HearthError(f"There is no method {header.name}.", Code.UNKNOWN_METHOD)
            kind, handler = self._handlers[header.name]
            request = frames.decode(payload[0], kind)
            call = Call(self._connection, header.id, frames.decode(payload[1], Context))
        except HearthError as error:
            self._connection.send(Header(Kind.ERROR, header.id), frames.failure(error))
            return
        task = asyncio.create_task(self._execute(header.id, handler, request, call))
        self._running[header.id] = (call, task)
        task.add_done_callback(lambda _: self._finish(header, task))

    async def _execute(self, call_id: int, handler: Callable[[Any, Call], Any], request: Any, call: Call) -> bytes:
        if not isinstance(request, Stream):
            return frames.encode(await handler(request, call))
        async with aclosing(handler(request, call)) as chunks:
            async for chunk in chunks:
                self._connection.send(Header(Kind.CHUNK, call_id), frames.encode(chunk))
        return frames.EMPTY

    def _finish(self, header: Header, task: asyncio.Task[bytes]) -> None:
        """Send the call's one terminal message, however its task ended."""
        del self._running[header.id]
        try:
            self._connection.send(Header(Kind.END, header.id), task.result())
            return
        except asyncio.CancelledError:
            error = HearthError("Cancelled.", Code.CANCELLED)
        except Exception as caught:
            known = explain(caught)
            if known is None:
                log.exception("%s failed", header.name)
            error = known or HearthError(
                f"The {self.name} service hit a bug ({type(caught).__name__}). See `hearth logs {self.name}`.",
                Code.INTERNAL,
            )
        self._connection.send(Header(Kind.ERROR, header.id), frames.failure(error))


def _exit_with_supervisor() -> None:
    """Only the supervisor holds the other end of stdin, so its end of file means that the supervisor is gone."""
    while os.read(0, 64):
        pass
    posix.kill_group(os.getpid())
    os._exit(1)


def _exit_on_crash(task: asyncio.Task[None]) -> None:
    if not task.cancelled() and task.exception():
        log.error("Background work failed", exc_info=task.exception())
        os._exit(1)
