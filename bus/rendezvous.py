"""How a client finds its home's supervisor: a lock that proves it is alive, and a file that says where it is."""

from pathlib import Path
from typing import Any

import msgspec

from hearth.configs import posix
from hearth.configs.paths import Home

ALREADY_RUNNING = "A supervisor is already running for this home. Stop it with `hearth down`."


class Launch(msgspec.Struct, frozen=True):
    """All that a supervisor is told by whoever starts it. It reads the user's settings file itself."""

    home: Home
    given: dict[str, Any]  # its settings from the starter's variables and flags


class Endpoint(msgspec.Struct, frozen=True):
    address: str
    token: str
    pid: int
    tier: str


def lock_file(home: Home) -> Path:
    return home.run / "supervisor.lock"


def endpoint_file(home: Home) -> Path:
    return home.run / "endpoint.json"


def is_running(home: Home) -> bool:
    return posix.is_locked(lock_file(home))


def read_endpoint(home: Home) -> Endpoint | None:
    """Where the supervisor listens; None if none is running, or it is not listening yet."""
    if not is_running(home):
        return None
    try:
        return msgspec.json.decode(endpoint_file(home).read_bytes(), type=Endpoint)
    except (FileNotFoundError, msgspec.DecodeError):
        return None
