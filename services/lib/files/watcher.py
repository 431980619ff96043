"""File events for one workspace, as paths to look at again. What happened to a path is found out by looking."""

import contextlib
import errno
import os
import platform
import sys
from collections.abc import Callable

from watchdog import events
from watchdog.observers import Observer

from hearth.services.lib.files.admission import FOLDER_MARKERS, IGNORED_FOLDERS
from hearth.services.lib.files.scan import IGNORE_FILES

WINDOWS_DRIVE = "WSL2 has none for Windows drives"
# Not opening or reading, which the indexer itself causes.
_CHANGES: list[type[events.FileSystemEvent]] = [
    *(events.FileCreatedEvent, events.FileModifiedEvent, events.FileMovedEvent, events.FileDeletedEvent),
    *(events.DirCreatedEvent, events.DirMovedEvent, events.DirDeletedEvent),
    *(events.FileAttribEvent, events.EventsLostEvent),
]

if sys.platform == "linux":
    from watchdog.observers.inotify_move_event_grouper import InotifyMoveEventGrouper

    # All events wait this long behind half a move. Pairing the halves is of no use here.
    InotifyMoveEventGrouper.delay = 0.01


def is_on_windows_drive(root: str) -> bool:
    """A watch there succeeds, and then misses whatever a Windows program changes."""
    return root.startswith("/mnt/") and "microsoft" in platform.release().lower()


class Watcher(events.FileSystemEventHandler):
    """Calls `on_change` from its own thread. Raises OSError if the system has no watches left, or none for `root`."""

    def __init__(self, root: str, on_change: Callable[[str], object]) -> None:
        if is_on_windows_drive(root):
            raise OSError(errno.ENOTSUP, WINDOWS_DRIVE)
        self._root = root.rstrip("/") + "/"
        self._on_change = on_change
        self._observer = Observer()
        try:
            self._observer.schedule(self, root, recursive=True, event_filter=_CHANGES)
            self._observer.start()
        except OSError:
            self.close()
            raise

    def is_alive(self) -> bool:
        return any(emitter.is_alive() for emitter in self._observer.emitters)

    def close(self) -> None:
        with contextlib.suppress(OSError, RuntimeError):
            self._observer.stop()

    def dispatch(self, event: events.FileSystemEvent) -> None:
        if isinstance(event, events.EventsLostEvent):
            self._on_change("")
            return
        for place in filter(None, (event.src_path, event.dest_path)):
            path = os.fsdecode(place)[len(self._root) :]
            folder, _, name = path.rpartition("/")
            if path == ".git/info/exclude":
                self._on_change("")
            elif IGNORED_FOLDERS.isdisjoint(folder.split("/")):
                # Some files decide what else in their folder is indexed.
                self._on_change(folder if name in IGNORE_FILES or name in FOLDER_MARKERS else path)
