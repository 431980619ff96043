"""What keeps Hearth's files within bounds: sizes, the order of last use, rotation and removal."""

import contextlib
import os
import re
import shutil
import stat
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from hearth.configs.paths import private_folder
from hearth.configs.textfile import write_atomically

_SKEW_SECONDS = 60.0  # a file server's clock may be ahead of ours by this much
_APPENDING = threading.Lock()


def statuses(path: Path) -> Iterator[os.stat_result]:
    """Of `path` and all below it. No link is followed, and what vanishes meanwhile is left out."""
    below = (Path(folder, name) for folder, folders, files in os.walk(path) for name in (*folders, *files))
    for place in (path,) if path.is_symlink() else (path, *below):
        with contextlib.suppress(OSError):
            yield place.lstat()


def size_of(path: Path) -> int:
    return sum(status.st_size for status in statuses(path) if stat.S_ISREG(status.st_mode))


def recency(modified: float) -> float:
    """Sorts by last use. A time in the future dates from before the clock was set back, and so is the oldest."""
    return modified - 1e11 if modified > time.time() + _SKEW_SECONDS else modified


def last_used(path: Path) -> float:
    return max((recency(status.st_mtime) for status in statuses(path)), default=0.0)


def newest_first(paths: Iterable[Path]) -> list[Path]:
    return sorted(paths, key=last_used, reverse=True)


def remove_folder(folder: Path) -> None:
    """As much of it as can be removed. Some tools, Go among them, leave folders that cannot be written."""
    if folder.is_symlink():
        return
    for parent, names, _ in os.walk(folder):
        for inner in (Path(parent, name) for name in names):
            with contextlib.suppress(OSError):
                if not inner.is_symlink():
                    inner.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)


def temporary_prefix(kind: str) -> str:
    """For the name of a temporary folder. It also takes away those of that kind which a killed process left."""
    import psutil

    for left in Path(tempfile.gettempdir()).glob(f"hearth-{kind}-*"):
        owner = re.match(rf"hearth-{kind}-(\d{{1,7}})-", left.name)
        if owner and not psutil.pid_exists(int(owner[1])):
            shutil.rmtree(left, ignore_errors=True)
    return f"hearth-{kind}-{os.getpid()}-"


def append_rotating(path: Path, data: bytes, most_bytes: int, older_files: int) -> None:
    """Add all of `data` to a log, or none of it. A full log becomes PATH.1, which becomes PATH.2, and so on."""
    private_folder(path.parent)
    with _APPENDING:
        with contextlib.suppress(FileNotFoundError):
            if path.stat().st_size + len(data) > most_bytes:
                for number in range(older_files, 0, -1):
                    with contextlib.suppress(FileNotFoundError):
                        os.replace(f"{path}.{number - 1}" if number > 1 else path, f"{path}.{number}")
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "ab", buffering=0) as log:
            size = log.tell()
            try:
                while data:
                    data = data[log.write(data) :]
                os.fsync(log.fileno())
            except OSError as error:
                log.truncate(size)  # or the next line would be joined to half of this one
                error.filename = str(path)
                raise


def rewrite_rotating(path: Path, rewritten: Callable[[bytes], bytes], older_files: int) -> None:
    """Pass each line of a log, and of its older files, through `rewritten`."""
    with _APPENDING:
        for file in (path, *(Path(f"{path}.{number}") for number in range(1, older_files + 1))):
            old = file.read_bytes() if file.exists() else b""
            if (new := b"".join(map(rewritten, old.splitlines(keepends=True)))) != old:
                write_atomically(file, new)
