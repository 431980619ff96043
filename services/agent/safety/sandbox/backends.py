"""The kinds of sandbox. Each turns a layout into the words that go before a command."""

import contextlib
import functools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from hearth.bus.contract import Context
from hearth.services.agent.safety.sandbox.environment import trusted_program
from hearth.services.agent.safety.sandbox.layout import Layout, Report
from hearth.services.agent.safety.sandbox.loopback import NETNS, Loopback

_SUBREAPER = [sys.executable, "-I", "-S", str(Path(__file__).with_name("subreaper.py"))]
_GROUP_LEADER = [sys.executable, "-I", "-S", str(Path(__file__).with_name("group_leader.py"))]
_HOLD = ("--unshare-user", "--unshare-net", "--ro-bind", "/", "/", "/bin/sh", "-c", "echo $$; read -r _")
_DEVICES = "/dev/null /dev/zero /dev/full /dev/random /dev/urandom".split()


class Backend(NamedTuple):
    name: str
    prefix: Callable[[Layout], list[str]]
    hides_within_workspace: bool = True
    overlays: bool = False
    holder: Sequence[str] = ()  # makes a Loopback; empty where none can be made

    @property
    def reaches_jobs(self) -> bool:
        """Whether a command without the network can connect to a job without it."""
        return bool(self.holder) or self.name == "seatbelt"

    @property
    def covers_files(self) -> bool:
        """Whether it can show one file in the place of another, which takes mounts."""
        return self.hides_within_workspace and self.name != "seatbelt"


def _subreaper(rules: str, report: Report | None) -> list[str]:
    return [*_SUBREAPER, rules, *(report.words if report else ["", ""])]


def group_leader(report: Report | None) -> list[str]:
    return [*_GROUP_LEADER, *report.words] if report else []


def unconfined(report: Report | None = None) -> list[str]:
    """The words that only see to it that nothing outlives the command."""
    return _subreaper("", report) if sys.platform == "linux" else group_leader(report)


NONE = Backend("none", lambda layout: unconfined(layout.report), False)


