"""Reading stdin a line at a time without blocking the event loop."""

import asyncio
import codecs
import os
import sys
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable
from typing import Any

import msgspec

from hearth.configs.errors import Code, HearthError, UsageError
from hearth.configs.textfile import decode_text, encoding_of
from hearth.services.gateway.console import terminal

MAX_LINE_CHARACTERS = 2_000_000


def text(most_bytes: int, too_long: HearthError) -> str:
    """All of stdin."""
    if len(data := sys.stdin.buffer.read(most_bytes + 1)) > most_bytes:
        raise too_long
    if (decoded := decode_text(data)) is None:
        raise UsageError("The piped input is not text. Pipe text.")
    return decoded


async def lines() -> AsyncGenerator[str]:
    """The lines of stdin as they come, in whatever encoding and with whatever line ends it has."""
    loop = asyncio.get_running_loop()
    blocks: asyncio.Queue[bytes] = asyncio.Queue()
    wanted = threading.Semaphore()

    def read() -> None:  # a daemon thread, since a blocked read must not keep Ctrl-C from ending the process
        while wanted.acquire() and (block := os.read(sys.stdin.fileno(), 2**16)):
            loop.call_soon_threadsafe(blocks.put_nowait, block)
        loop.call_soon_threadsafe(blocks.put_nowait, b"")

    threading.Thread(target=read, daemon=True).start()
    decoder: codecs.IncrementalDecoder | None = None
    rest = ""
    while block := await blocks.get():
        if not decoder:
            # A block may end inside a character. An even length beside a line end does not, even in UTF-16.
            whole = block[: (block.rfind(b"\n") + 1) // 2 * 2] or block
            decoder = codecs.getincrementaldecoder(encoding_of(whole) or "utf-8")("replace")
        *complete, rest = (rest + decoder.decode(block)).replace("\r\n", "\n").replace("\r", "\n").split("\n")
        for line in complete:
            yield line.lstrip("\ufeff")
        if len(rest) > MAX_LINE_CHARACTERS:
            raise UsageError(f"A line of input may have {MAX_LINE_CHARACTERS:,} characters at most.")
        wanted.release()
    if rest.strip("\x1a"):
        yield rest.lstrip("\ufeff")


async def answer_each(answer: Callable[[str], Awaitable[Any]]) -> None:
    """One JSON result for each JSON string on stdin. A bad line gets an error in its place, and the rest go on."""
    number, first_failure = 0, ""
    async for line in lines():
        number += 1
        if not line.strip():
            continue
        try:
            terminal.result_json(await answer(msgspec.json.decode(line, type=str)))
            continue
        except (msgspec.DecodeError, RecursionError):
            problem = f'Line {number} is not a JSON string. Write each query in double quotes, like "find login".'
        except HearthError as error:
            if error.code != Code.USAGE:
                raise
            problem = f"Line {number}: {error}"
        terminal.result_json({"error": problem, "hits": []})
        first_failure = first_failure or problem
    if first_failure:
        raise UsageError(first_failure)
