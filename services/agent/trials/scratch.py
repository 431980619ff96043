"""A copy of the workspace for a repair or a check to run in, and what makes its tests import the copy."""

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from hearth.configs.errors import Code, HearthError
from hearth.services.agent.safety.paths import Paths, real
from hearth.services.agent.safety.survey import survey
from hearth.services.lib.disk import temporary_prefix

_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta")
_POINTERS = ("*.pth", "*.egg-link", "__editable__*.py", "_editable_impl_*.py")


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=temporary_prefix("watch"), ignore_cleanup_errors=True) as folder:
        yield real(folder)


def copy_workspace(paths: Paths, copy: Path, megabytes: int, check: Callable[[], None]) -> list[Path]:
    """All but credentials, history and caches. Returns the folders of installed packages, which are only linked."""
    entries, linked = list(survey(paths, check)), []
    if sum(entry.status.st_size for entry in entries if entry.kind == "file") > megabytes * 2**20:
        advice = "Raise watch.copy_megabytes, or put a CACHEDIR.TAG file in the folders that hold bulk data."
        raise HearthError(f"The workspace is over {megabytes} MB, too much to copy. {advice}", Code.TOO_LARGE)
    copy.mkdir(parents=True)
    for name, kind, _ in entries:
        check()
        source = paths.workspace / name
        with contextlib.suppress(FileNotFoundError, PermissionError):
            if kind == "folder":
                (copy / name).mkdir()
            elif kind == "file":
                shutil.copy2(source, copy / name)
            elif kind == "link":
                target = real(source)
                (copy / name).symlink_to(copy / paths.name(target) if paths.inside(target) else target)
            elif kind == "sealed" and source.name == "node_modules":
                _link_packages(paths, source, copy)
                linked.append(source)
            elif kind == "sealed" and any((source / marker).exists() for marker in _ENVIRONMENT_MARKERS):
                (copy / name).symlink_to(source)
                linked.append(source)
    return linked


def _link_packages(paths: Paths, folder: Path, copy: Path) -> None:
    """One by one, so that runners can write their caches here, and a monorepo's own packages lead to the copy."""
    (copy / paths.name(folder)).mkdir()
    for package in folder.iterdir():
        target = real(package)
        if package.name.startswith("@") and target == package and package.is_dir():
            _link_packages(paths, package, copy)
        elif not package.name.startswith((".cache", ".vite")):
            is_own = paths.inside(target) and "node_modules" not in paths.name(target).split("/")
            (copy / paths.name(package)).symlink_to(copy / paths.name(target) if is_own else package)


def moved(text: str, original: Path, copy: Path) -> str:
    """With each mention of the workspace turned into one of the copy."""
    return re.sub(rf"(?<![\w/.-]){re.escape(str(original))}(?![\w.-])", lambda _: str(copy), text)


def variables_for(
    command: str, environment: Mapping[str, str], original: Path, copy: Path, linked: list[Path]
) -> dict[str, str]:
    """The user's own programs, and a PYTHONPATH that comes before any editable install of the original."""
    # The sandbox shows what is on PATH, and so also a program that the command names by its whole path.
    path = os.pathsep.join([environment.get("PATH", os.defpath), *re.findall(r"(?<![\w./])(/[^\s'\"]*/bin)/", command)])
    prefixes = [*linked, *(Path(folder).parent for folder in path.split(os.pathsep) if os.path.isabs(folder))]
    prefixes += [Path(environment[name]) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if environment.get(name)]
    prefixes.append(Path(environment.get("HOME", "/"), ".local"))
    roots = [moved(environment.get("PYTHONPATH", ""), original, copy)]
    for packages in (found for prefix in prefixes for found in prefix.glob("lib/python3*/site-packages")):
        for pointer in (found for pattern in _POINTERS for found in packages.glob(pattern)):
            with contextlib.suppress(OSError):
                text = pointer.read_text(errors="replace")
                for place in re.findall(rf"""{re.escape(str(original))}(?:/[^'"\n]*|(?=['"\n]|$))""", text):
                    # A finder names each package, and the other kinds the folder that holds them.
                    root = Path(place).parent if pointer.suffix == ".py" else Path(place)
                    if root.is_relative_to(original):
                        roots.append(moved(str(root), original, copy))
    return {"PATH": path, "PYTHONPATH": os.pathsep.join(dict.fromkeys(filter(None, roots)))}
