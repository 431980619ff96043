"""Asks git which files belong to a repository, so that every one of its rules and settings holds."""

import os
import shutil
import subprocess
import sys
import unicodedata
from collections.abc import Collection, Mapping
from pathlib import Path

from hearth.bus.contract import Context
from hearth.services.lib.files import folders

_SECONDS = 60
# git compares each file with each path that it is given.
_MOST_PATHS = 50
_ASKED_SINGLY = 3
_NOT_ENTERED = [f"--exclude={name}/" for name in sorted(folders.SKIPPED)]


def trusted_program(name: str, environment: Mapping[str, str], workspace: Path) -> str | None:
    """A program to run outside the sandbox, so never one that a command could have put in the workspace."""
    places = [*environment.get("PATH", "").split(os.pathsep), *os.defpath.split(os.pathsep)]
    outside = [
        place
        for place in places
        if os.path.isabs(place) and not any(Path(p).is_relative_to(workspace) for p in (place, os.path.realpath(place)))
    ]
    return shutil.which(name, path=os.pathsep.join(outside))


class Git:
    """The user's git with the user's settings, outside the sandbox."""

    def __init__(self, context: Context) -> None:
        self._program = trusted_program("git", context.git_variables, Path(context.workspace))
        # Without a protocol, a partial clone fetches nothing.
        self._variables = context.git_variables | {"HOME": context.user_home, "GIT_ALLOW_PROTOCOL": "none"}

    def names(self, top: str, *words: str, given: Collection[str] = ()) -> list[str] | None:
        """What a command prints, split at NULs; None if it failed. `top` is the top of a working tree.

        A command may have written the repository's config, so this is only for plumbing that runs no hook or filter.
        """
        if not self._program:
            return None
        try:
            done = subprocess.run(
                [self._program, "-c", "core.fsmonitor=false", *words],
                cwd=top,
                env=self._variables | {"GIT_CEILING_DIRECTORIES": os.path.dirname(top.rstrip("/"))},
                input=os.fsencode("".join(f"{name}\0" for name in given)),
                capture_output=True,
                timeout=_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired):
            return None
        found_nothing = done.returncode == 1 and not done.stdout
        if done.returncode and not found_nothing:
            return None
        return [name for name in os.fsdecode(done.stdout).split("\0") if name]

    def listing(self, top: str, within: Collection[str]) -> "Listing | None":
        """None if git is missing, or will not work there. `within` are the paths that will be asked about."""
        paths = [] if "" in within or len(within) > _MOST_PATHS else [f":(literal){path}" for path in within]
        files = self.names(top, "ls-files", "-z", "-co", "--exclude-standard", *_NOT_ENTERED, "--", *paths)
        return None if files is None else Listing(self, top, files)

    def rule_files(self, top: str) -> list[str]:
        """The repository's index, then the files other than .gitignore that say what is ignored."""
        asked = [
            word for name in ("index", "info/exclude", "config", "config.worktree") for word in ("--git-path", name)
        ]
        own = "".join(self.names(top, "rev-parse", *asked) or ()).splitlines()
        chosen = self.names(top, "config", "-z", "--type=path", "core.excludesFile") or []
        home = self._variables["HOME"]
        usual = os.path.join(self._variables.get("XDG_CONFIG_HOME") or f"{home}/.config", "git")
        users = [self._variables.get("GIT_CONFIG_GLOBAL", f"{home}/.gitconfig"), f"{usual}/config", f"{usual}/ignore"]
        return [os.path.join(top, file) for file in (*own, *chosen, *users)]


class Listing:
    """The files of one working tree at one time. Paths are from its top."""

    def __init__(self, git: Git, top: str, files: list[str]) -> None:
        self._git = git
        self._top = top
        self._listed: set[str] = set()
        for file in files:
            path = _comparable(file.rstrip("/"))  # a repository within this one has a slash
            while path and path not in self._listed:
                self._listed.add(path)
                path = path.rpartition("/")[0]
        self._ignored: set[str] = set()
        self._times_asked = 0

    def ignored(self, paths: list[str]) -> set[str]:
        """What was not listed may yet belong: it may be an empty folder, or newer than the list."""
        unlisted = {path for path in paths if _comparable(path) not in self._listed}
        if not unlisted <= self._ignored:
            self._times_asked += 1
            if self._times_asked == _ASKED_SINGLY:
                self._learn_all_ignored()
            self._ignored |= self._check(unlisted - self._ignored)
        return unlisted & self._ignored

    def _learn_all_ignored(self) -> None:
        words = ("ls-files", "-z", "-oi", "--directory", "--exclude-standard", *_NOT_ENTERED)
        found = self._git.names(self._top, *words) or ()
        self._ignored.update(path for path in found if not path.endswith("/"))
        # A folder is also named if it merely has nothing but ignored files so far.
        self._ignored |= self._check({path[:-1] for path in found if path.endswith("/")})

    def _check(self, paths: set[str]) -> set[str]:
        if not paths:
            return paths
        found = self._git.names(self._top, "check-ignore", "-z", "--stdin", given=[f"./{path}" for path in paths])
        return paths if found is None else {path.removeprefix("./") for path in found}


def _comparable(path: str) -> str:
    """On macOS, git and the disk may spell one name in two ways."""
    return unicodedata.normalize("NFC", path).casefold() if sys.platform == "darwin" else path


class Rules:
    """Notices when what git ignores changes through no file of the working tree, as with `git add --force`."""

    def __init__(self, git: Git, top: str) -> None:
        self._git = git
        self._top = top
        self._files = git.rule_files(top)
        self._stamps = list(map(_stamp, self._files))
        self._forced = self._tracked_though_ignored()

    def have_changed(self) -> bool:
        stamps = list(map(_stamp, self._files))
        if stamps[1:] != self._stamps[1:]:
            return True
        # Even `git status` writes the index, and that is no reason to look at every file.
        if stamps != self._stamps and self._tracked_though_ignored() != self._forced:
            return True
        self._stamps = stamps
        return False

    def _tracked_though_ignored(self) -> list[str] | None:
        return self._git.names(self._top, "ls-files", "-z", "-ci", "--exclude-standard")


def _stamp(file: str) -> tuple[int, int, int] | None:
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
