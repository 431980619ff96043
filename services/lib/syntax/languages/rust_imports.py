"""The file that a path's first step means in Rust: a module, the crate's root, or another crate of the workspace."""

from hearth.services.lib.syntax import manifests
from hearth.services.lib.syntax.grammar import Layout, beside, folder_beside, folder_of, folders_above, nearest

_TARGET_FOLDERS = ("tests/", "examples/", "src/bin/", "benches/")


def _manifests_above(path: str, layout: Layout) -> list[str]:
    return list(filter(layout.has, (folder + "Cargo.toml" for folder in folders_above(path))))


def _library(manifest: str, layout: Layout) -> str:
    return beside(manifest, (layout.fact(manifest, "", manifests.LIBRARY) or ["src/lib.rs"])[0])


def _declared_roots(path: str, layout: Layout) -> list[str]:
    for manifest in _manifests_above(path, layout)[:1]:
        programs = layout.fact(manifest, "", manifests.PROGRAMS)
        return [_library(manifest, layout), *(beside(manifest, root) for root in (*programs, "build.rs"))]
    return []


def _is_root(path: str, layout: Layout) -> bool:
    if path.rpartition("/")[2] in ("lib.rs", "main.rs") or path in _declared_roots(path, layout):
        return True
    folder = folder_of(path)
    is_in_source = "src/" in folder and not folder.endswith("src/bin/")
    return folder.endswith(_TARGET_FOLDERS) and not is_in_source and not path.endswith("/mod.rs")


def _children_folder(path: str, layout: Layout) -> str:
    return folder_of(path) if path.rpartition("/")[2] == "mod.rs" or _is_root(path, layout) else f"{path[:-3]}/"


def _root_in(folder: str, layout: Layout) -> str | None:
    declared = [root for root in _declared_roots(folder + "mod.rs", layout) if folder_of(root) == folder]
    return next(filter(layout.has, (folder + "lib.rs", folder + "main.rs", *declared)), None)


def submodule(path: str, name: str, layout: Layout) -> str | None:
    if name == "super":
        folder = folder_of(_children_folder(path, layout))
        return next(filter(layout.has, (folder + "mod.rs", folder[:-1] + ".rs")), None) or _root_in(folder, layout)
    stem = _children_folder(path, layout) + name
    return next(filter(layout.has, (f"{stem}.rs", f"{stem}/mod.rs")), None)


def _crate(name: str, importer: str, layout: Layout) -> str | None:
    package = name
    for manifest in _manifests_above(importer, layout):  # the package's own, and then its workspace's
        for folder in layout.fact(manifest, manifests.DEPENDENCIES, name):
            return _library(folder_beside(manifest, folder) + "Cargo.toml", layout)
        package = (layout.fact(manifest, manifests.RENAMED, name) or [package])[0].replace("-", "_")
    libraries = [
        _library(manifest, layout)
        for manifest in layout.ending("Cargo.toml")
        for fact in (manifests.LIBRARY_NAME, manifests.DECLARED_NAME)
        if any(known.replace("-", "_") == package for known in layout.fact(manifest, "", fact))
    ]
    return nearest(libraries, importer)


def locate(written: str, importer: str, layout: Layout) -> str | None:
    word, _, name = written.partition(" ")
    if word == "self" or (word == "crate" and _is_root(importer, layout)):
        return importer
    if word == "crate":
        return next(filter(None, (_root_in(folder, layout) for folder in folders_above(importer))), None)
    if word in ("extern", "path"):
        found = _crate(name, importer, layout) if word == "extern" else beside(importer, name)
        return found if found and layout.has(found) else None
    return submodule(importer, name or word, layout)
