"""JSON-RPC 2.0 on stdio, a message to a line: what `hearth mcp` and `hearth rpc` both stand on."""

import asyncio
import codecs
import os
import select
import threading
import time
from collections.abc import AsyncGenerator, Callable
from typing import Any

import msgspec

from hearth.configs import posix
from hearth.configs.errors import Code, HearthError

MAX_LINE_BYTES = 32 * 2**20
MAX_OPEN_REQUESTS = 64
PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, INVALID_PARAMS, INTERNAL_ERROR = -32700, -32600, -32601, -32602, -32603
TOO_MANY = f"A client may have {MAX_OPEN_REQUESTS} requests open at once. Wait for a reply, then send it again."
_LINES_AHEAD = 16
_LAST_REPLIES_SECONDS = 20.0


class RpcError(Exception):
    def __init__(self, code: int, message: str, data: Any = None) -> None:
        super().__init__(message)
        self.code, self.data = code, data

    @classmethod
    def of(cls, error: HearthError) -> "RpcError":
        return cls(INVALID_PARAMS if error.code == Code.USAGE else INTERNAL_ERROR, str(error), {"code": error.code})

    def reply(self, request_id: object = None) -> dict[str, Any]:
        error = {"code": self.code, "message": str(self)} | ({} if self.data is None else {"data": self.data})
        return {"jsonrpc": "2.0", "id": request_id, "error": error}


def is_id(value: object) -> bool:
    return type(value) in (int, str)


def is_reply(message: object) -> bool:
    return isinstance(message, dict) and "method" not in message and ("result" in message or "error" in message)


def rejection(message: Any) -> dict[str, Any] | None:
    """The error to send for what is neither a request, a notification nor a reply."""
    if is_reply(message):
        return None
    if not isinstance(message, dict):
        return RpcError(INVALID_REQUEST, "A request is a JSON object.").reply()
    needs = {
        '"jsonrpc": "2.0"': message.get("jsonrpc") == "2.0",
        "a method, as a string": isinstance(message.get("method"), str),
        "a string or a whole number as its id": is_id(message.get("id", 0)),
        "an object as its params": isinstance(message.get("params"), dict | list | None),
    }
    if lacking := [need for need, met in needs.items() if not met]:
        request_id = message["id"] if is_id(message.get("id")) else None
        return RpcError(INVALID_REQUEST, f"A request needs {' and '.join(lacking)}.").reply(request_id)
    return None


class Wire:
    """Takes stdin and stdout for itself, so that nothing else in the process can prompt or print on them."""

    def __init__(self) -> None:
        self._in, self._out = os.dup(0), os.dup(1)
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        self._lines: asyncio.Queue[bytes] = asyncio.Queue()
        self._gone = False

    def send(self, message: object) -> None:
        """Blocks while the client does not read. The broker then bounds this process's streams, and no other's."""
        rest = memoryview(msgspec.json.encode(message) + b"\n")
        while rest and not self._gone:
            try:
                rest = rest[os.write(self._out, rest) :]
            except BlockingIOError:
                select.select([], [self._out], [])
            except OSError:
                self._gone = True
                self._lines.put_nowait(b"")

    async def messages(self) -> AsyncGenerator[Any]:
        """Each line's JSON, until the client hangs up. A line that is not JSON is answered here."""
        room = threading.Semaphore(_LINES_AHEAD)
        threading.Thread(target=self._read, args=(asyncio.get_running_loop(), room), daemon=True).start()
        while line := await self._lines.get():
            room.release()
            if len(line) > MAX_LINE_BYTES:
                self.send(RpcError(INVALID_REQUEST, f"A message may be {MAX_LINE_BYTES >> 20} MB at most.").reply())
            elif line := line.removeprefix(codecs.BOM_UTF8).strip():
                try:
                    message = msgspec.json.decode(line)
                except (ValueError, RecursionError) as error:
                    advice = "Send one JSON object to a line, in UTF-8."
                    self.send(RpcError(PARSE_ERROR, f"That line cannot be read ({error}). {advice}").reply())
                else:
                    yield message

    def _read(self, loop: asyncio.AbstractEventLoop, room: threading.Semaphore) -> None:
        posix.make_blocking(self._in)
        try:
            with open(self._in, "rb") as lines:
                while room.acquire() and (line := lines.readline(MAX_LINE_BYTES + 1)):
                    loop.call_soon_threadsafe(self._lines.put_nowait, line)
                    while len(line) > MAX_LINE_BYTES and not line.endswith(b"\n"):
                        line = lines.readline(MAX_LINE_BYTES + 1)
        except OSError:
            pass  # a reset socket is a hang-up like any other
        loop.call_soon_threadsafe(self._lines.put_nowait, b"")

    async def linger(self, owed: Callable[[], object]) -> None:
        """After the end of input, wait for replies that someone still reads, as in `echo ... | hearth rpc`."""
        deadline = time.monotonic() + _LAST_REPLIES_SECONDS
        while owed() and not self._gone and not posix.is_hung_up(self._out) and time.monotonic() < deadline:
            await asyncio.sleep(0.02)
