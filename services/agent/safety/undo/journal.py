"""Recording a change. Its step is on the disk before it starts, and one left open by a kill is settled later."""

import contextlib
import json
import os
import threading
import time
from collections.abc import Callable, Iterator
from datetime import datetime

from hearth.bus.messages.tools import MOST_PATHS, Change
from hearth.configs.errors import HearthError, explain
from hearth.configs.paths import private_folder
from hearth.configs.settings import Tools
from hearth.services.agent.safety.paths import Paths
from hearth.services.agent.safety.survey import has_changed_since
from hearth.services.agent.safety.undo import branches, states, unrecorded
from hearth.services.agent.safety.undo.contents import SMALL_BYTES, Contents
from hearth.services.agent.safety.undo.progress import Progress
from hearth.services.agent.safety.undo.snapshot import Files, Scope, Snapshot, is_git, load_files
from hearth.services.agent.safety.undo.states import Changes, State
from hearth.services.agent.safety.undo.store import WorkspaceStore

_BEAT_SECONDS = 0.1
_AFTER_LAST_BEAT_SECONDS = 0.5  # for so long, a change may still be the killed step's
_QUIET_WAIT_SECONDS = 0.5
_MOST_NAMED = 5


def printable(name: str) -> str:
    return name.encode(errors="replace").decode()


def listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return printable(", ".join(names[:_MOST_NAMED])) + more


