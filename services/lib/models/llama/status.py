"""The folder in which llama.cpp is fetched and compiled, and how far that has come, for every terminal to read."""

import time
from pathlib import Path

import msgspec


class Status(msgspec.Struct, frozen=True):
    stage: str
    done: int = 0
    total: int = 0  # bytes, or steps while compiling; 0 where it is not known
    ends: float | None = None  # while compiling, when that is expected to end
    notes: tuple[str, ...] = ()  # all that the user has been told so far

    @property
    def seconds_left(self) -> int | None:
        return None if self.ends is None else max(0, round(self.ends - time.time()))


def build_folder() -> Path:
    """Like pip's cache, it belongs to no home: every home and clone of this user's shares it."""
    from platformdirs import user_cache_path

    return user_cache_path("hearth-build", appauthor=False)


def log_file() -> Path:
    return build_folder() / "install.log"


def read() -> Status | None:
    try:
        return msgspec.json.decode((build_folder() / "status.json").read_bytes(), type=Status)
    except (OSError, msgspec.DecodeError):
        return None


class Reporter:
    """Only the holder of the folder's lock has one."""

    def __init__(self) -> None:
        self._file = build_folder() / "status.json"
        self._notes: tuple[str, ...] = ()

    def __call__(self, stage: str, done: int = 0, total: int = 0, ends: float | None = None) -> None:
        draft = self._file.with_suffix(".part")
        draft.write_bytes(msgspec.json.encode(Status(stage, done, total, ends, self._notes)))
        draft.replace(self._file)

    def note(self, text: str) -> None:
        self._notes += (text,)
        self("Preparing")

    def close(self) -> None:
        self._file.unlink(missing_ok=True)
