"""MySQL and MariaDB. A read runs in a read-only transaction that is never committed."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

import pymysql
import pymysql.converters
import pymysql.cursors

from hearth.configs.errors import Code, HearthError, UsageError
from hearth.services.agent.tools.db.link import CONNECT_SECONDS, Rows, read_only_refusal, shortened
from hearth.services.lib.database_profiles import Address

_READ_ONLY_ERROR, _SYNTAX_ERROR = 1792, 1064
_AS_TEXT: Any = pymysql.converters.encoders  # with no decoders, values stay as the server wrote them
_EVERY = 1_000_000
_TABLES = """
    select if(database() is null, concat(table_schema, '.', table_name), table_name),
           if(table_type like '%VIEW', 'view', 'table')
    from information_schema.tables
    where table_schema = database() or database() is null
      and table_schema not in ('mysql', 'sys', 'information_schema', 'performance_schema')
    order by 1"""


def _tls(options: dict[str, str]) -> dict[str, Any]:
    """PostgreSQL's words for it, so that a profile is written the same way for both."""
    mode = options.get("sslmode", "verify-full" if "sslrootcert" in options else "prefer")
    if mode in ("disable", "prefer"):
        return {"ssl_disabled": mode == "disable"}
    if mode not in ("require", "verify-ca", "verify-full"):
        raise UsageError("sslmode is one of disable, prefer, require, verify-ca and verify-full.")
    import ssl

    context = ssl.create_default_context(cafile=options.get("sslrootcert"))
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # the certificates that MySQL makes for itself fail that
    context.check_hostname = mode == "verify-full"
    context.verify_mode = ssl.CERT_NONE if mode == "require" else ssl.CERT_REQUIRED
    if "sslcert" in options:
        context.load_cert_chain(options["sslcert"], options.get("sslkey"))
    return {"ssl": context}


class Connection:
    def __init__(self, address: Address, seconds: float, *, writes: bool) -> None:
        self._address, self._seconds, self._writes = address, seconds, writes
        self._db = self._connect()
        self._is_mariadb = "mariadb" in self._value("select version()").lower()
        limit = (
            f"max_statement_time = {seconds:.3f}" if self._is_mariadb else f"max_execution_time = {seconds * 1e3:.0f}"
        )
        self._rows(f"set session {limit}")
        if not writes:
            self._rows("set session transaction read only")
            self._rows("start transaction read only")

    def _connect(self) -> Any:
        address = self._address
        try:
            # The driver's defaults allow neither several statements at once nor the reading of this machine's files.
            return pymysql.connect(
                host=address.host,
                port=address.port or 3306,
                unix_socket=address.options.get("socket"),
                user=address.user or None,
                password=address.password.encode(),
                database=address.database or None,
                autocommit=True,
                conv=_AS_TEXT,
                connect_timeout=CONNECT_SECONDS,
                read_timeout=self._seconds + CONNECT_SECONDS,
                **_tls(dict(address.options)),
            )
        except (pymysql.MySQLError, OSError, RuntimeError) as error:
            advice = "Check that it runs, and the profile's address and password."
            raise HearthError(f"Cannot connect to MySQL: {error.args[-1]}. {advice}", Code.UNREACHABLE) from None

    @contextlib.contextmanager
    def _explained(self, sql: str) -> Iterator[None]:
        try:
            yield
        except pymysql.MySQLError as error:
            number, cause = error.args[0], str(error.args[-1]).rstrip(".")
            if number == _READ_ONLY_ERROR and not self._writes:
                raise read_only_refusal(cause) from None
            advice = " Send one statement at a time." if number == _SYNTAX_ERROR and ";" in sql else ""
            raise HearthError(f"MySQL says: {cause}.{advice}") from None

    def _rows(self, sql: str, limit: int = _EVERY) -> Rows:
        cursor = self._db.cursor(pymysql.cursors.Cursor if self._writes else pymysql.cursors.SSCursor)
        with self._explained(sql):
            try:
                cursor.execute(sql)
                rows = list(map(shortened, itertools.islice(iter(cursor.fetchone, None), limit + 1)))
                changed = cursor.rowcount if self._writes else None
                return Rows([about[0] for about in cursor.description or ()], rows[:limit], len(rows) > limit, changed)
            finally:
                # The driver would read every remaining row. The server stops making them when the connection closes.
                if cursor._result:
                    cursor._result.unbuffered_active = False
                cursor.connection = None

    def _value(self, sql: str) -> str:
        return str(self._rows(sql).rows[0][0])

    def run(self, sql: str, limit: int) -> Rows:
        if not self._writes:
            self._rows(f"set session sql_select_limit = {limit + 1}")
        return self._rows(sql, limit)

    def explain(self, sql: str) -> Rows:
        return self._rows(f"explain {sql}")

    def tables(self) -> list[tuple[str, str]]:
        return [(name, kind) for name, kind in self._rows(_TABLES).rows]

    def describe(self, table: str) -> str:
        names = [table] if self._address.database else table.split(".", 1)
        quoted = ".".join(f"`{name.replace('`', '``')}`" for name in names)
        return f"{self._rows(f'show create table {quoted}').rows[0][1]};"

    def about(self) -> tuple[str, bool]:
        grants = [str(row[0]).partition(" TO ")[0] for row in self._rows("show grants").rows]
        powerful = any(g.endswith("ON *.*") and any(w in g for w in ("ALL PRIV", "SUPER", "FILE")) for g in grants)
        version, user = self._value("select version()").partition("-")[0], self._value("select current_user()")
        return f"{'MariaDB' if self._is_mariadb else 'MySQL'} {version}, as {user}", powerful

    def interrupt(self) -> None:
        with contextlib.closing(self._connect()) as other:
            other.query(f"kill query {int(self._db.thread_id())}")

    def close(self) -> None:
        with contextlib.suppress(pymysql.MySQLError):
            self._db.close()