def _bubblewrap(program: str, overlays: bool, layout: Layout) -> list[str]:
    words = [program, "--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    if layout.network or layout.loopback:
        words.append("--share-net")
    words += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    emptied = []
    for path, access in layout.ordered():
        place = str(path)
        if access == "hidden" and path.is_dir():
            words += ["--tmpfs", place]
            # Many programs write to /tmp whatever TMPDIR says. Elsewhere a write must fail, not vanish.
            emptied += ["--remount-ro", place] if place != "/tmp" else []
        elif access == "hidden":
            words += ["--ro-bind", os.devnull, place]
        elif access == "cache" and overlays:
            words += ["--overlay-src", place, "--tmp-overlay", place]
        else:
            words += ["--bind" if access == "write" else "--ro-bind", place, place]
    for path, cover in layout.covers.items():
        words += ["--ro-bind", str(cover), str(path)]
    words += [*emptied, "--"]
    if layout.report:
        script = shutil.copy(Path(__file__).with_name("attend.sh"), layout.temp / ".attend")
        shell = shutil.which("bash", path=os.defpath) or "/bin/sh"  # dash would drop exported functions
        words += [shell, str(script), *layout.report.words]
    return _joined(layout, words)


def _joined(layout: Layout, words: list[str]) -> list[str]:
    return [*layout.loopback.prefix, *words] if layout.loopback else words


def _landlock(mounts: bool, layout: Layout) -> list[str]:
    # With mounts, a secret is covered if it lies in a folder that is opened on purpose, as the workspace is.
    within = {
        path: access
        for path, access in layout.ordered()
        if mounts
        and access != "write"
        and any(layout.places.get(above, "hidden") != "hidden" for above in path.parents)
    }
    covered = [path for path, access in within.items() if access == "hidden"]
    hidden = [path for path, access in layout.places.items() if access == "hidden" and path not in covered]
    hidden.append(Path("/dev"))

    def around(path: Path) -> Iterator[str]:
        """Landlock can only grant, so a folder with something hidden in it is granted piece by piece."""
        if path in hidden or path.is_symlink():
            return
        if not any(secret.is_relative_to(path) for secret in hidden):
            yield str(path)
        elif os.access(path, os.R_OK):
            for child in path.iterdir():
                yield from around(child)

    readable = [Path("/"), *(path for path, access in layout.places.items() if access in ("read", "cache"))]
    writable = [str(path) for path, access in layout.ordered() if access == "write"]
    rules = {
        "read": [piece for path in readable for piece in around(path)],
        "write": [*_DEVICES, "/dev/shm", *writable],
        "network": layout.network or layout.loopback is not None,
    }
    if mounts:
        closed = [str(path) for path in within if path not in covered and layout.access(path.parent) == "write"]
        rules["mounts"] = {
            "writable": writable,
            "read_only": {path: path for path in closed} | {str(p): str(cover) for p, cover in layout.covers.items()},
            "hidden": list(map(str, covered)),
        }
    (layout.temp / "rules.json").write_text(json.dumps(rules))
    return _joined(layout, _subreaper(str(layout.temp / "rules.json"), layout.report))


def seatbelt_words(layout: Layout) -> list[str]:
    """In a profile the last matching rule wins. Paths go in as parameters, so they need no quoting."""
    rules = [
        "(version 1) (deny default) (allow process-exec process-fork sysctl-read file-read* pseudo-tty)",
        "(allow signal process-info* (target same-sandbox)) (allow ipc-posix-sem ipc-posix-shm)",
        '(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.logger"))',
        '(allow file-write-data file-ioctl (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))',
    ]
    if layout.network:
        rules += [
            '(allow system-socket) (allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))',
            "(allow network-bind network-inbound (local ip))",
            '(allow mach-lookup (global-name "com.apple.trustd.agent" "com.apple.SystemConfiguration.configd"))',
        ]
    else:  # the machine has one loopback, so only the ports of jobs are opened
        serves = layout.report is not None and layout.report.lingers
        if serves or layout.job_ports:
            rules.append("(allow system-socket)")
        if serves:
            rules.append('(allow network-bind network-inbound (local ip "localhost:*"))')
        rules += [f'(allow network-outbound (remote ip "localhost:{port}"))' for port in layout.job_ports]
    words = [*group_leader(layout.report), "/usr/bin/sandbox-exec"]
    for number, (path, access) in enumerate(layout.ordered()):
        words.append(f"-DP{number}={path}")
        place = f'(subpath (param "P{number}"))'
        rules.append(f"({'deny' if access == 'hidden' else 'allow'} file-read-data {place})")
        rules.append(f"({'allow' if access == 'write' else 'deny'} file-write* {place})")
        rules.append(f'(deny file-write-unlink (literal (param "P{number}")))')
    return [*words, "-p", "\n".join(rules)]


@functools.cache
def _probed(name: str, program: str) -> Backend | None:
    """Only running one tells: a system may have bubblewrap and forbid the namespaces that it needs."""
    candidates = {
        "bubblewrap": [Backend(name, functools.partial(_bubblewrap, program, o), overlays=o) for o in (True, False)],
        "landlock": [Backend(name, functools.partial(_landlock, m), m) for m in (True, False)],
        "seatbelt": [Backend(name, seatbelt_words)],
    }
    with tempfile.TemporaryDirectory(prefix="hearth-probe-") as folder:
        temp = Path(folder).resolve()
        for backend in candidates[name]:
            layout = Layout({temp: "cache"}, False, temp)
            if not _works(backend, layout):
                continue
            holder = {"bubblewrap": (program, *_HOLD), "landlock": NETNS}.get(name)
            with contextlib.suppress(OSError):
                if holder and _works(backend, layout._replace(loopback=Loopback(holder))):
                    return backend._replace(holder=holder)
            return backend
    return None


def _works(backend: Backend, layout: Layout) -> bool:
    words = [*backend.prefix(layout), "/bin/sh", "-c", ":"]
    try:
        return subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, timeout=20).returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        return False


def choose_backend(context: Context) -> Backend:
    wanted = context.settings.tools.sandbox
    for name in ("seatbelt",) if sys.platform == "darwin" else ("bubblewrap", "landlock"):
        program = (
            trusted_program("bwrap", context.environment, Path(context.workspace)) if name == "bubblewrap" else name
        )
        if wanted in ("auto", name) and program and (backend := _probed(name, program)):
            return backend
    return NONE
