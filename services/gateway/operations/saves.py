"""Tells the user's saves from all else that changes in a workspace, above all what its tests write."""

import asyncio
import contextlib
import hashlib
import os
import re
import time
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import NamedTuple

import psutil

from hearth.bus.contract import Context
from hearth.configs.paths import Home
from hearth.services.lib.files.git import Git
from hearth.services.lib.files.scan import Found, Scanner
from hearth.services.lib.files.watcher import Watcher
from hearth.services.lib.syntax.languages import language_of

_POLL_SECONDS = 1.0
_LARGEST_COMPARED_BYTES = 2**20
_NO_SAVE = ("editor file", "link", "special file", "unreadable")
_SETTINGS_FILE = re.compile(r".*\.(?:toml|ini|cfg)|(?:.*/)?(?:package\.json|tsconfig\.json|go\.mod|Makefile)")
# Tests write a file at the same point of every run, and a person does not. Each change in a run adds to a file's score.
_ON_THE_BEAT, _OFF_THE_BEAT, _WRITTEN_BY_TESTS = 1.0, 0.25, 2.25
_WARY_SECONDS = 2.0  # of quiet before the run that would settle it, in which only a person would save again
_DYING_SECONDS = 0.5  # for which a cancelled run may still write


class _Version(NamedTuple):
    stamp: tuple[int, ...]
    content: bytes  # a hash


class _Suspicion(NamedTuple):
    score: float
    after: float  # how long into its run the file last changed
    run: int


