"""A running Hearth's processes, seen from outside."""

import contextlib
import os

import psutil

from benchmarks.harness import Hearth
from hearth.bus.rendezvous import read_endpoint


def supervisor(hearth: Hearth) -> psutil.Process | None:
    with contextlib.suppress(psutil.Error):
        if endpoint := read_endpoint(hearth.home):
            return psutil.Process(endpoint.pid)
    return None


def everyone(hearth: Hearth) -> dict[psutil.Process, str]:
    """The supervisor, its workers and their children, with their names."""
    found = {}
    with contextlib.suppress(psutil.Error):
        if top := supervisor(hearth):
            found[top] = "supervisor"
            for process in top.children(recursive=True):
                with contextlib.suppress(psutil.Error, ValueError):
                    words = process.cmdline()
                    if (name := words[words.index("-m") + 1].removeprefix("hearth.services.")) != "hearth.supervisor":
                        found[process] = name
    return found


def in_sessions(sessions: set[int]) -> list[psutil.Process]:
    """Whatever is alive in these sessions, which an orphan does not leave."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if os.getsid(process.pid) in sessions and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def pss_mb(process: psutil.Process) -> float:
    return process.memory_full_info().pss / 2**20
