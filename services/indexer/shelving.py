"""Which indexes are kept. Each has a label that names its workspace, so that it can be told when that is gone."""

import contextlib
import logging
import os
from collections.abc import Collection
from datetime import date
from pathlib import Path

import msgspec

from hearth.configs.paths import Home
from hearth.configs.textfile import write_atomically
from hearth.services.lib import disk

log = logging.getLogger(__name__)
# Days on which Hearth was used and found the folder gone. They are counted, so no jump of the clock uses them up.
GRACE_DAYS = 14
MOST_VANISHED = 16


class Label(msgspec.Struct, frozen=True):
    workspace: str
    mounted: bool  # the workspace is the top of a drive, whose place stays as an empty folder when it is unplugged
    missed_on: tuple[date, ...] = ()


def _label_file(folder: Path) -> Path:
    return folder / "workspace.json"


def label_of(folder: Path) -> Label | None:
    with contextlib.suppress(OSError, ValueError):
        return msgspec.json.decode(_label_file(folder).read_bytes(), type=Label)
    return None


def _save(folder: Path, new: Label) -> None:
    with contextlib.suppress(OSError):  # an index without one is still bounded by size
        write_atomically(_label_file(folder), msgspec.json.encode(new))


def label(root: str, folder: Path) -> None:
    if (new := Label(root, os.path.ismount(root))) != label_of(folder):
        _save(folder, new)


def has_vanished(root: str, folder: Path) -> bool:
    try:
        with os.scandir(root) as entries:
            if next(entries, None):
                return False
    except OSError:
        return not os.path.isdir(root)
    known = label_of(folder)
    return known is not None and known.mounted and not os.path.ismount(root)


def index_folders(home: Home) -> list[Path]:
    return sorted(path for path in home.indexes.glob("*") if path.is_dir())


def tidy(home: Home, in_use: Collection[Path], room: int) -> None:
    """Delete the indexes of folders that have long been gone, and the least recently used that do not fit in `room`."""
    room -= sum(map(disk.size_of, in_use))
    resting = {folder: _last_written(folder) for folder in index_folders(home) if folder not in in_use}
    vanished = 0
    for folder in sorted(resting, key=resting.__getitem__, reverse=True):
        size, days = disk.size_of(folder), _days_missed(folder)
        vanished += bool(days)
        if size > room or days > GRACE_DAYS or (days and vanished > MOST_VANISHED):
            log.info("Deleting the index %s: %s", folder.name, "its folder is gone" if days else "indexes are full")
            disk.remove_folder(folder)
        else:
            room -= size


def _last_written(folder: Path) -> float:
    return max(map(disk.last_used, folder.glob("*.db*")), default=0.0)


def _days_missed(folder: Path) -> int:
    if (known := label_of(folder)) is None:
        return 0
    days = tuple(sorted({*known.missed_on, date.today()})) if has_vanished(known.workspace, folder) else ()
    if days != known.missed_on:
        _save(folder, msgspec.structs.replace(known, missed_on=days))
    return len(days)
