"""The command for the user's databases. It runs the agent's own tools, so the same limits and rules hold."""

from collections.abc import Iterator

from hearth.configs.errors import HearthError, UsageError, nearest
from hearth.services.gateway.render.blocks import Block, Code, Note, Table, warnings
from hearth.services.gateway.session.slash.registry import command
from hearth.services.gateway.session.state import ChatState, Option
from hearth.services.lib import database_profiles as profiles

# What each verb's tool calls its argument.
_ARGUMENTS = {"tables": "database", "test": "database", "schema": "table", "query": "sql", "explain": "sql"}
_VERBS = ("list", "use", *_ARGUMENTS)


def _uses(state: ChatState) -> Iterator[Option]:
    return (Option(f"use {name}", url) for name, url in profiles.all_profiles(state.settings).values())


@command("/db [VERB]", words=" ".join(_VERBS), complete=_uses)
async def db(state: ChatState, argument: str) -> list[Block]:
    """Choose a database, and look into it.

    The verbs are `list`, `use NAME` (a [profile](databases.md), or a SQLite file), `test`, `tables`, `schema [TABLE]`,
    `query SQL` and `explain SQL`. None of them writes.
    """
    verb, rest = [*argument.split(None, 1), "", ""][:2]
    verb = verb.lower() or "list"
    if verb not in _VERBS:
        raise UsageError(f"/db does not take '{verb[:40]}'. Did you mean /db {nearest(verb[:40], _VERBS)}?")
    if verb == "use":
        return await _use(state, rest.strip("'\""))
    if verb == "list":
        rows = [(name + (" *" if used else ""), url) for name, url, used in profiles.listing(state.settings)]
        advice = "There are no databases. `/db use FILE` opens a SQLite file, and `hearth db add` adds a server."
        return [Table(rows, ("NAME", "ADDRESS"))] if rows else [Note(advice)]
    if not rest and _ARGUMENTS[verb] == "sql":
        raise UsageError(f"Write a query after it, such as /db {verb} SELECT * FROM orders.")
    return await _run(state, verb, rest)


async def _run(state: ChatState, verb: str, argument: str) -> list[Block]:
    state.front.progress("Asking the database")
    receipt = await state.tool(f"db_{verb}", **{_ARGUMENTS[verb]: argument})
    if not receipt.ok:
        raise HearthError(receipt.error, receipt.code)
    shown = Note(receipt.output) if verb == "test" else Code(receipt.output, "a.sql" if verb == "schema" else "")
    hint = [Note(receipt.hint)] if receipt.hint else []
    return [*([shown] if receipt.output else []), *warnings(receipt.notices), *hint]


async def _use(state: ChatState, name: str) -> list[Block]:
    before = state.settings.database
    if not name:
        options = [Option(name, url) for name, url, _ in profiles.listing(state.settings)]
        name = (await state.front.choose("Which database?", options, before) if options else None) or ""
    if not name:
        raise UsageError("Write /db use NAME, with a profile or a SQLite file. /db list names the profiles.")
    state.invocation.change(database=profiles.profile_named(name, state.settings).name)
    try:
        return [*await _run(state, "test", ""), Note(f"{name} is in use until this chat ends.")]
    except BaseException:
        state.invocation.change(database=before)
        raise
