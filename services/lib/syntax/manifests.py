"""Project files that decide what an import means. Their facts are tracked like a source file's."""

import configparser
import json
import re
import tomllib
from collections.abc import Callable, Iterator
from typing import Any

from hearth.configs import jsonc
from hearth.services.lib.syntax.facts import Facts, key

# Paths are as the file writes them, from its own folder.
DECLARED_NAME = "<name>"
DEPENDENCIES = "<dependencies>"  # a scope: under an import's name, the folder of a dependency that is local
RENAMED = "<renamed>"  # a scope: under an import's name, the dependency's own name
REPLACED = "<replaced>"  # pairs of a Go module's path and the folder that stands in for it
MEMBERS = "<members>"  # globs of a workspace's packages
EXPORTED = "<exported>"  # pairs of a pattern for imports and the paths that it may stand for, as are the next two
IMPORTED = "<imported>"
ALIASES = "<aliases>"
BASE_URL = "<base url>"
EXTENDS = "<extends>"
REFERENCES = "<references>"
INCLUDED = "<included>"
SOURCE_ROOTS = "<source roots>"
LONE_MODULES = "<lone modules>"
LIBRARY = "<library>"  # the root file of a crate's library
LIBRARY_NAME = "<library name>"
PROGRAMS = "<programs>"  # the root files of its other targets

Entries = dict[tuple[str, str], list[Any]]


def manifest_facts(path: str, text: str) -> Facts | None:
    """None for any other file. One that is half edited says nothing until it is whole again."""
    name = path.rpartition("/")[2]
    is_tsconfig = name.endswith(".json") and (name.startswith(("tsconfig", "jsconfig")) or '"compilerOptions"' in text)
    read = _READERS.get(name) or (_tsconfig if is_tsconfig else None)
    if read is None:
        return None
    try:
        return {key(*place): values for place, values in read(text).items() if values}
    except (ValueError, TypeError, AttributeError, LookupError, RecursionError, configparser.Error):
        return {}


def _strings(value: object) -> list[str]:
    """Every string in a value of any shape, in order."""
    if isinstance(value, dict | list):
        return [found for one in (value.values() if isinstance(value, dict) else value) for found in _strings(one)]
    return [value] if isinstance(value, str) else []


def _at(data: Any, dotted: str) -> Any:
    for step in dotted.split("."):
        data = data.get(step) if isinstance(data, dict) else None
    return data or {}


def _patterns(table: dict[str, object]) -> list[list[object]]:
    return [[pattern, _strings(targets)] for pattern, targets in table.items()]


def _tsconfig(text: str) -> Entries:
    data = jsonc.loads(text)
    return {
        ("", ALIASES): _patterns(_at(data, "compilerOptions.paths")),
        ("", BASE_URL): _strings(_at(data, "compilerOptions.baseUrl")),
        ("", SOURCE_ROOTS): _strings(_at(data, "compilerOptions.rootDir")),
        ("", EXTENDS): _strings(data.get("extends")),
        ("", REFERENCES): _strings([one.get("path") for one in data.get("references", ())]),
        ("", INCLUDED): _strings([data.get("include"), data.get("files")]),
    }


def _package_json(text: str) -> Entries:
    data = json.loads(text)
    exports = _at(data, "exports")
    if not (isinstance(exports, dict) and any(pattern.startswith(".") for pattern in exports)):
        exports = {".": exports}
    exports["."] = [data.get("source"), exports.get("."), *map(data.get, ("svelte", "module", "main", "types"))]
    entries: Entries = {
        ("", DECLARED_NAME): _strings(data.get("name")),
        ("", MEMBERS): _strings(_at(data, "workspaces.packages") or data.get("workspaces")),
        ("", EXPORTED): _patterns(exports),
        ("", IMPORTED): _patterns(_at(data, "imports")),
    }
    for section in ("dependencies", "devDependencies", "peerDependencies"):
        for name, version in _at(data, section).items():
            if local := re.fullmatch(r"(?:file:|link:|portal:|workspace:(?=\.))(.+)", str(version)):
                entries[DEPENDENCIES, name] = [local[1]]
            elif str(version).startswith("workspace:"):
                other = re.match(r"workspace:(@?[^@]+)@", version)
                entries[RENAMED, name] = [other[1] if other else name]
    return entries


