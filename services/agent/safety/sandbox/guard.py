"""Putting back protected files that a command changed.

Landlock alone cannot make part of a writable folder read-only, and a mount cannot cover what does not exist yet.
"""

import contextlib
import os
import secrets
import shutil
import threading
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from hearth.services.agent.safety.paths import real
from hearth.services.agent.safety.sandbox.rescued import new_folder

Contents = dict[Path, tuple[int, bytes | str | None]]  # the mode, and a file's bytes or a link's target
# The commands that rely on each folder that was made. Removing it would take the mount from under them.
_reserved: Counter[Path] = Counter()
_reserving = threading.Lock()


def _contents(top: Path) -> Contents:
    found: Contents = {}
    pending = [top]
    while pending:
        path = pending.pop()
        with contextlib.suppress(OSError):
            mode = path.lstat().st_mode
            found[path] = mode, None
            if path.is_symlink():
                found[path] = mode, os.readlink(path)
            elif path.is_dir():
                pending += path.iterdir()
            elif path.is_file():
                found[path] = mode, path.read_bytes()
    return found


@contextlib.contextmanager
def reserving(workspace: Path, places: list[Path]) -> Iterator[list[str]]:
    """Make the protected folders that are missing, so that a mount closes them to the command and not to the user."""
    made = []
    with _reserving:
        for folder in places:
            if folder.name in (".hearth", ".agents", "hooks"):
                with contextlib.suppress(OSError):
                    folder.mkdir(exist_ok=folder in _reserved)
                    made.append(folder)
        _reserved.update(made)
    try:
        yield [folder.name for folder in made if folder.parent == workspace]
    finally:
        with _reserving:
            _reserved.subtract(made)
            for folder in [folder for folder in made if not _reserved[folder]]:
                del _reserved[folder]
                with contextlib.suppress(OSError):
                    folder.rmdir()


@contextlib.contextmanager
def guarding(
    places: list[Path], rescued: Path, put_back: list[Path], notices: list[str], *, only_new: bool
) -> Iterator[None]:
    """With `only_new`, the sandbox itself holds what exists, so a change to that is the user's own."""
    covered = [top for top in places if only_new and top.exists() and not top.is_symlink()]
    saved = {top: _contents(top) for top in places if top not in covered}
    try:
        yield
    finally:
        for top, before in saved.items():
            if top.parent.is_dir() and real(top.parent) == top.parent and _contents(top) != before:
                put_back.append(top)
                if os.path.lexists(top):
                    kept = _set_aside(top, rescued)
                    notices.append(f"What was written to {top.name} while the command ran is now in {kept}.")
                _restore(before)


def _set_aside(top: Path, rescued: Path) -> Path:
    """The user may have written it, so it is never deleted."""
    kept = top.rename(top.with_name(f"{top.name}.changed-{secrets.token_hex(4)}"))  # this needs no room on the disk
    with contextlib.suppress(OSError):
        kept = Path(shutil.move(kept, new_folder(rescued) / top.name))
    return kept


def _restore(contents: Contents) -> None:
    for path, (mode, content) in contents.items():
        if isinstance(content, str):
            path.symlink_to(content)
            continue
        if content is None:
            path.mkdir()
        else:
            path.write_bytes(content)
        path.chmod(mode & 0o7777)
