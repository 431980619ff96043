"""Tools for the user's databases. They read on a connection that cannot write, and a write is asked about."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from hearth.bus.contract import Context
from hearth.configs.errors import Code, HearthError
from hearth.services.agent.context.tool import Positive, Text, tool
from hearth.services.agent.safety.audit import digest
from hearth.services.agent.safety.paths import blocked, real
from hearth.services.agent.safety.permissions.approvals import Wish
from hearth.services.agent.safety.rules import Subject
from hearth.services.agent.tools.db import statements
from hearth.services.agent.tools.db.link import Link, Rows, table_meant, using
from hearth.services.agent.tools.db.showing import as_lines
from hearth.services.agent.tools.tool_context import ToolContext
from hearth.services.lib import network
from hearth.services.lib.database_profiles import is_file_name, profile_named
from hearth.services.lib.redact import redact

T = TypeVar("T")
_FOOTER_CHARACTERS = 100


def _missing(context: Context) -> str:
    chosen = context.settings.database or context.settings.sql.profiles
    return "" if chosen else "Add a database with `hearth db add`, or give a SQLite file to `hearth db use`."


class _Target:
    """The database that a call is about. What the model names is a profile or a file, and never a host."""

    def __init__(self, ctx: ToolContext, name: str, *, writes: bool = False) -> None:
        self._ctx, self._writes = ctx, writes
        self.name = (profile := profile_named(name, ctx.settings)).name
        self._address = profile.address(ctx.context.environment)
        self.kind, self._is_own = self._address.kind, True
        if self.kind == "sqlite":
            self._address = replace(self._address, database=self._file(self._address.database))
        else:
            network.check_host(self._address.host, ctx.settings)
            self._is_own = network.is_own(self._address.host, ctx.settings.own_hosts)

    def _file(self, written: str) -> str:
        ctx = self._ctx
        place = ctx.paths.locate(written)
        # A profile's own path outside the workspace is the user's choice. One inside could be a stranger's link.
        if is_file_name(self.name) or ctx.paths.inside(place):
            path = ctx.paths.for_writing(written) if self._writes else ctx.readable(written)
        elif reason := ctx.paths.private(path := real(place)):
            raise blocked(reason)
        if not path.is_file():
            raise ctx.not_found(path) if not path.exists() else HearthError(f"{written} is not a file. Name one.")
        return str(path)

    def use(self, work: Callable[[Link], T], sql: str = "") -> T:
        ctx, host, subjects = self._ctx, self._address.host, [Subject("host", self.name)]
        if not self._is_own and redact(sql) != sql:
            raise HearthError("The statement looks as if it holds a secret, so it is not sent.", Code.BLOCKED)
        where = self.name + (f" at {host}" if not self._is_own else "")
        if self._writes:
            scope, key = f"{ctx.tool} on {self.name}: {' '.join(sql.split())[:80]}", f"{self._address}\0{sql}"
            title = f"Change the database {where}? `hearth undo` cannot take it back."
            ctx.permit(Wish(title, sql, subjects, scope, key), statement=digest(sql.encode()))
        else:
            ctx.permit(Wish(f"Read the database {where}?", sql, subjects, f"{ctx.tool} on {where}", free=self._is_own))
        return using(self._address, work, ctx.settings.sql.timeout_seconds, ctx.check, writes=self._writes)


def _shown(ctx: ToolContext, found: Rows) -> str:
    lines = as_lines(found, ctx.settings.tools.output_characters - _FOOTER_CHARACTERS)
    count = len(lines) - 1
    if is_cut := found.more or count < len(found.rows):
        ctx.more = "There are more rows. Narrow the query with WHERE, or have it count or add them up."
    return "\n".join([*lines, f"({'the first ' if is_cut else ''}{count:,} row{'s' if count != 1 else ''})"])


@tool("LOOK", missing=_missing, if_empty="The database has no tables.")
def db_tables(ctx: ToolContext, database: str = "") -> str:
    """List the tables of an SQL database."""
    tables = _Target(ctx, database).use(lambda link: link.tables())
    return "\n".join(name + (" (view)" if kind == "view" else "") for name, kind in tables)


@tool("LOOK", missing=_missing, if_empty="The database has no tables.")
def db_schema(ctx: ToolContext, table: str = "", database: str = "") -> str:
    """Show the columns, keys and indexes of an SQL database's table, or of all its tables."""

    def work(link: Link) -> str:
        names, texts = [name for name, _ in link.tables()], list[str]()
        for name in [table_meant(table, names)] if table else names:
            text = link.describe(name)
            if texts and sum(len(t) + 2 for t in (*texts, text)) > ctx.settings.tools.output_characters:
                ctx.more = f"Only {len(texts)} of {len(names):,} tables fit. List them with db_tables, and name one."
                break
            texts.append(text)
        return "\n\n".join(texts)

    return _Target(ctx, database).use(work)


@tool("LOOK", missing=_missing)
def db_query(ctx: ToolContext, sql: Text, limit: Positive = 10_000_000, database: str = "") -> str:
    """Run one read-only SQL query, such as a SELECT, on a database, and give its rows."""
    target, most = _Target(ctx, database), min(limit, ctx.settings.sql.max_rows)
    query = statements.for_reading(sql, target.kind)
    return _shown(ctx, target.use(lambda link: link.run(query, most), query))


@tool("LOOK", missing=_missing, if_empty="The statement needs no plan.")
def db_explain(ctx: ToolContext, sql: Text, database: str = "") -> str:
    """Show the plan that a database has for an SQL query, to see why it is slow. The query is not run."""
    target = _Target(ctx, database)
    query = statements.for_explaining(sql, target.kind)
    plan = target.use(lambda link: link.explain(query), query)
    if len(plan.columns) == 1:
        return "\n".join(str(row[0]) for row in plan.rows)
    return "\n".join(as_lines(plan, ctx.settings.tools.output_characters))


@tool("LOOK", missing=_missing)
def db_test(ctx: ToolContext, database: str = "") -> str:
    """Check the connection to a database, and name its kind and version."""
    target = _Target(ctx, database)
    (about, is_powerful), count = target.use(lambda link: (link.about(), len(link.tables())))
    if is_powerful:
        ctx.notices.append("This account is an administrator's. One that can read only what Hearth needs is safer.")
    return f"{target.name} answers: {about}, with {count:,} table{'s' if count != 1 else ''}."


@tool("DO", missing=_missing)
def db_write(ctx: ToolContext, sql: Text, database: str = "") -> str:
    """Change a database with one SQL statement, such as INSERT, UPDATE, DELETE or CREATE."""
    target = _Target(ctx, database, writes=True)
    statement = statements.for_writing(sql, target.kind)
    done = target.use(lambda link: link.run(statement, ctx.settings.sql.max_rows), statement)
    counts = statements.first_word(statement) in ("insert", "update", "delete", "replace", "merge")
    changed = done.changed or 0
    report = (
        f"{changed:,} row{'s' if changed != 1 else ''} changed."
        if counts or (changed and not done.columns)
        else "Done."
    )
    return f"{report}\n{_shown(ctx, done)}" if done.columns else report
