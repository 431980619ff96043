"""A command that goes on in the background. It has a thread, and ends with its front or with this process."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable

import psutil

from hearth.bus.messages.tools import JobInfo
from hearth.configs.errors import Code, HearthError, explain
from hearth.services.agent.safety.sandbox.live import Live, Position
from hearth.services.agent.safety.sandbox.ports import ports_of
from hearth.services.agent.safety.sandbox.runner import Command, Result, Runner
from hearth.services.lib.redact import redact

log = logging.getLogger(__name__)
_GRACE_SECONDS = 2.0  # between SIGTERM and SIGKILL
_LOOK_SECONDS = 0.5
_LAST_LINES, _LAST_BYTES, _LONGEST_BRIEF = 20, 4000, 120


class Job:
    def __init__(
        self, runner: Runner, command: Command, shown: str, folder: str, front: int | None, on_end: Callable[[], object]
    ) -> None:
        """It starts at once, and ends when the process `front` does."""
        self.id, self.command, self.shown, self.folder = 0, command, redact(shown), folder
        self._on_end, self._hidden = on_end, runner.hidden_files()
        self.live, self.ended = Live(), threading.Event()
        self.result: Result | None = None
        self.error: HearthError | None = None
        self.stopping, self.reason = False, ""
        self.read_to = Position()  # by the model
        self.end_told = False
        self._began = self._looked = self._until = time.monotonic()
        self._killed_at: float | None = None
        self._front = _process(front) if front else None
        # The kernel ends a sandbox with the thread that started it.
        threading.Thread(target=self._run, args=(runner.checked_by(self._check),), daemon=True).start()

    @property
    def running(self) -> bool:
        return not self.ended.is_set()

    @property
    def has_network(self) -> bool:
        return self.command.network or not self.command.confined or self._hidden is None

    @property
    def brief(self) -> str:
        return " ".join(self.shown.split())[:_LONGEST_BRIEF]

    @property
    def is_quiet(self) -> bool:
        """Whether a line without an end is all that it means to print, and so is no half of a secret."""
        return not self.running or time.monotonic() > self.live.printed_at + _LOOK_SECONDS

    def ports(self) -> list[int]:
        return ports_of(self.live.processes()) if self.running else []

    def stop(self) -> None:
        """It returns at once. `ended` follows within a few seconds."""
        if self.running:
            self.stopping = True

    def stop_if_exposed(self, runner: Runner) -> bool:
        """A mount hides the file that was there at the start, and not one that is made or saved in its place."""
        now = runner.hidden_files()
        if self._hidden is None or now is None or not self.command.confined or now <= self._hidden:
            return False
        self.live.masks = {**runner.masks(), **self.live.masks}
        if self.running:
            self.reason = f"The sandbox could not hide the new {min(now - self._hidden)[0]} from it. Start it again."
        self.stop()
        return True

    def info(self) -> JobInfo:
        running, last = self.running, self.live.read(Position(), _LAST_BYTES, unfinished=self.is_quiet)
        status = self.result.ran.status if self.result and not self.stopping else None
        seconds = round((time.monotonic() if running else self._until) - self._began, 1)
        output = "\n".join(last.lines[-_LAST_LINES:])[-_LAST_BYTES:]
        return JobInfo(
            self.id, self.shown, self.folder, running, status, seconds, self.ports(), self.has_network, output
        )

    def _run(self, runner: Runner) -> None:
        try:
            self.result = runner.run(self.command, self.live)
        except Exception as error:
            if not (known := explain(error)):
                log.exception("A job failed")
            self.error = known or HearthError("The job hit a bug. See `hearth logs agent`.", Code.INTERNAL)
        finally:
            self._until = time.monotonic()
            self.command = self.command._replace(loopback=None)
            self.ended.set()
            self._on_end()

    def _check(self) -> None:
        now = time.monotonic()
        if self._front and now > self._looked + _LOOK_SECONDS:
            self._looked = now
            if not _is_alive(self._front):
                self.stop()
        if self.stopping and self._killed_at is None:
            processes = self.live.processes()
            self._killed_at = now + _GRACE_SECONDS if processes else now
            for process in processes:
                with contextlib.suppress(psutil.Error):
                    process.terminate()
        if self._killed_at is not None and now >= self._killed_at:
            raise HearthError("The job was stopped.", Code.CANCELLED)


def _process(pid: int) -> psutil.Process:
    try:
        return psutil.Process(pid)
    except psutil.Error:
        raise HearthError("The program that asked for this job has ended, or is in another container.") from None


def _is_alive(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
