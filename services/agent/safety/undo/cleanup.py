"""Keeps what tools leave on the disk within its bounds, across all workspaces. It runs after a turn."""

import contextlib
import logging
import time
from pathlib import Path

from hearth.configs.errors import Code, HearthError
from hearth.configs.paths import Home
from hearth.configs.settings import Tools
from hearth.services.agent.safety.undo.store import WorkspaceStore, store_files
from hearth.services.lib import disk
from hearth.services.lib.storage import Database, delete_database

log = logging.getLogger(__name__)
MOST_WORKSPACES = 256
_WORTH_A_VACUUM_BYTES = 2**20
# Measuring a build cache takes a while. For as long, one that was just written may be in a running command's use.
_CACHE_SECONDS = 600.0
_measured_at: dict[int, float] = {}  # by the bound


def tidy(home: Home, own: WorkspaceStore, settings: Tools) -> None:
    try:
        _bound_caches(Path(home.cache, "sandbox"), own.path.stem, settings.cache_megabytes * 2**20)
        if own.has_changed and own.path.is_relative_to(home.data):  # not one for a copy of a workspace
            _bound_undo(home, own, settings.undo_total_megabytes * 2**20)
    except (HearthError, OSError) as error:
        log.warning("Old snapshots and caches were not cleared: %s", error)


def _bound_undo(home: Home, own: WorkspaceStore, room: int) -> None:
    with contextlib.suppress(_InUse), own.changing(_give_way):
        turns = own.database.value("select count(distinct turn) from steps")
        own.keep_turns(turns)
        while turns > 1 and _bytes(own.database)[0] > room:
            own.keep_turns(turns := turns - 1)
        _give_back(own.database)
    room -= _bytes(own.database)[0]
    others = disk.newest_first(path for path in store_files(home) if path != own.path)
    for path in others[MOST_WORKSPACES - 1 :]:
        delete_database(path)
    for path in others[: MOST_WORKSPACES - 1]:
        room -= (size := disk.size_of(path))
        if room < 0 and size > _WORTH_A_VACUUM_BYTES:
            _empty(path)


def _empty(path: Path) -> None:
    """Its permissions stay."""
    try:
        store = WorkspaceStore(path)
        with contextlib.closing(store), contextlib.suppress(_InUse), store.changing(_give_way):
            with store.database.transaction():
                store.database.rows("delete from hashes")
                store.keep_turns(0)
            _give_back(store.database)
    except HearthError as error:
        if error.code not in (Code.DAMAGED, Code.VERSION):
            raise


class _InUse(Exception):
    pass


def _give_way() -> None:
    raise _InUse


def _bytes(database: Database) -> tuple[int, int]:
    """Those in use, and those that are free within the file."""
    size, pages, free = (database.value(f"pragma {name}") for name in ("page_size", "page_count", "freelist_count"))
    return (pages - free) * size, free * size


def _give_back(database: Database) -> None:
    used, free = _bytes(database)
    if free > max(used // 4, _WORTH_A_VACUUM_BYTES // 2):
        database.rows("vacuum; pragma wal_checkpoint(truncate)")


def _bound_caches(root: Path, own: str, room: int) -> None:
    if not root.is_dir() or time.monotonic() < _measured_at.get(room, -_CACHE_SECONDS) + _CACHE_SECONDS:
        return
    _measured_at[room] = time.monotonic()
    used = {folder: disk.last_used(folder) for folder in root.iterdir()}
    for place, folder in enumerate(sorted(used, key=used.__getitem__, reverse=True)):
        size = disk.size_of(folder)
        resting = folder.name == own or time.time() - used[folder] > _CACHE_SECONDS
        if resting and (size > room or place >= MOST_WORKSPACES):
            disk.remove_folder(folder)
        else:
            room -= size
