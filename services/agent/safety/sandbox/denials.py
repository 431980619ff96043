"""Telling whether the sandbox was the cause of a command's failure: from its output, and from what it tried."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from hearth.services.agent.safety.paths import Paths, real
from hearth.services.agent.safety.sandbox.layout import Layout
from hearth.services.agent.safety.sandbox.loopback import Attempts
from hearth.services.agent.safety.sandbox.ports import machine_ports

_NETWORK = re.compile(
    r"(?i:network is unreachable|could ?n.t (?:resolve|connect)|could not resolve|failure in name resolution"
    r"|name or service not known|nodename nor servname|connection refused)|\b(?:ENETUNREACH|EAI_AGAIN|ENOTFOUND)\b"
)
_LOCAL_PORT = re.compile(r"(?i)(?:\b(?:localhost|127(?:\.\d+){3}|0\.0\.0\.0)|::1]?|\bport)['\"]?[:,= /]+(\d{2,5})\b")
_REFUSED = re.compile(r"(?i:read-only file system|permission denied|not permitted|resource busy)|\b(?:EROFS|EACCES)\b")
_ABSENT = re.compile(r"(?i:no such file|not found)|\bENOENT\b")
_BY_CHECK = re.compile(r"git: (The sandbox .{1,300}\.) Nothing was changed\.")  # see git/check.sh
_GIT_NEEDS = {
    r"could not read (?:Username|Password)|Permission denied \(publickey": "The sandbox has none of your git logins.",
    r"to sign the (?:data|tag)|to write commit object|defaultKeyCommand": "The sandbox cannot sign as you do.",
    r"^(?:error|fatal): .*filter .*failed": "A git filter failed in the sandbox.",
}
_UNREADABLE = re.compile(r"error: (.+): (?:can only add regular files|unsupported file type)")
_PATH = re.compile(r"[\w.~/@+-]*[/.][\w./@+-]+")


class Denial(NamedTuple):
    cause: str
    network: bool = False
    final: bool = False  # no rerun is on offer


class Failure(NamedTuple):
    output: str
    given: str  # the command, its input and its proxies
    attempts: Attempts | None  # None where the sandbox cannot count them


def diagnose(failure: Failure, layout: Layout, paths: Paths, folder: Path) -> Denial | None:
    lines = [line[:1000] for line in failure.output.splitlines()[-200:]]
    if denial := _of_a_path(lines, layout, paths, folder) or _of_the_network(lines, failure, layout):
        return denial
    for pattern, cause in _GIT_NEEDS.items():
        if any(re.search(pattern, line) for line in lines):
            return Denial(cause)
    if any("read-only file system" in line.lower() for line in lines):
        return Denial("The sandbox allows writes only in the workspace and $TMPDIR.")
    return None


def _of_a_path(lines: list[str], layout: Layout, paths: Paths, folder: Path) -> Denial | None:
    for line in reversed(lines):
        if found := _BY_CHECK.fullmatch(line):
            return Denial(found[1])
        if (found := _UNREADABLE.match(line)) and layout.access(paths.workspace / found[1]) == "hidden":
            return Denial(f"The sandbox hides {found[1]}, a file of credentials that git would have to read.")
        refused = _REFUSED.search(line)
        if not refused and not _ABSENT.search(line):
            continue
        # A shell's message starts with its own path.
        for word in reversed(_PATH.findall(re.sub(r"^\S*sh: ", "", line))):
            path = real(folder / word)
            access, name = layout.access(path), paths.name(path)
            is_a_route = not refused and path.parent == Path("/")  # as in "GET /home: not found"
            if access == "hidden" and os.access(path, os.R_OK) and not is_a_route:
                return Denial(f"The sandbox hides {name}.", final=bool(paths.private(path)))
            if refused and access != "write" and _is_writable_outside(path):
                return Denial(f"The sandbox keeps {name} read-only.", final=bool(paths.private(path)))
    return None


def _is_writable_outside(path: Path) -> bool:
    return os.access(next(above for above in (path, *path.parents) if os.path.exists(above)), os.W_OK)


def _of_the_network(lines: list[str], failure: Failure, layout: Layout) -> Denial | None:
    attempts, says_so = failure.attempts, any(map(_NETWORK.search, lines))
    ports = set(map(int, _LOCAL_PORT.findall("\n".join([failure.given, *lines]))))
    if layout.network:
        if unreached := ports.intersection(layout.job_ports) - machine_ports():
            cause = f"A job listens on port {min(unreached)} of the sandbox's own loopback."
            return Denial(f"{cause} Only a command without the network reaches it.", final=True)
        return None
    if attempts is None:
        return Denial("The sandbox has no network.", network=True) if says_so else None
    if attempts.outward and (says_so or not failure.output.strip()):
        return Denial("The sandbox has no network.", network=True)
    if attempts.refused and (outside := ports.difference(layout.job_ports) & machine_ports()):
        return Denial(f"The sandbox has no network, and port {min(outside)} is served outside it.", network=True)
    return None
