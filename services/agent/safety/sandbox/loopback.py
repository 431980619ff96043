"""A loopback that commands share with each other and not with the machine: a network namespace with nothing else."""

import contextlib
import os
import subprocess
import sys
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

NETNS = (sys.executable, "-I", "-S", str(Path(__file__).with_name("netns.py")))
_OUTWARD = ("Ip:OutNoRoutes", "Ip6OutNoRoutes", "Udp:NoPorts")  # the last is a name lookup at 127.0.0.53


class Attempts(NamedTuple):
    """Connections that failed, as the kernel counted them."""

    outward: int
    refused: int  # on the loopback itself

    def since(self, earlier: "Attempts") -> "Attempts":
        return Attempts(self.outward - earlier.outward, self.refused - earlier.refused)


class Loopback:
    """It needs no process, and lasts as long as this object or a command in it does."""

    def __init__(self, holder: Sequence[str]) -> None:
        """`holder` prints its process id from within a new namespace, and waits for its input to end."""
        self._descriptors: list[int] = []
        weakref.finalize(self, _close, self._descriptors)
        pipe = subprocess.PIPE
        with subprocess.Popen(holder, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as process:
            assert process.stdout
            if not (pid := process.stdout.readline().decode().strip()):
                raise OSError("no network namespace could be made")
            for name in ("ns/user", "ns/net", "net/snmp"):
                self._descriptors.append(os.open(f"/proc/{pid}/{name}", os.O_RDONLY))
            with contextlib.suppress(FileNotFoundError):  # a kernel without IPv6
                self._descriptors.append(os.open(f"/proc/{pid}/net/snmp6", os.O_RDONLY))

    @property
    def prefix(self) -> list[str]:
        """The words that run a program in it."""
        return [*NETNS, *(f"/proc/{os.getpid()}/fd/{descriptor}" for descriptor in self._descriptors[:2])]

    def attempts(self) -> Attempts:
        version4, *version6 = (os.pread(descriptor, 2**16, 0).decode() for descriptor in self._descriptors[2:])
        counts = dict(line.split() for text in version6 for line in text.splitlines())
        rows = [line.split() for line in version4.splitlines()]
        for names, values in zip(rows[::2], rows[1::2], strict=True):
            counts |= {names[0] + name: value for name, value in zip(names, values, strict=True)}
        return Attempts(sum(int(counts.get(name, 0)) for name in _OUTWARD), int(counts["Tcp:AttemptFails"]))


def _close(descriptors: list[int]) -> None:
    for descriptor in descriptors:
        os.close(descriptor)
