"""The file that an import means in JavaScript or TypeScript: by its path, by tsconfig.json, or by a package's name."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import Any

from hearth.services.lib.syntax import manifests
from hearth.services.lib.syntax.grammar import Layout, beside, folder_beside, folder_of, folders_above, nearest

_SUFFIXES = (".ts", ".tsx", ".js", ".jsx", ".mjs", ".cjs", ".mts", ".cts", ".d.ts", ".vue", ".svelte")
_SCRIPT_SUFFIX = re.compile(r"(?:\.d)?\.[cm]?[jt]sx?$")
_BUILD_FOLDER = re.compile(r"^(?:\./)?(?:dist|lib|build|out|esm|cjs|es)/(?:(?:esm|cjs|es|types|src)/)?")
_PACKAGE = re.compile(r"((?:@[^/]+/)?[^/]+)(.*)")
# Bundlers and frameworks set these up in code, or in files that they generate.
_USUAL_ALIASES = [["@/*", ["src/*", "*"]], ["~/*", ["src/*", "app/*", "*"]], ["$lib/*", ["src/lib/*"]]]
_USUAL_ALIASES += [["$lib", ["src/lib"]]]
_MOST_CONFIGS = 32


def locate(written: str, importer: str, layout: Layout) -> str | None:
    """The empty import is the file itself, as `exports` means it."""
    if not written:
        return importer
    written = written.partition("?")[0]
    stems = [beside(importer, written)] if written.startswith(".") else _stems(written, importer, layout)
    return next(filter(None, (_source_file(stem, layout) for stem in stems)), None)


def _source_file(stem: str, layout: Layout) -> str | None:
    if stem.endswith(_SUFFIXES) and layout.has(stem):
        return stem
    bare = _SCRIPT_SUFFIX.sub("", stem)  # TypeScript imports a.ts as a.js
    index = posixpath.join(stem, "index")
    return next(filter(layout.has, (start + suffix for start in (bare, index) for suffix in _SUFFIXES)), None)


def _stems(written: str, importer: str, layout: Layout) -> Iterator[str]:
    above = folders_above(importer)
    for config in (folder + name for folder in above for name in ("tsconfig.json", "jsconfig.json")):
        if layout.has(config):
            for project in _projects(config, importer, layout):
                yield from _aliased(written, project, layout)
    packages = [folder + "package.json" for folder in above if layout.has(folder + "package.json")]
    for own in packages[:1]:
        for target in _matches(written, layout.fact(own, "", manifests.IMPORTED)):
            yield from _sources_of(own, target, layout)
        yield from (beside(own, target) for target in _matches(written, _USUAL_ALIASES))
    if (named := _PACKAGE.fullmatch(written)) and (package := _package_named(named[1], importer, layout)):
        exported = _matches("." + named[2], layout.fact(package, "", manifests.EXPORTED))
        for target in [*exported, "." + named[2], "src" + named[2]]:
            yield from _sources_of(package, target, layout)


def _matches(written: str, table: Iterable[list[Any]]) -> list[str]:
    """What the most exact pattern that fits stands for."""
    best, found = -1, []
    for pattern, targets in table:
        head, star, tail = pattern.partition("*")
        if not star and written == pattern:
            return list(targets)
        if star and len(head) > best and written.startswith(head) and written.endswith(tail):
            middle = written[len(head) : len(written) - len(tail)]
            best, found = len(head), [target.replace("*", middle) for target in targets]
    return found


# tsconfig.json


def _projects(config: str, importer: str, layout: Layout) -> list[str]:
    """A config and those that it refers to, first the ones that include the importer. Other packages' are left out."""
    found = [config]
    for one in found:
        referred = (_config_at(beside(one, path), layout) for path in layout.fact(one, "", manifests.REFERENCES))
        own = [path for path in referred if path and importer.startswith(folder_of(path)) and path not in found]
        found += own[: _MOST_CONFIGS - len(found)]

    def includes(project: str) -> bool:
        patterns = layout.fact(project, "", manifests.INCLUDED)
        return any(importer.startswith(beside(project, pattern.partition("*")[0])) for pattern in patterns)

    return sorted(found, key=lambda project: not includes(project))


