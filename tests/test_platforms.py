"""What only some systems have is kept in one place, and the others are told what to do."""

import ast
import os
import platform
import re
import subprocess
import sys

import pytest

from hearth.services.lib.files.watcher import WINDOWS_DRIVE, Watcher
from tests.support.hearth_home import CHECKOUT

# The probes run in a project's own Python, and can import nothing of Hearth's.
PLACES = ("configs/posix.py", "services/agent/safety/sandbox/", "services/agent/trials/probes/")
MODULES = {"fcntl", "termios", "tty", "pty", "pwd", "grp", "resource", "syslog", "posix"}
NAMES = re.compile(
    r"""os\.(fork\w*|wait|wait[34]|waitid|killpg|[gs]et(sid|pgid|pgrp|priority|e?[ug]id|groups|loadavg)|nice|lockf|
        [fl]?chown|fchmod|chroot|uname|sysconf|f?statvfs|mkfifo|openpty|tc[gs]etpgrp|pread|pwrite|sync|fdatasync|
        [gs]et_blocking|unshare|(sched|posix|pidfd)_\w+|O_(NONBLOCK|NOFOLLOW|DIRECTORY|CLOEXEC|NOCTTY))
    |signal\.(alarm|pause|[gs]etitimer|pthread_\w+|sigwait\w*|SIG(?!INT$|TERM$|ABRT$|_)[A-Z0-9]+)
    |socket\.AF_UNIX|select\.(poll|epoll|kqueue)""",
    re.VERBOSE,
)


def posix_only(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names = [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            names = [f"{node.value.id}.{node.attr}"]
        else:
            continue
        yield from (name for name in names if name and (name in MODULES or NAMES.fullmatch(name)))


def test_posix_only_calls_are_in_one_place():
    sample = "import fcntl\nfrom os import fork\nos.kill(os.getpid(), signal.SIGKILL or signal.SIGTERM)"
    assert list(posix_only(sample)) == ["fcntl", "os.fork", "signal.SIGKILL"]
    files = [path for top in ("bus", "configs", "services", "supervisor") for path in (CHECKOUT / top).rglob("*.py")]
    sources = {str(path.relative_to(CHECKOUT)): path.read_text() for path in (*files, *CHECKOUT.glob("hearth/*.py"))}
    strays = [(name, call) for name in sources if not name.startswith(PLACES) for call in posix_only(sources[name])]
    assert strays == [], "Move these to configs/posix.py."


@pytest.mark.parametrize("use", ["from hearth.services.gateway.cli import main; main()", "from hearth import connect"])
def test_native_windows_is_sent_to_wsl2_before_anything_posix_is_imported(use):
    absent = [*MODULES - {"posix"}, "uvloop", "hearth.configs.posix"]
    script = f"import sys; sys.platform = 'win32'; sys.modules.update(dict.fromkeys({absent})); {use}"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, "Use WSL2" in done.stderr) == (1, True), done.stderr


def test_under_wsl2_a_windows_drive_is_polled(monkeypatch, tmp_path):
    monkeypatch.setattr(platform, "release", lambda: "5.15.167.4-microsoft-standard-WSL2")
    with pytest.raises(OSError, match=WINDOWS_DRIVE):  # as when watches run out, which has the indexer poll
        Watcher("/mnt/c/project", print)
    Watcher(os.fspath(tmp_path), print).close()
