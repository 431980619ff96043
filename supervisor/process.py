"""One run of a worker: the operating system's process and its output."""

import asyncio
import contextlib
import logging
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import NamedTuple

import msgspec
import psutil

from hearth.bus.frames import Ticket
from hearth.configs import posix
from hearth.supervisor.table import Row

_LONGEST_LINE = 8192
# Any worker can be started again, which is not so of the supervisor or of the user's own programs.
_KILL_ME_FIRST = 500
# glibc would give each thread a heap of its own, and each would keep what it had once needed.
_FEW_HEAPS = {"MALLOC_ARENA_MAX": "2"}


class Usage(NamedTuple):
    own: int = 0  # bytes that only its exit gives back
    mapped: int = 0  # bytes of files, such as libraries and a model's weights
    cpu_seconds: float = 0.0


class Process:
    def __init__(self, row: Row, ticket: Ticket, log: logging.Handler, on_exit: Callable[[int], None]) -> None:
        self.identity = ticket.identity.encode()
        self.last_line = ""
        self._log = log
        self._popen = subprocess.Popen(
            [sys.executable, "-P", "-u", "-m", row.module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | _FEW_HEAPS | row.environment,
            # Its own group, to be killed whole; but the same session, within which Linux compares nice values.
            process_group=0,
        )
        self.pid = self._popen.pid
        self._facts = psutil.Process(self.pid)
        posix.offer_to_kernel(self.pid, _KILL_ME_FIRST)
        assert self._popen.stdin
        # The pipe stays open: its closing tells the worker that the supervisor is gone.
        with contextlib.suppress(BrokenPipeError):
            os.write(self._popen.stdin.fileno(), msgspec.json.encode(ticket) + b"\n")
        threading.Thread(target=self._attend, args=(asyncio.get_running_loop(), on_exit), daemon=True).start()

    def kill(self) -> None:
        posix.kill_group(self.pid)

    def is_frozen(self) -> bool:
        try:
            return self._facts.status() == psutil.STATUS_STOPPED
        except psutil.Error:
            return False

    def usage(self) -> Usage:
        try:
            memory, times = self._facts.memory_info(), self._facts.cpu_times()
        except psutil.Error:
            return Usage()
        mapped = getattr(memory, "shared", 0)
        return Usage(memory.rss - mapped, mapped, times.user + times.system + times.children_user)

    def _attend(self, loop: asyncio.AbstractEventLoop, on_exit: Callable[[int], None]) -> None:
        copier = threading.Thread(target=self._copy_output, daemon=True)
        copier.start()
        status = self._popen.wait()
        self.kill()  # its children
        copier.join(0.2)
        assert self._popen.stdin
        self._popen.stdin.close()
        loop.call_soon_threadsafe(on_exit, status)

    def _copy_output(self) -> None:
        assert self._popen.stdout
        with self._popen.stdout as output:
            while data := output.readline(_LONGEST_LINE):
                if line := data.decode(errors="replace").rstrip():
                    self.last_line = line
                    self._log.handle(logging.makeLogRecord({"msg": line}))
