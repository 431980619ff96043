"""The one error type that reaches users. It keeps its code when it crosses the bus."""

import difflib
import errno
import re
import sys
from collections.abc import Iterable
from enum import StrEnum


class Code(StrEnum):
    FAILED = "failed"
    USAGE = "usage"
    INTERNAL = "internal"
    DISK_FULL = "disk_full"
    # The bus
    MALFORMED = "malformed"
    TOO_LARGE = "too_large"
    UNAUTHORIZED = "unauthorized"
    VERSION = "version"
    UNKNOWN_METHOD = "unknown_method"
    BUSY = "busy"
    CANCELLED = "cancelled"
    DEADLINE = "deadline"
    SLOW_READER = "slow_reader"
    STUCK = "stuck"
    WORKER_DIED = "worker_died"
    UNAVAILABLE = "unavailable"
    DISCONNECTED = "disconnected"
    UNANSWERED = "unanswered"
    # Models
    NO_MODEL = "no_model"
    BAD_MODEL = "bad_model"
    CONTEXT_FULL = "context_full"
    NETWORK = "network"
    REFUSED = "refused"
    OFFLINE = "offline"
    NO_MEMORY = "no_memory"
    # Providers
    UNREACHABLE = "unreachable"
    BAD_KEY = "bad_key"
    RATE_LIMITED = "rate_limited"
    SERVER_FAILED = "server_failed"
    CUT_SHORT = "cut_short"
    OVER_BUDGET = "over_budget"
    # Tools
    BLOCKED = "blocked"
    DECLINED = "declined"
    # The index
    NOT_INDEXED = "not_indexed"
    DAMAGED = "damaged"


class HearthError(Exception):
    """A failure whose message names the cause and the fix."""

    def __init__(self, message: str, code: str = Code.FAILED) -> None:
        super().__init__(message)
        self.code = code


class UsageError(HearthError):
    """Wrong arguments or settings."""

    def __init__(self, message: str) -> None:
        super().__init__(message, Code.USAGE)


def disk_full(place: object) -> HearthError:
    return HearthError(f"The disk is full, so Hearth could not write {place}. Free some space.", Code.DISK_FULL)


def refuse_windows() -> None:
    """Call it before importing anything that needs POSIX."""
    if sys.platform in ("win32", "cygwin", "msys"):
        raise HearthError(
            "Hearth does not run on native Windows. Use WSL2: run `wsl --install`, and install Hearth inside it."
        )


def explain(error: BaseException) -> HearthError | None:
    """The user's view of an expected failure, or None for a bug."""
    if isinstance(error, HearthError):
        return error
    if not isinstance(error, OSError):
        return None
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return disk_full(error.filename or "its files")
    if error.filename and error.errno in (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR, errno.EEXIST):
        return HearthError(
            f"Cannot use {error.filename}: {error.strerror}. "
            "Fix that, or point HEARTH_HOME and HEARTH_MODELS at folders that you can write to."
        )
    return None


def nearest(word: str, choices: Iterable[str], cutoff: float = 0.0) -> str | None:
    """The choice that `word` was most likely meant to be."""
    return next(iter(difflib.get_close_matches(word, list(choices), 1, cutoff)), None)


def wrong_field(error: Exception) -> str:
    """What msgspec says of a request's fields, with the commonest mistakes in plain words."""
    said = str(error)[:300]
    if empty := re.fullmatch(r"Expected `\w+` of length >= 1 - at `\$\.(.+)`", said):
        return f"{empty[1]} is empty"
    if missing := re.fullmatch(r"Object missing required field `(.+)`", said):
        return f"{missing[1]} is missing"
    return said
