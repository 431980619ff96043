"""Putting back protected files that a command changed.

Landlock alone cannot make part of a writable folder read-only, and a mount cannot cover what does not exist yet.
"""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from hearth.services.agent.safety.paths import real
from hearth.services.agent.safety.sandbox.layout import protected

Contents = dict[Path, tuple[int, bytes | str | None]]  # the mode, and a file's bytes or a link's target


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
def guarding(workspace: Path, put_back: list[Path], *, only_new: bool) -> Iterator[None]:
    """With `only_new`, the sandbox itself holds what exists, so a change to that is the user's own."""
    covered = [top for top in protected(workspace) if only_new and top.exists() and not top.is_symlink()]
    saved = {top: _contents(top) for top in protected(workspace) if top not in covered}
    try:
        yield
    finally:
        for top, before in saved.items():
            if top.parent.is_dir() and real(top.parent) == top.parent and _contents(top) != before:
                put_back.append(top)
                _replace(top, before)


def _replace(top: Path, contents: Contents) -> None:
    if top.is_dir() and not top.is_symlink():
        top.chmod(0o700)
        shutil.rmtree(top)
    top.unlink(missing_ok=True)
    for path, (mode, content) in contents.items():
        if isinstance(content, str):
            path.symlink_to(content)
            continue
        if content is None:
            path.mkdir()
        else:
            path.write_bytes(content)
        path.chmod(mode & 0o7777)
