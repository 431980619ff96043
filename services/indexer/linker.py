"""Turns a file's references into edges of the graph."""

import array
import functools
import logging
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from hearth.configs.errors import HearthError
from hearth.services.indexer.resolver import Resolver
from hearth.services.indexer.sources import Sources
from hearth.services.indexer.values import FOREIGN, UNKNOWN, Is, Value, Values, leads_somewhere
from hearth.services.lib.codeindex.schema import Edge, id_in_file, open_index
from hearth.services.lib.storage import Database
from hearth.services.lib.syntax import facts
from hearth.services.lib.syntax.facts import Expr, Reference, Use
from hearth.services.lib.syntax.grammar import folder_of, folders_above
from hearth.services.lib.syntax.languages import is_test

log = logging.getLogger(__name__)
# A call on a value of unknown type is matched by name only if few methods have that name...
_MOST_NAMESAKES = 3
# ...and the languages' own strings, collections and files do not.
EVERYDAY_METHODS = frozenset(
    """add append at clear clone close contains copy count decode delete each empty encode endswith equals error extend
    filter find first flush forEach format get group has includes index indexOf insert is_empty items iter join keys
    last len length log lower lstrip map match new next open pop push put read reduce remove replace reverse rstrip
    search seek send set setdefault size slice sort split startswith strip test then to_s to_string toString trim
    update upper values write String Error Close""".split()
)
_CONSTRUCTORS = frozenset({"__init__", "constructor", "initialize", "__construct", "init"})
# Naming a member of an Enum is slow enough to show.
_CALL, _READ, _IMPORT, _INHERIT, _CALLS = Use.CALL, Use.READ, Use.IMPORT, Use.INHERIT, Edge.CALLS
_MOST_OVERRIDES = 24
_MOST_TO_SEARCH = 48
_NAMED = {
    facts.NAME: 1,
    facts.GLOBAL: 1,
    facts.DECLARED: 1,
    facts.MEMBER: 2,
}  # where such an expression has its last name
_MOST_CACHED_FILES = 1200


class Linked(msgspec.Struct, array_like=True):
    file: int
    edges: list[tuple[int, int, int, bool, int]]  # kind, from, to, certain, line
    looked_at: bytes


class LinkJob(msgspec.Struct, array_like=True):
    folder: str
    root_name: str
    files: list[tuple[int, str]]


