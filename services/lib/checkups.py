"""A service's part in `hearth doctor` and `hearth repair`.

It is the module `checkup` in the service's folder, run as a process of its own with no supervisor. It reads an Order
from stdin and writes a Finding to each line of stdout, so a crash in a native library costs only its later findings.
"""

import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal

import msgspec

from hearth.bus.contract import Context
from hearth.configs.errors import HearthError, explain
from hearth.configs.paths import Home
from hearth.services.lib.salvage import Format, damage_in, damaged_copies, salvage


class Finding(msgspec.Struct, frozen=True):
    name: str
    status: Literal["ok", "warning", "failed", "repaired"]
    detail: str
    fix: str = ""


class Order(msgspec.Struct, frozen=True):
    home: Home
    context: Context
    repair: bool = False  # no supervisor is running, and none can start


def failure(name: str, error: HearthError | OSError) -> Finding:
    """An error's message is its cause, and then its fix."""
    detail, stop, fix = str(explain(error) or error).partition(". ")
    return Finding(name, "failed", detail + stop.strip(), fix or "Correct that, and run this again.")


def warning(name: str, text: str) -> Finding:
    return msgspec.structs.replace(failure(name, HearthError(text)), status="warning")


def of_data(name: str, path: Path, kind: Format, order: Order) -> Finding:
    """Check a file of the user's data, and salvage it if that is the order."""
    try:
        if not path.exists():
            return Finding(name, "ok", "Nothing is stored yet.")
        if damage := damage_in(path, kind):
            if order.repair:
                return Finding(name, "repaired", salvage(path, kind))
            fix = "Run `hearth repair`, which saves what can be read and keeps the original."
            return Finding(name, "failed", f"{path} is damaged: {damage}.", fix)
    except (HearthError, OSError) as error:
        return failure(name, error)
    if copies := damaged_copies(path):
        detail = f"{path} is intact. A damaged file was set aside as {', '.join(copy.name for copy in copies)}."
        return Finding(name, "warning", detail, "Delete that once you miss nothing.")
    return Finding(name, "ok", f"{path} is intact.")


def serve(service: str, examine: Callable[[Order], Iterable[Finding]]) -> None:
    def report(finding: Finding) -> None:
        sys.stdout.buffer.write(msgspec.json.encode(finding) + b"\n")
        sys.stdout.buffer.flush()

    try:
        for finding in examine(msgspec.json.decode(sys.stdin.buffer.read(), type=Order)):
            report(finding)
    except (HearthError, OSError) as error:
        report(failure(service, error))
    os._exit(0)  # tearing down native libraries is slow and can crash
