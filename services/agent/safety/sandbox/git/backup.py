"""A copy of a git folder from before a command, which stays only if the command took something out of it.

Objects never change, so they are kept by hard links. The copy is itself a git folder.
"""

import contextlib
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
_REF = re.compile(r"(?:^|/)(?:(?:refs|logs|reftable)/|HEAD$)")
_MOST_COPIED_BYTES = 2**26  # of one file that could be linked, and of all objects on a disk that has no links

Files = dict[str, os.stat_result]


class Backup:
    def __init__(self, git: Path, rescued: Path, check: Callable[[], None]) -> None:
        self.git, self._check = git, check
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
        """Put back what is missing, if the command deleted or changed objects and did not just repack them."""
        if self.git.is_symlink():  # only a sandbox without mounts lets a command do that
            self.git.unlink()
        now = _files(self.git)
        lost = self._lost_objects(now)
        repacked = any(name.endswith(".pack") for name in now.keys() - self._before.keys())
        if not self.copy or ("HEAD" in now and (repacked or not lost)):
            return False
        for name in {*lost, *(self._before.keys() - now.keys())}:
            path = self.git / name
            if real(path.parent) == path.parent:  # a link on the way could lead anywhere
                with contextlib.suppress(OSError):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.unlink(missing_ok=True)
                    shutil.copy2(self.copy / name, path)
        for folder in ("objects", "refs"):
            with contextlib.suppress(OSError):
                (self.git / folder).mkdir()
        return True

    def drop_unless_needed(self, context: Context) -> bool:
        """Whether it is needed: the command removed objects, a ref, a line of a reflog, or something staged."""
        if not self.copy:
            return False
        now = _files(self.git)
        needed = bool(self._lost_objects(now))
        for name, old in self._before.items():
            new = now.get(name)
            if needed or (new and (_identity(new), new.st_mtime_ns) == (_identity(old), old.st_mtime_ns)):
                continue
            if os.path.basename(name) == "index" and not _REF.search(name):
                needed = self._lost_staged(context, self.copy / name, self.git / name if new else None)
            elif _REF.search(name) or name.endswith("packed-refs"):
                needed = not new or (("logs/" in name or name.endswith("packed-refs")) and new.st_size < old.st_size)
        if not needed:
            self._remove(self.copy)
        return needed

    def _lost_objects(self, now: Files) -> list[str]:
        objects = filter(_OBJECT.search, self._before)
        return [name for name in objects if name not in now or _identity(now[name]) != _identity(self._before[name])]

    def _lost_staged(self, context: Context, old: Path, new: Path | None) -> bool:
        where = (f"--git-dir={old.parent}", f"--work-tree={old.parent}")
        listed = ask_git(context, old.parent, *where, "diff-index", "--cached", "--diff-filter=d", "HEAD")
        if listed is None:  # before the first commit
            listed = ask_git(context, old.parent, *where, "ls-files", "--stage")
        if listed is None:
            return True
        # An index holds each of its hashes as raw bytes.
        index = new.read_bytes() if new and os.access(new, os.R_OK) else b""
        return any(bytes.fromhex(blob) not in index for blob in re.findall(r"([0-9a-f]{40,64}) \w\t", listed))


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
