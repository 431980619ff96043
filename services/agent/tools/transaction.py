"""Changing several files so that all change or none, and each keeps its hard links, owner and mode."""

import contextlib
import os
import stat
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from hearth.configs import posix
from hearth.configs.textfile import write_atomically


class Write(NamedTuple):
    path: Path
    data: bytes | None  # None deletes the file
    moved_from: Path | None = None
    mode: int = 0o666  # of a new file, before the umask
    executable: bool | None = None  # None leaves it as it is


def write_all(writes: Sequence[Write]) -> None:
    """Raises OSError only after it has taken back every step."""
    leaving = [write.moved_from or write.path for write in writes if write.moved_from or write.data is None]
    # Set aside first, so that two files can swap names, and a deleted one can come back as the very same file.
    aside = {path: _beside(path) for path in leaving}
    with contextlib.ExitStack() as rollback:
        for path in leaving:
            _rename(path, aside[path], rollback)
        for write in writes:
            if write.data is None:
                continue
            for folder in reversed([folder for folder in write.path.parents if not folder.is_dir()]):
                folder.mkdir()
                rollback.callback(folder.rmdir)
            if write.moved_from:
                _rename(aside.pop(write.moved_from), write.path, rollback)
            _put(write, write.data, rollback)
        rollback.pop_all()
    for path in aside.values():
        path.unlink()


def _beside(path: Path) -> Path:
    return path.with_name(f".{path.name[:50]}.{os.urandom(4).hex()}.tmp")


def _rename(source: Path, target: Path, rollback: contextlib.ExitStack) -> None:
    source.rename(target)
    rollback.callback(target.rename, source)


def _put(write: Write, data: bytes, rollback: contextlib.ExitStack) -> None:
    path = write.path
    try:
        if not path.exists():
            write_atomically(path, data, write.mode)
            rollback.callback(path.unlink)
        elif (before := path.read_bytes()) != data:
            _replace(path, data)
            rollback.callback(_replace, path, before)
        if write.executable is not None:
            mode = stat.S_IMODE(path.stat().st_mode)
            path.chmod(mode | (mode & 0o444) >> 2 if write.executable else mode & ~0o111)  # whoever reads may run
            rollback.callback(path.chmod, mode)
    except OSError as error:
        error.filename = str(path)
        raise


def _replace(path: Path, data: bytes) -> None:
    """Atomically, unless only the file itself can keep its other names or its owner."""
    status = path.stat()
    if status.st_nlink == 1 and posix.can_give_owner(status) and os.access(path.parent, os.W_OK):
        write_atomically(path, data, keep_access=True)
        return
    before = path.read_bytes()
    try:
        _write_over(path, data)
    except OSError:
        _write_over(path, before)
        raise


def _write_over(path: Path, data: bytes) -> None:
    """The file is cut only afterwards, so that on a full disk its old content still has its room."""
    with path.open("r+b") as file:
        file.write(data)
        file.truncate()
        os.fsync(file.fileno())
