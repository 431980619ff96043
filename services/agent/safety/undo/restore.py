"""Putting back the last turn's files. A path is touched only if it is still as that turn left it."""

import os
import shutil
from collections.abc import Callable

import msgspec

from hearth.bus.messages.tools import Undone
from hearth.configs.textfile import write_atomically
from hearth.services.agent.safety.paths import Paths, real
from hearth.services.agent.safety.survey import CACHES
from hearth.services.agent.safety.undo.journal import Journal, State, printable
from hearth.services.agent.safety.undo.store import WorkspaceStore

Step = dict[str, tuple[State | None, State | None]]


def undo_last_turn(store: WorkspaceStore, journal: Journal, paths: Paths, check: Callable[[], None]) -> Undone:
    database = store.database
    with store.changing(check):
        turn = database.value("select turn from steps order by id desc limit 1")
        undoing = _Undoing(journal, paths)
        for number in database.column("select id from steps where turn = ? order by id desc", turn):
            rows = database.rows("select path, before, after from changes where step = ?", number)
            # A step that fails part-way stays on record, and a second undo finishes it.
            with database.transaction():
                undoing.step({os.fsdecode(name): (_state(old), _state(new)) for name, old, new in rows})
                for name, _, _ in rows:
                    database.rows("delete from reads where path = ?", name)
                database.rows("delete from changes where step = ?", number)
                database.rows("delete from steps where id = ?", number)
    lists = [
        sorted(printable(name) for name, fate in undoing.fates.items() if fate == wanted)
        for wanted in ("restored", "removed", "kept", "not_saved")
    ]
    return Undone(turn, lists[0], lists[1], lists[2], lists[3])


def _state(text: str | None) -> State | None:
    return msgspec.json.decode(text, type=State) if text else None


class _Undoing:
    def __init__(self, journal: Journal, paths: Paths) -> None:
        self.fates: dict[str, str] = {}
        self._journal = journal
        self._root = paths.workspace

    def step(self, changes: Step) -> None:
        due: Step = {}
        for name, (before, after) in sorted(changes.items()):
            if self.fates.get(name) == "kept" or self._journal.is_as(name, before):
                continue
            if self._journal.is_as(name, after) or not self._is_direct(name):
                due[name] = before, after
            else:
                self.fates[name] = "kept"
        moved_to = {after: name for name, (_, after) in due.items() if after and after.kind == "unsaved"}
        self._clear(due)
        for name, (before, _) in due.items():
            if before and self.fates.get(name) != "kept":
                self.fates[name] = self._restore(name, before, moved_to.get(before))
        self._clear({name: pair for name, pair in due.items() if pair[0] is None})

    def _is_direct(self, name: str) -> bool:
        """Whether no link has taken the place of a folder on the way, which could lead out of the workspace."""
        folder = (self._root / name).parent
        return real(folder) == folder

    def _clear(self, due: Step) -> None:
        """Remove what the step made, deepest first."""
        for name, (before, after) in reversed(due.items()):
            path = self._root / name
            if not after or not self._is_direct(name):
                continue
            if not os.path.lexists(path):
                self.fates[name] = "removed"
            elif before and (before.kind in (after.kind, "unsaved") or after.kind == "unsaved"):
                continue
            elif after.kind == "folder":
                if CACHES.issuperset(os.listdir(path)):
                    shutil.rmtree(path)
                self.fates[name] = "kept" if path.exists() else "removed"
            elif after.kind == "unsaved":
                self.fates[name] = "not_saved"  # it may be the only copy of something
            else:
                path.unlink()
                self.fates[name] = "removed"

    def _restore(self, name: str, before: State, moved_to: str | None) -> str:
        path = self._root / name
        if not self._is_direct(name) or any(parent.is_file() for parent in path.parents):
            return "kept"
        if before.kind == "unsaved":
            if moved_to is None or os.path.lexists(path) or not self._is_direct(moved_to):
                return "not_saved"
            (self._root / moved_to).rename(path)
        elif path.is_dir() and not path.is_symlink() and before.kind != "folder":
            return "kept"
        elif before.kind == "link":
            path.unlink(missing_ok=True)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(os.fsdecode(bytes.fromhex(before.value)))
        elif path.is_symlink() or (before.kind == "folder" and path.is_file()):
            return "kept"
        else:
            if before.kind == "folder":
                path.mkdir(parents=True, exist_ok=True)
            else:
                write_atomically(path, self._journal.content(before))
            path.chmod(before.mode)
        return "restored"
