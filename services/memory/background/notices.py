"""Background events, as NOTICE records. Each id follows from its event, so that one seen twice is stored once."""

import hashlib
import re
import time
from datetime import datetime
from pathlib import Path

from hearth.bus.messages.supervisor import Status
from hearth.services.memory.storage.records import Record

_TAIL_BYTES = 16_384
_MOST_SWITCHES = 20
_SWITCH = re.compile(r"(\d+) [+-]\d{4}\tcheckout: moving from (\S+) to (\S+)$")


def _notice(event: str, at: float, workspace: str, private: bool, text: str) -> Record:
    name = f"n{hashlib.sha256(event.encode()).hexdigest()[:12]}"
    when = datetime.fromtimestamp(at).astimezone().isoformat(timespec="seconds")
    return Record(name, when, "notice", "hearth", "", workspace, not workspace, private, text)


def reflog_of(workspace: str) -> Path:
    git = Path(workspace, ".git")
    if git.is_file():  # a worktree or a submodule
        git = Path(workspace, git.read_text(errors="replace").removeprefix("gitdir:").strip())
    return git / "logs" / "HEAD"


def branch_switches(workspace: str, since: float, private: bool) -> list[Record]:
    """From git's own log of HEAD, so a switch is noticed even if memory was not running then."""
    path = reflog_of(workspace)
    with path.open("rb") as log:
        log.seek(max(0, path.stat().st_size - _TAIL_BYTES))
        lines = log.read().decode(errors="replace").splitlines()
    switches = [(line, found) for line in lines if (found := _SWITCH.search(line))]
    return [
        _notice(workspace + line, int(found[1]), workspace, private, f"Switched from branch {found[2]} to {found[3]}.")
        for line, found in switches[-_MOST_SWITCHES:]
        if int(found[1]) >= int(since) and found[2] != found[3]
    ]


def service_failures(status: Status) -> list[Record]:
    """The last failure of each service. Its words may quote any workspace's data, so it is private."""
    return [
        _notice(
            f"{status.pid} {service.name} {service.restarts} {service.last_error}",
            *(time.time(), "", True),
            f"The {service.name} service failed: it {service.last_error}.",
        )
        for service in status.services
        if service.last_error
    ]
