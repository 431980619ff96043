"""File events on macOS, where one watch covers a whole tree."""

import contextlib
import os
from collections.abc import Callable, Collection, Iterator

from watchdog import events
from watchdog.observers import Observer

# Not opening or reading, which the indexer itself causes.
_CHANGES: list[type[events.FileSystemEvent]] = [
    *(events.FileCreatedEvent, events.FileModifiedEvent, events.FileMovedEvent, events.FileDeletedEvent),
    *(events.DirCreatedEvent, events.DirMovedEvent, events.DirDeletedEvent),
    *(events.FileAttribEvent, events.EventsLostEvent),
]


class TreeEvents(events.FileSystemEventHandler):
    failure: OSError | None = None

    def __init__(self, root: str, on_change: Callable[[str], object]) -> None:
        self._root = root
        self._on_change = on_change
        self._observer = Observer()
        try:
            self._observer.schedule(self, root[:-1] or root, recursive=True, event_filter=_CHANGES)
            self._observer.start()
        except OSError:
            self.close()
            raise

    @contextlib.contextmanager
    def looking_at(self, _paths: Collection[str]) -> Iterator[Callable[[str], None]]:
        yield lambda _: None

    def deliver(self) -> None:
        """Nothing is held back here."""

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
            self._on_change(os.fsdecode(place)[len(self._root) :])
