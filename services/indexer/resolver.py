"""Evaluates the expressions in files' facts, across files: what does this name, member or call stand for?"""

import re
from collections.abc import Iterable, Iterator, Sequence

from hearth.services.indexer.definitions import Definitions
from hearth.services.indexer.memo import Memo
from hearth.services.indexer.sources import Definition, Sources
from hearth.services.indexer.values import FOREIGN, UNKNOWN, Is, Value, Values, leads_somewhere, merged
from hearth.services.lib.syntax import facts
from hearth.services.lib.syntax.facts import Expr
from hearth.services.lib.syntax.grammar import folder_of
from hearth.services.lib.syntax.languages import BY_NAME
from hearth.services.lib.syntax.outline import CONTAINER_KINDS, TYPE_KINDS

_GIVES_AN_ELEMENT = frozenset({"get", "pop", "popleft", "setdefault", "at", "first", "last", "front", "back", "shift"})
_GIVES_THE_ELEMENTS = frozenset({"values", "copy", "slice", "filter"})
_DECLARATIONS = (facts.DEFINITION, facts.MEMBER, facts.MODULE, facts.BOUND)
_GO_BUILTINS = frozenset("append bool byte cap copy delete error false int len make new nil panic string true".split())


class Resolver(Definitions):
    def __init__(self, sources: Sources) -> None:
        super().__init__(sources)
        self.memo = Memo(sources)

    def evaluate(self, expr: Expr, path: str, scope: str) -> Values:
        tag = expr[0]
        if tag == facts.GLOBAL:
            return self._visible(path, "", expr[1], facts.NAME)
        if tag in (facts.NAME, facts.DECLARED):
            if len(expr) > 2:
                return self._bound(path, expr[2], expr[1], expr[3]) or self._visible(path, scope, expr[1], tag)
            return self._visible(path, scope, expr[1], tag)
        if tag == facts.MEMBER:
            members = self.members(self.evaluate(expr[1], path, scope), expr[2])
            return members if members in (FOREIGN, UNKNOWN) else merged(self._read(members))
        if tag == facts.RESULT:
            return merged(self.result(value, *expr[1:]) for value in self.evaluate(expr[1], path, scope))
        if tag == facts.INSTANCE:
            return merged(map(self._instance, self.evaluate(expr[1], path, scope)))
        if tag == facts.NEW:
            made = merged(map(self._instance, self.evaluate(expr[1], path, scope)))
            return tuple(v._replace(exact=not v.is_self) if v.kind == Is.INSTANCE else v for v in made)
        if tag == facts.DEFINITION:
            return (self.defined(path, expr[1]),)
        if tag == facts.WITHIN:
            return self.evaluate(expr[2], path, expr[1])
        if tag == facts.EITHER:
            return merged(self.evaluate(choice, path, scope) for choice in expr[1:])
        if tag == facts.FIRST:
            return self._first(expr[1:], path, scope)
        if tag == facts.MODULE:
            return self.memo.get((tag, path, expr[1]), lambda: self._module(expr[1], path))
        if tag == facts.MANY:
            return (Value(Is.COLLECTION, inner=self.evaluate(expr[1], path, scope)),)
        if tag == facts.ELEMENT:
            return merged(map(self._element, self.evaluate(expr[1], path, scope)))
        if tag == facts.BOUND:
            return self.evaluate(expr[1], path, scope)
        if tag == facts.OBJECT:
            return (Value(Is.INSTANCE, path, expr[1]),)
        for own, kind in ((facts.SELF, Is.INSTANCE), (facts.OWN_TYPE, Is.TYPE), (facts.SUPER, Is.SUPER)):
            if tag == own[0]:
                return tuple(Value(kind, t.path, t.scope, is_self=True) for t in self.own_type(path, scope)) or UNKNOWN
        return FOREIGN if tag == facts.FOREIGN[0] else UNKNOWN

    def _first(self, choices: Sequence[Expr], path: str, scope: str) -> Values:
        values: Values = ()
        for choice in choices:
            found = self.evaluate(choice, path, scope)
            if leads_somewhere(found):
                return found
            values = found if found and values in ((), UNKNOWN) else values
        return values

    def _module(self, written: str, importer: str) -> Values:
        found = self.sources.grammar(importer).locate(written, importer, self.sources)
        # A folder has no language of its own, so it keeps the importer's.
        return FOREIGN if found is None else (Value(Is.MODULE, found, self.sources.language(importer)),)

    # Names

    def _bound(self, path: str, scope: str, name: str, which: Sequence[int] | None = None) -> Values:
        bindings = self.sources.fact(path, scope, name)
        if not bindings or bindings == [facts.UNKNOWN]:
            return UNKNOWN if bindings else ()
        return merged(
            self.memo.get((path, scope, name, number), lambda n=number: self.evaluate(bindings[n], path, scope))  # type: ignore[misc]
            for number in (range(len(bindings)) if which is None else which)
        )

    def _visible(self, path: str, scope: str, name: str, tag: str) -> Values:
        return self.memo.get((tag, path, scope, name), lambda: self._look_up(path, scope, name, tag))

    def _look_up(self, path: str, start: str, name: str, tag: str) -> Values:
        sources, grammar = self.sources, self.sources.grammar(path)
        scope, enclosing = start, []
        while True:
            kind, outer, _ = self.about(path, scope)
            bindings = sources.fact(path, scope, name)
            if tag == facts.DECLARED and scope:  # a variable does not hide a type or a method
                which = [n for n, b in enumerate(bindings) if b[0] in _DECLARATIONS]
            else:
                which = list(range(len(bindings)))
            if grammar.implicit_self and (kind in TYPE_KINDS or sources.fact(path, scope, facts.OWNER)):
                own = tuple(Value(Is.INSTANCE, t.path, t.scope, is_self=True) for t in self.own_type(path, scope))
                if which and kind not in TYPE_KINDS:
                    return self._bound(path, scope, name, which)
                # A class's name means the class, not its constructor.
                found = tuple(v for v in self.members(own, name) if f".{name}.{name}" not in f".{v.scope}")
                if tag == facts.DECLARED and grammar.shares == "package":  # as in `Color Color { get; }`
                    found = tuple(v for v in found if v.kind <= Is.TYPE and not self.is_property(v))
                if found and found not in (FOREIGN, UNKNOWN):
                    return found
            elif which and kind not in TYPE_KINDS:
                return self._bound(path, scope, name, which)
            elif which and (scope == start or bindings[which[0]][0] == facts.BOUND):
                # A class body sees its own names, unless that very binding asks, as in `size = size`.
                found = self._bound(path, scope, name, which)
                if found and (tag != facts.DECLARED or found[0].kind != Is.FUNCTION):  # a method is no type
                    return found
            if kind in CONTAINER_KINDS or kind == "method":
                enclosing.append(scope.partition("#")[0] if kind != "method" else scope.rpartition(".")[0])
            if not scope:
                return self._from_elsewhere(path, start, name, enclosing)
            scope = outer

    def _from_elsewhere(self, path: str, start: str, name: str, enclosing: list[str]) -> Values:
        shares = self.sources.grammar(path).shares
        if shares == "folder" and (found := self._in_folder(folder_of(path), name) or self._unnamed(path, name)):
            return found
        if shares == "package" and (found := self._in_packages(self.packages(path), name, path)):
            return found
        scope = start
        while True:
            if found := self._starred(path, scope, name):
                return found
            if not scope:
                break
            scope = self.about(path, scope)[1]
        if shares == "workspace":
            prefixes = {
                outer[: at + 1] for outer in (e + "." for e in enclosing) for at, c in enumerate(outer) if c == "."
            }
            return self._shared(path, [p + name for p in sorted(prefixes, key=len, reverse=True)] + [name]) or FOREIGN
        if shares == "package":  # what no package holds is seen by all; failing that, it may begin a package's name
            return self._in_packages([""], name, path) or (Value(Is.FOREIGN, name, path),)
        return FOREIGN

    def _in_folder(self, folder: str, name: str) -> Values:
        """A definition in a Go package, or else one of its variables."""
        if (found := self._shared("", [name], folder, "go")) or name in _GO_BUILTINS:
            return found
        for file in self.sources.files_in(folder, "go"):
            bindings = self.sources.fact(file, "", name)
            if bindings and bindings[0][0] != facts.MODULE:  # what a file imports is its own
                return self._bound(file, "", name)
        return ()

    def _unnamed(self, path: str, name: str) -> Values:
        """The Go package that the file imports, and that calls itself so."""
        sources = self.sources
        if name.islower() and name not in _GO_BUILTINS:
            for module in self._each_bound(path, "", facts.UNNAMED_IMPORTS):
                files = sources.files_in(module.path.lstrip("/"), "go") if module.kind == Is.MODULE else []
                if any(sources.fact(file, "", facts.PACKAGE) == [name] for file in files[:3]):
                    return (module,)
        return ()

    def _each_bound(self, path: str, scope: str, name: str) -> Iterator[Value]:
        """For lists that may be longer than a name's values can be."""
        for number in range(len(self.sources.fact(path, scope, name))):
            yield from self._bound(path, scope, name, [number])

    def _starred(self, path: str, scope: str, name: str) -> Values:
        stars = self.sources.fact(path, scope, facts.EVERYTHING_FROM)
        for number in range(len(stars) - 1, -1, -1):  # a later import hides an earlier one
            for origin in self._bound(path, scope, facts.EVERYTHING_FROM, [number]):
                if origin.kind == Is.MODULE and self._withholds(origin, name, path):
                    continue
                if leads_somewhere(found := self._member(origin, name)):
                    return found
        return ()

    def _withholds(self, module: Value, name: str, importer: str) -> bool:
        """Whether importing everything from the module leaves this name out."""
        if module.scope == "python":
            public = self.sources.fact(module.path, "", facts.PUBLIC)
            return name not in public if public else name.startswith("_")
        if module.scope == "rust" and name in self.sources.fact(module.path, "", facts.NOT_PUBLIC):
            return not importer.startswith(re.sub(r"(?:\b(?:mod|lib|main))?\.rs$", "", module.path))
        return False

    # Members

    def members(self, owners: Values, name: str) -> Values:
        return self._member(owners[0], name) if len(owners) == 1 else merged(self._member(o, name) for o in owners)

    def _member(self, owner: Value, name: str) -> Values:
        if owner.kind == Is.COLLECTION:
            gives = owner.inner if name in _GIVES_AN_ELEMENT else (owner,) if name in _GIVES_THE_ELEMENTS else ()
            return (Value(Is.ACCESSOR, inner=gives),) if gives else FOREIGN
        if owner.kind > Is.COLLECTION:
            return UNKNOWN if owner.kind == Is.UNKNOWN else self._after_dot(owner, name) if owner.path else FOREIGN
        if owner.kind == Is.MODULE:
            return self.memo.get((owner, name), lambda: self._of_module(owner, name))
        if owner.kind == Is.FUNCTION:
            return (owner,) if name in ("call", "apply") else self._bound(owner.path, owner.scope, name) or FOREIGN
        skip = int(owner.kind == Is.SUPER)
        found = self.memo.get((skip, owner.path, owner.scope, name), lambda: self._of_type(owner, name, skip))
        receiver = (
            owner._replace(
                kind=Is.INSTANCE, exact=owner.exact or bool(skip) or (owner.kind == Is.TYPE and not owner.is_self)
            ),
        )
        return tuple(v._replace(inner=receiver) if v.kind == Is.FUNCTION and not v.inner else v for v in found)

    def _of_module(self, module: Value, name: str) -> Values:
        path, grammar = module.path, self.sources.grammar_named(module.scope)
        if path.endswith("/") and grammar.shares == "folder":
            return self._in_folder(path.lstrip("/"), name) or FOREIGN
        if path.endswith("/") and grammar.shares == "package":
            package = path[len(facts.IN_PACKAGE) : -1]
            return self._in_packages([package], name, family=BY_NAME[module.scope].family) or FOREIGN
        submodule = grammar.submodule(path, name, self.sources)
        # `from . import name` in a package's own __init__.py asks for the submodule, not for itself.
        itself = [facts.MEMBER, [facts.MODULE, "."], name]
        which = [n for n, binding in enumerate(self.sources.fact(path, "", name)) if binding != itself]
        found = (
            self._bound(path, facts.EXPORTS, name)
            or self._bound(path, "", name, which)
            or self._starred(path, facts.EXPORTS, name)
            or self._starred(path, "", name)
        )
        if submodule and not leads_somewhere(found):
            return (Value(Is.MODULE, submodule, module.scope),)
        if not found and name != "default":  # CommonJS: the module is whatever it assigned to module.exports
            found = self.members(self._bound(path, facts.EXPORTS, "default"), name)
        return found or FOREIGN

    def _of_type(self, owner: Value, name: str, skip: int) -> Values:
        lineage = self.lineage(Value(Is.TYPE, owner.path, owner.scope))
        for ancestor in lineage[skip:]:
            if ancestor.kind == Is.TYPE:
                own = self._bound(ancestor.path, ancestor.scope, name)
                if not any(value.kind == Is.FUNCTION for value in own):
                    own = merged([own, self._bound(ancestor.path, ancestor.scope, facts.FIELD + name)])
                if own := merged([own, self._written_elsewhere(ancestor, name)]):
                    return own
        if found := self._added(owner, lineage, name):
            return found
        return FOREIGN if FOREIGN[0] in lineage else UNKNOWN

    def _added(self, owner: Value, lineage: Values, name: str) -> Values:
        """What a type has only from outside: an extension function, or a member of what it is an alias of."""
        family = self.sources.family(owner.path)
        if family in ("javascript", "rust", "go"):
            spread = (v for one in lineage if one.kind == Is.TYPE for v in self._bound(*one[1:3], facts.SPREAD))
            found = self.members(tuple(spread), name)
            is_union = sum(value.kind == Is.FUNCTION for value in found) > 1
            return tuple(v._replace(doubtful=True) if is_union and v.kind == Is.FUNCTION else v for v in found)
        if family not in ("java", "csharp"):
            return ()
        types = {ancestor[1:3] for ancestor in lineage}
        fitting = [d for d in self.extensions(name, family) if any(v[1:3] in types for v in self.extended(d))]
        return self._rivals(fitting) if fitting else ()

    def extended(self, extension: Definition) -> Values:
        return self._bound(extension.path, extension.scope, facts.EXTENDS)

    def _written_elsewhere(self, owner: Value, name: str) -> Values:
        """Members in other files: Go's and Rust's methods, C++'s definitions, Ruby's reopened classes."""
        family = self.sources.family(owner.path)
        if family in ("python", "javascript", "java", "php"):
            return ()
        if family in ("csharp", "swift"):
            return merged(self._bound(part.path, part.scope, name) for part in self.parts(owner.path, owner.scope))
        qualified = owner.scope.partition("#")[0]
        ending = f".{qualified.rpartition('.')[2]}.{name}"
        found = []
        for definition in self.sources.named(name):
            if definition.family == family and f".{definition.qualified}".endswith(ending):
                if self.sources.fact(definition.path, definition.scope, facts.OWNER):
                    belongs = any(t[1:3] == owner[1:3] for t in self.own_type(definition.path, definition.scope))
                    belongs |= family == "c" and definition.qualified == f"{qualified}.{name}"
                else:
                    belongs = family in ("ruby", "c") and definition.qualified == f"{qualified}.{name}"
                if belongs:
                    found.append(definition)
        return self._rivals(found) if found else ()

    def _read(self, members: Values) -> Iterable[Values]:
        for value in members:
            yield self.result(value) if self.is_property(value) else (value,)

    def is_property(self, value: Value) -> bool:
        return value.kind == Is.FUNCTION and facts.PROPERTY in self.about(value.path, value.scope)[2]

    # Types

    def own_type(self, path: str, scope: str) -> Values:
        """The type that `self` has in a scope."""
        while scope:
            kind, outer, _ = self.about(path, scope)
            if kind in TYPE_KINDS:
                return (self.defined(path, scope),)
            if owners := self.sources.fact(path, scope, facts.OWNER):
                found = self.memo.get((path, scope, facts.OWNER), lambda: self.evaluate(owners[0], path, outer))  # noqa: B023
                return tuple(Value(Is.TYPE, v.path, v.scope) for v in found if Is.FUNCTION <= v.kind <= Is.INSTANCE)
            scope = outer
        return ()

    def lineage(self, start: Value) -> Values:
        """The type and its ancestors in the order that members are looked up: C3, as in Python."""
        return self.memo.get((start, facts.BASES), lambda: self._linearize(start)) or (start,)

    def _linearize(self, start: Value) -> Values:
        places = [part[:2] for part in self.parts(start.path, start.scope)] or [start[1:3]]
        given = tuple(dict.fromkeys(base for place in places for base in self._each_bound(*place, facts.BASES)))
        if self.about(start.path, start.scope)[0] == "extension":
            given += FOREIGN
        bases = [Value(Is.TYPE, base.path, base.scope) for base in given if base.kind == Is.TYPE]
        chains = [[v for v in self.lineage(base) if v != start] for base in bases]
        foreign = len(bases) < len(given) or any(FOREIGN[0] in chain for chain in chains)
        chains = [[v for v in chain if v.kind == Is.TYPE] for chain in (*chains, [b for b in bases if b != start])]
        order = [start]
        while chains := [chain for chain in chains if chain]:
            heads = (chain[0] for chain in chains if not any(chain[0] in other[1:] for other in chains))
            order.append(next(heads, chains[0][0]))
            chains = [[v for v in chain if v != order[-1]] for chain in chains]
        return (*order, *(FOREIGN if foreign else ()))

    def satisfies(self, candidate: Value, interface: Value) -> bool:
        """Whether a Go type has every method of an interface, going by their names."""
        lineage = [one for one in self.lineage(interface) if one.kind == Is.TYPE]
        names = [name for one in lineage for name in self.sources.fact(one.path, one.scope, facts.METHODS)]
        return bool(names) and all(leads_somewhere(self.members((candidate,), name)) for name in names)

    def _instance(self, value: Value) -> Values:
        if value.kind in (Is.TYPE, Is.FUNCTION):  # JavaScript's constructors may be plain functions
            return (Value(Is.INSTANCE, value.path, value.scope, is_self=value.is_self),)
        if value.kind == Is.MODULE:
            return merged(map(self._instance, self.unwrapped(value)))
        return FOREIGN if value.kind == Is.FOREIGN else UNKNOWN

    def unwrapped(self, module: Value) -> Values:
        """What a CommonJS module is when it is called."""
        return tuple(v for v in self._bound(module.path, facts.EXPORTS, "default") if v.kind != Is.MODULE)

    # Calls

    def result(self, callee: Value, written: Expr = facts.UNKNOWN, number: int = 0) -> Values:
        if callee.kind == Is.TYPE:
            return (Value(Is.INSTANCE, callee.path, callee.scope, is_self=callee.is_self, exact=not callee.is_self),)
        if callee.kind == Is.ACCESSOR:
            return callee.inner
        if callee.kind == Is.FOREIGN:
            # A foreign class makes a foreign object; a foreign function may hand back one of ours.
            name = facts.last_name(written)
            return FOREIGN if name[:1].isupper() or name in ("str", "dict", "open", "compile", "bytes") else UNKNOWN
        if callee.kind == Is.MODULE:
            return merged(map(self.result, self.unwrapped(callee)))
        if callee.kind != Is.FUNCTION:
            return UNKNOWN
        returned = self._bound(callee.path, callee.scope, f"{facts.RETURNS}{number}" if number else facts.RETURNS)
        if callee.inner:
            returned = tuple(callee.inner[0]._replace(kind=v.kind) if v.is_self else v for v in returned)
        return returned or UNKNOWN

    def _element(self, value: Value) -> Values:
        if value.kind == Is.COLLECTION:
            return value.inner
        if value.kind == Is.TYPE:  # Stack[int]
            return (value,)
        return UNKNOWN
