"""What can be seen of a command while it runs. Any thread may look."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO, NamedTuple

import psutil

from hearth.services.lib.masking.placeholders import mask_output

_KEPT_BYTES = 2**18
_CONTEXT_BYTES = 2**14  # the lines before a secret may be all that shows it to be one, as with a private key
_LONGEST_REPORT = 4096


class Position(NamedTuple):
    offset: int = 0
    line: int = 0


class Lines(NamedTuple):
    lines: list[str]
    skipped: int  # before them
    end: Position


class Exit(NamedTuple):
    """How a command's first process ended."""

    status: int
    left: list[str]  # the programs that were still running then


class Live:
    def __init__(self) -> None:
        self.masks: Mapping[str, str] = {}
        self.printed, self.printed_at = Position(), 0.0
        self._process: psutil.Process | None = None
        self._latest = bytearray()
        self._report: BinaryIO | None = None
        self._exit: Exit | None = None
        self._lock = threading.Lock()

    def started(self, pid: int) -> None:
        self._process = psutil.Process(pid)

    def processes(self) -> list[psutil.Process]:
        """All but the outermost, which ends the others when it ends."""
        if not (outermost := self._process):
            return []
        found: list[psutil.Process] = []
        with contextlib.suppress(psutil.Error):
            found += outermost.children(recursive=True)
        for process in psutil.process_iter() if sys.platform != "linux" else ():  # where orphans leave the tree
            with contextlib.suppress(OSError):
                if os.getpgid(process.pid) == outermost.pid != process.pid and process not in found:
                    found.append(process)
        return found

    def add(self, block: bytes) -> None:
        with self._lock:
            self.printed_at = time.monotonic()
            self._latest += block
            del self._latest[:-_KEPT_BYTES]
            self.printed = Position(self.printed.offset + len(block), self.printed.line + block.count(b"\n"))

    def read(self, since: Position, most_bytes: int, *, unfinished: bool) -> Lines:
        """The newest lines, masked. With `unfinished`, also one that has no end yet."""
        with self._lock:
            data, printed = bytes(self._latest), self.printed
        dropped = printed.offset - len(data)
        end = len(data) if unfinished else data.rfind(b"\n") + 1
        if dropped + end <= since.offset:
            return Lines([], 0, since)
        # A part of a line is never masked alone, since it may begin in the middle of a secret.
        whole = (data.find(b"\n") + 1 or end) if dropped else 0
        first = max(whole, data.rfind(b"\n", 0, max(since.offset - dropped, end - most_bytes, 0)) + 1)
        start = max(whole, data.rfind(b"\n", 0, max(first - _CONTEXT_BYTES, 0)) + 1)
        text = mask_output(struck(data[start:end].decode(errors="replace"), self.masks))
        lines = text.removesuffix("\n").split("\n")[data.count(b"\n", start, first) :] if first < end else []
        skipped = printed.line - data.count(b"\n", first) - since.line
        shown = [line.rstrip("\r").rpartition("\r")[2] for line in lines]  # as a terminal leaves a progress bar
        return Lines(shown, skipped, Position(dropped + end, printed.line))

    @contextlib.contextmanager
    def reporting(self, path: Path) -> Iterator[None]:
        """The file is opened before the command starts, which could put a link in its place."""
        with path.open("x+b") as self._report:
            try:
                yield
            finally:
                self.exit()
                with self._lock:
                    self._report = None

    def exit(self) -> Exit | None:
        with self._lock:
            if self._report and not self._exit:
                report = os.pread(self._report.fileno(), _LONGEST_REPORT, 0).decode(errors="replace")
                status, *left = report.split() or [""]
                if status.isdecimal():
                    self._exit = Exit(int(status), sorted(set(left)))
            return self._exit


def struck(text: str, masks: Mapping[str, str]) -> str:
    for secret, masked in masks.items():
        text = text.replace(secret, masked)
    return text
