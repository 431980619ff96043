"""The definitions that must keep one name: overloads, stubs, a type's parts, and methods that override each other."""

import posixpath
from collections.abc import Iterator, Sequence

from hearth.bus.messages.references import Verdict
from hearth.services.indexer.resolver import Resolver
from hearth.services.indexer.sources import Definition
from hearth.services.indexer.values import FOREIGN, Is, Value
from hearth.services.lib.codeindex.schema import Edge, id_in_file
from hearth.services.lib.storage import Database
from hearth.services.lib.syntax import facts
from hearth.services.lib.syntax.grammar import folder_of
from hearth.services.lib.syntax.languages import is_test
from hearth.services.lib.syntax.outline import TYPE_KINDS

Place = tuple[str, str]  # a path and a scope
_FIELDS_APART = ("java", "rust", "php")
# Go's types satisfy the standard library's interfaces without a word.
_GO_INTERFACE_METHODS = frozenset(
    """String GoString Error Unwrap Is As Format Read Write Close Seek ReadFrom WriteTo ServeHTTP RoundTrip Len Less
    Swap Push Pop Scan Value MarshalJSON UnmarshalJSON MarshalText UnmarshalText MarshalYAML UnmarshalYAML""".split()
)
_NAMED_BY_THEIR_FOLDER = ("index", "__init__", "mod", "lib")


