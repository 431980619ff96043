"""Child processes for bulk work. They exit when it is done, so the indexer's resting size stays small."""

import contextlib
import gc
import importlib
import queue
import subprocess
import sys
import threading
from collections.abc import Callable, Generator, Sequence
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


def in_helpers(work: Callable[[J], R], jobs: Sequence[J], on_crash: Callable[[J], R] | None = None) -> Generator[R]:
    """`map(work, jobs)` across the cores. If a job kills its helper twice, `on_crash` stands in for its result."""
    count = min(hardware.physical_cores(), _MOST_HELPERS, len(jobs))
    result_type = get_type_hints(work)["return"]
    command = [sys.executable, "-P", "-m", __name__, work.__module__, work.__name__]
    started: list[subprocess.Popen[bytes]] = []
    idle: queue.SimpleQueue[subprocess.Popen[bytes] | None] = queue.SimpleQueue()
    closing = threading.Event()

    def run(job: J) -> R:
        helper = idle.get()
        try:
            for _ in range(2):
                if closing.is_set():
                    break
                if helper is None:
                    helper = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
                    started.append(helper)
                assert helper.stdin
                assert helper.stdout
                try:
                    _write(helper.stdin, job)
                    result: R = _read(helper.stdout, result_type)
                    return result
                except (EOFError, BrokenPipeError):
                    helper = None
            if on_crash is None:
                advice = "Try again; `hearth logs indexer` may say why."
                raise HearthError(f"One of the indexer's helper processes died. {advice}", Code.WORKER_DIED)
            return on_crash(job)
        finally:
            idle.put(helper)

    for _ in range(count):
        idle.put(None)
    threads = ThreadPoolExecutor(max(count, 1), "helper")
    try:
        window = count * _AHEAD
        pending = [threads.submit(run, job) for job in jobs[:window]]
        for number in range(len(jobs)):
            if number + window < len(jobs):
                pending.append(threads.submit(run, jobs[number + window]))
            frozen: set[int] = set()
            while not wait(pending[:1], _LOOK_SECONDS).done:
                frozen = _kill_frozen(started, frozen)
            yield pending.pop(0).result()
    finally:
        closing.set()
        for helper in started:
            helper.kill()
        threads.shutdown(cancel_futures=True)
        for helper in started:
            helper.kill()
            with contextlib.suppress(BrokenPipeError), helper:
                pass  # closes its pipes and collects it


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


def _serve(module: str, name: str) -> None:
    posix.die_with_parent()
    posix.lower_priority()
    # The work makes millions of small lists and few cycles, so those are looked for only between jobs.
    gc.disable()
    work = getattr(importlib.import_module(module), name)
    job_type = next(iter(get_type_hints(work).values()))
    with contextlib.suppress(EOFError, BrokenPipeError):
        while True:
            job = _read(sys.stdin.buffer, job_type)
            posix.die_after_computing(_JOB_SECONDS)  # ends a parser that never would
            _write(sys.stdout.buffer, work(job))
            gc.collect(0)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
