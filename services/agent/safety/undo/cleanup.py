"""Keeps what tools leave on the disk within its bounds, across all workspaces. It runs after a turn."""

import contextlib
import logging
import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from hearth.configs.errors import Code, HearthError
from hearth.configs.paths import Home
from hearth.configs.settings import Tools
from hearth.services.agent.safety.undo import steps
from hearth.services.agent.safety.undo.aside import Aside
from hearth.services.agent.safety.undo.contents import Contents
from hearth.services.agent.safety.undo.journal import listed
from hearth.services.agent.safety.undo.progress import Progress
from hearth.services.agent.safety.undo.store import InUse, WorkspaceStore, store_files
from hearth.services.lib import disk
from hearth.services.lib.storage import Database, delete_database

log = logging.getLogger(__name__)
MOST_WORKSPACES = 256
_MOST_READS = 20_000
_WORTH_A_VACUUM_BYTES = 2**20
_EXPIRED_SHARE = 10  # expired versions always get a tenth of the room
# Measuring a build cache takes a while. For as long, one that was just written may be in a running command's use.
_CACHE_SECONDS = 600.0
_measured_at: dict[int, float] = {}  # by the bound


def tidy(home: Home, own: WorkspaceStore, settings: Tools) -> None:
    try:
        _bound_caches(Path(home.cache, "sandbox"), own.path.stem, settings.cache_megabytes * 2**20)
        if own.has_changed and own.path.is_relative_to(home.data):  # not one for a copy of a workspace
            _bound_undo(home, own, settings.undo_turns, settings.undo_total_megabytes * 2**20)
    except (HearthError, OSError) as error:
        log.warning("Old snapshots and caches were not cleared: %s", error)


def take_notices(home: Home) -> list[str]:
    """What tidying has had to delete, to be told once."""
    with contextlib.suppress(OSError):
        text = _notices_file(home).read_text()
        _notices_file(home).unlink()
        return text.splitlines()
    return []


def _notices_file(home: Home) -> Path:
    return Path(home.data, "workspaces", "notices.txt")


def _bound_undo(home: Home, own: WorkspaceStore, most_turns: int, room: int) -> None:
    """What can be made again goes first, then the oldest turns, and last the largest of their versions."""
    with contextlib.suppress(InUse), own.unless_in_use():
        own.database.rows("delete from reads where rowid < (select max(rowid) from reads) - ?", _MOST_READS)
        _expire(own, most_turns)
    others = disk.newest_first(path for path in store_files(home) if path != own.path)
    for store in _each_free(others[MOST_WORKSPACES - 1 :]):
        drop_snapshot(store)
        _expire(store, 0)
        if not steps.still_open(store.database):
            delete_database(store.path)
    sizes = {path: _size(path) for path in (*others, own.path)}
    worthwhile = [path for path in reversed(others) if sizes[path] > _WORTH_A_VACUUM_BYTES]
    for store in _each_free(path for path in worthwhile if sum(sizes.values()) > room):
        drop_snapshot(store)
        sizes[store.path] = _size(store.path)
    for store in _each_free(path for path in (*worthwhile, own.path) if sum(sizes.values()) > room):
        turns, fewest = len(_turns(store.database)), 1 if store.path == own.path else 0
        while turns > fewest and sum(sizes.values()) > room:
            _expire(store, turns := turns - 1)
            sizes[store.path] = _size(store.path)
    _bound_expired(home, max(room - sum(sizes.values()), room // _EXPIRED_SHARE))


def _each_free(paths: Iterable[Path]) -> Iterator[WorkspaceStore]:
    """Each is locked while the caller has it. One that is in use, damaged or from a newer Hearth is passed over."""
    for path in paths:
        with contextlib.closing(WorkspaceStore(path)) as store, contextlib.suppress(InUse), store.unless_in_use():
            try:
                steps.still_open(store.database)
            except HearthError as error:
                if error.code not in (Code.DAMAGED, Code.VERSION):
                    raise
                continue
            yield store


def _size(path: Path) -> int:
    return disk.size_of(path) + disk.size_of(path.with_suffix("") / "copies")


def _turns(database: Database) -> list[str]:
    return list(dict.fromkeys(step.turn for step in steps.newest_first(database)))


def drop_snapshot(store: WorkspaceStore) -> None:
    """The next command takes it again. A step that a kill left open still needs it."""
    if not steps.still_open(store.database):
        store.database.rows("delete from files")
    _collect(store)


def _expire(store: WorkspaceStore, keeping: int) -> None:
    """Take all but the latest turns off the journal. The versions that they replaced stay, as plain files."""
    database, contents = store.database, Contents(store, Progress())
    old = _turns(database)[keeping:]
    for step in sorted(step for step in steps.newest_first(database) if step.turn in old):
        aside = Aside(store.folder / "expired" / step.folder_name, contents)
        for name, (before, _) in steps.changes_of(database, step).items():
            if before and step.status != "undone":  # undo has put that back, or set it aside
                aside.export(name, before)
        with database.transaction():
            database.rows("delete from changes where step = ?", step.id)
            database.rows("delete from steps where id = ?", step.id)
    _collect(store)


def _collect(store: WorkspaceStore) -> None:
    database = store.database
    Contents(store, Progress()).collect()
    size, pages, free = (database.value(f"pragma {name}") for name in ("page_size", "page_count", "freelist_count"))
    if free * size > max((pages - free) * size // 4, _WORTH_A_VACUUM_BYTES // 2):
        database.rows("vacuum; pragma wal_checkpoint(truncate)")


def _bound_expired(home: Home, room: int) -> None:
    """The largest go first, so that what was written by hand outlasts data and builds."""
    tops = Path(home.data, "workspaces").glob("*/expired")
    files = [(path.lstat().st_size, path, top) for top in tops for path in top.rglob("*") if path.is_file()]
    excess, deleted = sum(size for size, _, _ in files) - room, []
    for size, path, top in sorted(files, reverse=True):
        if excess <= 0:
            break
        excess -= size
        path.unlink()
        deleted.append(str(path.relative_to(top)).partition("/")[2])
        with contextlib.suppress(OSError):
            os.removedirs(path.parent)
    if deleted:
        with _notices_file(home).open("a") as file:
            print(
                f"To stay within tools.undo_total_megabytes, undo deleted old versions of {listed(deleted)}.", file=file
            )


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