class Renamed:
    def __init__(self, index: Database, resolver: Resolver, name: str, places: Sequence[tuple[str, int]]) -> None:
        self.name, self._index, self._resolver = name, index, resolver
        self._namesakes = resolver.sources.named(name)
        sql = "select path, scope from symbols join files on files.id = file where path = ? and start = ? and name = ?"
        asked = {tuple(row) for path, line in places for row in index.rows(sql, path, line, name)}
        first = [d for d in self._namesakes if d[:2] in asked]
        chosen = [d for d in self._namesakes if any(self._is_one_with(d, other) for other in first)]
        self._methods = {d: types for d in self._namesakes if (types := self._types_that_have(d))}
        self.owners = self._related({owner for d in chosen for owner in self._methods.get(d, ())})
        self._definitions = {*chosen, *(d for d, types in self._methods.items() if self.owners.intersection(types))}
        self.group: set[Place] = {d[:2] for d in self._definitions}
        self.members: set[Place] = {d[:2] for d in self._definitions if self._is_member(d)}
        self.has_free_names = any(d not in self._methods for d in self._definitions)
        self.extends_any_type = any(map(self._is_extension, self._definitions))
        self.module_names = {_module_name(d) for d in self._definitions}

    def _is_one_with(self, one: Definition, other: Definition) -> bool:
        if one.family != other.family or one.qualified != other.qualified:
            return False
        resolver = self._resolver
        if _stem(one.path) == _stem(other.path):
            return True  # one file, or a file and its stub or header
        if one.kind in TYPE_KINDS and one.family in ("csharp", "swift"):
            return resolver.defined(*one[:2]) == resolver.defined(*other[:2])
        if any(facts.PRIVATE in resolver.about(*d[:2])[2] for d in (one, other)):
            return False
        if one.family == "go":  # for other systems
            return folder_of(one.path) == folder_of(other.path)
        if one.family == "java" and one.kind == "function":
            return resolver.packages(one.path) == resolver.packages(other.path)
        return one.family == "ruby" and ("." in one.qualified or one.kind in TYPE_KINDS)

    def _types_that_have(self, definition: Definition) -> list[Value]:
        """The type of a method. A constructor goes with its type's name, not with other methods."""
        is_constructor = f".{definition.qualified}".endswith(f".{self.name}.{self.name}")
        if definition.kind != "method" or (is_constructor and definition.family in ("java", "csharp", "c")):
            return []
        path, scope = definition[:2]
        outer = self._resolver.about(path, scope)[1]
        has_owner = self._resolver.about(path, outer)[0] in TYPE_KINDS or self._resolver.sources.fact(
            path, scope, facts.OWNER
        )
        if not has_owner:  # in an object literal that nothing holds
            return [Value(Is.TYPE, path, scope)]
        traits = self._resolver.sources.fact(path, scope, facts.IMPLEMENTS)
        traits = [v for trait in traits for v in self._resolver.evaluate(trait, path, scope) if v.kind == Is.TYPE]
        return [*self._resolver.own_type(path, scope), *traits] or [Value(Is.TYPE, path, scope)]

    def _is_member(self, definition: Definition) -> bool:
        """Whether it is reached as `owner.name`, and not only held there."""
        return definition in self._methods or "." in definition.qualified or self._is_extension(definition)

    def _is_extension(self, definition: Definition) -> bool:
        resolver = self._resolver
        if definition.family == "rust":
            return definition in self._methods and not resolver.own_type(*definition[:2])
        if definition.family == "swift":
            return any(resolver.about(*owner[1:3])[0] == "extension" for owner in self._methods.get(definition, ()))
        return bool(resolver.sources.fact(*definition[:2], facts.EXTENDS))

    # Overrides

    def _related(self, start: set[Value]) -> set[Value]:
        """With every type whose member of this name overrides theirs, is overridden by it, or stands in for it."""
        if not start:
            return start
        resolver, declaring = self._resolver, {owner for types in self._methods.values() for owner in types}
        has_fields = resolver.sources.family(next(iter(start)).path) not in _FIELDS_APART

        def declares(one: Value) -> bool:
            return one in declaring or (has_fields and one.kind == Is.TYPE and resolver.declares(one, self.name))

        types = declaring | set(self._subtypes(declaring))
        chains = [set(filter(declares, resolver.lineage(one))) for one in types]
        chains += map(set, self._methods.values())
        for interface in filter(self._is_structural, declaring):
            required = self._members_of(interface)
            fitting = (one for one in types if all(self._has(one, name) for name in required))
            chains += [{interface, *filter(declares, resolver.lineage(one))} for one in fitting]
        related = set(start)
        while more := {one for chain in chains if not related.isdisjoint(chain) for one in chain} - related:
            related |= more
        return related

    def _subtypes(self, types: set[Value]) -> Iterator[Value]:
        """One of them may inherit the method from one base, and owe it to another."""
        sql = """select path, scope from edges join symbols on symbols.id = source join files on files.id = symbols.file
                 where target = ? and edges.kind = ?"""
        waiting, seen = [one[1:3] for one in types], set[Place]()
        while waiting:
            for path, scope in self._index.rows(sql, id_in_file(*waiting.pop()), Edge.INHERITS):
                if (path, scope) not in seen:
                    seen.add((path, scope))
                    waiting.append((path, scope))
                    yield Value(Is.TYPE, path, scope)

    def _is_structural(self, owner: Value) -> bool:
        """Whether a type satisfies it just by having its members."""
        sources = self._resolver.sources
        family = sources.family(owner.path)
        if family == "python":
            bases = sources.fact(owner.path, owner.scope, facts.BASES)
            return any(facts.last_name(base[2]) == "Protocol" for base in bases)
        return family in ("go", "javascript") and self._resolver.about(*owner[1:3])[0] == "interface"

    def _members_of(self, interface: Value) -> list[str]:
        lineage = [one for one in self._resolver.lineage(interface) if one.kind == Is.TYPE]
        sql = "select name from symbols where file = (select id from files where path = ?) and parent = ?"
        return [name for one in lineage for name in self._index.column(sql, one.path, id_in_file(*one[1:3]))]

    def _has(self, owner: Value, name: str) -> bool:
        return any(value.kind == Is.FUNCTION for value in self._resolver.members((owner,), name))

    def descends_from(self, base: Value) -> bool:
        return any(base in self._resolver.lineage(owner) for owner in self.owners)

    # Questions

    def verdict_on(self, path: str, scope: str) -> Verdict:
        """On the name in a definition."""
        resolver = self._resolver
        kind, outer, _ = resolver.about(path, scope)
        if (path, scope) in self.group:
            return "same"
        if kind != "method":
            return "other"
        types = resolver.own_type(path, scope)
        if resolver.sources.grammar(path).constructor == "" and any(one[1:3] in self.group for one in types):
            return "same"  # a constructor
        if any(self.owners.intersection(resolver.lineage(one)) for one in types):
            return "same"  # in a file that the index skips
        is_literal = resolver.sources.family(path) == "javascript" and resolver.about(path, outer)[0] not in TYPE_KINDS
        return "unsure" if is_literal and any(map(self._is_structural, self.owners)) else "other"

    def is_used_by(self, path: str) -> bool:
        """Whether the file has one of the definitions, or anything from a file that does."""
        homes = {place[0] for place in self.group}
        sql = """select distinct there.path from files here join edges on edges.file = here.id
                 join symbols on symbols.id = target join files there on there.id = symbols.file
                 where here.path = ? and certain"""
        return path in homes or not homes.isdisjoint(self._index.column(sql, path))

    def holder_of(self, new_name: str) -> str:
        """A type or a package in which the new name is taken already."""
        resolver = self._resolver
        for one in sorted({*self.owners, *self._subtypes(self.owners)}):
            has_fields = resolver.sources.family(one.path) not in _FIELDS_APART
            if self._has(one, new_name) or (has_fields and resolver.declares(one, new_name)):
                return f"{one.scope} in {one.path}"
        for definition in sorted(self._definitions.difference(self._methods)):
            outer = resolver.about(*definition[:2])[1]
            for value in resolver.evaluate([facts.DECLARED, new_name], definition.path, outer):
                if value.kind in (Is.FUNCTION, Is.TYPE):
                    return value.path
        return ""

    def outside_contract(self) -> bool:
        """Whether code outside the workspace may call these methods by their name."""
        methods = [d for d in self._definitions if d in self._methods and not is_test(d.path)]
        if any(d.family == "go" for d in methods):
            return self.name in _GO_INTERFACE_METHODS
        # Where nothing marks an override, one shows by its library's base and by having no caller here.
        has_foreign_base = any(FOREIGN[0] in self._resolver.lineage(one) for d in methods for one in self._methods[d])
        sql = "select 1 from edges where target = ? limit 1"
        is_used = any(self._index.value(sql, id_in_file(*place)) for place in self.group)
        is_marked = any(d.family in ("rust", "csharp", "swift") for d in methods) or self.name.startswith("_")
        return has_foreign_base and not is_used and not is_marked and not any(map(self._is_structural, self.owners))


def _stem(path: str) -> str:
    return posixpath.splitext(path)[0].removesuffix(".d")


def _module_name(definition: Definition) -> str:
    *folders, stem = _stem(definition.path).split("/")
    return folders[-1] if folders and (stem in _NAMED_BY_THEIR_FOLDER or definition.family == "go") else stem
