"""The versions of files that the journal keeps: small ones in its database, and others as plain files beside it."""

import contextlib
import errno
import hashlib
import io
import os
import shutil
import zlib
from pathlib import Path
from typing import BinaryIO

from hearth.configs import posix
from hearth.configs.errors import HearthError
from hearth.configs.paths import private_folder
from hearth.services.agent.safety.audit import digest
from hearth.services.agent.safety.undo.progress import Progress
from hearth.services.agent.safety.undo.states import State, alike, decoded, unsaved_state
from hearth.services.agent.safety.undo.store import WorkspaceStore
from hearth.services.lib import disk

SMALL_BYTES = 2**16
_BLOCK_BYTES = 2**22
# Source code is worth compressing. Past this much in one step it is bulk data, which would take seconds.
_COMPRESSED_BYTES = 2**24
_SPARE_BYTES = 2**30


class Contents:
    def __init__(self, store: WorkspaceStore, progress: Progress) -> None:
        self._store, self._progress = store, progress
        self._copies, self._held = store.folder / "copies", store.folder / "held"
        self._unsynced: list[Path] = []
        self._compressed = 0

    def hash_of(self, path: str | Path) -> str:
        hashing = hashlib.sha256()
        with _opened(path) as file:
            while block := file.read(_BLOCK_BYTES):
                hashing.update(block)
                self._progress.advance()
        return hashing.hexdigest()

    def has(self, name: str) -> bool:
        query = "select 1 from contents where hash = ?1 union all select 1 from copies where hash = ?1"
        return bool(self._store.database.value(query, name))

    def has_room(self, size: int) -> bool:
        """Whether a copy of this size leaves the disk usable."""
        if size <= SMALL_BYTES:
            return True
        usage = shutil.disk_usage(self._store.path.parent)
        return usage.free - size > min(_SPARE_BYTES, usage.total // 20)

    def add(self, path: str | Path, size: int) -> str:
        """Keep a file, and return its hash. Call it in a transaction, and `sync` before that ends."""
        database = self._store.database
        if size <= SMALL_BYTES:
            with _opened(path) as file:
                data = file.read()
            if not self.has(name := digest(data)):
                self._compressed += len(data)
                level = 1 if self._compressed < _COMPRESSED_BYTES else 0
                database.rows("insert into contents values (?, ?)", name, zlib.compress(data, level))
            return name
        before = os.lstat(path)
        if self.has(name := self.hash_of(path)):
            return name
        draft = private_folder(self._copies) / "draft"
        try:
            with _opened(path) as source, open(draft, "wb", buffering=0) as target:
                self._copy(source, target)
            if os.lstat(path).st_ctime_ns != before.st_ctime_ns:
                name = self.hash_of(draft)
            if not self.has(name):
                self._unsynced.append(draft.replace(self._copies / name))
                database.rows("insert into copies values (?)", name)
        finally:
            draft.unlink(missing_ok=True)
        return name

    def sync(self) -> None:
        for path in [*self._unsynced, *{path.parent for path in self._unsynced}]:
            self._progress.advance()
            sync(path)
        self._unsynced.clear()

    def open(self, name: str) -> BinaryIO:
        if data := self._store.database.value("select data from contents where hash = ?", name):
            return io.BytesIO(zlib.decompress(data))
        try:
            return _opened(self._copies / name)
        except FileNotFoundError:
            raise HearthError("Undo has no copy of that version of the file.") from None

    def write(self, name: str, path: Path) -> None:
        """Over the file that is there, which so keeps its hard links."""
        with self.open(name) as source, open(os.open(path, posix.WRITE_PLAINLY, 0o600), "wb") as target:
            self._copy(source, target)

    def _copy(self, source: BinaryIO, target: BinaryIO) -> None:
        # Btrfs and XFS make a clone of this. Where it is not supported, the loop below does all or the rest.
        with contextlib.suppress(AttributeError, OSError):
            while os.copy_file_range(source.fileno(), target.fileno(), 8 * _BLOCK_BYTES):
                self._progress.advance()
        while block := source.read(_BLOCK_BYTES):
            target.write(block)
            self._progress.advance()

    # Unsaved files are held only while a command runs, and kept only if it destroyed them.

    def hold(self, path: Path, state: State) -> bool:
        """Returns whether it is safe from being written in place too, as it is not behind a hard link."""
        place = private_folder(self._held) / _key(state)
        with contextlib.suppress(OSError):
            status = path.lstat()
            if status.st_size > SMALL_BYTES:
                os.link(path, place, follow_symlinks=False)
                return False
            copy_whole(path, place)
            return True
        return False

    def keep_held(self, state: State) -> None:
        with contextlib.suppress(FileNotFoundError):
            if alike(unsaved_state((self._held / _key(state)).lstat()), state):
                (self._held / _key(state)).replace(private_folder(self._copies) / _key(state))

    def release(self) -> None:
        disk.remove_folder(self._held)

    def note_moved(self, state: State, place: Path) -> None:
        """Remember where an unsaved file was set aside."""
        pointer = private_folder(self._copies) / _key(state)
        pointer.unlink(missing_ok=True)
        pointer.symlink_to(place)

    def unsaved_file(self, state: State) -> Path | None:
        with contextlib.suppress(OSError):
            place = (self._copies / _key(state)).resolve()
            if alike(unsaved_state(place.lstat()), state):
                return place
        return None

    def collect(self) -> None:
        """Delete the versions that neither the snapshot nor a step refers to."""
        database = self._store.database
        states = "select state from files union all select before from changes union all select after from changes"
        used = f"select state ->> 'value' from ({states}) where state is not null"
        with database.transaction():
            database.rows(f"delete from contents where hash not in ({used})")
            database.rows(f"delete from copies where hash not in ({used})")
        unsaved = database.column(f"select state from ({states}) where state ->> 'kind' = 'unsaved'")
        wanted = {*database.column("select hash from copies"), *map(_key, filter(None, map(decoded, unsaved)))}
        for path in self._copies.glob("*"):
            if path.name not in wanted:
                path.unlink()


def _key(state: State) -> str:
    return state.value.replace(" ", "-")


def _opened(path: str | Path) -> BinaryIO:
    return open(os.open(path, posix.READ_PLAINLY), "rb", buffering=0)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def copy_whole(source: Path, target: Path) -> None:
    """With its mode, times and owner, and on the disk before this returns."""
    shutil.copy2(source, target, follow_symlinks=False)
    status = source.lstat()
    posix.give_owner(target, status.st_uid, status.st_gid)
    if not target.is_symlink():
        sync(target)


def move(source: Path, target: Path) -> None:
    try:
        source.rename(target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        shutil.move(source, target, lambda old, new: copy_whole(Path(old), Path(new)))