class Linker:
    def __init__(self, index: Database, root_name: str) -> None:
        self._index = index
        self._root_name = root_name
        self._has_extensions = False  # the language of the file in hand
        self._resolver = Resolver(Sources(index, root_name))

    def link(self, file: int, path: str) -> Linked:
        try:
            return self._link(file, path)
        except HearthError:
            raise
        except Exception:  # one odd file must not cost the workspace its graph
            log.exception("Cannot link %s", path)
            looked_at = array.array("I", self._resolver.sources.looked_at).tobytes()
            self._resolver = Resolver(Sources(self._index, self._root_name))
            return Linked(file, [], looked_at)

    def _link(self, file: int, path: str) -> Linked:
        if self._resolver.sources.loaded_files > _MOST_CACHED_FILES:
            self._resolver = Resolver(Sources(self._index, self._root_name))
        self._resolver.memo.begin_file()
        self._has_extensions = self._resolver.sources.language(path) in ("kotlin", "csharp")
        data = self._index.value("select refs from links where file = ?", file)
        edges: dict[tuple[Edge, tuple[str, str], tuple[str, str]], tuple[bool, int]] = {}
        for use, scope, holder, expr, line, arguments in msgspec.msgpack.decode(data, type=list[Reference]):
            origins = [(path, holder)] if use is not _IMPORT else [(path, "")]
            if use is _INHERIT:
                origins = [v[1:3] for v in self._resolver.evaluate(expr[0], path, scope) if v.kind == Is.TYPE]
            for kind, target in self._targets(use, expr, path, scope, arguments):
                for origin in origins:
                    key = (kind, origin, (target.path, target.scope))
                    if (kind is _CALLS or key[1] != key[2]) and (
                        key not in edges or (not edges[key][0] and not target.doubtful)
                    ):
                        edges[key] = (not target.doubtful, line)
        if edges and self._resolver.sources.grammar(path).imports_by_use:
            for (_, _, (used, _)), (certain, line) in list(edges.items()):
                if certain and used != path:
                    edges.setdefault((Edge.IMPORTS, (path, ""), (used, "")), (True, line))
        rows = [(int(kind), id_in_file(*a), id_in_file(*b), *rest) for (kind, a, b), rest in edges.items()]
        return Linked(file, rows, array.array("I", self._resolver.sources.looked_at).tobytes())

    def _targets(self, use: Use, expr: Expr, path: str, scope: str, arguments: int) -> Iterator[tuple[Edge, Value]]:
        resolver = self._resolver
        if use is _INHERIT:
            bases = resolver.evaluate(expr[1], path, scope)
            bases = tuple(
                v for base in bases for v in (resolver.unwrapped(base) if base.kind == Is.MODULE else (base,))
            )
            yield from ((Edge.INHERITS, base) for base in bases if base.kind in (Is.TYPE, Is.FUNCTION))
            return
        if use is _IMPORT:
            for value in resolver.evaluate(expr, path, scope):
                if value.kind <= Is.TYPE:
                    yield from ((Edge.IMPORTS, Value(Is.MODULE, file)) for file in self._files_of(value))
            return
        if use is _READ and not (expr[0] in _NAMED and resolver.sources.is_defined(expr[_NAMED[expr[0]]])):
            return  # most reads are of plain data, and nothing is defined by that name
        if expr[0] == facts.MEMBER:
            values = resolver.members(resolver.evaluate(expr[1], path, scope), expr[2])
        else:
            values = resolver.evaluate(expr, path, scope)
        if use is _CALL and expr[0] == facts.MEMBER and self._has_extensions and not leads_somewhere(values):
            yield from ((_CALLS, guess) for guess in self._extensions(expr[2], path, UNKNOWN[0] in values))
        if values in (FOREIGN, UNKNOWN) and (values == FOREIGN or expr[0] != facts.MEMBER):
            return
        for value in values:
            if resolver.is_property(value):
                if "#" not in value.scope:  # a later definition is its setter
                    yield _CALLS, value
            elif use is _READ and value.kind in (Is.FUNCTION, Is.TYPE) and not value.is_self:
                yield Edge.USES, value
        if use is _READ:
            return
        callees = [v for value in values for v in (resolver.result(value) if resolver.is_property(value) else (value,))]
        yield from self._called(callees, path, arguments)
        if use is _CALL and expr[0] == facts.MEMBER and UNKNOWN[0] in values:
            yield from ((_CALLS, guess) for guess in self._namesakes(expr[2], path))

    def _files_of(self, value: Value) -> Iterable[str]:
        if not value.path.endswith("/"):
            return [value.path]
        # Importing a Go package imports each of its files; a bare Python folder has no code to import.
        return self._resolver.sources.files_in(value.path.lstrip("/"), "go") if value.scope == "go" else []

    def _called(self, callees: Iterable[Value], path: str, arguments: int) -> Iterator[tuple[Edge, Value]]:
        resolver = self._resolver
        functions: list[Value] = []
        for callee in callees:
            for value in resolver.unwrapped(callee) if callee.kind == Is.MODULE else (callee,):
                if value.kind == Is.FUNCTION:
                    functions.append(value)
                    yield from ((_CALLS, override) for override in self._overrides(value))
                elif value.kind == Is.TYPE:
                    yield Edge.USES, value
                    name = resolver.sources.grammar(value.path).constructor
                    if name is not None and resolver.about(value.path, value.scope)[0] != "extension":
                        found = resolver.members((value,), name or value.scope.partition("#")[0].rpartition(".")[2])
                        functions += [v for v in found if v.kind == Is.FUNCTION]
                elif value.kind == Is.INSTANCE and resolver.sources.family(value.path) == "python":
                    functions += [v for v in resolver.members((value,), "__call__") if v.kind == Is.FUNCTION]
        yield from ((_CALLS, function) for function in self._one_of_each(functions, path, arguments))

    def _one_of_each(self, functions: list[Value], path: str, arguments: int) -> list[Value]:
        """Among definitions with one name, overloads go by their number of parameters, and otherwise the last wins."""
        if len(functions) < 2:
            return functions
        sources = self._resolver.sources
        if not sources.grammar(path).overloads:
            return list({(v.path, v.scope.partition("#")[0]): v for v in functions}.values())
        functions = list({v[1:3]: v for v in functions}.values())
        fitting = [v for v in functions if sources.fact(v.path, v.scope, facts.ARITY) == [arguments]] or functions
        return [value._replace(doubtful=len(fitting) > 1) for value in fitting]

    def _overrides(self, method: Value) -> Values:
        """What may run in its place, if the receiver turns out to be of a subclass."""
        name = method.scope.partition("#")[0].rpartition(".")[2]
        if not method.inner or method.inner[0].exact or name in _CONSTRUCTORS:
            return ()
        receiver = Value(Is.TYPE, *method.inner[0][1:3])
        return self._resolver.memo.get(
            (receiver, method.path, method.scope), lambda: self._find_overrides(receiver, method, name)
        )

    def _find_overrides(self, receiver: Value, method: Value, name: str) -> Values:
        resolver = self._resolver
        namesakes = resolver.sources.named(name)
        # With several copies of a library in the workspace, a subclass belongs to the copy that it lies in.
        file = "/" + method.path.rpartition("/")[2]
        copies = [
            d.path for d in namesakes if d.scope == method.scope and d.path != method.path and d.path.endswith(file)
        ]
        own = next((f for f in reversed(folders_above(method.path)) if not any(c.startswith(f) for c in copies)), "")
        candidates = [d for d in namesakes if d.path.startswith(own) and d.kind == "method" and d[:2] != method[1:3]]
        if len(candidates) > _MOST_TO_SEARCH:
            return ()
        is_implicit = (
            resolver.sources.family(receiver.path) == "go" and resolver.about(*receiver[1:3])[0] == "interface"
        )

        def is_subtype(owner: Value) -> bool:
            if is_implicit:
                return resolver.about(*owner[1:3])[0] != "interface" and resolver.satisfies(owner, receiver)
            return receiver in resolver.lineage(owner)[1:]

        found = [
            Value(Is.FUNCTION, d.path, d.scope, doubtful=True)
            for d in candidates
            if any(map(is_subtype, resolver.own_type(d.path, d.scope)))
        ]
        return tuple(found) if len(found) <= _MOST_OVERRIDES else ()

    def _extensions(self, name: str, path: str, may_be_ours: bool) -> list[Value]:
        """The extension functions that a call may mean, on a value of a library's type or of none that is known."""
        resolver = self._resolver
        found = resolver.extensions(name, resolver.sources.family(path))
        found = [d for d in found if may_be_ours or not any(v.kind == Is.INSTANCE for v in resolver.extended(d))]
        return [Value(Is.FUNCTION, d.path, d.scope, doubtful=True) for d in found if len(found) <= _MOST_NAMESAKES]

    def _namesakes(self, name: str, path: str) -> list[Value]:
        if name in EVERYDAY_METHODS or name.startswith("__"):
            return []
        sources = self._resolver.sources
        family = sources.family(path)
        if len(sources.named(name)) > _MOST_TO_SEARCH:
            return []
        found = {(d.path, d.qualified): d for d in sources.named(name) if d.kind == "method" and d.family == family}
        # Code does not call its tests' methods, whatever they are named.
        in_tests = is_test(path)
        fitting = [
            d for d in found.values() if not is_test(d.path) or (in_tests and folder_of(d.path) == folder_of(path))
        ]
        return (
            [Value(Is.FUNCTION, d.path, d.scope, doubtful=True) for d in fitting]
            if len(fitting) <= _MOST_NAMESAKES
            else []
        )


@functools.cache
def _helpers_linker(folder: str, root_name: str) -> Linker:
    return Linker(open_index(Path(folder), read_only=True), root_name)


def link_files(job: LinkJob) -> list[Linked]:
    """For a helper process, which lives for one pass and so can keep what it has worked out."""
    linker = _helpers_linker(job.folder, job.root_name)
    return [linker.link(*file) for file in job.files]
