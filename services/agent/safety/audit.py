"""The audit log: one JSON object a line, changed only by `forget`. The oldest lines make way, a file at a time."""

import hashlib
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from hearth.configs.paths import Home
from hearth.services.lib.disk import append_rotating, rewrite_rotating
from hearth.services.lib.tombstones import FORGOTTEN, Tombstone

FILE_BYTES = 8 * 2**20
OLDER_FILES = 3
# These hold no words of the user's.
_KEPT = frozenset("time event workspace turn call tool by result code sandbox kind before after".split())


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


def erase_from(home: Home, waiting: Sequence[Tombstone]) -> None:
    """Each line stays, and shows that something ran and who allowed it. Only the forgotten texts go."""

    def rewritten(line: bytes) -> bytes:
        try:
            entry = msgspec.json.decode(line, type=dict[str, object])
            at = datetime.fromisoformat(str(entry["time"])).timestamp()
        except (ValueError, KeyError):
            return b"" if is_forgotten(line.decode(errors="replace"), 0) else line
        return msgspec.json.encode(_without(entry, lambda text: is_forgotten(text, at))) + b"\n"

    def is_forgotten(text: str, at: float) -> bool:
        return any(
            one.purge
            or one.everywhere.found_in(text)
            or (any(first <= at <= last for first, last in one.periods) and one.echoes.found_in(text))
            for one in waiting
        )

    if waiting:
        rewrite_rotating(audit_file(home), rewritten, OLDER_FILES)


def _without(value: object, is_forgotten: Callable[[str], bool]) -> object:
    if isinstance(value, dict):
        return {key: one if key in _KEPT else _without(one, is_forgotten) for key, one in value.items()}
    if isinstance(value, list):
        return [_without(one, is_forgotten) for one in value]
    return FORGOTTEN if isinstance(value, str) and value and is_forgotten(value) else value
