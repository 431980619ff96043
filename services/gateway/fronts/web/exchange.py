"""One request, from its bytes to its reply: a JSON value, or a stream of JSON lines. A hang-up cancels the work."""

import asyncio
import typing
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from hearth.configs.errors import Code, HearthError, UsageError, wrong_field
from hearth.services.gateway.fronts.stdio import MAX_OPEN_REQUESTS, TOO_MANY
from hearth.services.gateway.fronts.web.site import Site
from hearth.services.gateway.render.failures import explained

MAX_BODY_BYTES = 8 * 2**20
_BODY_SECONDS = 30.0
_MOST_UNREAD = 100_000  # events of one stream
_STATUS: dict[str, int] = {
    Code.USAGE: 400,
    Code.MALFORMED: 400,
    Code.NO_MODEL: 400,
    Code.BLOCKED: 403,
    Code.OFFLINE: 403,
    Code.BUSY: 409,
    Code.NOT_INDEXED: 409,
    Code.TOO_LARGE: 413,
    Code.UNAVAILABLE: 503,
    Code.WORKER_DIED: 503,
    Code.CANCELLED: 503,
    Code.DISK_FULL: 507,
}
Emit = Callable[[object], None]


class Asked(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What a request says: the parts of its path, with its query (GET, DELETE) or its JSON body (POST, PUT)."""


class Error(msgspec.Struct, frozen=True, tag=True):
    """The last line of a stream that fails after it has begun."""

    code: str
    message: str


def _json(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(value), status, headers, "application/json")


def refusal(status: int, message: str, code: str, headers: Mapping[str, str] | None = None) -> Response:
    return _json({"error": {"code": code, "message": message}}, status, headers)


async def refuse(_request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    codes = {404: "not_found", 413: Code.TOO_LARGE, 429: Code.BUSY}
    return refusal(error.status_code, error.detail, codes.get(error.status_code, Code.USAGE), error.headers)


async def _body(request: Request) -> bytes:
    too_large = HTTPException(413, f"A request may be {MAX_BODY_BYTES >> 20} MB at most. Send less.")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > MAX_BODY_BYTES:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, "The request's body did not all arrive. Send it again.") from None
    return bytes(body)


def _fields(request: Request, body: bytes) -> dict[str, Any]:
    if request.method not in ("POST", "PUT"):
        return dict(request.query_params)
    try:
        fields = msgspec.json.decode(body.decode("utf-8-sig").strip() or "{}", type=dict[str, Any])
        msgspec.msgpack.encode(fields)  # as the bus will
    except (ValueError, OverflowError, RecursionError) as error:
        raise UsageError(f"The body cannot be read ({error}). Send one JSON object, in UTF-8.") from None
    return fields


class Endpoint:
    """A handler is `(site, asked)` and returns the reply, or `(site, asked, emit)` and emits a stream."""

    def __init__(self, site: Site, handler: Callable[..., Awaitable[object]]) -> None:
        hints = typing.get_type_hints(handler)
        self._site, self._handler, self._kind, self._streams = site, handler, hints["asked"], "emit" in hints

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, running = Request(scope, receive), self._site.running
        body = await _body(request)
        # An answer ends another request's wait, so there is always room for it.
        if len(running) >= MAX_OPEN_REQUESTS and "question" not in request.path_params:
            raise HTTPException(429, TOO_MANY, {"Retry-After": "1"})
        lines: asyncio.Queue[bytes] = asyncio.Queue()

        def emit(event: object) -> None:
            lines.put_nowait(msgspec.json.encode(event) + b"\n")
            if lines.qsize() > _MOST_UNREAD:
                work.cancel()

        work = asyncio.create_task(self._perform(request, body, emit))
        running.add(work)
        work.add_done_callback(running.discard)
        work.add_done_callback(lambda _: lines.put_nowait(b""))
        hang_up = asyncio.ensure_future(receive())  # after the body, nothing else can come
        hang_up.add_done_callback(lambda _: work.cancel())
        try:
            if first := await lines.get():
                await _stream(first, lines, work, send)
            elif error := _failure(work):
                await refusal(_STATUS.get(error.code, 500), str(error), error.code)(scope, receive, send)
            else:
                await _json(work.result())(scope, receive, send)
        finally:
            hang_up.cancel()

    async def _perform(self, request: Request, body: bytes, emit: Emit) -> object:
        try:
            # Not strict, since all that a query holds is text.
            asked = msgspec.convert(_fields(request, body) | request.path_params, self._kind, strict=False)
        except msgspec.ValidationError as error:
            raise UsageError(f"Wrong fields for this request: {wrong_field(error)}.") from None
        return await self._handler(self._site, asked, *([emit] if self._streams else []))


def _failure(work: asyncio.Task[object]) -> HearthError | None:
    if work.cancelled():
        return HearthError("It was stopped: the server is closing, or the reply was not being read.", Code.CANCELLED)
    if isinstance(error := work.exception(), HTTPException):
        raise error
    return explained(error) if isinstance(error, Exception) else None


async def _stream(line: bytes, lines: asyncio.Queue[bytes], work: asyncio.Task[object], send: Send) -> None:
    await send({"type": "http.response.start", "status": 200, "headers": [(b"content-type", b"application/x-ndjson")]})
    while line:
        await send({"type": "http.response.body", "body": line, "more_body": True})
        line = await lines.get()
    error = _failure(work)
    last = msgspec.json.encode(Error(error.code, str(error))) + b"\n" if error else b""
    await send({"type": "http.response.body", "body": last})
