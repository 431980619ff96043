"""Finding the symbols that a user means by a name."""

import difflib
import json
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from hearth.bus.messages.retriever import Node
from hearth.services.lib.codeindex.schema import Edge, Role, full_name
from hearth.services.lib.storage import Database
from hearth.services.lib.syntax.languages import suffix_of

_COLUMNS = "symbols.id, file, parent, module, qualified, path, start, end, kind, signature, doc, decorators, role"
_SELECT = f"select {_COLUMNS} from symbols join files on files.id = file"
_LOCATION = re.compile(r"(?P<path>[^:]+)(?::(?P<line>\d{1,9})|::?(?P<name>.+))?")
_MOST_NAMESAKES = 2000
LONGEST = 1000  # characters of a name


class Symbol(NamedTuple):
    id: int
    file: int
    parent: int | None
    module: str | None
    qualified: str
    path: str
    start: int
    end: int
    kind: str
    signature: str
    doc: str
    decorators: str
    role: int

    @property
    def full(self) -> str:
        return full_name(self.module, self.qualified)

    def node(self, **how_reached: Any) -> Node:
        decorators, is_test = self.decorators.splitlines(), self.role == Role.TEST
        return Node(
            self.full,
            self.path,
            self.start,
            self.end,
            self.kind,
            self.signature,
            self.doc,
            decorators,
            is_test,
            **how_reached,
        )


def select(index: Database, where: str, *values: object) -> list[Symbol]:
    return list(map(Symbol._make, index.rows(f"{_SELECT} where {where}", *values)))


def with_ids(index: Database, ids: Iterable[int]) -> list[Symbol]:
    return select(index, "symbols.id in (select value from json_each(?))", json.dumps(list(ids)))


def look_up(index: Database, written: str) -> list[Symbol]:
    """By name, dotted name, `path`, `path:line` or `path::name`."""
    written = written.strip().strip("`").removesuffix("()")
    if len(written) > LONGEST:
        return []
    found = _by_location(index, written) or _by_name(index, re.sub("::|#|/", ".", written))
    return sorted(found, key=lambda symbol: (symbol.role, symbol.path, symbol.start))


def _by_location(index: Database, written: str) -> list[Symbol]:
    location = _LOCATION.fullmatch(written.removeprefix("./"))
    if not location or not (suffix_of(location["path"]) or "/" in location["path"]):
        return []
    rows = index.rows(
        "select id, path from links join files on id = file where base = ?", location["path"].rpartition("/")[2]
    )
    files = [f for f, path in rows if path == location["path"]] or [
        f for f, path in rows if path.endswith("/" + location["path"])
    ]
    found = []
    for file in files:
        if location["line"]:
            found += select(
                index,
                "file = ?1 and start <= ?2 and end >= ?2 order by start desc, scope desc limit 1",
                file,
                int(location["line"]),
            )
        elif name := location["name"]:
            own, dotted = [s for s in select(index, "file = ?", file) if s.qualified], name.replace("::", ".")
            found += [s for s in own if s.full == dotted] or [
                s for s in own if f".{s.qualified}".endswith(f".{dotted}")
            ]
        else:
            found += select(index, "file = ? and scope = ''", file)
    return found


def _by_name(index: Database, dotted: str) -> list[Symbol]:
    *outer, name = dotted.split(".")
    namesakes = select(index, "name = ? collate nocase limit ?", name, _MOST_NAMESAKES)
    same_case = [symbol for symbol in namesakes if f".{symbol.full}".endswith(f".{name}")]

    def skips_steps(symbol: Symbol) -> bool:  # package.Name, for a name that the package re-exports
        steps = iter(symbol.full.split(".")[:-1])
        return all(step in steps for step in outer)

    return (
        [symbol for symbol in same_case if outer and symbol.full == dotted]
        or [symbol for symbol in same_case if f".{symbol.full}".endswith(f".{dotted}")]
        or [symbol for symbol in same_case if skips_steps(symbol) and "." not in symbol.qualified]
        or [symbol for symbol in same_case if skips_steps(symbol)]
        or [symbol for symbol in namesakes if f".{symbol.full}".lower().endswith(f".{dotted}".lower())]
        or (_inherited(index, ".".join(outer), same_case) if outer and same_case else [])
    )


def _inherited(index: Database, owner: str, members: list[Symbol]) -> list[Symbol]:
    generation, seen = {symbol.id for symbol in _by_name(index, owner)}, set[int]()
    while generation:
        seen |= generation
        sql = "select target from edges where kind = ? and source in (select value from json_each(?))"
        generation = set(index.column(sql, Edge.INHERITS, json.dumps(list(generation)))) - seen
        if found := [member for member in members if member.parent in generation]:
            return found
    return []


def near_names(index: Database, written: str) -> list[str]:
    name = re.split(r"[.:#/]", written.strip().removesuffix("()"))[-1][:100].lower()
    names = {known.lower(): known for known in index.column("select distinct name from symbols")}
    close = difflib.get_close_matches(name, [known for known in names if abs(len(known) - len(name)) <= 4], 5, 0.7)
    close += sorted((known for known in names if len(name) >= 3 and name in known), key=len)[:5]
    found = (symbol.full for known in dict.fromkeys(close) for symbol in look_up(index, names[known])[:2])
    return list(dict.fromkeys(found))[:5]
