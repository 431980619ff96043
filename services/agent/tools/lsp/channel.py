"""One server's process, which pygls talks to. Every wait can be cancelled, and has a deadline."""

import collections
import contextlib
import io
import itertools
import logging
import os
import queue
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import pygls.io_
from cattrs.preconf.json import make_converter
from pygls.client import JsonRPCClient
from pygls.exceptions import JsonRpcException

from hearth.configs import posix
from hearth.configs.errors import Code, HearthError

_LARGEST_MESSAGE_BYTES = 2**26
logging.getLogger("pygls").setLevel(logging.CRITICAL)  # it would log whole files


class Refusal(HearthError):
    """The server answered with an error."""

    def __init__(self, name: str, error: JsonRpcException) -> None:
        super().__init__(f"{name} says: {str(error.message)[:500]}")
        self.number = error.code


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


class _Pipes:
    """What pygls reads and writes. A write never blocks, so that a server which does not read can still be stopped."""

    def __init__(self) -> None:
        self.outbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self.stdout: IO[bytes] = io.BytesIO()

    def write(self, data: bytes) -> None:
        self.outbox.put(data)

    def close(self) -> None:
        self.outbox.put(b"")

    def readline(self) -> bytes:
        return self.stdout.readline(4096)

    def read(self, n: int) -> bytes:
        return self.stdout.read(n) if n <= _LARGEST_MESSAGE_BYTES else b""


class Channel:
    def __init__(
        self,
        name: str,
        words: Sequence[str],
        folder: Path,
        environment: Mapping[str, str],
        handlers: Mapping[str, Callable[[Any], Any]],
    ) -> None:
        """`handlers` get, by method, the params of what the server sends unasked."""
        self.name = name
        self.ended, self._stopping = threading.Event(), threading.Event()
        # With this converter, messages stay plain JSON. The typed ones refuse what real servers send.
        self._protocol = JsonRPCClient(converter_factory=make_converter).protocol
        for method, handler in handlers.items():
            self._protocol.fm.feature(method)(lambda params, handler=handler: handler(params))
        self._pipes = _Pipes()
        self._protocol.set_writer(self._pipes)
        self._ids = itertools.count(1)
        self._last_words: collections.deque[bytes] = collections.deque(maxlen=8)
        # The sandbox ends with the thread that started it, so that must be one which lasts.
        threading.Thread(target=self._run, args=(words, folder, environment), daemon=True).start()

    def notify(self, method: str, params: object) -> None:
        self._protocol.notify(method, params)

    def request(self, method: str, params: object, patience: Patience) -> Any:
        reply = self._protocol.send_request(method, params, msg_id=(number := next(self._ids)))
        try:
            while not reply.done():
                self.pause(patience)
            return reply.result()
        except JsonRpcException as error:
            raise Refusal(self.name, error) from None
        finally:
            if not reply.done():
                self.notify("$/cancelRequest", {"id": number})

    def pause(self, patience: Patience) -> None:
        if self.ended.is_set():
            said = b"".join(self._last_words).decode(errors="replace").strip()[-600:]
            advice = "Check its command in lsp.servers; many need --stdio."
            raise HearthError(
                f"{self.name} stopped. {advice}" + (f" It said: {said}" if said else ""), Code.WORKER_DIED
            )
        patience.pause(self.name)

    def stop(self) -> None:
        """It can write nothing that matters, so it is not asked to tidy up."""
        self._stopping.set()

    def _run(self, words: Sequence[str], folder: Path, environment: Mapping[str, str]) -> None:
        pipe = subprocess.PIPE
        try:
            process = subprocess.Popen(
                words, cwd=folder, env=environment, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
            )
        except (OSError, ValueError) as error:
            self._last_words.append(str(error).encode())
            return self.ended.set()
        assert process.stdout
        self._pipes.stdout = process.stdout
        jobs = ((self._read,), (self._overhear, process.stderr), (_write, process.stdin, self._pipes.outbox))
        threads = [threading.Thread(target=job[0], args=job[1:], daemon=True) for job in jobs]
        for thread in threads:
            thread.start()
        self._stopping.wait()
        self._pipes.close()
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

    def _read(self) -> None:
        try:
            with self._pipes.stdout:
                pygls.io_.run(self._stopping, self._pipes, self._protocol)
        finally:
            self.stop()


def _write(stream: IO[bytes], items: "queue.SimpleQueue[bytes]") -> None:
    with contextlib.suppress(OSError), stream:
        while data := items.get():
            stream.write(data)
            stream.flush()
