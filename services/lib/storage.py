"""SQLite through apsw: WAL mode, plain errors, and named migrations for the user's data."""

import contextlib
import errno
import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import apsw

from hearth.configs.errors import Code, HearthError, disk_full
from hearth.configs.paths import private_folder

SIDE_FILES = ("-wal", "-shm")
_BUSY_MILLISECONDS = 10_000
_RESTING_WAL_BYTES = 2**22
_SWOLLEN_WAL_BYTES = 2**24
_SHM_BYTES = 2**15
_NO_ROOM_BYTES = 2**16


class Database:
    """One connection. Use it from one thread at a time."""

    def __init__(self, path: Path, *, read_only: bool = False, durable: bool = False, untouched: bool = False) -> None:
        """`durable` syncs each commit to the disk. A cache can do without: a power cut costs it the last commits.

        `untouched` reads without making or changing any file, as even a reader otherwise does.
        """
        self.path = path
        self._writes = not (read_only or untouched)
        if self._writes:
            private_folder(path.parent)
        flags = apsw.SQLITE_OPEN_READWRITE | (apsw.SQLITE_OPEN_CREATE if self._writes else 0)
        with self.explained():
            self.connection = _untouched(path) if untouched else apsw.Connection(str(path), flags)
            self.connection.set_busy_timeout(_BUSY_MILLISECONDS)
            if self._writes:
                self.connection.pragma("journal_mode", "wal")
                self.connection.pragma("synchronous", "full" if durable else "normal")
                self.connection.pragma("journal_size_limit", _RESTING_WAL_BYTES)
            else:
                self.connection.pragma("query_only", True)

    def rows(self, sql: str, *values: Any) -> list[Any]:
        try:
            return self.connection.execute(sql, values).fetchall()
        except UnicodeDecodeError:
            raise damaged(self.path) from None
        except apsw.Error:
            with self.explained():  # entering it first would double the cost of a small query
                raise

    def column(self, sql: str, *values: Any) -> list[Any]:
        return [row[0] for row in self.rows(sql, *values)]

    def value(self, sql: str, *values: Any) -> Any:
        return next(iter(self.column(sql, *values)), None)

    def many(self, sql: str, rows: Sequence[Sequence[Any]]) -> None:
        if rows:
            with self.explained():
                self.connection.executemany(sql, rows)

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing for a writer; one consistent snapshot for a reader."""
        if self.connection.in_transaction:
            with self.explained(), self.connection:  # a savepoint
                yield
            return
        with self.explained():
            self.connection.execute("begin")
            try:
                yield
                self.connection.execute("commit")
            finally:
                if self.connection.in_transaction:
                    self.connection.execute("rollback")
        if self._writes:
            self._shrink_wal()

    def _shrink_wal(self) -> None:
        """SQLite would leave it at the size of the largest transaction until the next one, which may be weeks away."""
        with contextlib.suppress(OSError, apsw.Error):
            if os.stat(f"{self.path}-wal").st_size > _SWOLLEN_WAL_BYTES:
                self.connection.set_busy_timeout(0)  # no reader is waited for
                try:
                    self.connection.pragma("wal_checkpoint", "truncate")
                finally:
                    self.connection.set_busy_timeout(_BUSY_MILLISECONDS)

    @contextlib.contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except apsw.FullError:
            raise disk_full(self.path) from None
        except (apsw.CorruptError, apsw.NotADBError):
            raise damaged(self.path) from None
        except (apsw.IOError, apsw.CantOpenError, apsw.ReadOnlyError) as error:
            if self._has_no_room():  # which SQLite says only of some writes
                raise disk_full(self.path) from None
            advice = "Check that its disk is not full or read-only, or move HEARTH_HOME."
            raise HearthError(f"Cannot use {self.path} ({error}). {advice}") from None

    def _has_no_room(self) -> bool:
        with contextlib.suppress(AttributeError, apsw.Error):  # there may be no connection
            if self.connection.system_errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                return True
        with contextlib.suppress(OSError):
            return shutil.disk_usage(self.path.parent).free < _NO_ROOM_BYTES and os.access(self.path.parent, os.W_OK)
        return False

    def migrate(self, migrations: Sequence[tuple[str, str]]) -> None:
        """Apply the (name, SQL) steps that this file has not had. The list only ever grows at its end."""
        version = refuse_newer(self.path, self.value("pragma user_version"), migrations)
        for number, (name, script) in enumerate(migrations[version:], version + 1):
            with self.transaction():
                self.rows("create table if not exists migrations (number integer primary key, name text not null)")
                self.rows(script)
                self.rows("insert into migrations values (?, ?)", number, name)
                self.rows(f"pragma user_version = {number}")

    def close(self) -> None:
        self.connection.close()

    def abandon(self) -> None:
        """Close a damaged file, and leave it as it is."""
        self.connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
        self.close()


def _untouched(path: Path) -> apsw.Connection:
    wal, shm = (Path(f"{path}{suffix}") for suffix in SIDE_FILES)
    # A full disk leaves stubs of them.
    has_wal, has_shm = wal.exists() and wal.stat().st_size > 0, shm.exists() and shm.stat().st_size >= _SHM_BYTES
    option = "immutable=1" if not has_wal else "readonly_shm=1" if has_shm else "vfs=unix-none"
    connection = apsw.Connection(
        f"{path.absolute().as_uri()}?{option}", apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
    )
    connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
    if has_wal and not has_shm:
        connection.pragma("locking_mode", "exclusive")  # which keeps the WAL's index in RAM
    return connection


def damaged(path: Path) -> HearthError:
    return HearthError(f"The database {path} is damaged. Run `hearth repair`.", Code.DAMAGED)


def refuse_newer(path: Path, version: int, migrations: Sequence[tuple[str, str]]) -> int:
    if version > len(migrations):
        raise HearthError(f"{path} was written by a newer Hearth, and is left untouched. Upgrade Hearth.", Code.VERSION)
    return version


def delete_database(path: Path) -> None:
    for suffix in ("", *SIDE_FILES):
        Path(f"{path}{suffix}").unlink(missing_ok=True)
