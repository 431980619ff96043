"""Walking a workspace as undo and the sandbox see it. No link is followed."""

import os
import stat
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from hearth.configs.errors import Code, HearthError
from hearth.services.agent.safety.paths import Paths

MAX_ENTRIES = 300_000
CACHES = frozenset("__pycache__ .pytest_cache .mypy_cache .ruff_cache .hypothesis .benchmarks".split())
_SEALED = frozenset(".git .hg .svn .jj node_modules .tox .nox .gradle .next".split())
_MARKERS = ("pyvenv.cfg", "CACHEDIR.TAG", "conda-meta")


class Entry(NamedTuple):
    name: str
    # A sealed folder is a history, an environment or a build's output: it is not entered.
    kind: Literal["file", "folder", "link", "sealed", "secret"]
    status: os.stat_result


def entry_at(paths: Paths, name: str, sealed: frozenset[int] = frozenset()) -> Entry | None:
    """`sealed` has the inodes of folders that were sealed under another name."""
    path = os.path.join(paths.workspace, name)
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
    marked = any(os.path.lexists(f"{path}/{marker}") for marker in _MARKERS)
    is_sealed = marked or name.rpartition("/")[2] in _SEALED or status.st_ino in sealed
    return Entry(name, "sealed" if is_sealed else "folder", status)


def survey(
    paths: Paths, check: Callable[[], None], top: str = "", sealed: frozenset[int] = frozenset()
) -> Iterator[Entry]:
    """Everything below `top`, but for tools' caches. `check` raises to give up."""
    pending, count = [top], 0
    while pending:
        check()
        folder = pending.pop()
        try:
            names = sorted(os.listdir(paths.workspace / folder))
        except OSError:
            continue
        if (count := count + len(names)) > MAX_ENTRIES:
            advice = "Work in a smaller folder, or put a CACHEDIR.TAG file in those that hold bulk data."
            raise HearthError(f"The workspace has over {MAX_ENTRIES:,} files. {advice}", Code.TOO_LARGE)
        for name in names:
            if name not in CACHES and (entry := entry_at(paths, f"{folder}/{name}".lstrip("/"), sealed)):
                yield entry
                if entry.kind == "folder":
                    pending.append(entry.name)
