"""One server's process, and JSON-RPC with it. Every wait can be cancelled, and has a deadline."""

import collections
import contextlib
import itertools
import os
import queue
import re
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import msgspec

from hearth.configs import posix
from hearth.configs.errors import Code, HearthError

_LARGEST_MESSAGE_BYTES = 2**26
_LENGTH = re.compile(rb"(?i)content-length:\s*(\d{1,10})")
_METHOD_NOT_FOUND = -32601


class Refusal(HearthError):
    """The server answered with an error."""

    def __init__(self, name: str, error: Any) -> None:
        error = error if isinstance(error, dict) else {}
        super().__init__(f"{name} says: {str(error.get('message'))[:500]}")
        self.number = error.get("code")


class Patience:
    def __init__(self, seconds: float, check: Callable[[], None]) -> None:
        self._seconds, self._check = seconds, check
        self._deadline = time.monotonic() + seconds

    def pause(self, name: str) -> None:
        self._check()
        if time.monotonic() > self._deadline:
            advice = "It may still be reading the project. Try again, or raise lsp.timeout_seconds."
            raise HearthError(f"{name} did not answer in {self._seconds:g} s. {advice}", Code.UNAVAILABLE)
        time.sleep(0.01)


class Channel:
    def __init__(
        self,
        name: str,
        words: Sequence[str],
        folder: Path,
        environment: Mapping[str, str],
        on_message: Callable[[str, Any], Any],
    ) -> None:
        """`on_message` gets what the server sends unasked. It gives a request's result, or raises LookupError."""
        self.name, self._on_message = name, on_message
        self.ended = threading.Event()
        self._ids = itertools.count(1)
        self._replies: dict[int, dict[str, Any] | None] = {}
        self._outbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._last_words: collections.deque[bytes] = collections.deque(maxlen=8)
        # The sandbox ends with the thread that started it, so that must be one which lasts.
        threading.Thread(target=self._run, args=(words, folder, environment), daemon=True).start()

    def notify(self, method: str, params: object) -> None:
        self._send({"method": method, "params": params})

    def request(self, method: str, params: object, patience: Patience) -> Any:
        self._replies[number := next(self._ids)] = None
        self._send({"id": number, "method": method, "params": params})
        try:
            while (reply := self._replies[number]) is None:
                self.pause(patience)
        finally:
            if self._replies.pop(number) is None:
                self.notify("$/cancelRequest", {"id": number})
        if reply.get("error"):
            raise Refusal(self.name, reply["error"])
        return reply.get("result")

    def pause(self, patience: Patience) -> None:
        if self.ended.is_set():
            said = b"".join(self._last_words).decode(errors="replace").strip()[-600:]
            advice = "Check its command in lsp.servers; many need --stdio."
            raise HearthError(f"{self.name} stopped. {advice}" + f" It said: {said}" * bool(said), Code.WORKER_DIED)
        patience.pause(self.name)

    def stop(self) -> None:
        """It can write nothing that matters, so it is not asked to tidy up."""
        self._outbox.put(b"")

    def _send(self, message: dict[str, Any]) -> None:
        body = msgspec.json.encode({"jsonrpc": "2.0"} | message)
        self._outbox.put(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))

    def _run(self, words: Sequence[str], folder: Path, environment: Mapping[str, str]) -> None:
        pipe = subprocess.PIPE
        try:
            process = subprocess.Popen(
                words, cwd=folder, env=environment, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
            )
        except (OSError, ValueError) as error:
            self._last_words.append(str(error).encode())
            return self.ended.set()
        to_write: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        jobs = ((self._read, process.stdout), (self._overhear, process.stderr), (_write, process.stdin, to_write))
        threads = [threading.Thread(target=ctx[0], args=ctx[1:], daemon=True) for ctx in jobs]
        for thread in threads:
            thread.start()
        while data := self._outbox.get():  # passed on, so that a server which does not read can still be stopped
            to_write.put(data)
        to_write.put(b"")
        process.terminate()  # first, so that the subreaper can end what has left the group
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(2)
        posix.kill_group(process.pid)
        process.wait()
        threads[1].join(1)
        return self.ended.set()

    def _overhear(self, stream: IO[bytes]) -> None:
        with stream:
            while block := os.read(stream.fileno(), 4096):
                self._last_words.append(block)

    def _read(self, stream: IO[bytes]) -> None:
        size = 0
        try:
            while line := stream.readline(4096):
                if length := _LENGTH.search(line):  # whatever else a server prints is passed over
                    size = int(length[1])
                elif size > _LARGEST_MESSAGE_BYTES:
                    return self._last_words.append(b"a message of over %d MB" % (_LARGEST_MESSAGE_BYTES >> 20))
                elif size and not line.strip():
                    body, size = stream.read(size), 0
                    with contextlib.suppress(ValueError, TypeError, LookupError, AttributeError, RecursionError):
                        self._take(msgspec.json.decode(body, type=dict[str, Any]))
        finally:
            stream.close()
            self.stop()
        return None

    def _take(self, message: dict[str, Any]) -> None:
        if "method" not in message:
            if message["id"] in self._replies:
                self._replies[message["id"]] = message
            return
        try:
            outcome = {"result": self._on_message(message["method"], message.get("params"))}
        except LookupError:
            outcome = {"error": {"code": _METHOD_NOT_FOUND, "message": "Hearth does not do that."}}
        if "id" in message:
            self._send({"id": message["id"]} | outcome)


def _write(stream: IO[bytes], items: "queue.SimpleQueue[bytes]") -> None:
    with contextlib.suppress(OSError), stream:
        while data := items.get():
            stream.write(data)
            stream.flush()
