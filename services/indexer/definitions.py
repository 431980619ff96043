"""Finds definitions across files by their name alone: in a package, in the workspace, or as parts of one type."""

import re
from collections.abc import Sequence

from hearth.services.indexer.sources import Definition, Sources
from hearth.services.indexer.values import Is, Value, Values, merged
from hearth.services.lib.syntax import facts
from hearth.services.lib.syntax.grammar import folder_of
from hearth.services.lib.syntax.outline import CONTAINER_KINDS, TYPE_KINDS


class Definitions:
    def __init__(self, sources: Sources) -> None:
        self.sources = sources

    def about(self, path: str, scope: str) -> tuple[str, str, Sequence[str]]:
        """A scope's kind, the scope around it, and its flags."""
        kind, outer, flags = self.sources.fact(path, scope, facts.ABOUT) or ("file", "", ())
        return kind, outer, flags

    def declares(self, owner: Value, name: str) -> bool:
        """Whether the type itself has a method or a field of that name."""
        return any(self.sources.fact(owner.path, owner.scope, known) for known in (name, facts.FIELD + name))

    def defined(self, path: str, scope: str) -> Value:
        """A type that is written in several parts is known by one of them."""
        kind, _, flags = self.about(path, scope)
        if kind not in CONTAINER_KINDS:
            return Value(Is.FUNCTION, path, scope)
        if kind == "extension" and (alike := self._swift_types(scope.partition("#")[0])):
            path, scope = _extended(path, alike)[:2]
        elif facts.PARTIAL in flags:
            path, scope = next((part[:2] for part in self.parts(path, scope)), (path, scope))
        return Value(Is.TYPE, path, scope)

    # Types in parts

    def parts(self, path: str, scope: str) -> list[Definition]:
        """A C# class's partial definitions, or a Swift type's own and its extensions. Empty for any other type."""
        family = self.sources.family(path)
        if family not in ("csharp", "swift"):
            return []
        qualified = scope.partition("#")[0]
        name = qualified.rpartition(".")[2]
        if family == "swift":
            alike = self._swift_types(name)
            return [d for d in alike if (_extended(d.path, alike) if d.kind == "extension" else d)[:2] == (path, scope)]
        if facts.PARTIAL not in self.about(path, scope)[2]:
            return []
        alike = [d for d in self.sources.named(name) if d.family == family and d.qualified == qualified]
        return [d for d in alike if self.packages(d.path) == self.packages(path)]

    def _swift_types(self, name: str) -> list[Definition]:
        return [d for d in self.sources.named(name) if d.family == "swift" and d.kind in TYPE_KINDS]

    def extensions(self, name: str, family: str) -> list[Definition]:
        named = self.sources.named(name)
        return [d for d in named if d.family == family and self.sources.fact(d.path, d.scope, facts.EXTENDS)]

    # Names that need no import

    def packages(self, path: str) -> Sequence[str]:
        return self.sources.fact(path, "", facts.PACKAGE) or [""]

    def _in_packages(self, packages: Sequence[str], name: str, asker: str = "", family: str = "") -> Values:
        family = family or self.sources.family(asker)
        found = [
            d
            for d in self.sources.named(name)
            if d.family == family
            and d.qualified == name
            and any(package in packages for package in self.packages(d.path))
            and facts.PRIVATE not in self.about(d.path, d.scope)[2]
        ]
        return self._rivals(found, asker) if found else ()

    def _after_dot(self, start: Value, name: str) -> Values:
        """A step of a name that may be a package's, written in full or from within the file's own packages."""
        own = [package.split(".") for package in self.packages(start.scope)]
        meant = [".".join([*steps[:count], start.path]) for steps in own for count in range(len(steps) + 1)]
        found = self._in_packages(meant, name, start.scope)
        return found or (start._replace(path=f"{start.path}.{name}"),)

    def _shared(self, path: str, qualified: Sequence[str], folder: str | None = None, family: str = "") -> Values:
        """Definitions in other files that need no import: the first of the qualified names that has any."""
        family = family or self.sources.family(path)
        candidates = [
            d
            for d in self.sources.named(qualified[0].rpartition(".")[2])
            if d.family == family and d.qualified in qualified and folder in (None, folder_of(d.path))
        ]
        for wanted in qualified:
            found = [
                d for d in candidates if d.qualified == wanted and facts.PRIVATE not in self.about(d.path, d.scope)[2]
            ]
            if found:
                return self._rivals(found, path)
        return ()

    def _rivals(self, found: Sequence[Definition], asker: str = "") -> Values:
        first = found[0]
        if first.family == "swift":
            found = [d for d in found if d.kind != "extension"] or found[:1]
            found = [d for d in found if _swift_module(d.path) == _swift_module(asker)] or found
        elif (
            first.kind == "namespace"
            or (first.family == "ruby" and first.kind in TYPE_KINDS)
            or (first.family == "csharp" and facts.PARTIAL in self.about(first.path, first.scope)[2])
        ):  # all its parts are one thing, and their members are found by name
            return (self.defined(first.path, first.scope),)
        doubtful = len({definition.path for definition in found}) > 1
        return merged((self.defined(d.path, d.scope)._replace(doubtful=doubtful),) for d in found)


def _extended(path: str, alike: Sequence[Definition]) -> Definition:
    """What an extension in that file extends. For a library's type, the first of its extensions stands for it."""
    types, module = [d for d in alike if d.kind != "extension"], _swift_module(path)
    return min(types, key=lambda d: ("." in d.qualified, _swift_module(d.path) != module), default=alike[0])


def _swift_module(path: str) -> str:
    """The folder below Sources/ or Tests/ in a package, and otherwise the top one."""
    found = re.match(r"(?:.*?/)??(?:Sources|Tests)/[^/]+/|[^/]+/", path)
    return found[0] if found else ""
