"""What `purge`, `forget` and `hearth undo --clear` do to undo's store."""

import contextlib
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from hearth.configs.errors import HearthError
from hearth.configs.paths import Home
from hearth.configs.textfile import decode_text
from hearth.services.agent.safety.undo import steps
from hearth.services.agent.safety.undo.cleanup import drop_snapshot, take_notices
from hearth.services.agent.safety.undo.contents import Contents
from hearth.services.agent.safety.undo.journal import listed
from hearth.services.agent.safety.undo.progress import Progress
from hearth.services.agent.safety.undo.snapshot import Scope, load_files
from hearth.services.agent.safety.undo.store import InUse, WorkspaceStore, store_files
from hearth.services.lib import disk, tombstones
from hearth.services.lib.salvage import damaged_copies
from hearth.services.lib.storage import delete_database
from hearth.services.lib.tombstones import Phrases, Tombstone

_SEARCHED_BYTES = 2**25  # in each workspace


def clear(store: WorkspaceStore) -> None:
    """Erase every turn and every copy. Permissions stay. The caller has the store's lock."""
    with store.database.transaction():
        for table in ("steps", "changes", "files", "contents", "copies", "reads", "workspace"):
            store.database.rows(f"delete from {table}")
    disk.remove_folder(store.folder)
    for copy in damaged_copies(store.path):
        delete_database(copy)
    tombstones.rewrite(store.database)


def apply(home: Home, waiting: list[Tombstone]) -> list[str]:
    """Returns what is left, and how to remove it."""
    purge, notices = any(tombstone.purge for tombstone in waiting), []
    for path in store_files(home):
        with contextlib.closing(WorkspaceStore(path)) as store:
            try:
                with store.unless_in_use():
                    if purge:
                        clear(store)
                    else:
                        notices += _forget(store, [tombstone.everywhere for tombstone in waiting])
            except InUse:
                notices.append(f"Undo's copies are in use by a running command, and stay. {_advice(store)}")
            except HearthError as error:
                notices.append(f"Undo's copies in {path} stay. {error}")
    if purge:
        take_notices(home)
        for folder in Path(home.data, "workspaces").glob("*/"):
            if not folder.with_suffix(".db").exists():
                disk.remove_folder(folder)
        if any((rescued := Path(home.data, "rescued")).glob("*/*")):
            notices.append(f"Git data and settings that commands removed are still in {rescued}. Delete that folder.")
    return notices


def _forget(store: WorkspaceStore, forgotten: list[Phrases]) -> list[str]:
    """A turn's version of a file may be the only copy of much else, so it is named and not erased."""
    drop_snapshot(store)
    tombstones.rewrite(store.database)
    holding, unsearched, room = set(), set(), _SEARCHED_BYTES
    for name, file in _versions(store):
        with file:
            data = file.read(room + 1)
        if len(data) > room:
            unsearched.add(name)
            continue
        room -= len(data)
        text = decode_text(data) or data.decode(errors="replace")
        if any(phrases.found_in(text) for phrases in forgotten):
            holding.add(name)
    notices = []
    if holding:
        notices.append(f"Undo still has this text, in its copies of {listed(sorted(holding))}. {_advice(store)}")
    if unsearched:
        notices.append(f"Undo's copies of {listed(sorted(unsearched))} are too large to search. {_advice(store)}")
    return notices


def _versions(store: WorkspaceStore) -> Iterator[tuple[str, BinaryIO]]:
    database, contents = store.database, Contents(store, Progress())
    recorded = {(name, seen.state) for name, seen in load_files(database, Scope()).items()}
    for step in steps.newest_first(database):
        recorded |= {
            (name, state) for name, pair in steps.changes_of(database, step).items() for state in pair if state
        }
    for name, state in recorded:
        with contextlib.suppress(OSError, HearthError):
            if state.kind == "file":
                yield name, contents.open(state.value)
            elif kept := contents.unsaved_file(state):
                yield name, kept.open("rb")
    for top in (*store.folder.glob("undone/*"), *store.folder.glob("expired/*")):
        for path in top.rglob("*"):
            with contextlib.suppress(OSError):
                if path.is_file() and not path.is_symlink():
                    yield str(path.relative_to(top)), path.open("rb")


def _advice(store: WorkspaceStore) -> str:
    if (workspace := store.workspace) and Path(workspace).is_dir():
        return f"`hearth -C {shlex.quote(workspace)} undo --clear` erases them."
    return f"To erase them, run `hearth down`, and delete {store.folder}*."
