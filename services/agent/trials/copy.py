"""Commands in a copy of the workspace, in the sandbox. They can write anything there, so no link in it is followed."""

import os
import shutil
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from msgspec.structs import replace

from hearth.bus.contract import Context
from hearth.configs.errors import HearthError
from hearth.configs.paths import Home
from hearth.services.agent.safety.paths import Paths, real
from hearth.services.agent.safety.rules import Rules
from hearth.services.agent.safety.sandbox.environment import command_environment
from hearth.services.agent.safety.sandbox.process import Ran
from hearth.services.agent.safety.sandbox.runner import Command, Runner
from hearth.services.agent.trials import scratch
from hearth.services.lib.masking.placeholders import mask_output

_LARGEST_READ_BYTES = 2**28


class Copy:
    def __init__(self, folder: Path, context: Context, paths: Paths, check: Callable[[], None]) -> None:
        """`folder` is a new one, which the caller deletes."""
        self.original, self.root = paths.workspace, folder / "copy" / paths.workspace.name
        self.outside = folder / "outside"  # commands may write here too
        self._linked = scratch.copy_workspace(paths, self.root, context.settings.watch.copy_megabytes, check)
        self.outside.mkdir()
        tools = context.settings.tools
        tools = replace(
            tools,
            sandbox_readable=(*tools.sandbox_readable, *map(str, self._linked)),
            sandbox_writable=(*tools.sandbox_writable, str(self.outside)),
        )
        self._context = replace(context, settings=replace(context.settings, tools=tools))
        self._time = int(time.time()) - 2**24
        self._stamps: dict[str, tuple[int, int] | None] = {}

    def open(
        self,
        command: str,
        folder: str,
        home: Home,
        rules: Rules,
        check: Callable[[], None],
        variables: Mapping[str, str],
    ) -> Runner:
        """Make it ready for this command, with the files that it now has."""
        paths = Paths(replace(self._context, workspace=str(self.root)), home, rules)
        self.runner = runner = Runner(self._context, home, paths, check, self.root / folder)
        environment = command_environment(self._context, self.original, self.original / folder) | dict(variables)
        runner.environment |= scratch.variables_for(command, environment, self.original, self.root, self._linked)
        runner.environment.pop("PYTHONDONTWRITEBYTECODE", None)
        self._stamps = {entry.name: self._stamp(entry.name) for entry in runner.entries if entry.kind == "file"}
        return runner

    def run(
        self, command: str, folder: str, seconds: float, check: Callable[[], None], variables: Mapping[str, str]
    ) -> Ran:
        """The output is whole, and reads as if it came from the workspace."""
        runner = self.runner.checked_by(check)
        runner.environment = runner.environment | dict(variables)
        shell = "bash" if shutil.which("bash", path=runner.environment["PATH"]) else "/bin/sh"
        words = [shell, "-c", scratch.moved(command, self.original, self.root)]
        ran = runner.run(Command(words, self.root / folder, seconds)).ran
        return ran._replace(output=mask_output(ran.output.replace(str(self.root), str(self.original))))

    def write(self, name: str, data: bytes) -> None:
        write_anew(self.root / name, data, (self.original / name).stat().st_mode)
        if name.endswith(".py"):
            now = self.next_time()
            os.utime(self.root / name, (now, now))

    def next_time(self, reserved: int = 0) -> int:
        """For a Python file, whose compiled form is taken for current if the size and the second are the same."""
        self._time += 1 + reserved
        return self._time - reserved

    def restore(self) -> None:
        """Put back each file that was changed, also by a test that ran with a wrong patch."""
        for name, stamp in self._stamps.items():
            if self._stamp(name) != stamp and real(self.original / name) == self.original / name:
                self.write(name, (self.original / name).read_bytes())
                self._stamps[name] = self._stamp(name)

    def _stamp(self, name: str) -> tuple[int, int] | None:
        try:
            status = os.lstat(self.root / name)
        except OSError:
            return None
        return status.st_ctime_ns, status.st_size


def write_anew(path: Path, data: bytes, mode: int = 0o600) -> None:
    if real(path.parent) != path.parent:
        raise HearthError(f"The tests put a link in the place of the folder {path.parent.name}.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_bytes(data)
    path.chmod(mode & 0o777)


def read_output(path: Path) -> bytes:
    """A file that a command was to write. Empty if it is missing, too large, or no plain file."""
    is_plain = real(path) == path and path.is_file() and path.stat().st_size <= _LARGEST_READ_BYTES
    return path.read_bytes() if is_plain else b""
