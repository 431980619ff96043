"""What the user typed before. `hearth memory forget` and `purge` scrub the same file."""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path

from prompt_toolkit.history import FileHistory

from hearth.configs.paths import Home, private_folder
from hearth.configs.textfile import write_atomically
from hearth.services.lib.redact import redact

MOST_BYTES = 256 * 1024
_LONGEST_ENTRY = 20_000


class History(FileHistory):
    """No secret reaches the file, and a file that cannot be used costs only the history."""

    def __init__(self, home: Home) -> None:
        self._path = Path(home.data, "history")
        super().__init__(self._path)

    def load_history_strings(self) -> Iterable[str]:
        try:
            self._trim()
            return super().load_history_strings()
        except OSError:
            return []

    def store_string(self, string: str) -> None:
        if len(string) <= _LONGEST_ENTRY:
            with contextlib.suppress(OSError):
                private_folder(self._path.parent)
                os.close(os.open(self._path, os.O_CREAT | os.O_WRONLY, 0o600))
                super().store_string(redact(string))
                self._trim()

    def _trim(self) -> None:
        if self._path.stat().st_size > MOST_BYTES:
            newer_half = self._path.read_bytes()[-MOST_BYTES // 2 :]
            write_atomically(self._path, newer_half[max(0, newer_half.find(b"\n# ")) :])
