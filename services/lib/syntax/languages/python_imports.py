"""The file that an import means in Python, in a workspace that may hold several distributions."""

import sys
from collections.abc import Iterator

from hearth.services.lib.syntax import facts
from hearth.services.lib.syntax.grammar import Layout, folder_beside, folder_of, folders_above, nearest
from hearth.services.lib.syntax.manifests import LONE_MODULES, SOURCE_ROOTS

CONFTEST = "<conftest>"


def _in_folder(folder: str, dotted: str, layout: Layout) -> str | None:
    stem = (folder + dotted.replace(".", "/")).rstrip("/")
    if not dotted:
        return folder + "__init__.py" if layout.has(folder + "__init__.py") else folder or "/"
    choices = (f"{stem}/__init__.py", f"{stem}.py", f"{stem}.pyi", f"{stem}/")
    return next(filter(layout.has, choices), None) or _through_a_link(folder, dotted, layout)


def _through_a_link(folder: str, dotted: str, layout: Layout) -> str | None:
    steps = dotted.split(".")
    for count in range(1, len(steps) + 1):
        for target in layout.fact(folder + "/".join(steps[:count]), "", facts.LINK):
            return _in_folder(target, ".".join(steps[count:]), layout) if layout.has(target) else None
    return None


def locate(written: str, importer: str, layout: Layout) -> str | None:
    above = folders_above(importer)
    if written == CONFTEST:
        return next(filter(layout.has, (folder + "conftest.py" for folder in above)), None)
    dotted = written.lstrip(".")
    if level := len(written) - len(dotted):
        return _in_folder(above[level - 1], dotted, layout) if level <= len(above) else None
    top, _, rest = dotted.partition(".")
    if top == layout.root_name and layout.has("__init__.py"):
        return _in_folder("", rest, layout)
    # Python looks beside a script and at the project's root, but never inside a package.
    packages = [number for number, folder in enumerate(above) if layout.has(folder + "__init__.py")]
    roots = [folder + inner for folder in above[packages[-1] + 1 if packages else 0 :] for inner in ("", "src/")]
    for root in roots:
        if layout.has(f"{root}{top}/__init__.py") or layout.has(f"{root}{top}.py"):
            return _in_folder(root, dotted, layout) or _in_a_distribution(dotted, importer, layout)
    if top in sys.stdlib_module_names:
        return None
    # A package elsewhere in the workspace, which is presumably installed; or a folder with no __init__.py.
    installed = [path.removesuffix(f"{top}/__init__.py") for path in layout.ending(f"{top}/__init__.py")]
    root_of_it = nearest([root for root in installed if not layout.has(root + "__init__.py")], importer)
    places = (_in_folder(root, dotted, layout) for root in (roots if root_of_it is None else [root_of_it]))
    found = next(filter(None, places), None)
    return found if found and not found.endswith("/") else _in_a_distribution(dotted, importer, layout) or found


def _source_roots(layout: Layout) -> Iterator[tuple[str, str]]:
    """The folders that the workspace's distributions install from, each with its manifest."""
    for name in ("pyproject.toml", "setup.cfg", "setup.py"):
        for manifest in layout.ending(name):
            for root in dict.fromkeys([*layout.fact(manifest, "", SOURCE_ROOTS), "src", "."]):
                yield folder_beside(manifest, root), manifest


def _in_a_distribution(dotted: str, importer: str, layout: Layout) -> str | None:
    """A lone module, or a part of a namespace package, which several distributions may add to."""
    top, found = dotted.partition(".")[0], list[str]()
    for root, manifest in _source_roots(layout):
        # What lies beside a manifest is mostly scripts, which are not installed.
        has_module = root != folder_of(manifest) or top in layout.fact(manifest, "", LONE_MODULES)
        if layout.has(f"{root}{top}/") or (has_module and layout.has(f"{root}{top}.py")):
            found += filter(None, [_in_folder(root, dotted, layout)])
    return nearest([path for path in found if not path.endswith("/")] or found, importer)


def submodule(path: str, name: str, layout: Layout) -> str | None:
    if not path.endswith("/") and path.rpartition("/")[2] != "__init__.py":
        return None
    folder = path.removesuffix("__init__.py").lstrip("/")
    if (found := _in_folder(folder, name, layout)) or not path.endswith("/"):
        return found
    root = max((root for root, _ in _source_roots(layout) if folder.startswith(root)), key=len, default=folder)
    return _in_a_distribution(folder[len(root) :].replace("/", ".") + name, path, layout) if root != folder else None
