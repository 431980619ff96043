"""The state of a workspace's paths before a step, which is kept on the disk, and their state after it."""

import contextlib
import errno
import os
import stat
import time
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from hearth.configs.errors import Code, HearthError
from hearth.configs.settings import Tools
from hearth.services.agent.safety.paths import Paths
from hearth.services.agent.safety.survey import Entry, entry_at, has_sources, survey
from hearth.services.agent.safety.undo import states
from hearth.services.agent.safety.undo.contents import Contents
from hearth.services.agent.safety.undo.progress import Progress
from hearth.services.agent.safety.undo.states import State
from hearth.services.agent.safety.undo.store import WorkspaceStore
from hearth.services.lib.storage import Database

# A file this new could change again without its times showing it.
_SETTLED_NANOSECONDS = 2 * 10**9
_EDITABLE_BYTES = 8 * 2**20


class Scope(NamedTuple):
    """The paths that a step may change."""

    names: Sequence[str] | None = None  # with the folders above them and all below them; None for a command
    left_out: Sequence[str] = ()  # folders that the command cannot write, so that a change in them is the user's

    def above(self) -> set[str]:
        return {str(parent) for name in self.names or () for parent in PurePosixPath(name).parents} - {"."}


class Seen(NamedTuple):
    stamp: str  # while it stays the same, the file need not be read again
    state: State


Files = dict[str, Seen]


def load_files(database: Database, scope: Scope) -> Files:
    rows, query = [], "select path, stamp, state from files"
    if scope.names is None:
        rows = database.rows(query)
    for name in map(os.fsencode, scope.above().union(scope.names or ())):
        rows += database.rows(f"{query} where path = ?", name)
    for name in map(os.fsencode, scope.names or ()):
        rows += database.rows(f"{query} where path > ? and path < ?", name + b"/", name + b"0")
    return {os.fsdecode(name): Seen(stamp, state) for name, stamp, text in rows if (state := states.decoded(text))}


