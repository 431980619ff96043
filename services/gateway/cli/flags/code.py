"""Commands about the workspace's code."""

import argparse

from hearth.services.gateway.cli.flags.common import AddCommand, common_flags

_STRATEGIES = ("semantic", "structural", "hybrid", "keyword")
_VERBS = {
    "find": "where a symbol is defined",
    "callers": "what calls it",
    "callees": "what it calls",
    "inherits": "its bases and subclasses",
    "imports": "what its module imports",
    "blast": "everything that a change to it could affect, and the tests among that",
}
_DIRECTIONS = {
    "inherits": (("--up", "up", "only its bases"), ("--down", "down", "only its subclasses")),
    "imports": (("--reverse", "down", "what imports its module"),),
}


def add_commands(command: AddCommand) -> None:
    index = command("index", "index:index", "index a workspace and keep watching it")
    index.add_argument("path", nargs="?", metavar="PATH", help="a folder in the workspace (default: this one)")
    index.add_argument(
        "--wait",
        choices=("text", "words", "all"),
        default="all",
        help="return once the text is searchable, the graph too (words), or the vectors too (all)",
    )
    index.add_argument("--forget", action="store_true", help="stop watching, and delete the index")
    common_flags(index, "yes offline")

    search = command("search", "search:search", "search this workspace")
    search.add_argument("query", nargs="+", metavar="QUERY", help="`-` reads one JSON string per line from stdin")
    search.add_argument("-k", type=int, default=10, metavar="N", help="how many hits (default: 10)")
    search.add_argument("--strategy", choices=_STRATEGIES, help="in place of the one that the wording suggests")
    search.add_argument(
        "--path", action="append", default=[], help="only in this folder, file or glob; may be repeated"
    )
    search.add_argument(
        "--language", "--lang", action="append", default=[], help="only in this language; may be repeated"
    )
    common_flags(search, "offline")

    locate = command("locate", "locate:locate", "find where a fault probably is, with no chat model")
    locate.add_argument("text", nargs="*", metavar="TEXT", help="a description or a traceback; `-` reads it from stdin")
    locate.add_argument("--test", default="", metavar="CMD", help="a command that fails; it is run in a copy")
    locate.add_argument("-k", type=int, default=5, metavar="N", help="how many places (default: 5)")
    common_flags(locate, "yes offline")

    _add_graph(command("graph", "graph:query", "query the code graph"))
    command("entropy", "entropy:entropy", "find dead code, unused dependencies and stale .env keys")


def _add_graph(graph: argparse.ArgumentParser) -> None:
    verbs = graph.add_subparsers(metavar="VERB", required=True, dest="verb")

    def verb(name: str, summary: str, run: str) -> argparse.ArgumentParser:
        added = verbs.add_parser(name, help=summary)
        added.set_defaults(run=run, depth=0, direction="up" if name == "imports" else "both")
        common_flags(added, "json")
        if name != "map":
            added.add_argument("--format", choices=("text", "json", "mermaid"), default="text")
        return added

    for name, summary in _VERBS.items():
        query = verb(name, summary, "graph:query")
        query.add_argument(
            "symbol", metavar="SYMBOL", help="a name, a dotted name, a file or path:line; `-` reads stdin"
        )
        if name != "find":
            query.add_argument("--depth", type=int, default=0, metavar="N", help="how many steps to follow")
        for flag, direction, about in _DIRECTIONS.get(name, ()):
            query.add_argument(
                flag, dest="direction", action="store_const", const=direction, default=argparse.SUPPRESS, help=about
            )
    kinds = ("calls", "inherits", "contains", "imports")
    verb("edges", "every edge", "graph:edges").add_argument("--kind", action="append", default=[], choices=kinds)
    drawn = verb("map", "the most used symbols, by file", "graph:repository_map")
    drawn.add_argument("--tokens", type=int, default=1000, metavar="N", help="the map's budget (default: 1000)")