def _pnpm_workspace(text: str) -> Entries:
    import yaml  # only for this one file

    try:
        listed = _at(yaml.load(text, yaml.BaseLoader), "packages")
    except yaml.YAMLError:
        return {}
    return {("", MEMBERS): [glob for glob in listed if isinstance(glob, str)]}


def _go_module(text: str) -> Entries:
    replaced = re.findall(r'(?m)^(?:replace)?[ \t]*"?([^\s"]+)"?(?: v\S+)? => "?(\.[^\s"]*)', text)
    return {
        ("", DECLARED_NAME): re.findall(r'(?m)^module\s+"?([^\s"]+)', text)[:1],
        ("", REPLACED): [list(pair) for pair in replaced],
    }


def _cargo(text: str) -> Entries:
    data = tomllib.loads(text)
    targets = [one for kind in ("bin", "test", "example", "bench") for one in data.get(kind, ())]
    entries: Entries = {
        ("", DECLARED_NAME): _strings(_at(data, "package.name")),
        ("", LIBRARY): _strings(_at(data, "lib.path")),
        ("", PROGRAMS): _strings([target.get("path") for target in targets]),
        ("", LIBRARY_NAME): _strings(_at(data, "lib.name")),
    }
    for section in (data, _at(data, "workspace"), *_at(data, "target").values()):
        for kind in ("dependencies", "dev-dependencies", "build-dependencies"):
            for name, details in _at(section, kind).items():
                for scope, field in ((DEPENDENCIES, "path"), (RENAMED, "package")):
                    entries.setdefault((scope, name.replace("-", "_")), []).extend(_strings(_at(details, field)))
    return entries


def _python_roots(tool: Any) -> Iterator[object]:
    yield _at(tool, "setuptools.package-dir").get("")
    yield from (_at(tool, place) for place in ("setuptools.packages.find.where", "pdm.build.package-dir"))
    yield from (_at(tool, place) for place in ("maturin.python-source", "uv.build-backend.module-root"))
    yield _at(tool, "pytest.ini_options.pythonpath")
    yield [package.get("from") for package in _at(tool, "poetry.packages")]
    yield [path.rpartition("/")[0] for path in _strings(_at(tool, "hatch.build.targets.wheel.packages"))]


def _pyproject(text: str) -> Entries:
    data = tomllib.loads(text)
    names = _strings([_at(data, place) for place in ("project.name", "tool.poetry.name", "tool.setuptools.py-modules")])
    return {
        ("", LONE_MODULES): [name.replace("-", "_") for name in names],
        ("", SOURCE_ROOTS): _strings(list(_python_roots(_at(data, "tool")))),
    }


def _setup_cfg(text: str) -> Entries:
    settings = configparser.RawConfigParser()
    settings.read_string(text)
    return {
        ("", LONE_MODULES): re.findall(r"\w+", settings.get("options", "py_modules", fallback="")),
        ("", SOURCE_ROOTS): re.findall(r"(?m)^\s*=\s*(\S+)", settings.get("options", "package_dir", fallback="")),
    }


_READERS: dict[str, Callable[[str], Entries]] = {
    "package.json": _package_json,
    "pnpm-workspace.yaml": _pnpm_workspace,
    "lerna.json": lambda text: {("", MEMBERS): _strings(json.loads(text).get("packages"))},
    "go.mod": _go_module,
    "go.work": _go_module,
    "Cargo.toml": _cargo,
    "pyproject.toml": _pyproject,
    "setup.cfg": _setup_cfg,
}
