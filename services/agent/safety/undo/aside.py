"""A folder of plain files that the user can open, for versions that are no longer in the workspace."""

import itertools
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from hearth.configs.paths import private_folder
from hearth.services.agent.safety.undo.contents import Contents, copy_whole, move
from hearth.services.agent.safety.undo.states import State


class Aside:
    """Nothing in it is ever replaced: a second version of `a.txt` is `a.txt.~1~`."""

    def __init__(self, folder: Path, contents: Contents) -> None:
        self.folder, self._contents = folder, contents

    def take(self, name: str, path: Path) -> Path:
        """Move a path here from the workspace."""
        status, place = path.lstat(), self._place(name)
        if stat.S_ISREG(status.st_mode) and status.st_nlink > 1:  # a write through another name would change it here
            copy_whole(path, place)
            path.unlink()
        else:
            move(path, place)
        return place

    def copy(self, name: str, path: Path) -> None:
        copy_whole(path, self._place(name))

    def export(self, name: str, state: State) -> None:
        """Write out a version that the journal has, if it has it."""
        if state.kind == "file" and self._contents.has(state.value):
            place = self._place(name)
            try:
                self._contents.write(state.value, place)
            except BaseException:
                place.unlink(missing_ok=True)  # or half a file would pass for that version
                raise
            place.chmod(state.mode & 0o777 | 0o600)
        elif state.is_unsaved_file and (kept := self._contents.unsaved_file(state)):
            move(kept, place := self._place(name))
            self._contents.note_moved(state, place)

    def _place(self, name: str) -> Path:
        folder = private_folder(self.folder)
        *above, last = name.split("/")
        for part in above:
            folder = next(path for path in _numbered(folder, part) if not os.path.lexists(path) or _is_folder(path))
            folder.mkdir(exist_ok=True)
        return next(path for path in _numbered(folder, last) if not os.path.lexists(path))


def _numbered(folder: Path, name: str) -> Iterator[Path]:
    yield folder / name
    for number in itertools.count(1):
        yield folder / f"{name[:60]}.~{number}~"


def _is_folder(path: Path) -> bool:
    return stat.S_ISDIR(path.lstat().st_mode)
