"""The TCP ports that are listened on. They are read from the kernel's tables, and nothing is connected to."""

import contextlib
import os
import sys
from collections.abc import Iterable
from pathlib import Path

import psutil

_LISTENING = "0A"


def machine_ports() -> set[int]:
    """Those outside any sandbox. Only Linux tells them to anyone."""
    return set(_listening(os.getpid()).values())


def ports_of(processes: Iterable[psutil.Process]) -> list[int]:
    ports: set[int] = set()
    for process in processes:
        with contextlib.suppress(OSError, psutil.Error):
            if sys.platform == "linux":  # psutil would look in this process's network namespace
                sockets = _listening(process.pid)
                opened = map(os.path.realpath, Path(f"/proc/{process.pid}/fd").iterdir()) if sockets else ()
                ports.update(sockets[name] for name in map(os.path.basename, opened) if name in sockets)
            else:
                ports.update(c.laddr.port for c in process.net_connections("tcp") if c.status == psutil.CONN_LISTEN)
    return sorted(ports)


def _listening(pid: int) -> dict[str, int]:
    """The port of each socket in that process's namespace, by the name that a descriptor links to."""
    rows: list[list[str]] = []
    for table in ("tcp", "tcp6"):
        with contextlib.suppress(OSError):
            rows += map(str.split, Path(f"/proc/{pid}/net/{table}").read_text().splitlines()[1:])
    return {f"socket:[{row[9]}]": int(row[1].rpartition(":")[2], 16) for row in rows if row[3] == _LISTENING}
