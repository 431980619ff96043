"""Commands that serve editors, other agents and browsers, and that reach databases."""

import argparse

from hearth.services.gateway.cli.flags.common import AddCommand, add_verb, common_flags


def add_commands(command: AddCommand) -> None:
    common_flags(
        command("mcp", "fronts:mcp", "serve the index and the memory over MCP, on stdio", reports=False), "offline"
    )

    rpc = command("rpc", "fronts:rpc", "serve an editor over the Agent Client Protocol, on stdio", reports=False)
    common_flags(rpc, "model offline yes")

    web = command("web", "fronts:web", "serve a page for your browser, on this machine only", reports=False)
    web.add_argument("--port", type=int, metavar="N", help="0 takes any that is free (default: 7420, or else any)")
    web.add_argument("--no-browser", action="store_true", help="only print the address")
    common_flags(web, "model offline yes")

    _database_verbs(command("db", "db:show", "list, add, choose and look into your databases"))


def _database_verbs(db: argparse.ArgumentParser) -> None:
    verbs = db.add_subparsers(metavar="VERB")
    add_verb(verbs, "list", "db:show", "list the profiles; nothing is contacted")
    add = add_verb(verbs, "add", "db:add", "add or replace a profile")
    add.add_argument("name", metavar="NAME")
    add.add_argument(
        "url", metavar="URL", help="such as 'postgresql://me:${PASSWORD}@localhost/shop', or a SQLite file"
    )
    add_verb(verbs, "remove", "db:remove", "remove a profile").add_argument("name", metavar="NAME")
    use = add_verb(verbs, "use", "db:use", "choose the database that is meant when none is named")
    use.add_argument("name", metavar="NAME", help="a profile, or a SQLite file")
    for name, summary in {
        "test": "connect, and show the version and the account",
        "tables": "list the tables",
        "schema": "show the columns, keys and indexes of a table, or of all",
        "query": "run a read-only query",
        "explain": "show a query's plan",
        "write": "run a statement that changes the database, after asking",
    }.items():
        verb = add_verb(verbs, name, "db:run_tool", summary)
        verb.set_defaults(tool=f"db_{name}")
        if name in ("query", "explain", "write"):
            verb.add_argument("sql", metavar="SQL", help="one statement; `-` reads it from stdin")
        elif name == "schema":
            verb.add_argument("table", nargs="?", metavar="TABLE")
        else:
            verb.add_argument("named", nargs="?", metavar="NAME", help="the same as --database")
        verb.add_argument(
            "-d", "--database", metavar="NAME", help="a profile or a SQLite file (default: the one in use)"
        )
        common_flags(verb, "offline yes")
