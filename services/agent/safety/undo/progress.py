"""How long work of the journal reports to the user, and is stopped."""

import time
from collections.abc import Callable

_FIRST_SECONDS = 1.0
_LATER_SECONDS = 5.0


class Progress:
    """`check` raises to give up, and `tell` reaches the user at once."""

    def __init__(self, check: Callable[[], None] = lambda: None, tell: Callable[[str], None] = lambda _: None) -> None:
        self.check, self.tell = check, tell
        self.begin("")

    def begin(self, doing: str) -> None:
        self._doing = doing
        self._done = self.total = 0
        self._due = time.monotonic() + _FIRST_SECONDS

    def advance(self, files: int = 0) -> None:
        self.check()
        self._done += files
        if self._doing and time.monotonic() > self._due:
            self._due = time.monotonic() + _LATER_SECONDS
            self.tell(f"{self._doing}: {self._done:,} of {self.total:,} files." if self.total else f"{self._doing}.")
