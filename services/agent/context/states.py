"""The states of a turn, the moves between them, and the time spent in each."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from hearth.bus.messages.agent import State, StateChanged

MOVES: dict[State, set[State]] = {
    "idle": {"understanding"},
    "understanding": {"planning", "executing", "waiting", "completed"},
    "planning": {"executing", "waiting", "completed"},
    "executing": {"planning", "verifying", "waiting", "completed"},
    "verifying": {"planning", "executing", "waiting", "completed"},
    "waiting": {"understanding", "planning", "executing", "verifying"},
    "completed": set(),
}


class States:
    def __init__(self, announce: Callable[[StateChanged], None]) -> None:
        self.now: State = "idle"
        self.dwell: dict[State, float] = {}
        self._announce = announce
        self._since = time.monotonic()

    def enter(self, state: State) -> None:
        if state == self.now:
            return
        if state not in MOVES[self.now]:
            raise RuntimeError(f"A turn cannot go from {self.now} to {state}.")
        previous, began = self.now, self._since
        self.now, self._since = state, time.monotonic()
        self.dwell[previous] = round(self.dwell.get(previous, 0) + self._since - began, 3)
        self._announce(StateChanged(state, previous, round(self._since - began, 3)))

    @contextmanager
    def during(self, state: State) -> Iterator[None]:
        before = self.now
        self.enter(state)
        try:
            yield
        finally:
            self.enter(before)
