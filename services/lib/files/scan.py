"""Describes the files that belong to a workspace: whether each is to be read, and whether it has changed."""

import os
import stat
import time
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from hearth.configs.settings import Index
from hearth.services.lib.files.admission import most_bytes, skipped_by_name
from hearth.services.lib.files.git import Git
from hearth.services.lib.files.walker import Walker

# A file system's clock may tick this coarsely, so a file this fresh could change again and keep its times.
_FRESH_NANOSECONDS = 2 * 10**9


class Found(NamedTuple):
    path: str  # as stored and shown
    location: str  # as the system knows it
    stamp: str
    size: int
    skipped: str | None
    link: str = ""  # the place in the workspace that it is a link to, with a slash at its end


def shown_name(name: str) -> str:
    """A name that is not UTF-8 is most likely from Windows."""
    try:
        name.encode()
    except UnicodeEncodeError:
        return "/".join(_shown_part(part) for part in os.fsencode(name).split(b"/"))
    return name


def _shown_part(part: bytes) -> str:
    try:
        return part.decode()
    except UnicodeDecodeError:
        return part.decode("cp1252", "backslashreplace")


class Scanner:
    """One look at the paths `within` a workspace. Make a new one for each look."""

    def __init__(
        self,
        root: str,
        settings: Index,
        git: Git | None,
        within: Collection[str] = ("",),
        on_folder: Callable[[str], object] = lambda _: None,
        on_repository: Callable[[str], object] = lambda _: None,
    ) -> None:
        self._walker = Walker(root, git, within, settings.exclude, on_folder, on_repository)
        self._root = self._walker.root
        self._settings = settings

    def under(self, path: str) -> Iterator[Found]:
        """The file at `path`, or the files below it. The empty path is the root."""
        try:
            status = os.lstat(self._root + path)
        except OSError:
            return
        if stat.S_ISDIR(status.st_mode):
            yield from self._walk(path + "/" if path else "")
        elif self._walker.has(path):
            yield self._describe(path, status)

    def _walk(self, top: str) -> Iterator[Found]:
        folders = [top]
        while folders:
            folder = folders.pop()
            try:
                entries = self._walker.entries(folder)
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError:
                yield Found(shown_name(folder[:-1]), "", "", 0, "unreadable")
                continue
            for entry in entries:
                try:
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(f"{folder}{entry.name}/")
                    else:
                        yield self._describe(folder + entry.name, entry.stat(follow_symlinks=False))
                except OSError:
                    continue  # gone since it was listed

    def _describe(self, path: str, status: os.stat_result) -> Found:
        location, path = self._root + path, shown_name(path)
        if stat.S_ISLNK(status.st_mode):
            # What a link points to inside the workspace is indexed under its own name.
            target = os.path.realpath(location) + "/"
            inside = shown_name(target[len(self._root) :]) if target.startswith(self._root) else ""
            return Found(path, location, inside, 0, "link", inside)
        if not stat.S_ISREG(status.st_mode):
            return Found(path, location, "", 0, "special file")
        if skipped := skipped_by_name(path):
            return Found(path, location, "", 0, skipped)
        if status.st_size > most_bytes(path, self._settings):
            return Found(path, location, "", 0, "too large")
        stamp = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_ino}"
        fresh = abs(time.time_ns() - status.st_ctime_ns) < _FRESH_NANOSECONDS  # the clock may have been set back
        return Found(path, location, "" if fresh else stamp, status.st_size, None)
