"""Which paths a tool may read or change. Each is judged by where it leads, after links."""

import os
import re
from pathlib import Path

from hearth.bus.contract import Context
from hearth.configs.errors import Code, HearthError, UsageError
from hearth.configs.paths import Home, find_home
from hearth.configs.workspace import is_too_broad
from hearth.services.agent.safety.rules import Rules, path_matches
from hearth.services.lib.files.credentials import SECRET_FOLDERS, is_secret_name

MAX_PATH_BYTES = 1024
SYSTEM_FOLDERS = tuple(
    Path(name).resolve()
    for name in "/etc /proc /sys /dev /boot /run /var/run /var/lib /var/log /var/db /var/spool /System /Library".split()
)
# What is in these runs later, outside the sandbox, or tells Hearth how to behave.
PROTECTED_FOLDERS = frozenset({".git", ".hearth", ".agents"})
_TEMPLATE = re.compile(r"[._-](?:example|sample|template|dist)\b")


def blocked(reason: str) -> HearthError:
    return HearthError(f"Blocked: {reason}", Code.BLOCKED)


def real(path: Path | str) -> Path:
    return Path(os.path.realpath(path))


def _within(path: Path, folder: Path) -> bool:
    """Blind to case, as the usual file system of macOS is."""
    return f"{path}/".lower().startswith(f"{folder}/".lower())


class Paths:
    def __init__(self, context: Context, home: Home, rules: Rules) -> None:
        self.workspace = real(context.workspace)
        self.user_home = real(context.user_home)
        homes = (home, find_home({}))
        folders = (folder for h in homes for folder in (h.config, h.data, h.cache, h.state, h.logs, h.run))
        self.own = sorted(set(map(real, folders)))
        # A project may lie in HEARTH_HOME, beside Hearth's own folders.
        self._around = {real(home.config)}.intersection(self.workspace.parents)
        self.too_broad = is_too_broad(self.workspace, self.user_home)
        self._rules = rules
        self._not_secret = context.settings.permissions.not_secret

    def locate(self, written: str) -> Path:
        if "\0" in written or len(written.encode(errors="replace")) > MAX_PATH_BYTES:
            raise UsageError(f"A path may have {MAX_PATH_BYTES} bytes at most, and no NUL. Check it.")
        if written == "~" or written.startswith("~/"):
            written = f"{self.user_home}{written[1:]}"
        return self.workspace / written

    def inside(self, path: Path) -> bool:
        return path.is_relative_to(self.workspace)

    def name(self, path: Path) -> str:
        return path.relative_to(self.workspace).as_posix() if self.inside(path) else str(path)

    def is_secret(self, name: str, *, folder: bool = False) -> bool:
        """Whether this path, as `name` gives it, is one that no tool may read."""
        if self._rules.hides(name):
            return True
        parts = name.lower().split("/")
        looks_secret = not SECRET_FOLDERS.isdisjoint(parts) or (
            not folder and is_secret_name(parts[-1]) and not _TEMPLATE.search(parts[-1])
        )
        if parts[-1] == ".npmrc":  # most hold only options
            looks_secret = _has_npm_login(self.workspace / name)
        return looks_secret and not any(path_matches(pattern, name) for pattern in self._not_secret)

    def private(self, path: Path) -> str:
        """Why nothing may read this resolved path, or nothing if there is no such reason."""
        name = self.name(path)
        if any(_within(path, own) for own in self.own if own not in self._around or not self.inside(path)):
            return f"{name} is Hearth's own data or settings. Use the `hearth` command for those."
        if self.is_secret(name, folder=os.path.isdir(path)):
            advice = "If it holds none, add it to permissions.not_secret."
            if self._rules.hides(name):
                return f"{name} matches a rule in permissions.deny."
            return f"{name} looks like a file of credentials. {advice}"
        return ""

    def for_reading(self, written: str) -> Path:
        path = real(self.locate(written))
        if reason := self.private(path):
            raise blocked(reason)
        if self.too_broad or not self.inside(path):
            if any(_within(path, folder) for folder in SYSTEM_FOLDERS):
                raise blocked(f"{path} is a system path. Name a file in the workspace.")
            below_home = path.relative_to(self.user_home).parts if path.is_relative_to(self.user_home) else ()
            if below_home and (below_home[0].startswith(".") or below_home[0] == "Library"):
                raise blocked(f"{path} is among your programs' settings, which hold credentials. Copy it here first.")
        return path

    def for_writing(self, written: str, *, follow: bool = True) -> Path:
        """Without `follow`, a link stands for itself and not for what it leads to."""
        self.require_project()
        place = self.locate(written)
        path = real(place) if follow or place.name == ".." else real(place.parent) / place.name
        if not self.inside(path):
            raise blocked(f"{written} leads outside the workspace, {self.workspace}. Tools change only what is in it.")
        if reason := self.private(path):
            raise blocked(reason)
        name = self.name(path)
        by_link = any(_within(path, real(self.workspace / folder)) for folder in (*PROTECTED_FOLDERS, ".git/hooks"))
        if by_link or not PROTECTED_FOLDERS.isdisjoint(name.lower().split("/")):
            raise blocked(f"{name} is in .git, .hearth or .agents, which tools do not edit. Change it yourself.")
        return path

    def require_project(self) -> None:
        if self.too_broad or any(_within(self.workspace, own) for own in self.own if own not in self._around):
            raise blocked(f"{self.workspace} is a home, system or Hearth folder. Change to a project's folder.")


def _has_npm_login(path: Path) -> bool:
    try:
        return path.is_file() and bool(re.search(rb"_(?:auth\w*|password)\s*=\s*[^\s$]", path.read_bytes()))
    except OSError:
        return True
