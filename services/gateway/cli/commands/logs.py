"""`hearth logs`. It reads the files, so it works when nothing else does."""

import argparse
import time
from pathlib import Path

from hearth.bus.messages.supervisor import SERVICES, SUPERVISOR
from hearth.configs.paths import find_home
from hearth.services.gateway.cli.commands.daemon import known_service
from hearth.services.gateway.console import terminal

_LOGS = (SUPERVISOR, "gateway", *SERVICES)
_FOLLOW_SECONDS = 0.25


class _Tail:
    """The lines of a log that have not been read yet, across rotations."""

    def __init__(self, path: Path) -> None:
        self.name = path.stem
        self._path = path
        self._inode = self._offset = 0

    def read(self) -> list[str]:
        try:
            inode = self._path.stat().st_ino
        except FileNotFoundError:
            return []
        rotated = []
        if inode != self._inode:
            rotated = self._rest_of(Path(f"{self._path}.1"))
            self._inode, self._offset = inode, 0
        return rotated + self._rest_of(self._path)

    def _rest_of(self, path: Path) -> list[str]:
        try:
            with path.open("rb") as file:
                file.seek(self._offset)
                data = file.read()
        except FileNotFoundError:
            return []
        whole = data[: data.rfind(b"\n") + 1]
        self._offset += len(whole)
        return whole.decode(errors="replace").splitlines()


def _merged(tails: list[_Tail]) -> list[tuple[str, str]]:
    entries = []
    for tail in tails:
        stamp = ""
        for line in tail.read():
            # A traceback's lines have no time of their own, and a log keeps its order if the clock was set back.
            stamp = max(stamp, line[:23]) if line[:4].isdigit() else stamp
            entries.append((stamp, tail.name, line))
    return [(name, line) for _, name, line in sorted(entries, key=lambda entry: entry[0])]


def logs(arguments: argparse.Namespace) -> None:
    names = (known_service(arguments.service, _LOGS),) if arguments.service else _LOGS
    tails = [_Tail(find_home().logs / f"{name}.log") for name in names]
    entries = _merged(tails)[-arguments.lines :] if arguments.lines > 0 else _merged(tails)[:0]
    if not entries and not arguments.follow and not arguments.json:
        terminal.notice("Nothing has been logged yet.")
    while True:
        if not arguments.json:
            for name, line in entries:
                terminal.result(line if arguments.service else f"{name:10} {line}")
        elif entries or not arguments.follow:
            terminal.result_json({"lines": [{"service": name, "text": line} for name, line in entries]})
        if not arguments.follow:
            return
        time.sleep(_FOLLOW_SECONDS)
        entries = _merged(tails)
