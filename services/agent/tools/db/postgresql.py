"""PostgreSQL. A read runs in a read-only transaction that is never committed."""

from typing import Any

import psycopg
from psycopg.pq import DiagnosticField, ExecStatus
from psycopg.pq.abc import PGresult

from hearth.configs.errors import Code, HearthError, UsageError
from hearth.services.agent.tools.db.link import CONNECT_SECONDS, Rows, read_only_refusal, shortened
from hearth.services.agent.tools.db.statements import first_word
from hearth.services.lib.database_profiles import Address

_ROWS_PER_FETCH = 50
_READ_ONLY_STATE = "25006"
_TABLES = """
    select c.oid::regclass::text, case when relkind in ('v', 'm') then 'view' else 'table' end
    from pg_class c join pg_namespace n on n.oid = relnamespace
    where relkind in ('r', 'p', 'v', 'm', 'f') and not relispartition
      and nspname !~ '^pg_' and nspname <> 'information_schema' and has_schema_privilege(n.oid, 'usage')
    order by 1"""
_PARTS = """
    select concat_ws(' ', quote_ident(attname), format_type(atttypid, atttypmod),
                     case when attnotnull then 'NOT NULL' end,
                     case when attidentity <> '' then 'GENERATED AS IDENTITY' end,
                     case when attgenerated = '' then 'DEFAULT ' else 'GENERATED AS ' end
                         || pg_get_expr(adbin, adrelid),
                     '/* ' || (select string_agg(quote_literal(enumlabel), ', ' order by enumsortorder)
                               from pg_enum where enumtypid = atttypid) || ' */'), 0, attnum::int
    from pg_attribute left join pg_attrdef on (adrelid, adnum) = (attrelid, attnum)
    where attrelid = $1::regclass and attnum > 0 and not attisdropped
    union all
    select pg_get_constraintdef(oid), 1, (contype <> 'p')::int
    from pg_constraint where conrelid = $1::regclass and contype <> 'n'
    order by 2, 3, 1"""
_INDEXES = """
    select pg_get_indexdef(indexrelid) from pg_index
    where indrelid = $1::regclass
      and not exists (select from pg_constraint where (conindid, conrelid) = (indexrelid, indrelid))
    order by 1"""


class Connection:
    def __init__(self, address: Address, seconds: float, *, writes: bool) -> None:
        self._writes = writes
        try:
            self._db = psycopg.connect(**address.for_libpq(), connect_timeout=CONNECT_SECONDS)
        except psycopg.Error as error:
            cause = str(error).partition("\n")[0].rpartition("failed: ")[2].removeprefix("FATAL:").strip()
            advice = "Check that it runs, and the profile's address and password."
            raise HearthError(f"Cannot connect to PostgreSQL: {cause}. {advice}", Code.UNREACHABLE) from None
        if not writes:
            self._execute("begin read only")
        # Being a query, this also fixes the transaction's mode: the server allows no change of it from here on.
        self._execute("select set_config('statement_timeout', $1, $2)", str(int(seconds * 1000)), str(not writes))
        if schema := address.options.get("schema"):
            self._execute("select set_config('search_path', quote_ident($1), $2)", schema, str(not writes))

    def _execute(self, sql: str, *values: str) -> PGresult:
        """By the extended protocol, in which the server takes only one statement, and with every value as text."""
        try:
            result = self._db.pgconn.exec_params(sql.encode(), [value.encode() for value in values])
        except psycopg.Error as error:
            raise HearthError(f"The connection to PostgreSQL broke: {error}", Code.DISCONNECTED) from None
        if result.status in (ExecStatus.COMMAND_OK, ExecStatus.TUPLES_OK):
            return result
        state, cause, hint = (
            (result.error_field(field) or b"").decode(errors="replace")
            for field in (DiagnosticField.SQLSTATE, DiagnosticField.MESSAGE_PRIMARY, DiagnosticField.MESSAGE_HINT)
        )
        if not self._writes and (state == _READ_ONLY_STATE or "data-modifying" in cause or "INTO is not" in cause):
            raise read_only_refusal(cause)
        if "multiple commands" in cause:
            raise UsageError("That is more than one statement. Send one at a time.")
        raise HearthError(f"PostgreSQL says: {cause or 'the connection broke'}. {hint}".strip())

    def _rows(self, sql: str, *values: str) -> Rows:
        result = self._execute(sql, *values)
        places = range(result.nfields)
        raw = ([result.get_value(row, place) for place in places] for row in range(result.ntuples))
        rows = [shortened(None if value is None else value.decode(errors="replace") for value in row) for row in raw]
        return Rows([(result.fname(place) or b"").decode() for place in places], rows, changed=result.command_tuples)

    def run(self, sql: str, limit: int) -> Rows:
        if self._writes or first_word(sql) not in ("select", "with", "values", "table"):
            found = self._rows(sql)
            changed = found.changed if self._writes else None
            return Rows(found.columns, found.rows[:limit], len(found.rows) > limit, changed)
        # With a cursor the server makes only the rows that are fetched.
        self._execute(f"declare hearth no scroll cursor for {sql}")
        rows: list[Any] = []
        while True:
            wanted = min(_ROWS_PER_FETCH, limit + 1 - len(rows))
            rows += (found := self._rows(f"fetch {wanted} from hearth")).rows
            if len(found.rows) < wanted or len(rows) > limit:
                return Rows(found.columns, rows[:limit], len(rows) > limit)

    def explain(self, sql: str) -> Rows:
        return self._rows(f"explain {sql}")

    def tables(self) -> list[tuple[str, str]]:
        return [(name, kind) for name, kind in self._rows(_TABLES).rows]

    def describe(self, table: str) -> str:
        parts = ",\n".join(f"  {row[0]}" for row in self._rows(_PARTS, table).rows)
        ((view,),) = self._rows("select pg_get_viewdef($1::regclass)", table).rows
        head = f"CREATE VIEW {table} (\n{parts}\n) AS{view}" if view else f"CREATE TABLE {table} (\n{parts}\n);"
        return "\n".join([head, *(f"{index};" for (index,) in self._rows(_INDEXES, table).rows)])

    def about(self) -> tuple[str, bool]:
        query = "select current_setting('server_version'), current_user, current_setting('is_superuser')"
        ((version, user, is_superuser),) = self._rows(query).rows
        return f"PostgreSQL {version.split()[0]}, as {user}", is_superuser == "on"

    def interrupt(self) -> None:
        self._db.cancel_safe(timeout=CONNECT_SECONDS)

    def close(self) -> None:
        self._db.close()
