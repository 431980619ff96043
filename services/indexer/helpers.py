"""Child processes for bulk work. They exit when it is done, so the indexer's resting size stays small."""

import contextlib
import gc
import importlib
import queue
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import IO, Any, TypeVar, get_type_hints

import msgspec

from hearth.configs import hardware, posix
from hearth.configs.errors import Code, HearthError

J = TypeVar("J")
R = TypeVar("R")
_MOST_HELPERS = 8
_JOB_SECONDS = 120.0
_LOOK_SECONDS = 2.0
# How many results may wait for the writer, per helper.
_AHEAD = 4


def _write(stream: IO[bytes], value: object) -> None:
    data = msgspec.msgpack.encode(value)
    stream.write(len(data).to_bytes(4) + data)
    stream.flush()


def _read(stream: IO[bytes], kind: Any) -> Any:
    size = int.from_bytes(stream.read(4))
    data = stream.read(size)
    if not size or len(data) < size:
        raise EOFError
    return msgspec.msgpack.decode(data, type=kind)


class Helpers:
    """Each is started when it is first needed, and serves until `close`."""

    def __init__(self) -> None:
        self._count = min(hardware.physical_cores(), _MOST_HELPERS)
        self._started: list[subprocess.Popen[bytes]] = []
        self._idle: queue.LifoQueue[subprocess.Popen[bytes] | None] = queue.LifoQueue()
        self._closing = threading.Event()
        self._threads = ThreadPoolExecutor(self._count, "helper")
        for _ in range(self._count):
            self._idle.put(None)

    def map(self, work: Callable[[J], R], jobs: Sequence[J], on_crash: Callable[[J], R] | None = None) -> Iterator[R]:
        """`map(work, jobs)` across the cores. If a job kills its helper twice, `on_crash` stands in for its result."""
        window = self._count * _AHEAD
        pending = [self._threads.submit(self._run, work, job, on_crash) for job in jobs[:window]]
        for number in range(len(jobs)):
            if number + window < len(jobs):
                pending.append(self._threads.submit(self._run, work, jobs[number + window], on_crash))
            frozen: set[int] = set()
            while not wait(pending[:1], _LOOK_SECONDS).done:
                frozen = _kill_frozen(self._started, frozen)
            yield pending.pop(0).result()

    def close(self) -> None:
        self._closing.set()
        for helper in self._started:
            helper.kill()
        self._threads.shutdown(cancel_futures=True)
        for helper in self._started:
            helper.kill()
            with contextlib.suppress(BrokenPipeError), helper:
                pass  # closes its pipes and collects it

    def _run(self, work: Callable[[J], R], job: J, on_crash: Callable[[J], R] | None) -> R:
        helper = self._idle.get()
        try:
            for _ in range(2):
                if self._closing.is_set():
                    raise HearthError("Indexing was stopped.", Code.CANCELLED)
                if helper is None:
                    command = [sys.executable, "-P", "-m", __name__]
                    helper = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
                    self._started.append(helper)
                assert helper.stdin
                assert helper.stdout
                try:
                    _write(helper.stdin, (work.__module__, work.__name__, job))
                    result: R = _read(helper.stdout, get_type_hints(work)["return"])
                    return result
                except (EOFError, BrokenPipeError):
                    helper = None
            if on_crash is None or self._closing.is_set():
                advice = "Try again; `hearth logs indexer` may say why."
                raise HearthError(f"One of the indexer's helper processes died. {advice}", Code.WORKER_DIED)
            return on_crash(job)
        finally:
            self._idle.put(helper)


def _kill_frozen(helpers: list[subprocess.Popen[bytes]], at_last_look: set[int]) -> set[int]:
    """A frozen helper uses no processor time, so its own timer never ends it. Returns those that are frozen now."""
    import psutil

    frozen = set()
    for helper in [helper for helper in helpers if helper.poll() is None]:
        with contextlib.suppress(psutil.Error):
            if psutil.Process(helper.pid).status() == psutil.STATUS_STOPPED:
                frozen.add(helper.pid)
                if helper.pid in at_last_look:
                    helper.kill()
    return frozen


def _serve() -> None:
    posix.die_with_parent()
    posix.lower_priority()
    # The work makes millions of small lists and few cycles, so those are looked for only between jobs.
    gc.disable()
    with contextlib.suppress(EOFError, BrokenPipeError):
        while True:
            module, name, encoded = _read(sys.stdin.buffer, tuple[str, str, msgspec.Raw])
            work = getattr(importlib.import_module(module), name)
            job = msgspec.msgpack.decode(encoded, type=next(iter(get_type_hints(work).values())))
            posix.die_after_computing(_JOB_SECONDS)  # ends a parser that never would
            _write(sys.stdout.buffer, work(job))
            gc.collect(0)


if __name__ == "__main__":
    _serve()
