"""Recording files before and after a change. It needs no git, and leaves the user's alone."""

import contextlib
import os
import stat
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import PurePosixPath
from typing import Literal

import msgspec

from hearth.bus.messages.tools import Change
from hearth.configs.errors import Code, HearthError
from hearth.configs.settings import Tools
from hearth.services.agent.safety.audit import digest
from hearth.services.agent.safety.paths import Paths
from hearth.services.agent.safety.survey import Entry, entry_at, survey
from hearth.services.agent.safety.undo.store import WorkspaceStore
from hearth.services.lib.storage import Database

# A file this new could change again without its times showing it.
_SETTLED_NANOSECONDS = 2 * 10**9


class State(msgspec.Struct, frozen=True):
    kind: Literal["file", "folder", "link", "unsaved"]
    value: str = ""  # a file's hash, a link's target in hex, or what tells an unsaved thing from others
    mode: int = 0


def printable(name: str) -> str:
    return name.encode(errors="replace").decode()


class Journal:
    def __init__(self, store: WorkspaceStore, paths: Paths, settings: Tools, check: Callable[[], None]) -> None:
        self._store = store
        self._paths = paths
        self._settings = settings
        self._check = check
        self._storing = True

    @property
    def _database(self) -> Database:
        return self._store.database

    @contextlib.contextmanager
    def recording(
        self, turn: str, changes: list[Change], notices: list[str], names: Sequence[str] | None = None
    ) -> Iterator[None]:
        """Add to `changes` what the block does to these paths, or to any, however it ends."""
        with self._store.changing(self._check):
            entries = self._entries(names, self._check, frozenset())
            before = self._states(entries, self._check, {})
            try:
                yield
            finally:
                sealed = frozenset(entry.status.st_ino for entry in entries if entry.kind == "sealed")
                # A cancelled command has changed files too, so this pass cannot be given up.
                later = self._entries(names, lambda: None, sealed)
                after = self._after(later, before)
                differing = sorted(name for name in before.keys() | after.keys() if before.get(name) != after.get(name))
                changes += [_change(name, before.get(name), after.get(name)) for name in differing]
                try:
                    self._keep(turn, [(name, before.get(name), after.get(name)) for name in differing])
                    if names is None:
                        self._forget_all_but(later)
                except HearthError as error:
                    notices += [f"This change cannot be undone. {error}"] * bool(differing)

    def _after(self, entries: list[Entry], before: dict[str, State]) -> dict[str, State]:
        """The change has been made by now, so the receipt must show it even if the disk has filled meanwhile."""
        try:
            return self._states(entries, lambda: None, before)
        except HearthError as error:
            if error.code != Code.DISK_FULL:
                raise
        self._storing = False  # undo needs only the hash of what a file became
        try:
            return self._states(entries, lambda: None, before)
        finally:
            self._storing = True

    def _entries(self, names: Sequence[str] | None, check: Callable[[], None], sealed: frozenset[int]) -> list[Entry]:
        if names is None:
            return list(survey(self._paths, check, sealed=sealed))
        above = {str(parent) for name in names for parent in PurePosixPath(name).parents} - {"."}
        found = [entry for name in above.union(names) if (entry := entry_at(self._paths, name, sealed))]
        folders = [entry.name for entry in found if entry.kind == "folder" and entry.name in names]
        return found + [entry for name in folders for entry in survey(self._paths, check, name, sealed)]

    def _states(self, entries: list[Entry], check: Callable[[], None], earlier: dict[str, State]) -> dict[str, State]:
        room = self._settings.undo_megabytes * 2**20
        unsaved = {state for state in earlier.values() if state.kind == "unsaved"}
        states = {}
        with self._database.transaction():
            # Smallest first, so that when room runs out it is bulk data that goes unsaved.
            for entry in sorted(entries, key=lambda entry: entry.status.st_size):
                check()
                room -= entry.status.st_size if entry.kind == "file" else 0
                was_saved = earlier.get(entry.name, State("unsaved")).kind == "file"
                keep = (room >= 0 or was_saved) and not (unsaved and _unsaved(entry) in unsaved)
                states[entry.name] = self.state_of(entry, keep=keep)
        return states

    def state_of(self, entry: Entry, *, keep: bool = True) -> State:
        status, path = entry.status, self._paths.workspace / entry.name
        if entry.kind == "folder":
            return State("folder", mode=stat.S_IMODE(status.st_mode))
        with contextlib.suppress(OSError):
            if entry.kind == "link":
                return State("link", os.fsencode(os.readlink(path)).hex())
            if entry.kind == "file" and keep and status.st_size <= self._settings.undo_file_megabytes * 2**20:
                return State("file", self._saved(entry), stat.S_IMODE(status.st_mode))
        return _unsaved(entry)

    def is_as(self, name: str, state: State | None) -> bool:
        entry = entry_at(self._paths, name)
        if entry is None or state is None:
            return state is None and not os.path.lexists(self._paths.workspace / name)
        return state == (_unsaved(entry) if state.kind == "unsaved" else self.state_of(entry))

    def _saved(self, entry: Entry) -> str:
        status, key = entry.status, os.fsencode(entry.name)
        stamp = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        if known := self._database.value("select hash from hashes where path = ? and stamp = ?", key, stamp):
            return str(known)
        data = (self._paths.workspace / entry.name).read_bytes()
        name = digest(data)
        if not self._storing:
            return name
        if not self._database.value("select 1 from contents where hash = ?", name):
            self._database.rows("insert into contents values (?, ?)", name, zlib.compress(data, 1))
        settled = abs(time.time_ns() - status.st_ctime_ns) > _SETTLED_NANOSECONDS
        self._database.rows("insert or replace into hashes values (?, ?, ?)", key, stamp if settled else "", name)
        return name

    def content(self, state: State) -> bytes:
        return zlib.decompress(self._database.value("select data from contents where hash = ?", state.value))

    def _keep(self, turn: str, changes: list[tuple[str, State | None, State | None]]) -> None:
        if not changes:
            return
        database = self._database
        with database.transaction():
            step = database.value("insert into steps (turn) values (?) returning id", turn)
            rows = [(step, os.fsencode(name), _json(before), _json(after)) for name, before, after in changes]
            database.many("insert into changes values (?, ?, ?, ?)", rows)
            self._store.keep_turns(self._settings.undo_turns)

    def _forget_all_but(self, entries: Iterable[Entry]) -> None:
        gone = set(self._database.column("select path from hashes")) - {os.fsencode(entry.name) for entry in entries}
        with self._database.transaction():
            self._database.many("delete from hashes where path = ?", [(name,) for name in gone])


def _unsaved(entry: Entry) -> State:
    """Its value survives a rename, so that undo can move it back."""
    status = entry.status
    if stat.S_ISDIR(status.st_mode):
        return State("unsaved", f"folder {status.st_ino}")
    return State("unsaved", f"file {status.st_ino} {status.st_size} {status.st_mtime_ns}")


def _json(state: State | None) -> str | None:
    return msgspec.json.encode(state).decode() if state else None


def _change(name: str, before: State | None, after: State | None) -> Change:
    old, new = (state.value if state and state.kind == "file" else None for state in (before, after))
    return Change(printable(name), "created" if not before else "changed" if after else "deleted", old, new)
