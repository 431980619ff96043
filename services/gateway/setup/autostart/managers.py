"""The user's service manager: systemd on Linux, launchd on macOS."""

import contextlib
import getpass
import hashlib
import os
import re
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from pathlib import Path

from hearth.configs import posix
from hearth.configs.errors import Code, HearthError
from hearth.configs.paths import Home
from hearth.services.gateway.setup.autostart import units

_COMMAND_SECONDS = 60


class Manager(ABC):
    name: str

    def __init__(self, home: Home, usual: Path) -> None:
        """The first home gets the `usual` file. Any other gets its own, as does one that finds a stranger's there."""
        key = hashlib.sha256(os.fsencode(home.state)).hexdigest()[:8]
        self._home = home
        self._mark = f"Written by `hearth service install` for the home {key}."
        own = usual.with_stem(f"{usual.stem}-{key}")
        taken = os.path.lexists(usual) and not self._is_ours(usual)
        self.file = own if taken or os.path.lexists(own) else usual

    def _is_ours(self, file: Path) -> bool:
        with contextlib.suppress(OSError):
            return self._mark.encode() in file.read_bytes()
        return False

    def is_installed(self) -> bool:
        return self._is_ours(self.file)

    @abstractmethod
    def text(self) -> str: ...

    @abstractmethod
    def start(self) -> None:
        """Now and at each login. One that is running is started again, from the file as it now is."""

    @abstractmethod
    def stop(self) -> None:
        """Now and for good."""

    @abstractmethod
    def pid(self) -> int | None: ...

    @abstractmethod
    def where_it_logs(self) -> str: ...

    def remove(self) -> None:
        self.file.unlink()

    def advice(self) -> str:
        return ""


class Systemd(Manager):
    name = "systemd"

    def __init__(self, home: Home) -> None:
        config = os.environ.get("XDG_CONFIG_HOME", "")
        folder = Path(config) if os.path.isabs(config) else Path.home() / ".config"
        super().__init__(home, folder / "systemd" / "user" / "hearth.service")

    def text(self) -> str:
        return units.systemd_unit(units.program_for(self._home), self._mark)

    def start(self) -> None:
        _run("systemctl", "--user", "daemon-reload")
        with contextlib.suppress(HearthError):  # it need not have failed
            _run("systemctl", "--user", "reset-failed", self.file.name)
        for verb in ("enable", "restart"):
            _run("systemctl", "--user", verb, self.file.name)

    def stop(self) -> None:
        _run("systemctl", "--user", "disable", "--now", self.file.name)

    def remove(self) -> None:
        super().remove()
        (self.file.parent / "default.target.wants" / self.file.name).unlink(missing_ok=True)
        with contextlib.suppress(HearthError):
            _run("systemctl", "--user", "daemon-reload")

    def pid(self) -> int | None:
        return _pid_in(r"MainPID=(\d+)", "systemctl", "--user", "show", "--property=MainPID", self.file.name)

    def where_it_logs(self) -> str:
        return f"`journalctl --user -u {self.file.name}`"

    def advice(self) -> str:
        with contextlib.suppress(KeyError, OSError):  # the user may have no name
            if os.path.exists(f"/var/lib/systemd/linger/{getpass.getuser()}"):
                return ""
        return "It runs only while you are logged in. To have it run from boot, run `loginctl enable-linger`."


class Launchd(Manager):
    name = "launchd"

    def __init__(self, home: Home) -> None:
        super().__init__(home, Path.home() / "Library" / "LaunchAgents" / "local.hearth.plist")
        self._domain = f"gui/{posix.user_id()}"
        self._target = f"{self._domain}/{self.file.stem}"

    def text(self) -> str:
        return units.launchd_agent(units.program_for(self._home), self._mark, self.file.stem)

    def start(self) -> None:
        with contextlib.suppress(HearthError):  # it need not be loaded
            self.stop()
        deadline = time.monotonic() + _COMMAND_SECONDS
        while self.pid() and time.monotonic() < deadline:  # until it has gone, it cannot be loaded again
            time.sleep(0.2)
        _run("launchctl", "enable", self._target)
        _run("launchctl", "bootstrap", self._domain, str(self.file))

    def stop(self) -> None:
        _run("launchctl", "bootout", self._target)

    def pid(self) -> int | None:
        return _pid_in(r"\bpid = (\d+)", "launchctl", "print", self._target)

    def where_it_logs(self) -> str:
        return f"`launchctl print {self._target}`"


def this_manager(home: Home) -> Manager:
    return Launchd(home) if sys.platform == "darwin" else Systemd(home)


def _run(*words: str) -> str:
    try:
        done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, timeout=_COMMAND_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        reason = "it is not installed" if isinstance(error, FileNotFoundError) else str(error)
        raise HearthError(f"{words[0]} could not be run: {reason}.", Code.UNAVAILABLE) from None
    if done.returncode:
        said = " ".join(done.stderr.decode(errors="replace").split()).rstrip(".")
        raise HearthError(f"`{' '.join(words)}` failed: {said}.", Code.UNAVAILABLE)
    return done.stdout.decode(errors="replace")


def _pid_in(pattern: str, *words: str) -> int | None:
    with contextlib.suppress(HearthError):
        if found := re.search(pattern, _run(*words)):
            return int(found[1]) or None
    return None
