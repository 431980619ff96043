"""The resolver's view of the index. It notes what is looked at, so that a change to that can be followed up."""

import functools
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from hearth.services.lib.codeindex.schema import Role
from hearth.services.lib.storage import Database
from hearth.services.lib.syntax import facts
from hearth.services.lib.syntax.facts import Facts
from hearth.services.lib.syntax.grammar import Grammar, folders_above
from hearth.services.lib.syntax.languages import BY_NAME, grammar_of

_LINK = facts.key("", facts.LINK)
_NONE: list[Any] = []


class Definition(NamedTuple):
    path: str
    scope: str
    qualified: str
    kind: str
    family: str


@functools.lru_cache(maxsize=2**14)
def fact_id(path: str, key: str) -> int:
    """Two facts with one id only cause a file to be linked again for nothing."""
    return zlib.crc32(f"{path}\0{key}".encode())


def _tail(path: str, parts: int) -> str:
    return "/".join(path.split("/")[-parts:])


def changed_ids(path: str, old: Facts | None, new: Facts | None) -> Iterator[int]:
    """The ids of everything that looks different after a file's facts go from `old` to `new`."""
    if (old is None) != (new is None) or (_LINK in (old or {})) != (_LINK in (new or {})):
        yield from (fact_id("<path>", place) for place in (path, *folders_above(path)))
        yield from (fact_id("<ending>", _tail(path, parts)) for parts in (1, 2))
    before, after = old or {}, new or {}
    for key in before.keys() | after.keys():
        if before.get(key) != after.get(key):
            yield fact_id(path, key)
            if key.endswith(facts.ABOUT):
                qualified = key.removesuffix(f" {facts.ABOUT}").partition("#")[0]
                yield fact_id("<named>", qualified.rpartition(".")[2])


class Sources:
    def __init__(self, index: Database, root_name: str) -> None:
        self.root_name = root_name
        self.looked_at: set[int] = set()
        self._index = index
        self._facts: dict[str, tuple[int, Facts]] = {}  # with the start of their ids
        self._answers: dict[tuple[str, str, str], tuple[int, list[Any]]] = {}  # with their ids
        self._all_names: set[str] | None = None
        self._present: dict[str, bool] = {}
        self._by_base: dict[str, list[str]] = {}
        self._defined: dict[str, bool] = {}
        self._endings: dict[str, list[str]] = {}
        self._named: dict[str, list[Definition]] = {}

    @functools.cached_property
    def _names_worth_loading(self) -> int:
        """After this many questions about single names, reading them all costs no more than those have."""
        files: int = self._index.value("select count(*) from links")
        return files

    @property
    def loaded_files(self) -> int:
        return len(self._facts)

    def fact(self, path: str, scope: str, name: str) -> list[Any]:
        asked = path, scope, name
        if (answer := self._answers.get(asked)) is None:
            seed, known = self._facts.get(path) or self._load(path)
            key = f"{scope} {name}"
            answer = self._answers[asked] = zlib.crc32(key.encode(), seed), known.get(key, _NONE)
        self.looked_at.add(answer[0])
        return answer[1]

    def language(self, path: str) -> str:
        name: str = (self.fact(path, "", facts.LANGUAGE) or ["text"])[0]
        return name

    def grammar(self, path: str) -> Grammar:
        return self.grammar_named(self.language(path))

    def grammar_named(self, language: str) -> Grammar:
        return grammar_of(BY_NAME[language])

    def family(self, path: str) -> str:
        return BY_NAME[self.language(path)].family

    def _load(self, path: str) -> tuple[int, Facts]:
        data = self._index.value("select facts from files join links on file = id where path = ?", path)
        loaded = self._facts[path] = (fact_id(path, ""), msgspec.msgpack.decode(data) if data else {})
        return loaded

    def files_in(self, folder: str, language: str) -> list[str]:
        """A folder's own source files, without its tests."""
        self.looked_at.add(fact_id("<path>", folder))
        sql = """select path from files where path > ?1 and path < ?1 || x'ff' and language = ?2 and role != ?3
                 and instr(substr(path, length(?1) + 1), '/') = 0 order by path"""
        return self._index.column(sql, folder, language, Role.TEST)

    def has(self, path: str) -> bool:
        self.looked_at.add(fact_id("<path>", path))
        if path not in self._present:
            where = "path > ?1 and path < rtrim(?1, '/') || '0'" if path.endswith("/") else "path = ?1"
            sql = f"select 1 from files join links on file = id where {where} and skipped is null limit 1"
            self._present[path] = bool(self._index.value(sql, path))
        return self._present[path]

    def ending(self, suffix: str) -> list[str]:
        self.looked_at.add(fact_id("<ending>", _tail(suffix, 2)))
        base = _tail(suffix, 1)
        if base not in self._by_base:
            sql = "select path from links join files on id = file where base = ? and skipped is null order by path"
            self._by_base[base] = self._index.column(sql, base)
        if suffix not in self._endings:
            self._endings[suffix] = [path for path in self._by_base[base] if f"/{path}".endswith(f"/{suffix}")]
        return self._endings[suffix]

    def is_defined(self, name: str) -> bool:
        self.looked_at.add(fact_id("<named>", name))
        if self._all_names is None and len(self._defined) > self._names_worth_loading:
            self._all_names = set(self._index.column("select name from symbols where scope != ''"))
        if self._all_names is not None:
            return name in self._all_names
        if name not in self._defined:
            sql = "select 1 from symbols where name = ?1 collate nocase and name = ?1 and scope != '' limit 1"
            self._defined[name] = bool(self._index.value(sql, name))
        return self._defined[name]

    def named(self, name: str) -> list[Definition]:
        """Every definition of that name, in any file."""
        self.looked_at.add(fact_id("<named>", name))
        if name not in self._named:
            rows = self._index.rows(
                """select path, scope, qualified, kind, language from symbols join files on files.id = file
                   where name = ?1 collate nocase and name = ?1 and scope != '' order by path, scope""",
                name,
            )
            self._named[name] = [Definition._make([*row[:4], BY_NAME[row[4]].family]) for row in rows]
        return self._named[name]
