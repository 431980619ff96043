"""Finding damage in a file of the user's data, and saving what can still be read. The original is always kept."""

import contextlib
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import apsw

from hearth.configs.errors import Code, HearthError
from hearth.services.lib.storage import SIDE_FILES, Database, delete_database, refuse_newer

_TYPES: dict[str, type | tuple[type, ...]] = {"TEXT": str, "INTEGER": int, "REAL": (float, int), "BLOB": bytes}
_UNREADABLE = (ValueError, TypeError)  # as the errors of UTF-8, JSON, msgpack and dates all are
_PAGE_BYTES = 4096  # SQLite's default, which Hearth never changes
_PAGE_COUNT = slice(28, 32)  # in the file's header
_MOST_ROWS_OF_A_PAGE = 1000


class Format(NamedTuple):
    """A kind of file that holds the user's data."""

    migrations: Sequence[tuple[str, str]]
    # The tables that cannot be rebuilt, the main one first, each with a function that raises on a garbled row.
    tables: Mapping[str, Callable[[Sequence[Any]], object]]
    noun: str  # for the rows of the main table
    afterwards: str = ""  # SQL that makes up for the rows that were lost


def damage_in(path: Path, kind: Format | None = None) -> str:
    """What is wrong with a file, or nothing. It writes nothing. A cache, which has no `kind`, gets a quicker look."""
    while True:
        before = path.stat().st_mtime_ns
        found = _damage_in(path, kind)
        if not found or path.stat().st_mtime_ns == before:  # or else its owner wrote to it meanwhile
            return found


def _damage_in(path: Path, kind: Format | None) -> str:
    try:
        with contextlib.closing(Database(path, untouched=True)) as found:
            version = found.value("pragma user_version")
            if (verdict := found.value(f"pragma {'integrity' if kind else 'quick'}_check(1)")) != "ok":
                return str(verdict).splitlines()[-1]
            if kind and refuse_newer(path, version, kind.migrations) == len(kind.migrations):
                with found.explained():
                    for table, read in kind.tables.items():
                        for row in found.connection.execute(f"select * from {table}"):
                            read(row)
    except HearthError as error:
        if error.code != Code.DAMAGED:
            raise
        return "SQLite cannot read it"
    except apsw.ProtocolError:  # a reader that may not write cannot rebuild the log's index, and gives up
        return "its write-ahead log is garbled"
    except (apsw.SQLError, *_UNREADABLE):
        return "part of it is garbled"
    return ""


def damaged_copies(path: Path) -> list[Path]:
    return sorted(path.parent.glob(f"{path.stem}.damaged-*.db"))


def salvage(path: Path, kind: Format) -> str:
    """Put a new file with the readable rows in the place of a damaged one, and say so. Nobody may have it open."""
    draft = path.with_suffix(".salvaged")
    aside = path.with_name(f"{path.stem}.damaged-{time.strftime('%Y%m%d-%H%M%S')}-{len(damaged_copies(path)) + 1}.db")
    delete_database(draft)
    try:
        with contextlib.closing(Database(draft, durable=True)) as fresh:
            saved = _fill(fresh, path, kind)
            fresh.rows("pragma wal_checkpoint(truncate)")  # closing would do it too, but is silent about a full disk
        for suffix in (*SIDE_FILES, ""):
            with contextlib.suppress(FileNotFoundError):
                Path(f"{path}{suffix}").rename(f"{aside}{suffix}")
        draft.replace(path)
    finally:
        delete_database(draft)
    return f"{path} was damaged, and is set aside as {aside.name}. {kind.noun} saved from it: {saved:,}."


def _fill(fresh: Database, path: Path, kind: Format) -> int:
    version = next((row[0] for row in _readable(path, "pragma user_version")), 0)
    fresh.migrate(kind.migrations[: version if version > 0 else None])
    tables = [table for table in kind.tables if fresh.rows(f"pragma table_info({table})")]
    with fresh.transaction():
        for table in tables:
            columns = fresh.rows(f"pragma table_info({table})")
            insert = f"insert or ignore into {table} values ({', '.join('?' * len(columns))})"
            for row in _rows_of(path, table, columns, _rowid_column(fresh, table)):
                if _fits(row, columns):
                    fresh.rows(insert, *row)
    fresh.migrate(kind.migrations)
    with fresh.transaction():
        for table, read in kind.tables.items():
            key = fresh.rows(f"pragma table_info({table})")[0][1]
            rows = fresh.connection.execute(f"select * from {table}")
            fresh.many(f"delete from {table} where {key} = ?", [row[:1] for row in rows if _is_garbled(row, read)])
        fresh.rows(kind.afterwards)
    return int(fresh.value(f"select count(*) from {next(iter(kind.tables))}"))


