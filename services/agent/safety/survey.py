"""Walking a workspace as undo and the sandbox see it. No link is followed."""

import contextlib
import os
import stat
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from hearth.configs.errors import Code, HearthError
from hearth.services.agent.safety.paths import Paths
from hearth.services.lib.files.folders import CACHES, MARKERS, SEALED

MAX_ENTRIES = 300_000
_VIRTUALENV_PARTS = frozenset("pyvenv.cfg CACHEDIR.TAG .gitignore .lock bin etc include lib lib64 man share".split())


class Entry(NamedTuple):
    name: str
    # A sealed folder is a history, an environment or a build's output: it is not entered.
    kind: Literal["file", "folder", "link", "sealed", "secret"]
    status: os.stat_result


def entry_at(paths: Paths, name: str) -> Entry | None:
    path = f"{paths.workspace}/{name}"
    try:
        status = os.lstat(path)
    except OSError:
        return None
    if stat.S_ISLNK(status.st_mode):
        return Entry(name, "link", status)
    if not stat.S_ISDIR(status.st_mode):
        is_file = stat.S_ISREG(status.st_mode)
        return Entry(name, "secret" if paths.is_secret(name) else "file", status) if is_file else None
    if paths.is_secret(name, folder=True) or Path(path) in paths.own:
        return Entry(name, "secret", status)
    marked = any(os.path.lexists(f"{path}/{marker}") for marker in MARKERS)
    is_sealed = marked or name.rpartition("/")[2] in SEALED
    return Entry(name, "sealed" if is_sealed else "folder", status)


def has_sources(folder: str) -> bool:
    """Whether it is a virtualenv that was made in a folder of other files."""
    try:
        names = os.listdir(folder)
    except OSError:
        return False
    return "pyvenv.cfg" in names and not _VIRTUALENV_PARTS.issuperset(names)


def has_changed_since(folder: Path, nanoseconds: int) -> bool:
    """Whether anything in a sealed folder has, but for caches. One that is too large to tell counts as changed."""
    pending, count = [str(folder)], 0
    while pending and count <= MAX_ENTRIES:
        with contextlib.suppress(OSError), os.scandir(current := pending.pop()) as listing:
            entries = list(listing)
            count += len(entries)
            # A folder's own time shows a deletion, unless it may be that of a new cache in it.
            caches = [entry for entry in entries if entry.name in CACHES]
            if os.lstat(current).st_ctime_ns >= nanoseconds and not any(_is_new(c, nanoseconds) for c in caches):
                return True
            for entry in (entry for entry in entries if entry.name not in CACHES):
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
                elif _is_new(entry, nanoseconds):
                    return True
    return bool(pending)


def _is_new(entry: os.DirEntry[str], nanoseconds: int) -> bool:
    return entry.stat(follow_symlinks=False).st_ctime_ns >= nanoseconds


def survey(
    paths: Paths,
    check: Callable[[], None],
    top: str = "",
    classed: Callable[[Entry], Entry] = lambda entry: entry,
    *,
    limited: bool = True,
) -> Iterator[Entry]:
    """Everything below `top`, but for tools' caches. `check` raises to give up, and `classed` may change a kind."""
    pending, count = [top], 0
    while pending:
        check()
        folder = pending.pop()
        try:
            names = sorted(os.listdir(paths.workspace / folder))
        except OSError:
            continue
        if (count := count + len(names)) > MAX_ENTRIES and limited:
            advice = "Work in a smaller folder, or put a CACHEDIR.TAG file in those that hold bulk data."
            raise HearthError(f"The workspace has over {MAX_ENTRIES:,} files. {advice}", Code.TOO_LARGE)
        for name in names:
            if name not in CACHES and (entry := entry_at(paths, f"{folder}/{name}".lstrip("/"))):
                yield (entry := classed(entry))
                if entry.kind == "folder":
                    pending.append(entry.name)