class Saves:
    """Call `first` and `rest` by turns, and say when the tests start and end."""

    def __init__(self, context: Context, home: Home, warn: Callable[[str], None]) -> None:
        root, settings = Path(context.workspace), context.settings
        self._root, self._settings, self._git, self._warn = root, settings, Git(context), warn
        # What Hearth itself writes, if that lies in the workspace.
        own = {os.path.realpath(folder) for folder in (home.data, home.cache, home.state, home.logs, home.run)}
        self._own = tuple(f"{place}/" for place in own | _outputs() if not root.is_relative_to(place))
        self._dirty: set[str] = set()
        self._woken = asyncio.Event()
        self._known: dict[str, _Version] = {}
        self._saved: set[str] = set()  # and not yet handed out
        self._by_hand: set[str] = set()  # seen to change while no test ran
        self._by_tests: set[str] = set()
        self._suspects: dict[str, _Suspicion] = {}
        self._run, self._began, self._tests_until = 0, 0.0, 0.0
        self._paused = False
        self._watcher: Watcher | None = None
        if settings.index.watch != "poll":
            loop = asyncio.get_running_loop()
            with contextlib.suppress(OSError):  # the system has no watches left
                self._watcher = Watcher(str(root), lambda path: loop.call_soon_threadsafe(self._wake, path))
        self._changes([""])

    def close(self) -> None:
        if self._watcher:
            self._watcher.close()

    @contextlib.contextmanager
    def leaving_out(self, paths: Collection[str]) -> Iterator[None]:
        """The block writes these files, and that is no save. Other files' changes are looked at afterwards."""
        self._paused = True
        try:
            yield
            self._changes(paths)
        finally:
            self._paused = False
            self._wake("")

    def tests_start(self) -> None:
        self._look()
        self._run, self._began, self._tests_until = self._run + 1, time.monotonic(), float("inf")

    def tests_end(self) -> None:
        """Their last writes are looked at now, since the events of those may come late."""
        self._dirty.add("")
        self._look()
        self._tests_until = 0.0

    async def first(self) -> list[str]:
        """Returns as soon as anything is saved."""
        while not self._saved:
            watched = self._watcher and self._watcher.is_alive()
            if not await self._woken_within(_POLL_SECONDS) and not watched:
                self._dirty.add("")
            self._look()
        return sorted(self._saved)

    async def rest(self) -> set[str]:
        """All that was saved, once the burst is over. The tests have been told to stop."""
        self._tests_until = min(self._tests_until, time.monotonic() + _DYING_SECONDS)
        saved: set[str] = set()
        while self._saved:
            saved, self._saved = saved | self._saved, set()
            wary = any(self._suspects[path].score > _ON_THE_BEAT for path in saved & self._suspects.keys())
            await asyncio.sleep(max(self._settings.watch.quiet_seconds, _WARY_SECONDS * wary))
            self._dirty |= saved
            self._look()
        # An editor's temporary file has come and gone.
        return {path for path in saved if path in self._known or language_of(path, "").grammar} or saved

    def _wake(self, path: str) -> None:
        if not path.endswith(".log"):  # which is never a save, and may be written all the time
            self._dirty.add(path)
            self._woken.set()

    async def _woken_within(self, seconds: float) -> bool:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._woken.wait(), seconds)
            await asyncio.sleep(0.05)  # an editor empties a file, or moves it away, before it writes
        woken = self._woken.is_set()
        self._woken.clear()
        return woken

    def _look(self) -> None:
        if self._paused:
            return
        dirty, self._dirty = self._dirty, set()
        for path, (old, new) in self._changes([""] if "" in dirty else dirty).items():
            if time.monotonic() >= self._tests_until:
                self._by_hand.add(path)
                self._by_tests.discard(path)
                self._suspects.pop(path, None)
            elif not self._is_a_save(path, old, new):
                continue
            self._saved.add(path)
            self._woken.set()

    def _is_a_save(self, path: str, old: _Version | None, new: _Version | None) -> bool:
        """For a change that was made while tests ran."""
        if not old and path not in self._by_hand:
            self._by_tests.add(path)
        is_source = path in self._by_hand or language_of(path, "").grammar or _SETTINGS_FILE.fullmatch(path)
        if path in self._by_tests or not is_source or (old and new and old.content == new.content):
            return False
        after, last = time.monotonic() - self._began, self._suspects.get(path)
        if last and last.run == self._run:
            return True
        score = _OFF_THE_BEAT
        if last and last.run == self._run - 1:
            score = last.score + (_ON_THE_BEAT if abs(after - last.after) < 1 + after / 3 else _OFF_THE_BEAT)
        self._suspects[path] = _Suspicion(score, after, self._run)
        if score >= _WRITTEN_BY_TESTS:
            self._by_tests.add(path)
            self._warn(f"{path} changes in every run, as if the tests wrote it. It now counts only between runs.")
        return score < _WRITTEN_BY_TESTS

    def _counts(self, found: Found) -> bool:
        is_output = found.path.endswith(".log") or f"{found.location}/".startswith(self._own)
        return found.skipped not in _NO_SAVE and not is_output

    def _changes(self, places: Collection[str]) -> dict[str, tuple[_Version | None, _Version | None]]:
        with self._watcher.looking_at(places) if self._watcher else contextlib.nullcontext(lambda _: None) as watch:
            scanner = Scanner(str(self._root), self._settings.index, self._git, places, watch)
            seen = {place: [found for found in scanner.under(place) if self._counts(found)] for place in places}
        known, changes = self._known, {}
        for place, files in seen.items():
            was = {place} if place in known else {path for path in known if not place or path.startswith(f"{place}/")}
            now = {found.path: found.location for found in files}
            for path in was | now.keys():
                old = known.pop(path, None)
                if new := _version(now[path], old) if path in now else None:
                    known[path] = new
                if new != old:
                    changes[path] = old, new
        return changes


def _outputs() -> set[str]:
    """The files that this command's output may be going to: those that it has open, or a `tee` beside it has."""
    found: set[str] = set()
    me = psutil.Process()
    for process in parent.children() if (parent := me.parent()) else [me]:
        with contextlib.suppress(psutil.Error):
            found |= {file.path for file in process.open_files() if getattr(file, "mode", "w") != "r"}
    return {path for path in found if not language_of(path, "").grammar}


def _version(location: str, old: _Version | None) -> _Version | None:
    try:
        status = os.stat(location)
        stamp = status.st_ino, status.st_size, status.st_mtime_ns
        if old and old.stamp == stamp:
            return old
        data = Path(location).read_bytes() if status.st_size <= _LARGEST_COMPARED_BYTES else str(stamp).encode()
    except OSError:
        return None
    return _Version(stamp, hashlib.sha256(data).digest())