def _readable(path: Path, sql: str, failed: list[str] | None = None) -> Iterator[Any]:
    """The rows before the first that cannot be read."""
    try:
        with contextlib.closing(Database(path, untouched=True)) as old:
            old.connection.pragma("writable_schema", True)  # which lets a file that was cut short be read
            yield from old.connection.execute(sql)
    except (HearthError, apsw.Error, UnicodeDecodeError):
        if failed is not None:
            failed.append(sql)


def _rows_of(path: Path, table: str, columns: list[Any], rowid_at: int | None) -> Iterator[Sequence[Any]]:
    yield from _readable(path, f"select * from {table}", failed := list[str]())
    # Only as a last resort, since a page that is no longer in use may hold a row that was deleted.
    for rowid, *values, beyond in _rows_by_page(path, len(columns) + 1) if failed else ():
        if beyond is None and (rowid_at is None or values[rowid_at] is None):  # a row is told by its shape
            yield [rowid if at == rowid_at else value for at, value in enumerate(values)]


def _rows_by_page(path: Path, width: int) -> Iterator[Any]:
    """The rowid and first values of every row of any table. SQLite reads each page of a copy as a table's root.

    Its own `.recover` is in no build that Python can install.
    """
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        copy, blank = Path(folder, "copy.db"), Path(folder, "blank.db")
        for suffix in ("", "-wal"):
            with contextlib.suppress(FileNotFoundError):
                shutil.copyfile(f"{path}{suffix}", f"{copy}{suffix}")
        with contextlib.suppress(apsw.Error), contextlib.closing(apsw.Connection(str(copy))) as old:
            old.pragma("writable_schema", True)
            old.pragma("wal_checkpoint", "truncate")
        for suffix in SIDE_FILES:
            Path(f"{copy}{suffix}").unlink(missing_ok=True)
        with contextlib.closing(apsw.Connection(str(blank))) as new:
            new.execute(f"create table page ({', '.join(f'c{number}' for number in range(width))})")
        first = bytearray(blank.read_bytes()[:_PAGE_BYTES])
        first[_PAGE_COUNT] = bytes(4)  # so that the file's own size counts
        with copy.open("r+b") as file:
            file.write(first)
        with contextlib.closing(apsw.Connection(str(copy))) as pages:
            pages.execute("pragma journal_mode = off; pragma synchronous = off; pragma cell_size_check = on").fetchall()
            for number in range(2, copy.stat().st_size // _PAGE_BYTES + 1):
                pages.execute("pragma writable_schema = on; update sqlite_schema set rootpage = ?", (number,))
                pages.execute("pragma writable_schema = reset")
                yield from _rows_of_page(pages)


def _rows_of_page(pages: apsw.Connection) -> Iterator[Any]:
    """One by one, so that a garbled row costs no other."""
    rowids = []
    with contextlib.suppress(apsw.Error):
        for (rowid,) in pages.execute("select rowid from page limit ?", (_MOST_ROWS_OF_A_PAGE,)):
            rowids.append(rowid)
    for rowid in rowids:
        with contextlib.suppress(apsw.Error, UnicodeDecodeError):
            yield from pages.execute("select rowid, * from page where rowid = ?", (rowid,)).fetchall()


def _rowid_column(database: Database, table: str) -> int | None:
    """SQLite stores a null in the place of an integer primary key."""
    keys = database.rows("select cid, type from pragma_table_info(?) where pk", table)
    return keys[0][0] if len(keys) == 1 and keys[0][1] == "INTEGER" else None


def _fits(row: Sequence[Any], columns: list[Any]) -> bool:
    return len(row) == len(columns) and all(
        isinstance(value, _TYPES[column[2]]) for value, column in zip(row, columns, strict=True)
    )


def _is_garbled(row: Sequence[Any], read: Callable[[Sequence[Any]], object]) -> bool:
    try:
        read(row)
    except _UNREADABLE:
        return True
    return False
