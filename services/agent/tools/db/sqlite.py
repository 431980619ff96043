"""SQLite. A file is opened read-only, and may not attach another."""

import contextlib
import itertools
from collections.abc import Iterator

import apsw
import apsw.ext

from hearth.configs.errors import HearthError, UsageError
from hearth.services.agent.tools.db.link import Rows, read_only_refusal, shortened
from hearth.services.lib.database_profiles import Address

_LARGEST_VALUE_BYTES = 2**26
_BUSY_MILLISECONDS = 3000
# These take an argument and only report. Any other pragma with one sets something, perhaps for this whole process.
_REPORTING = frozenset(
    """table_info table_xinfo table_list index_list index_info index_xinfo foreign_key_list foreign_key_check
    integrity_check quick_check""".split()
)
_KEPT_IN_THE_FILE = frozenset("user_version application_id journal_mode".split())


class Connection:
    def __init__(self, address: Address, seconds: float, *, writes: bool) -> None:
        self._writes, self._stopped = writes, False
        with self._explained():
            flags = apsw.SQLITE_OPEN_READWRITE if writes else apsw.SQLITE_OPEN_READONLY
            self._db = apsw.Connection(address.database, flags)
            self._db.set_busy_timeout(min(_BUSY_MILLISECONDS, int(seconds * 1000)))
            self._db.config(apsw.SQLITE_DBCONFIG_DEFENSIVE, 1)
            self._db.limit(apsw.SQLITE_LIMIT_ATTACHED, 0)
            self._db.limit(apsw.SQLITE_LIMIT_LENGTH, _LARGEST_VALUE_BYTES)
            self._db.pragma("foreign_keys" if writes else "query_only", True)
            self._db.authorizer = self._authorize
            self._db.set_progress_handler(lambda: self._stopped, 20_000)

    def _authorize(self, action: int, name: str | None, argument: str | None, *_: str | None) -> int:
        allowed = _REPORTING | _KEPT_IN_THE_FILE if self._writes else _REPORTING
        sets = action == apsw.SQLITE_PRAGMA and argument is not None and (name or "").lower() not in allowed
        return apsw.SQLITE_DENY if sets else apsw.SQLITE_OK

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except apsw.ReadOnlyError as error:
            if self._writes:
                raise HearthError("The database's file or folder is read-only. Make it writable first.") from None
            raise read_only_refusal(str(error)) from None
        except apsw.AuthError:
            raise HearthError("That pragma changes a setting, which this connection may not do.") from None
        except apsw.NotADBError:
            raise HearthError("That file is not a SQLite database, or is encrypted. Name another.") from None
        except apsw.BusyError:
            raise HearthError("Another program has locked the database. Try again when it is done.") from None
        except apsw.BindingsError:
            raise UsageError("The statement has a placeholder, such as ? or :name. Write the value there.") from None
        except UnicodeDecodeError:
            raise HearthError("A text in the result is not UTF-8. Select hex(column) to see it.") from None
        except apsw.Error as error:
            raise HearthError(f"SQLite says: {error}.") from None

    def run(self, sql: str, limit: int) -> Rows:
        with self._explained():
            # This prepares it without running it, and tells the columns even where no row will come.
            statement = apsw.ext.query_info(self._db, sql)
            rest = statement.query_remaining
            if rest and apsw.ext.query_info(self._db, rest).has_vdbe:
                raise UsageError("That is more than one statement. Send one at a time.")
            cursor = self._db.execute(statement.first_query)
            rows = list(map(shortened, itertools.islice(cursor, limit + 1)))
            for _ in cursor if self._writes else ():  # a write is committed at its last step
                pass
            cursor.close(force=True)
            changed = self._db.changes() if self._writes and self._db.total_changes() else None
        return Rows([name for name, _ in statement.description], rows[:limit], len(rows) > limit, changed)

    def explain(self, sql: str) -> Rows:
        depths, lines = {0: -1}, []
        for step, parent, _, detail in self.run(f"explain query plan {sql}", 1000).rows:
            depths[step] = depths.get(parent, -1) + 1
            lines.append(["  " * depths[step] + detail])
        return Rows(["plan"], lines)

    def tables(self) -> list[tuple[str, str]]:
        query = r"select name, type from sqlite_schema where type in ('table', 'view') and name not like 'sqlite\_%'"
        with self._explained():
            return [(str(name), str(kind)) for name, kind in self._db.execute(rf"{query} escape '\' order by 1")]

    def describe(self, table: str) -> str:
        query = "select sql from sqlite_schema where tbl_name = ? collate nocase and sql is not null order by rowid"
        with self._explained():
            return "\n".join(f"{sql!s};" for (sql,) in self._db.execute(query, (table,)))

    def about(self) -> tuple[str, bool]:
        return f"SQLite {apsw.sqlite_lib_version()}", False

    def interrupt(self) -> None:
        self._stopped = True

    def close(self) -> None:
        self._db.close(force=True)
