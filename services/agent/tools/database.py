"""Tools for the user's databases. They read on a connection that cannot write, and a write is asked about."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from hearth.bus.contract import Context
from hearth.configs.errors import Code, HearthError
from hearth.services.agent.databases import statements
from hearth.services.agent.databases.link import Link, Rows, table_meant, using
from hearth.services.agent.databases.showing import as_lines
from hearth.services.agent.safety.approvals import Wish
from hearth.services.agent.safety.audit import digest
from hearth.services.agent.safety.paths import blocked, real
from hearth.services.agent.safety.rules import Subject
from hearth.services.agent.tools.job import Job
from hearth.services.agent.tools.tool import Positive, Text, tool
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

    def __init__(self, job: Job, name: str, *, writes: bool = False) -> None:
        self._job, self._writes = job, writes
        self.name = (profile := profile_named(name, job.settings)).name
        self._address = profile.address(job.context.environment)
        self.kind, self._is_own = self._address.kind, True
        if self.kind == "sqlite":
            self._address = replace(self._address, database=self._file(self._address.database))
        else:
            network.check_host(self._address.host, job.settings)
            self._is_own = network.is_own(self._address.host, job.settings.own_hosts)

    def _file(self, written: str) -> str:
        job = self._job
        place = job.paths.locate(written)
        # A profile's own path outside the workspace is the user's choice. One inside could be a stranger's link.
        if is_file_name(self.name) or job.paths.inside(place):
            path = job.paths.for_writing(written) if self._writes else job.readable(written)
        elif reason := job.paths.private(path := real(place)):
            raise blocked(reason)
        if not path.is_file():
            raise job.not_found(path) if not path.exists() else HearthError(f"{written} is not a file. Name one.")
        return str(path)

    def use(self, work: Callable[[Link], T], sql: str = "") -> T:
        job, host, subjects = self._job, self._address.host, [Subject("host", self.name)]
        if not self._is_own and redact(sql) != sql:
            raise HearthError("The statement looks as if it holds a secret, so it is not sent.", Code.BLOCKED)
        where = self.name + f" at {host}" * (not self._is_own)
        if self._writes:
            scope, key = f"{job.tool} on {self.name}: {' '.join(sql.split())[:80]}", f"{self._address}\0{sql}"
            title = f"Change the database {where}? `hearth undo` cannot take it back."
            job.permit(Wish(title, sql, subjects, scope, key), statement=digest(sql.encode()))
        else:
            job.permit(Wish(f"Read the database {where}?", sql, subjects, f"{job.tool} on {where}", free=self._is_own))
        return using(self._address, work, job.settings.sql.timeout_seconds, job.check, writes=self._writes)


def _shown(job: Job, found: Rows) -> str:
    lines = as_lines(found, job.settings.tools.output_characters - _FOOTER_CHARACTERS)
    count = len(lines) - 1
    if is_cut := found.more or count < len(found.rows):
        job.more = "There are more rows. Narrow the query with WHERE, or have it count or add them up."
    return "\n".join([*lines, f"({'the first ' * is_cut}{count:,} row{'s' * (count != 1)})"])


@tool("LOOK", missing=_missing, if_empty="The database has no tables.")
def db_tables(job: Job, database: str = "") -> str:
    """List the tables of an SQL database."""
    tables = _Target(job, database).use(lambda link: link.tables())
    return "\n".join(name + " (view)" * (kind == "view") for name, kind in tables)


@tool("LOOK", missing=_missing, if_empty="The database has no tables.")
def db_schema(job: Job, table: str = "", database: str = "") -> str:
    """Show the columns, keys and indexes of an SQL database's table, or of all its tables."""

    def work(link: Link) -> str:
        names, texts = [name for name, _ in link.tables()], list[str]()
        for name in [table_meant(table, names)] if table else names:
            text = link.describe(name)
            if texts and sum(len(t) + 2 for t in (*texts, text)) > job.settings.tools.output_characters:
                job.more = f"Only {len(texts)} of {len(names):,} tables fit. List them with db_tables, and name one."
                break
            texts.append(text)
        return "\n\n".join(texts)

    return _Target(job, database).use(work)


@tool("LOOK", missing=_missing)
def db_query(job: Job, sql: Text, limit: Positive = 10_000_000, database: str = "") -> str:
    """Run one read-only SQL query, such as a SELECT, on a database, and give its rows."""
    target, most = _Target(job, database), min(limit, job.settings.sql.max_rows)
    query = statements.for_reading(sql, target.kind)
    return _shown(job, target.use(lambda link: link.run(query, most), query))


@tool("LOOK", missing=_missing, if_empty="The statement needs no plan.")
def db_explain(job: Job, sql: Text, database: str = "") -> str:
    """Show the plan that a database has for an SQL query, to see why it is slow. The query is not run."""
    target = _Target(job, database)
    query = statements.for_explaining(sql, target.kind)
    plan = target.use(lambda link: link.explain(query), query)
    if len(plan.columns) == 1:
        return "\n".join(str(row[0]) for row in plan.rows)
    return "\n".join(as_lines(plan, job.settings.tools.output_characters))


@tool("LOOK", missing=_missing)
def db_test(job: Job, database: str = "") -> str:
    """Check the connection to a database, and name its kind and version."""
    target = _Target(job, database)
    (about, is_powerful), count = target.use(lambda link: (link.about(), len(link.tables())))
    if is_powerful:
        job.notices.append("This account is an administrator's. One that can read only what Hearth needs is safer.")
    return f"{target.name} answers: {about}, with {count:,} table{'s' * (count != 1)}."


@tool("DO", missing=_missing)
def db_write(job: Job, sql: Text, database: str = "") -> str:
    """Change a database with one SQL statement, such as INSERT, UPDATE, DELETE or CREATE."""
    target = _Target(job, database, writes=True)
    statement = statements.for_writing(sql, target.kind)
    done = target.use(lambda link: link.run(statement, job.settings.sql.max_rows), statement)
    counts = statements.first_word(statement) in ("insert", "update", "delete", "replace", "merge")
    changed = done.changed or 0
    report = f"{changed:,} row{'s' * (changed != 1)} changed." if counts or (changed and not done.columns) else "Done."
    return f"{report}\n{_shown(job, done)}" if done.columns else report
