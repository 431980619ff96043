"""One process, with a time limit and bounded output. Nothing that it started outlives it."""

import contextlib
import os
import re
import selectors
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from hearth.configs import posix
from hearth.services.agent.safety.sandbox.live import Live

_KEPT_BYTES = 2**19  # of the start, and again of the end
MAX_OUTPUT_BYTES = 2**28
GAP = re.compile(r"(?m)^\[[\d,]+ bytes left out\]$")  # stands where the middle was dropped


class Ran(NamedTuple):
    status: int
    output: str  # stdout and stderr, in the order written
    stopped: str = ""  # why Hearth ended it


def timed_out(seconds: float) -> str:
    return f"was stopped after {seconds:g} s. Give it a longer timeout, or less to do"


def run_process(
    words: Sequence[str],
    folder: Path,
    environment: Mapping[str, str],
    stdin: bytes,
    seconds: float,
    check: Callable[[], None],
    live: Live | None = None,
) -> Ran:
    with tempfile.TemporaryFile() as given:
        given.write(stdin)
        given.seek(0)
        process = subprocess.Popen(
            words,
            cwd=folder,
            env=environment,
            stdin=given,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    assert process.stdout
    head, tail, total, stopped = b"", b"", 0, ""
    deadline = time.monotonic() + seconds
    with process, selectors.DefaultSelector() as waiting:
        waiting.register(process.stdout, selectors.EVENT_READ)
        try:
            if live:
                live.started(process.pid)
            while not stopped:
                check()
                ended = process.poll() is not None
                block = os.read(process.stdout.fileno(), 2**16) if waiting.select(0 if ended else 0.05) else None
                if block:
                    if live:
                        live.add(block)
                    total += len(block)
                    room = _KEPT_BYTES - len(head)
                    head, tail = head + block[:room], (tail + block[room:])[-_KEPT_BYTES:]
                elif ended:
                    break
                elif block is not None:  # it closed its output, and goes on
                    time.sleep(0.02)
                if total > MAX_OUTPUT_BYTES:
                    stopped = f"printed over {MAX_OUTPUT_BYTES >> 20} MB and was stopped. Send its output to a file"
                elif time.monotonic() > deadline:
                    stopped = timed_out(seconds)
        finally:
            process.terminate()  # first, so that the subreaper can end what has left the group
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(2)
            posix.kill_group(process.pid)
    gap = f"\n[{total - len(head) - len(tail):,} bytes left out]\n" if total > len(head) + len(tail) else ""
    return Ran(process.returncode, (head + gap.encode() + tail).decode(errors="replace"), stopped)
