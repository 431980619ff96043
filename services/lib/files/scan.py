"""Lists a workspace's files as git would see them."""

import os
import re
import stat
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from hearth.configs.settings import Index
from hearth.configs.textfile import decode_text
from hearth.services.lib.files.admission import FOLDER_MARKERS, IGNORED_FOLDERS, skipped_by_name

MAX_DEPTH = 64
IGNORE_FILES = (".gitignore", ".hearthignore")
# A file system's clock may tick this coarsely, so a file this fresh could change again and keep its times.
_FRESH_NANOSECONDS = 2 * 10**9


class Found(NamedTuple):
    path: str  # as stored and shown
    location: str  # as the system knows it
    stamp: str
    size: int
    skipped: str | None
    link: str = ""  # the place in the workspace that it is a link to, with a slash at its end


class _Rules(NamedTuple):
    base: str  # the folder that they apply below, with a slash at its end unless it is the root
    spec: GitIgnoreSpec
    any_pattern: re.Pattern[str]  # one quick test, since most paths match no pattern at all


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


def _compiled(base: str, lines: Iterable[str]) -> tuple[_Rules, ...]:
    patterns = []
    for line in lines:
        try:
            patterns += [pattern for pattern in GitIgnoreSpec.from_lines([line]).patterns if pattern.regex]
        except (ValueError, re.error):
            continue  # git also passes over a pattern that it cannot read
    if not patterns:
        return ()
    either = "|".join(
        re.sub(r"\(\?P<\w+>", "(?:", f"(?:{pattern.regex.pattern})") for pattern in patterns if pattern.regex
    )
    return (_Rules(base, GitIgnoreSpec(patterns), re.compile(either)),)


def _read_rules(base: str, file: str) -> tuple[_Rules, ...]:
    try:
        text = decode_text(Path(file).read_bytes()) if os.path.isfile(file) else None
    except OSError:
        return ()
    return _compiled(base, (text or "").split("\n"))


class Scanner:
    """One look at a workspace. Make a new one for each look, since it remembers the ignore files."""

    def __init__(self, root: str, settings: Index) -> None:
        self._root = root.rstrip("/") + "/"
        self._max_bytes = settings.max_file_kilobytes * 1024
        self._excluded = _compiled("", settings.exclude)
        self._entered: dict[str, tuple[_Rules, ...] | None] = {}

    def under(self, path: str) -> Iterator[Found]:
        """The file at `path`, or the files below it. The empty path is the root."""
        folder, _, name = path.rpartition("/")
        try:
            status = os.lstat(self._root + path)
        except OSError:
            return
        if stat.S_ISDIR(status.st_mode):
            yield from self._walk(path + "/" if path else "")
        elif name != ".git":
            rules = self._enter(folder + "/" if folder else "")
            if rules is not None and not self._ignores(rules, path):
                yield self._describe(path, status)

    def _walk(self, top: str) -> Iterator[Found]:
        folders = [top]
        while folders:
            folder = folders.pop()
            try:
                if not self._may_enter(folder):
                    continue
                with os.scandir(self._root + folder) as listing:
                    entries = {entry.name: entry for entry in listing}
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError:
                yield Found(shown_name(folder[:-1]), "", "", 0, "unreadable")
                continue
            rules = self._enter(folder, entries.keys())
            for name, entry in entries.items() if rules is not None else ():
                try:
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(f"{folder}{name}/")
                    elif name != ".git" and not self._ignores(rules or (), folder + name):
                        yield self._describe(folder + name, entry.stat(follow_symlinks=False))
                except OSError:
                    continue  # gone since it was listed

    def _may_enter(self, folder: str) -> bool:
        if not folder:
            return True
        parent, _, name = folder[:-1].rpartition("/")
        rules = self._enter(parent + "/" if parent else "")
        if rules is None or name in IGNORED_FOLDERS or name.endswith((".egg-info", ".dist-info")):
            return False
        return folder.count("/") <= MAX_DEPTH and not self._ignores(rules, folder)

    def _enter(self, folder: str, names: Iterable[str] | None = None) -> tuple[_Rules, ...] | None:
        """The ignore rules in force in `folder`, innermost first; None if the folder is left out."""
        if folder not in self._entered:
            place = self._root + folder
            if names is None:
                if not self._may_enter(folder) or (folder and os.path.islink(place[:-1])):
                    self._entered[folder] = None
                    return None
                names = [name for name in (*FOLDER_MARKERS, *IGNORE_FILES) if os.path.lexists(place + name)]
            if not folder:
                rules = _read_rules("", place + ".git/info/exclude")
            elif FOLDER_MARKERS.isdisjoint(names):
                parent = folder[:-1].rpartition("/")[0]
                rules = self._entered[parent + "/" if parent else ""] or ()
            else:
                self._entered[folder] = None
                return None
            for name in IGNORE_FILES:
                if name in names:
                    rules = _read_rules(folder, place + name) + rules
            self._entered[folder] = rules
        return self._entered[folder]

    def _ignores(self, rules: tuple[_Rules, ...], path: str) -> bool:
        for base, spec, any_pattern in self._excluded + rules:
            inner = path[len(base) :]
            if any_pattern.search(inner) and (verdict := spec.check_file(inner).include) is not None:
                return verdict
        return False

    def _describe(self, path: str, status: os.stat_result) -> Found:
        location, path = self._root + path, shown_name(path)
        if stat.S_ISLNK(status.st_mode):
            # What a link points to inside the workspace is indexed under its own name.
            target = os.path.realpath(location) + "/"
            inside = shown_name(target[len(self._root) :]) if target.startswith(self._root) else ""
            return Found(path, location, inside, 0, "link", inside)
        if not stat.S_ISREG(status.st_mode):
            return Found(path, location, "", 0, "special file")
        if skipped := skipped_by_name(path) or ("too large" if status.st_size > self._max_bytes else None):
            return Found(path, location, "", 0, skipped)
        stamp = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_ino}"
        fresh = abs(time.time_ns() - status.st_ctime_ns) < _FRESH_NANOSECONDS  # the clock may have been set back
        return Found(path, location, "" if fresh else stamp, status.st_size, None)
