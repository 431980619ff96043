"""Bringing paths from one recorded state to another. All that is removed or overwritten is set aside first.

A path is touched only if it is still in the first state. Running it again after a kill finishes the work.
"""

import contextlib
import errno
import os
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Literal

from hearth.configs import posix
from hearth.services.agent.safety.paths import real
from hearth.services.agent.safety.undo import states
from hearth.services.agent.safety.undo.aside import Aside
from hearth.services.agent.safety.undo.contents import move
from hearth.services.agent.safety.undo.journal import Journal
from hearth.services.agent.safety.undo.states import Changes, State, alike
from hearth.services.lib.files.folders import CACHES

Fate = Literal["restored", "removed", "kept", "not_saved", "failed"]
_DRAFT = ".hearth-undo.tmp"


class Restorer:
    """Use it in a `with`, which gives folders their modes at the end. `moves` has each path's state now and to be."""

    def __init__(self, journal: Journal, aside: Aside, moves: Changes) -> None:
        self.fates: dict[str, Fate] = {}
        self.due: Changes = {}
        self.is_as_left = True  # whether every path is in its first state
        self._journal, self._root, self._contents = journal, journal.root, journal.contents
        self._aside, self._moves = aside, dict(sorted(moves.items()))
        self._modes: dict[Path, int] = {}
        self._moved_to: dict[State, str] = {}  # where unsaved things are now
        self._linked: dict[int, str] = {}  # by its recorded inode, a name of a file with hard links

    def __enter__(self) -> "Restorer":
        return self

    def __exit__(self, *_: object) -> None:
        for folder, mode in sorted(self._modes.items(), reverse=True):
            with contextlib.suppress(OSError):
                if real(folder) == folder and folder.is_dir():
                    folder.chmod(mode)

    def plan(self, *, resumed: bool) -> None:
        """Sort the paths into those that are due, those that are there already, and those changed by someone else."""
        for name, (source, target) in self._moves.items():
            self._journal.progress.advance()
            self._open_folders_above(name)
            found = self._states_at(name, source, target)
            is_as_left = any(alike(now, source) for now in found)
            self.is_as_left &= is_as_left
            if any(states.identical(now, target) for now in found):
                continue
            half_made = found == [None] or (target and target.kind == "folder" and self._is_folder(name))
            if is_as_left or (resumed and half_made):
                self.due[name] = source, target
            else:
                self.fates[name] = "kept"
        targets = {target for _, target in self.due.values() if target and target.kind == "unsaved"}
        self._moved_to = {source: name for name, (source, _) in self.due.items() if source and source in targets}
        lacking = [name for name, (_, target) in self.due.items() if target and not self._is_available(target)]
        if any(not old and new and new.is_unsaved_file for old, new in (self.due[name] for name in lacking)):
            # What was made may be all that is left of what was deleted, as after `gzip`.
            moved = set(self._moved_to.values())
            lacking += [name for name, (_, target) in self.due.items() if not target and name not in moved]
        for name in lacking:
            self.fates[name] = "not_saved"
            del self.due[name]

    def run(self) -> None:
        self._journal.progress.total = len(self.due)
        self._linked = self._journal.snapshot.names_of(
            {new.inode for _, new in self.due.values() if new and new.linked}
        )
        self._clear(list(self.due))
        # Folders first, and then files that still have their inode, since other names may be linked to those again.
        for name, (source, target) in sorted(self.due.items(), key=lambda item: _rank(*item[1])):
            if target:
                with self._attempt(name):
                    self.fates[name] = self._put(name, source, target)
            self._journal.progress.advance(1)
        self._clear([name for name, (_, target) in self.due.items() if not target])

    @contextlib.contextmanager
    def _attempt(self, name: str) -> Iterator[None]:
        """One path that cannot be written does not hold up the others."""
        try:
            yield
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise
            self.fates[name] = "failed"

    def _is_direct(self, name: str) -> bool:
        """Whether no link has taken the place of a folder on the way, which could lead out of the workspace."""
        folder = (self._root / name).parent
        return real(folder) == folder

    def _status(self, name: str) -> os.stat_result | None:
        try:
            return (self._root / name).lstat() if self._is_direct(name) else None
        except OSError:
            return None

    def _is_folder(self, name: str) -> bool:
        status = self._status(name)
        return status is not None and stat.S_ISDIR(status.st_mode)

    def _states_at(self, name: str, *expected: State | None) -> list[State | None]:
        """Each way in which the journal could have recorded what is there now."""
        status, path = self._status(name), self._root / name
        if status is None:
            return [None]
        if stat.S_ISLNK(status.st_mode):
            return [states.link_state(path, status)]
        found: list[State | None] = [states.unsaved_state(status)]
        if stat.S_ISDIR(status.st_mode):
            found.append(states.folder_state(status))
        elif stat.S_ISREG(status.st_mode) and any(state and state.kind == "file" for state in expected):
            with contextlib.suppress(OSError):
                found.append(states.file_state(self._contents.hash_of(path), status))
        return found

    def _is_available(self, target: State) -> bool:
        if target.kind == "unsaved":
            return target in self._moved_to or bool(self._contents.unsaved_file(target))
        return target.kind != "file" or self._contents.has(target.value)

    def _open_folders_above(self, name: str) -> None:
        for parent in map(str, reversed(PurePosixPath(name).parents)):
            with contextlib.suppress(OSError):
                mode = (self._root / parent).lstat().st_mode
                if not stat.S_ISDIR(mode):
                    return
                if mode & stat.S_IRWXU != stat.S_IRWXU:
                    (self._root / parent).chmod(mode | stat.S_IRWXU)
                    self._modes[self._root / parent] = stat.S_IMODE(mode)

    def _clear(self, names: list[str]) -> None:
        """Take away what is to go, and folders that stand where something else belongs, deepest first."""
        for name in reversed(names):
            self._journal.progress.advance()
            source, target = self.due[name]
            if not source or (target and (source.kind != "folder" or target.kind == "folder")):
                continue
            with self._attempt(name):
                self.fates[name] = self._remove(name, source)

    def _remove(self, name: str, source: State) -> Fate:
        path = self._root / name
        if not self._status(name):
            return "removed"
        if source in self._moved_to or (source.kind == "unsaved" and not source.is_unsaved_file):
            return "not_saved"  # unless it is moved back, a history or an environment stays
        if not self._is_folder(name):
            self._take(name, source)
            return "removed"
        self._open_folders_above(f"{name}/{_DRAFT}")
        (path / _DRAFT).unlink(missing_ok=True)
        if not CACHES.issuperset(inside := os.listdir(path)):
            return "kept"
        for cache in inside:
            self._aside.take(f"{name}/{cache}", path / cache)
        path.rmdir()
        return "removed"

    def _take(self, name: str, source: State | None) -> None:
        if os.path.lexists(self._root / name):
            place = self._aside.take(name, self._root / name)
            if source and source.is_unsaved_file:
                self._contents.note_moved(source, place)
                self._moved_to.pop(source, None)

    def _put(self, name: str, source: State | None, target: State) -> Fate:
        path = self._root / name
        if not self._is_direct(name) or any(os.path.isfile(parent) for parent in path.parents):
            return "kept"
        if target.kind != "folder" and self._is_folder(name):
            return "not_saved" if source and source.kind == "unsaved" else "kept"
        path.parent.mkdir(parents=True, exist_ok=True)
        if target.kind == "file":
            self._put_file(name, source, target)
        elif target.kind == "folder":
            if not self._is_folder(name):
                self._take(name, source)
                path.mkdir()
            self._modes[path] = target.mode
        elif target.kind == "link":
            self._take(name, source)
            path.symlink_to(os.fsdecode(bytes.fromhex(target.value)))
        else:
            moved_to = self._moved_to.get(target)
            kept = self._root / moved_to if moved_to else self._contents.unsaved_file(target)
            if not kept:
                return "not_saved"
            self._take(name, source)
            move(kept, path)
        _give_owner(path, target)
        return "restored"

    def _put_file(self, name: str, source: State | None, target: State) -> None:
        path, status = self._root / name, self._status(name)
        is_file = status is not None and stat.S_ISREG(status.st_mode)
        # Unless it is the step that made the link, the file's other names must get the content too.
        made_link = source is not None and source.linked and source.inode != target.inode
        if is_file and source and source.value == target.value:
            pass  # only its mode or owner differs
        elif twin := self._twin(name, target):
            self._take(name, source)
            os.link(twin, path)
        elif is_file and status and status.st_nlink > 1 and not made_link:
            self._aside.copy(name, path)
            path.chmod(status.st_mode | stat.S_IWUSR)
            self._contents.write(target.value, path)
        else:
            self._replace(name, source, target)
        _give_owner(path, target)  # first, since it clears a set-user-ID bit
        with contextlib.suppress(PermissionError):
            path.chmod(target.mode)
        if target.linked:
            self._linked[target.inode] = name

    def _twin(self, name: str, target: State) -> Path | None:
        """Another name that the file had, if that has the right content and is no longer linked to this one."""
        other = self._linked.get(target.inode) if target.linked else None
        if other is None or not any(alike(now, target) for now in self._states_at(other, target)):
            return None
        mine, theirs = self._status(name), self._status(other)
        return None if mine and theirs and os.path.samestat(mine, theirs) else self._root / other

    def _replace(self, name: str, source: State | None, target: State) -> None:
        path = self._root / name
        draft = path.with_name(_DRAFT)
        draft.unlink(missing_ok=True)
        try:
            self._contents.write(target.value, draft)
            with contextlib.suppress(OSError):
                shutil.copystat(path, draft)  # for its extended attributes
                os.utime(draft)
            _give_owner(draft, target)
            draft.chmod(target.mode)
            self._take(name, source)
            draft.rename(path)
        finally:
            draft.unlink(missing_ok=True)


def _rank(source: State | None, target: State | None) -> int:
    if target and target.kind == "folder":
        return 0
    return 1 if source and target and source.inode == target.inode else 2


def _give_owner(path: Path, state: State) -> None:
    status = path.lstat()
    if state.owner and state.owner != (status.st_uid, status.st_gid):
        posix.give_owner(path, *state.owner)
