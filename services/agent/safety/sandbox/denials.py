"""Telling from a failed command's output whether the sandbox was the cause."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from hearth.services.agent.safety.paths import Paths, real
from hearth.services.agent.safety.sandbox.layout import Layout

_NETWORK = re.compile(
    r"(?i)network is unreachable|could ?n.t (?:resolve|connect)|could not resolve|failure in name resolution"
    r"|name or service not known|nodename nor servname|connection refused|ENETUNREACH|EAI_AGAIN|ENOTFOUND|ECONNREFUSED"
)
_REFUSED = re.compile(r"(?i)read-only file system|permission denied|not permitted|resource busy|EROFS|EACCES")
_ABSENT = re.compile(r"(?i)no such file|ENOENT|not found")
_BY_CHECK = re.compile(r"git: (The sandbox .{1,300}\.) Nothing was changed\.")  # see git/check.sh
_GIT_NEEDS = {
    r"could not read (?:Username|Password)|Permission denied \(publickey": "The sandbox has none of your git logins.",
    r"to sign the (?:data|tag)|to write commit object|defaultKeyCommand": "The sandbox cannot sign as you do.",
    r"filter .*failed": "A git filter failed in the sandbox.",
}
_UNREADABLE = re.compile(r"error: (.+): (?:can only add regular files|unsupported file type)")
_PATH = re.compile(r"[\w.~/@+-]*[/.][\w./@+-]+")


class Denial(NamedTuple):
    cause: str
    network: bool = False
    final: bool = False  # no rerun is on offer


def diagnose(output: str, layout: Layout, paths: Paths, folder: Path) -> Denial | None:
    lines = [line[:1000] for line in output.splitlines()[-200:]]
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
            if access == "hidden" and os.path.exists(path):
                return Denial(f"The sandbox hides {name}.", final=bool(paths.private(path)))
            if refused and access != "write":
                return Denial(f"The sandbox keeps {name} read-only.", final=bool(paths.private(path)))
    if not layout.network and any(map(_NETWORK.search, lines)):
        return Denial("The sandbox has no network.", network=True)
    for pattern, cause in _GIT_NEEDS.items():
        if any(re.search(pattern, line) for line in lines):
            return Denial(cause)
    if any("read-only file system" in line.lower() for line in lines):
        return Denial("The sandbox allows writes only in the workspace and $TMPDIR.")
    return None
