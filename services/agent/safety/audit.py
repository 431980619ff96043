"""The audit log: one JSON object a line, only ever appended to. The oldest lines make way, a file at a time."""

import hashlib
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from hearth.configs.paths import Home
from hearth.services.lib.disk import append_rotating

FILE_BYTES = 8 * 2**20
OLDER_FILES = 3


def audit_file(home: Home) -> Path:
    return Path(home.data, "audit.jsonl")


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class Audit:
    def __init__(self, home: Home, workspace: str, turn: str) -> None:
        self._path = audit_file(home)
        self._about = {"workspace": workspace, "turn": turn}

    def record(self, event: str, **details: object) -> None:
        """Raises if the line cannot be kept, so that what cannot be recorded is not done."""
        entry = {"time": datetime.now(UTC).isoformat(timespec="milliseconds"), "event": event, **self._about, **details}
        append_rotating(self._path, msgspec.json.encode(entry) + b"\n", FILE_BYTES, OLDER_FILES)
