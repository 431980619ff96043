"""Typed calls over a connection."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from typing import Any, TypeVar

import msgspec

from hearth.bus import frames
from hearth.bus.connection import Connection
from hearth.bus.contract import (
    GET_ENVIRONMENT,
    QUESTIONS,
    Addressed,
    Context,
    Event,
    Question,
    Request,
    Stream,
    method_name,
    reply_type,
)
from hearth.bus.frames import Failure, Header, Kind
from hearth.bus.messages.supervisor import Subscribe
from hearth.configs.errors import Code, HearthError

R = TypeVar("R")
E = TypeVar("E", bound=Event)
Answerer = Callable[[Question[Any]], Awaitable[Any]]


class Client:
    """Makes calls in one context. Cancelling the awaiting task, or closing a stream, cancels the work."""

    def __init__(self, connection: Connection, context: Context | None = None, parent: int = 0) -> None:
        self.connection = connection
        self.on_notice: Callable[[str], None] = lambda _: None  # for what a worker says in mid-call
        self._whole_context = frames.encode(context)
        self._context = frames.encode(context and msgspec.structs.replace(context, environment={}))
        self._parent = parent

    async def call(self, request: Request[R], *, timeout: float = 0.0, answerer: Answerer | None = None) -> R:
        bodies = [body async for _, body in self._exchange(request, timeout, answerer)]
        reply: R = frames.decode(bodies[-1], reply_type(type(request)))
        return reply

    async def stream(
        self, request: Stream[R], *, timeout: float = 0.0, answerer: Answerer | None = None
    ) -> AsyncGenerator[R]:
        async with aclosing(self._exchange(request, timeout, answerer)) as messages:
            async for kind, body in messages:
                if kind is Kind.CHUNK:
                    yield frames.decode(body, reply_type(type(request)))

    async def events(self, topic: type[E]) -> AsyncGenerator[E]:
        """Events of one type, from now on."""
        async with aclosing(self._exchange(Subscribe(topic.__name__), 0.0, None)) as messages:
            async for _, body in messages:
                yield frames.decode(body, topic)

    def publish(self, event: Event) -> None:
        self.connection.send(Header(Kind.EVENT, name=type(event).__name__), frames.encode(event))

    async def _exchange(
        self, request: Addressed, timeout: float, answerer: Answerer | None
    ) -> AsyncGenerator[tuple[Kind, bytes]]:
        link = self.connection
        call_id, inbox = link.open_call()
        answering: list[asyncio.Task[None]] = []
        ended = False
        try:
            name = method_name(type(request))
            header = Header(Kind.REQUEST, call_id, name, 0, self._parent, timeout, request.idempotent)
            context = self._whole_context if request.service in GET_ENVIRONMENT else self._context
            link.send(header, frames.encode(request), context)
            read = read_bytes = 0
            while not ended:
                header, body = await inbox.get()
                if header.kind is Kind.ASK:
                    # In its own task, so that the call can still end while a person thinks.
                    answering.append(asyncio.create_task(self._answer(header, body, answerer)))
                    continue
                if header.kind is Kind.PROGRESS:
                    self.on_notice(header.name)
                    continue
                ended = header.kind is not Kind.CHUNK
                if header.kind is Kind.ERROR:
                    raise frames.decode(body, Failure).error()
                yield header.kind, body
                read, read_bytes = read + 1, read_bytes + len(body)
                if not ended and (read >= frames.ACK_CHUNKS or read_bytes >= frames.ACK_BYTES):
                    link.send(Header(Kind.ACK, call_id, count=read))
                    read = read_bytes = 0
        finally:
            link.close_call(call_id)
            for task in answering:
                task.cancel()
            if not ended:
                link.send(Header(Kind.CANCEL, call_id))

    async def _answer(self, ask: Header, body: bytes, answerer: Answerer | None) -> None:
        try:
            if answerer is None or ask.name not in QUESTIONS:
                raise HearthError("the caller takes no such question")
            name, reply = ask.name, frames.encode(await answerer(frames.decode(body, QUESTIONS[ask.name])))
        except Exception as error:
            name, reply = "", frames.failure(HearthError(f"A question got no answer: {error}.", Code.UNANSWERED))
        self.connection.send(Header(Kind.ANSWER, ask.id, name, ask.count), reply)