class Journal:
    def __init__(
        self, store: WorkspaceStore, paths: Paths, settings: Tools, progress: Progress, told: set[str]
    ) -> None:
        """`told` has the paths of which the user knows that there is no copy."""
        self.store, self.root, self.progress = store, paths.workspace, progress
        self.contents = Contents(store, progress)
        self.snapshot = Snapshot(store, self.contents, paths, settings, progress)
        self.is_working = False  # on the journal itself, as opposed to a tool's change
        self.rescued: list[str] = []  # the git folders that the running command has taken something out of
        self.has_jobs: Callable[[], bool] = lambda: False  # whether any runs in the workspace
        self._told = told
        self._heartbeat = store.folder / "heartbeat"

    def content(self, state: State) -> bytes:
        with self.contents.open(state.value) as file:
            return file.read()

    def warn_of(self, uncopied: list[str]) -> None:
        if new := [name for name in uncopied if name not in self._told]:
            self._told.update(new)
            self.progress.tell(f"Undo has no copy of {listed(new)}, and may not get back what a command changes there.")

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Have the workspace alone, with no step open."""
        due = time.monotonic() + _QUIET_WAIT_SECONDS

        def waiting() -> None:
            nonlocal due
            self.progress.check()
            if time.monotonic() > due:
                due = float("inf")
                self.progress.tell("Waiting for another terminal's command or change in this workspace to finish.")

        with self.store.changing(waiting):
            self.is_working = True
            try:
                self.settle_killed_step()
                yield
            finally:
                self.is_working = False

    @contextlib.contextmanager
    def recording(
        self, turn: str, tool: str, scope: Scope, changes: list[Change], notices: list[str]
    ) -> Iterator[None]:
        """Add to `changes` what the block does within the scope, however it ends."""
        with self.locked():
            try:
                step, before = self._begin(turn, tool, scope, notices)
            except BaseException:
                self.contents.release()
                raise
            began = self._heartbeat.stat().st_ctime_ns  # by the clock that dates files
            try:
                with self._beating():
                    yield
            finally:
                with self._uninterrupted():  # a cancelled command has changed files too
                    after = self.snapshot.observe(scope, before)
                    differing = _differing(before, after, scope)
                    changes += _for_receipt(differing, notices)
                    try:
                        self._keep_afterwards(scope, differing)
                        if not differing and scope.names is None:
                            differing = self._changes_without_a_copy(turn, before, began)
                        notices += self._close(step, before, after, differing, killed=False)
                    except (HearthError, OSError) as error:
                        notices.append(f"Undo will finish its record of this when it can. {explain(error) or error}")

    def note_job(self) -> None:
        private_folder(self.store.folder)
        unrecorded.marker(self.store).touch()

    def catch_up(self, notices: list[str]) -> None:
        """Keep what has been replaced since the last step, if a job has run since then."""
        if unrecorded.marker(self.store).exists():
            with self.locked(), self.store.database.transaction():
                self._take(Scope(), notices)

    def _take(self, scope: Scope, notices: list[str]) -> Files:
        marker = unrecorded.marker(self.store)
        if not marker.exists():
            return self.snapshot.take(scope)
        is_last = scope.names is None and not self.has_jobs()
        known, now = load_files(self.store.database, scope), self.snapshot.take(scope)
        replaced = unrecorded.set_aside_replaced(self.store, self.contents, known, now)
        if new := [name for name in replaced if f"{marker}/{name}" not in self._told]:
            self._told.update(f"{marker}/{name}" for name in new)
            notices.append(
                f"A background job, or you, changed {listed(new)}. Undo does not take that back; "
                f"the earlier versions are in {unrecorded.folder_of(self.store)}."
            )
        if is_last:
            marker.unlink()
        return now

    def _begin(self, turn: str, tool: str, scope: Scope, notices: list[str]) -> tuple[int, Files]:
        database = self.store.database
        self.progress.begin("Saving files for undo")
        private_folder(self.store.folder)
        self.contents.release()
        with database.transaction():
            before = self._take(scope, notices)
            if scope.names is None:
                unsaved = {name: seen.state for name, seen in before.items() if seen.state.is_unsaved_file}
                self.warn_of([name for name in unsaved if not self.contents.hold(self.root / name, unsaved[name])])
            self.progress.check()
            self._heartbeat.touch()
            database.rows("delete from workspace; insert into workspace values (?)", printable(str(self.root)))
            step: int = database.value(
                """insert into steps (turn, status, position, time, tool, branch, scope)
                values (?, 'open', (select coalesce(max(position), 0) + 1 from steps), ?, ?, ?, ?) returning id""",
                turn,
                datetime.now().isoformat(timespec="seconds"),
                tool,
                branches.current_branch(self.root),
                json.dumps(scope),
            )
        return step, before

    @contextlib.contextmanager
    def _beating(self) -> Iterator[None]:
        """Leave a sign of when the step last ran, which after a kill tells its changes from the user's later ones."""
        ended = threading.Event()

        def beat() -> None:
            while not ended.wait(_BEAT_SECONDS):
                with contextlib.suppress(OSError):
                    os.utime(self._heartbeat)

        os.utime(self._heartbeat)
        threading.Thread(target=beat, daemon=True).start()
        self.is_working = False
        try:
            yield
        finally:
            self.is_working = True
            ended.set()

    @contextlib.contextmanager
    def _uninterrupted(self) -> Iterator[None]:
        check = self.progress.check
        self.progress.check = lambda: None
        self.progress.begin("Recording the changes for undo")
        try:
            yield
        finally:
            self.progress.check = check

    def _keep_afterwards(self, scope: Scope, differing: Changes) -> None:
        """Other tools ask for what a step wrote. A command's large output is copied only when something needs it."""
        with self.store.database.transaction():
            for name, (_, after) in differing.items():
                if after and after.kind == "file" and not self.contents.has(after.value):
                    with contextlib.suppress(OSError):
                        size = (self.root / name).lstat().st_size
                        if scope.names or size <= SMALL_BYTES:
                            self.contents.add(self.root / name, size)
            self.contents.sync()

    def _changes_without_a_copy(self, turn: str, before: Files, began: int) -> Changes:
        """A turn that changed only what undo cannot see needs a step too, or undo would take the turn before it."""
        if self.store.database.value("select 1 from steps where turn = ? and status != 'open'", turn):
            return {}
        closed = {name: seen.state for name, seen in before.items() if seen.state.is_unsaved_folder}
        return {
            name: (states.UNKNOWN, state)
            for name, state in closed.items()
            if (name in self.rescued if is_git(name) else has_changed_since(self.root / name, began))
        }

    def _close(self, step: int, before: Files, after: Files, differing: Changes, *, killed: bool) -> list[str]:
        """Returns what the user must be told."""
        database, remaining = self.store.database, {states.UNKNOWN, *(seen.state for seen in after.values())}
        gone = {name: old for name, (old, _) in differing.items() if old and old.kind == "unsaved"}
        gone = {name: old for name, old in gone.items() if old not in remaining and not is_git(name)}
        for state in gone.values():
            self.contents.keep_held(state)
        rows = [(step, os.fsencode(name), *map(states.encoded, pair)) for name, pair in differing.items()]
        branch, left = database.value("select branch from steps where id = ?", step), ""
        if not killed:  # or it may be the user who has switched since
            left = branch if branches.has_left(self.root, branch) else ""
            branch = branches.current_branch(self.root)
        with database.transaction():
            self.snapshot.replace(before, after)
            database.many("insert into changes values (?, ?, ?, ?)", rows)
            closing = "update steps set status = 'done', branch = ?, left_branch = ?, scope = '' where id = ?"
            database.rows(closing, branch, left, step)
            if not rows:
                database.rows("delete from steps where id = ?", step)
        self.contents.release()
        lost = [name for name, state in gone.items() if not self.contents.unsaved_file(state)]
        return [f"Undo cannot bring back {listed(lost)}, of which it had no copy."] if lost else []

    def settle_killed_step(self) -> None:
        for step, text in self.store.database.rows("select id, scope from steps where status = 'open'"):
            self.progress.begin("Recording what an interrupted change did")
            scope = Scope(*json.loads(text))
            before = load_files(self.store.database, scope)
            after = self.snapshot.observe(scope, before)
            differing = _differing(before, after, scope)
            for name in self._changed_since_heartbeat(differing):
                if old := differing.pop(name)[0]:
                    differing[name] = old, states.UNKNOWN
            for notice in self._close(step, before, after, differing, killed=True):
                self.progress.tell(notice)

    def _changed_since_heartbeat(self, differing: Changes) -> list[str]:
        later = []
        for name in differing:
            with contextlib.suppress(OSError):
                if (self.root / name).lstat().st_ctime > self._heartbeat.stat().st_mtime + _AFTER_LAST_BEAT_SECONDS:
                    later.append(name)
        return later


def _differing(before: Files, after: Files, scope: Scope) -> Changes:
    differing: Changes = {}
    for name in before.keys() | after.keys():
        old, new = before.get(name), after.get(name)
        pair = old.state if old else None, new.state if new else None
        if not states.identical(*pair) and name.partition("/")[0] not in scope.left_out:
            differing[name] = pair
    return dict(sorted(differing.items()))


def _for_receipt(differing: Changes, notices: list[str]) -> list[Change]:
    names = list(differing)
    if len(names) > MOST_PATHS:
        notices.append(f"{len(names):,} paths changed. Undo has them all, and the receipt names {MOST_PATHS:,}.")
        names = sorted(names, key=lambda name: differing[name][0] is None)[:MOST_PATHS]
    return [_change(name, *differing[name]) for name in names]


def _change(name: str, before: State | None, after: State | None) -> Change:
    old, new = (state.value if state and state.kind == "file" else None for state in (before, after))
    return Change(printable(name), "created" if not before else "changed" if after else "deleted", old, new)
