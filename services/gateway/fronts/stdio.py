"""The lines that `hearth mcp` and `hearth rpc` read and write.

The protocols' SDKs put no limit on a line, and leave some malformed requests unanswered.
"""

import asyncio
import codecs
import os
import select
import threading
import time
from collections.abc import AsyncGenerator, Callable
from typing import Any, Literal

import msgspec

from hearth.configs import posix

MAX_LINE_BYTES = 32 * 2**20
MAX_OPEN_REQUESTS = 64
TOO_MANY = f"A client may have {MAX_OPEN_REQUESTS} requests open at once. Wait for a reply, then send it again."
INVALID_REQUEST = -32600
_LINES_AHEAD = 16
_LAST_REPLIES_SECONDS = 20.0
_LOOK_SECONDS = 0.05
_PARSE_ERROR = -32700


class _Request(msgspec.Struct):
    jsonrpc: Literal["2.0"]
    method: str
    id: int | str = 0
    params: dict[str, Any] | None = None


class Stdio:
    """Takes stdin and stdout for itself, so that nothing else in the process can prompt or print on them."""

    def __init__(self) -> None:
        self._in, self._out = os.dup(0), os.dup(1)
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        self._lines: asyncio.Queue[bytes] = asyncio.Queue()
        self._gone = False

    def send(self, message: object) -> None:
        self._write(msgspec.json.encode(message) + b"\n")

    def refuse(self, code: int, message: str, request_id: object = None) -> None:
        self.send({"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message}})

    async def write(self, text: str) -> None:
        """With `flush`, this makes it a file for the MCP SDK."""
        self._write(text.encode())

    async def flush(self) -> None:
        pass

    def _write(self, data: bytes) -> None:
        """Blocks while the client does not read. The broker then bounds this process's streams, and no other's."""
        rest = memoryview(data)
        while rest and not self._gone:
            try:
                rest = rest[os.write(self._out, rest) :]
            except BlockingIOError:
                select.select([], [self._out], [])
            except OSError:
                self._gone = True
                self._lines.put_nowait(b"")

    async def lines(self) -> AsyncGenerator[bytes]:
        """Until the client hangs up."""
        room = threading.Semaphore(_LINES_AHEAD)
        threading.Thread(target=self._read, args=(asyncio.get_running_loop(), room), daemon=True).start()
        while line := await self._lines.get():
            room.release()
            if len(line) > MAX_LINE_BYTES:
                self.refuse(INVALID_REQUEST, f"A message may be {MAX_LINE_BYTES >> 20} MB at most.")
            elif (line := line.removeprefix(codecs.BOM_UTF8).strip()) and self._is_well_formed(line):
                yield line
                await asyncio.sleep(0)  # so that its work has begun before the next one, which may cancel it

    def _is_well_formed(self, line: bytes) -> bool:
        """One that is not is refused here."""
        message: Any = None
        try:
            message = msgspec.json.decode(line)
            if not (isinstance(message, dict) and "method" not in message and message.keys() & {"result", "error"}):
                msgspec.convert(message, _Request)
        except msgspec.ValidationError as error:
            given = message.get("id") if isinstance(message, dict) else None
            self.refuse(
                INVALID_REQUEST, f"That is not a request: {error}.", given if type(given) in (int, str) else None
            )
        except (ValueError, RecursionError) as error:
            self.refuse(_PARSE_ERROR, f"That line cannot be read ({error}). Send one JSON object to a line, in UTF-8.")
        else:
            return True
        return False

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

    async def linger(self, is_busy: Callable[[], object]) -> None:
        """After the end of input, wait for replies that someone still reads, as in `echo ... | hearth rpc`."""
        deadline = time.monotonic() + _LAST_REPLIES_SECONDS
        await asyncio.sleep(_LOOK_SECONDS)  # for the last request to begin
        while is_busy() and not self._gone and not posix.is_hung_up(self._out) and time.monotonic() < deadline:
            await asyncio.sleep(_LOOK_SECONDS)
        await asyncio.sleep(_LOOK_SECONDS)  # and for the last reply to be written
