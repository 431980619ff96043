"""A command's hold on the installer, which works in a process of its own while the command downloads a model."""

import importlib
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

from hearth.configs import posix
from hearth.configs.errors import Code
from hearth.services.lib.models.llama import NAME, NotInstalled, status
from hearth.services.lib.models.llama.status import Status

_POLL_SECONDS = 0.2


class Installation:
    """Closing it stops the installer. While another terminal's is at work, `show` gets that one's progress."""

    def __init__(self, index: str, show: Callable[[Status], None], *, again: bool = False) -> None:
        self._show = show
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        command = [sys.executable, "-P", "-m", str(__package__), index, *(["--again"] if again else [])]
        # In a group of its own, so that it hears of Ctrl-C only through `close`, and stops its compilers itself.
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=self._output, stderr=subprocess.STDOUT, process_group=0
        )
        self._is_done, self._next_poll = False, 0.0
        self._status = Status("Preparing")

    def poll(self) -> None:
        """Show the progress, or raise the installer's error. It is cheap enough for each block of a download."""
        if self._is_done or time.monotonic() < self._next_poll:
            return
        self._next_poll = time.monotonic() + _POLL_SECONDS
        if self._process.poll() is None:
            self._status = status.read() or self._status
            self._show(self._status)
        elif self._process.returncode:
            raise self._failure()
        else:
            importlib.invalidate_caches()
            self._is_done = True
            self._show(Status("Installed"))

    def wait(self) -> None:
        while not self._is_done:
            time.sleep(max(0.0, self._next_poll - time.monotonic()))
            self.poll()

    def close(self) -> None:
        self._process.communicate()
        self._output.close()

    def _failure(self) -> NotInstalled:
        self._output.seek(0)
        last_line = self._output.read().decode(errors="replace").strip().rpartition("\n")[2]
        code, _, message = last_line.partition(" ")
        if code in list(Code):
            return NotInstalled(message, code)
        ending = posix.describe_exit(self._process.returncode)
        return NotInstalled(f"The installer of {NAME} {ending}. Try again. {last_line}".strip())