class Snapshot:
    def __init__(
        self, store: WorkspaceStore, contents: Contents, paths: Paths, settings: Tools, progress: Progress
    ) -> None:
        self._store, self._contents, self._paths = store, contents, paths
        self._settings, self._progress = settings, progress

    def names_of(self, inodes: set[int]) -> dict[int, str]:
        """A name that each of these files had when it was last seen."""
        files = load_files(self._store.database, Scope()) if inodes else {}
        return {seen.state.inode: name for name, seen in files.items() if seen.state.inode in inodes}

    def replace(self, old: Files, new: Files) -> None:
        database = self._store.database
        database.many("delete from files where path = ?", [(os.fsencode(name),) for name in old.keys() - new.keys()])
        rows = [
            (os.fsencode(name), seen.stamp, states.encoded(seen.state))
            for name, seen in new.items()
            if seen != old.get(name)
        ]
        database.many("insert or replace into files values (?, ?, ?)", rows)

    def take(self, scope: Scope) -> Files:
        """Keep every file in the scope that there is room for. Call it in a transaction."""
        began = time.time_ns()
        known, entries = load_files(self._store.database, scope), self._entries(scope, {})
        fitting = self._fitting(entries, scope)
        self._progress.total, files = len(entries), {}
        for entry in entries:
            self._progress.advance(1)
            state = self._plain_state(entry)
            if entry.name in fitting:
                state = self._saved(entry, known.get(entry.name), scope) or state
            files[entry.name] = _seen(entry, state, began)
        self._contents.sync()
        self.replace(known, files)
        return files

    def observe(self, scope: Scope, before: Files) -> Files:
        """The scope as it is now. It writes nothing, so it works on a full disk."""
        began = time.time_ns()
        try:
            entries = self._entries(scope, before)
        except HearthError as error:
            if error.code != Code.TOO_LARGE:
                raise
            entries = self._entries(scope, before, crowded=True)
        fitting = self._fitting(entries, scope)
        unsaved = {seen.state for seen in before.values() if seen.state.kind == "unsaved"}
        self._progress.total, files = len(entries), {}
        for entry in entries:
            self._progress.advance(1)
            state, earlier = self._plain_state(entry), before.get(entry.name)
            was_saved = earlier and earlier.state.kind == "file"
            if entry.kind == "file" and (was_saved or (entry.name in fitting and state not in unsaved)):
                with contextlib.suppress(OSError):
                    digest = _known_hash(entry, earlier) or self._contents.hash_of(self._path(entry))
                    state = states.file_state(digest, entry.status)
            files[entry.name] = _seen(entry, state, began)
        return files

    def uncopied(self, entries: list[Entry]) -> list[str]:
        """What a command's snapshot will have no copy of. The sandbox looks after `.git`."""
        fitting, names = self._fitting(entries, Scope()), []
        for entry in entries:
            is_closed = entry.kind != "folder" and stat.S_ISDIR(entry.status.st_mode)
            if entry.kind == "file" and entry.name not in fitting:
                names.append(entry.name)
            elif is_closed and not is_git(entry.name) and not has_sources(self._path(entry)):
                names.append(f"{entry.name}/")
        return names

    def _path(self, entry: Entry) -> str:
        return f"{self._paths.workspace}/{entry.name}"

    def _entries(self, scope: Scope, before: Files, *, crowded: bool = False) -> list[Entry]:
        """With `crowded`, there is no limit, and folders that are new since `before` are not entered."""
        sealed = {seen.stamp for seen in before.values() if seen.state.kind == "unsaved"}

        def classed(entry: Entry) -> Entry:
            """A folder stays what it was before the step, whatever it is named or has gained."""
            if entry.kind not in ("folder", "sealed"):
                return entry
            if entry.name in before and before[entry.name].state.kind == "folder":
                return entry._replace(kind="folder")
            if crowded or _stamp(entry) in sealed:
                return entry._replace(kind="sealed")
            return entry._replace(kind="folder") if entry.kind == "sealed" and has_sources(self._path(entry)) else entry

        def below(top: str) -> Iterable[Entry]:
            return survey(self._paths, self._progress.advance, top, classed, limited=not crowded)

        if scope.names is None:
            return list(below(""))
        found = [classed(entry) for name in scope.above().union(scope.names) if (entry := entry_at(self._paths, name))]
        folders = [entry.name for entry in found if entry.kind == "folder" and entry.name in scope.names]
        return found + [entry for name in folders for entry in below(name)]

    def _fitting(self, entries: list[Entry], scope: Scope) -> set[str]:
        """Smallest first, so that when room runs out it is bulk data that goes unsaved."""
        room, names = self._settings.undo_megabytes * 2**20, set()
        for size, name in sorted((entry.status.st_size, entry.name) for entry in entries if entry.kind == "file"):
            room -= size
            is_edited = name in (scope.names or ()) and size <= _EDITABLE_BYTES
            if is_edited or (room >= 0 and size <= self._settings.undo_file_megabytes * 2**20):
                names.add(name)
        return names

    def _plain_state(self, entry: Entry) -> State:
        """What can be said without reading a file."""
        if entry.kind == "folder":
            return states.folder_state(entry.status)
        if entry.kind == "link":
            with contextlib.suppress(OSError):
                return states.link_state(self._path(entry), entry.status)
        return states.unsaved_state(entry.status)

    def _saved(self, entry: Entry, known: Seen | None, scope: Scope) -> State | None:
        digest, size = _known_hash(entry, known), entry.status.st_size
        if digest and self._contents.has(digest):
            return states.file_state(digest, entry.status)
        if scope.names is None and not self._contents.has_room(size):
            return None
        try:
            return states.file_state(self._contents.add(self._path(entry), size), entry.status)
        except OSError as error:
            if scope.names and error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise  # an edit does not start without its copy, whereas before a command the user is told
            return None


def is_git(name: str) -> bool:
    return name.rpartition("/")[2] == ".git"


def _stamp(entry: Entry) -> str:
    status = entry.status
    if entry.kind != "file":  # an inode alone would not do, since a deleted folder's is soon used again
        return f"{status.st_ino} {status.st_mtime_ns}"
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _seen(entry: Entry, state: State, began: int) -> Seen:
    is_new = entry.kind == "file" and abs(began - entry.status.st_ctime_ns) < _SETTLED_NANOSECONDS
    return Seen("" if is_new else _stamp(entry), state)


def _known_hash(entry: Entry, known: Seen | None) -> str:
    return known.state.value if known and known.state.kind == "file" and known.stamp == _stamp(entry) else ""