def _config_at(stem: str, layout: Layout) -> str | None:
    choices = (stem, f"{stem}.json", posixpath.join(stem, "tsconfig.json"))
    return next((path for path in choices if path.endswith(".json") and layout.has(path)), None)


def _inherited(config: str, option: str, layout: Layout) -> tuple[str, list[Any]]:
    """An option's value, with the config that sets it: this one, or one that it extends."""
    waiting = [config]
    for _ in range(_MOST_CONFIGS):
        if not waiting:
            break
        one = waiting.pop()  # of several bases, the last counts most
        if value := layout.fact(one, "", option):
            return one, value
        waiting += filter(None, (_base(path, one, layout) for path in layout.fact(one, "", manifests.EXTENDS)))
    return config, []


def _base(written: str, config: str, layout: Layout) -> str | None:
    if written.startswith("."):
        return _config_at(beside(config, written), layout)
    if (named := _PACKAGE.fullmatch(written)) and (package := _package_named(named[1], config, layout)):
        targets = [*_matches("." + named[2], layout.fact(package, "", manifests.EXPORTED)), "." + named[2]]
        return next(filter(None, (_config_at(beside(package, target), layout) for target in targets)), None)
    return None


def _aliased(written: str, config: str, layout: Layout) -> Iterator[str]:
    def place(holder: str, path: str) -> str:
        own = path.removeprefix("${configDir}")
        return beside(holder, path) if own == path else beside(config, "." + own)

    base_holder, base = _inherited(config, manifests.BASE_URL, layout)
    holder, aliases = _inherited(config, manifests.ALIASES, layout)
    for target in _matches(written, aliases):
        is_from_base = base and not target.startswith("${")
        yield place(base_holder, f"{base[0]}/{target}") if is_from_base else place(holder, target)
    if base:
        yield place(base_holder, f"{base[0]}/{written}")


# Workspaces


def _package_named(name: str, importer: str, layout: Layout) -> str | None:
    """The package.json of a package that is in the workspace, and not merely named like one from a registry."""
    dependents = [folder + "package.json" for folder in folders_above(importer)]
    is_linked = False
    for dependent in dependents:
        for folder in layout.fact(dependent, manifests.DEPENDENCIES, name):
            return folder_beside(dependent, folder) + "package.json"
        if renamed := layout.fact(dependent, manifests.RENAMED, name):
            name, is_linked = renamed[0], True
            break
    named = [path for path in layout.ending("package.json") if layout.fact(path, "", manifests.DECLARED_NAME) == [name]]
    return nearest([path for path in named if is_linked or path in dependents or _is_member(path, layout)], importer)


def _is_member(package: str, layout: Layout) -> bool:
    for root in folders_above(package)[1:]:
        place = folder_of(package)[len(root) : -1]
        for name in ("package.json", "pnpm-workspace.yaml", "lerna.json"):
            globs = layout.fact(root + name, "", manifests.MEMBERS)
            fitting = [glob for glob in globs if fnmatchcase(place, posixpath.normpath(glob.lstrip("!")))]
            if fitting and not any(glob.startswith("!") for glob in fitting):
                return True
    return False


def _sources_of(package: str, target: str, layout: Layout) -> Iterator[str]:
    """A package's manifest names what is built, and the code is what it is built from."""
    if built := _BUILD_FOLDER.match(target):
        roots = layout.fact(folder_of(package) + "tsconfig.json", "", manifests.SOURCE_ROOTS)
        for root in (*roots, "src", "src/lib", "source"):
            yield beside(package, f"{root}/{target[built.end() :]}")
    yield beside(package, target)
