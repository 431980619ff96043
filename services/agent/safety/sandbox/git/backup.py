"""A copy of a git folder from before a command, which stays only if the command took something out of it.

Objects never change, so they are kept by hard links. The copy is itself a git folder.
"""

import contextlib
import filecmp
import os
import re
import shutil
import stat
from collections.abc import Callable
from pathlib import Path

from hearth.bus.contract import Context
from hearth.services.agent.safety.paths import real
from hearth.services.agent.safety.sandbox.git.query import ask_git
from hearth.services.agent.safety.sandbox.rescued import new_folder
from hearth.services.lib.disk import remove_folder

INSIDE = "hearth-rescued"  # in the git folder, if Hearth's data is on another disk
_OBJECT = re.compile(r"(?:^|/)objects/(?:[0-9a-f]{2}/(?!tmp_)|pack/pack-)")
_REF = re.compile(r"(?:^|/)(?:refs/(?!bisect/|rewritten/)|HEAD$)")
_LIST_OF_REFS = re.compile(r"(?:^|/)(?:logs/|packed-refs$)")
_MOST_COPIED_BYTES = 2**26  # of one file that could be linked, and of all objects on a disk that has no links

Files = dict[str, os.stat_result]


class Backup:
    def __init__(self, context: Context, git: Path, rescued: Path, check: Callable[[], None]) -> None:
        self._context, self.git, self._check = context, git, check
        self._before = _files(git)
        self.copy = self._made(rescued, link=True) or self._made(git / INSIDE, link=True)
        if not self.copy and sum(status.st_size for status in self._before.values()) < _MOST_COPIED_BYTES:
            self.copy = self._made(rescued, link=False)

    def _made(self, place: Path, *, link: bool) -> Path | None:
        if place.is_symlink():
            return None
        with contextlib.suppress(OSError), contextlib.ExitStack() as on_failure:
            copy = new_folder(place)
            on_failure.callback(self._remove, copy)
            for folder in {"objects", "refs", *map(os.path.dirname, self._before)}:
                self._check()
                os.makedirs(f"{copy}/{folder}", exist_ok=True)
            for name, status in self._before.items():
                by_link = link and (_OBJECT.search(name) or status.st_size > _MOST_COPIED_BYTES)
                with contextlib.suppress(FileNotFoundError):  # the user's own git may be at work
                    (os.link if by_link else shutil.copy2)(
                        f"{self.git}/{name}", f"{copy}/{name}", follow_symlinks=False
                    )
            on_failure.pop_all()
            return copy
        return None

    def _remove(self, copy: Path) -> None:
        remove_folder(copy)
        with contextlib.suppress(OSError):
            (self.git / INSIDE).rmdir()

    def repair(self) -> bool:
        """Put the folder back if the command damaged it. Packing its objects is no damage."""
        if self.git.is_symlink():  # only a sandbox without mounts lets a command do that
            self.git.unlink()
        now = _files(self.git)
        if not self.copy or not (changed := self._changed(now)):
            return False
        lost = self._lost_objects(now)
        if any(name.endswith(".pack") for name in now if name not in self._before or name in changed):
            lost = [name for name in lost if name in now]
        is_corrupt = any(name in now for name in lost) or (not self._opens(self.git) and self._opens(self.copy))
        if not lost and not is_corrupt:
            return False
        for name in changed:
            path = self.git / name
            if (is_corrupt or name not in now) and real(path.parent) == path.parent:  # a link could lead anywhere
                with contextlib.suppress(OSError):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    if os.path.lexists(path):  # the user's own git may have written it
                        (self.copy / "replaced" / name).parent.mkdir(parents=True, exist_ok=True)
                        shutil.move(path, self.copy / "replaced" / name)
                    shutil.copy2(self.copy / name, path)
        for folder in ("objects", "refs"):
            with contextlib.suppress(OSError):
                (self.git / folder).mkdir()
        return True

    def drop_unless_needed(self) -> bool:
        """Whether it is needed: the command removed objects, a ref, a line of a reflog, or something staged."""
        if not self.copy:
            return False
        now = _files(self.git)
        needed = bool(self._lost_objects(now)) or any(self._lost_in(self.copy, n, now) for n in self._changed(now))
        if not needed:
            self._remove(self.copy)
        return needed

    def _ask(self, git: Path, *words: str) -> str | None:
        return ask_git(self._context, git, f"--git-dir={git}", f"--work-tree={git}", *words)

    def _opens(self, git: Path) -> bool:
        return self._ask(git, "ls-files", "--unmerged") is not None

    def _changed(self, now: Files) -> set[str]:
        def stamp(status: os.stat_result | None) -> object:
            return status and (_identity(status), status.st_mtime_ns)

        return {name for name, old in self._before.items() if stamp(now.get(name)) != stamp(old)}

    def _lost_objects(self, now: Files) -> list[str]:
        def is_intact(name: str) -> bool:
            with contextlib.suppress(OSError):
                same_file = name in now and _identity(now[name]) == _identity(self._before[name])
                return same_file or filecmp.cmp(f"{self.git}/{name}", f"{self.copy}/{name}", shallow=False)
            return False

        return [name for name in self._before if _OBJECT.search(name) and not is_intact(name)]

    def _lost_in(self, copy: Path, name: str, now: Files) -> bool:
        if _LIST_OF_REFS.search(name):
            return name not in now or now[name].st_size < self._before[name].st_size
        if _REF.search(name):
            return name not in now
        if os.path.basename(name) != "index":
            return False
        staged = self._ask((copy / name).parent, "diff-index", "--cached", "--diff-filter=d", "HEAD")
        if staged is None:  # before the first commit
            staged = self._ask((copy / name).parent, "ls-files", "--stage")
        if staged is None or name not in now or not os.access(self.git / name, os.R_OK):
            return True
        index = (self.git / name).read_bytes()  # it holds each of its hashes as raw bytes
        return any(bytes.fromhex(blob) not in index for blob in re.findall(r"([0-9a-f]{40,64}) \w\t", staged))


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_ino, status.st_size


def _files(git: Path) -> Files:
    found = {}
    for folder, folders, names in os.walk(git):
        folders[:] = [name for name in folders if name != INSIDE]
        prefix = f"{folder}/"[len(str(git)) + 1 :]
        for name in names:
            with contextlib.suppress(OSError):
                status = os.lstat(f"{folder}/{name}")
                if stat.S_ISREG(status.st_mode) and not name.endswith(".lock"):
                    found[prefix + name] = status
    return found
