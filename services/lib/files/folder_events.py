"""File events on Linux, where each folder takes one of the user's inotify watches. Only those that belong get one."""

import contextlib
import errno
import os
import selectors
import threading
import time
from collections.abc import Callable, Collection, Iterator

from inotify_simple import INotify, flags

_GONE = flags.DELETE_SELF | flags.MOVE_SELF | flags.UNMOUNT | flags.IGNORED
# Not opening or reading, which the indexer itself causes.
_MASK = (
    (flags.CREATE | flags.MODIFY | flags.ATTRIB | flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO)
    | (flags.DELETE_SELF | flags.MOVE_SELF)
    | (flags.ONLYDIR | flags.DONT_FOLLOW | flags.EXCL_UNLINK)
)
# Between reads the kernel folds a file's repeated writes into one event, at no cost to this process.
_SHORTEST_REST_SECONDS, _LONGEST_REST_SECONDS = 0.02, 2.0
_REST_PER_WORK = 50


class FolderEvents:
    def __init__(self, root: str, on_change: Callable[[str], object]) -> None:
        self.failure: OSError | None = None  # why some folder has no watch
        self._root = root
        self._on_change = on_change
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._inotify = INotify(nonblocking=True)
        try:
            watch = self._inotify.add_watch(root, _MASK)
            self._wake_from, self._wake_by = os.pipe()
        except OSError:
            self._inotify.close()
            raise
        self._folders: dict[int, str] = {watch: ""}
        self._watches: dict[str, int] = {"": watch}
        threading.Thread(target=self._run, name="file events", daemon=True).start()

    @contextlib.contextmanager
    def looking_at(self, paths: Collection[str]) -> Iterator[Callable[[str], None]]:
        """Gives the function to call with each folder before it is read. Others below `paths` lose their watches."""
        entered = {""}

        def watch(folder: str) -> None:
            entered.add(folder)
            self._add(folder)

        yield watch
        with self._lock:
            tops = tuple(top for path in paths if (top := f"{path}/" if path else "") in self._watches)
            for folder in [f for f in self._watches if f.startswith(tops) and f not in entered] if tops else ():
                self._remove(folder)

    def _add(self, folder: str) -> None:
        with self._lock:
            if self.failure or self._closed.is_set():
                return
            try:
                watch = self._inotify.add_watch(self._root + folder, _MASK)
            except OSError as error:
                if error.errno == errno.ENOSPC:
                    self.failure = OSError(errno.ENOSPC, "inotify watch limit reached")
                return  # otherwise it is gone or unreadable, which the look finds too
            if self._watches.get(folder, watch) != watch:  # another folder has taken this name
                self._remove(folder)
            if watch in self._folders:  # a watch follows its folder to a new name
                self._watches.pop(self._folders[watch])
            self._folders[watch], self._watches[folder] = folder, watch

    def _remove(self, folder: str) -> None:
        watch = self._watches.pop(folder)
        del self._folders[watch]
        with contextlib.suppress(OSError, ValueError):  # it went with its folder, or all is closed
            self._inotify.rm_watch(watch)

    def deliver(self) -> None:
        """Report, from the calling thread, every change that has been made so far."""
        with self._lock:
            if self._closed.is_set():
                return
            changed = set()
            for event in self._inotify.read(timeout=0):
                folder = self._folders.get(event.wd)
                if event.mask & flags.Q_OVERFLOW:
                    changed.add("")
                elif folder == "" and event.mask & _GONE:
                    self._remove("")
                    changed.add("")
                elif folder is not None and event.mask & flags.UNMOUNT:
                    changed.add(folder[:-1])
                elif folder is not None and event.name:
                    changed.add(folder + event.name)
            for path in changed:
                self._on_change(path)

    def _run(self) -> None:
        selector = selectors.DefaultSelector()
        for descriptor in (self._inotify.fileno(), self._wake_from):
            selector.register(descriptor, selectors.EVENT_READ)
        try:
            while selector.select() and not self._closed.is_set():
                began = time.thread_time()
                self.deliver()
                rest = (time.thread_time() - began) * _REST_PER_WORK
                self._closed.wait(min(max(rest, _SHORTEST_REST_SECONDS), _LONGEST_REST_SECONDS))
        finally:
            self.close()
            selector.close()
            self._inotify.close()
            os.close(self._wake_from)

    def is_alive(self) -> bool:
        return "" in self._watches and not self.failure and not self._closed.is_set()

    def close(self) -> None:
        with self._lock:
            if not self._closed.is_set():
                self._closed.set()
                os.close(self._wake_by)
