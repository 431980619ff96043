"""When a dead worker is started again."""

from collections import deque

from hearth.configs.settings import Daemon

_LONGEST_BACKOFF = 10.0


class RestartPolicy:
    """At most `restart_limit` restarts in the window, each after twice the wait of the last."""

    def __init__(self) -> None:
        self._deaths: deque[float] = deque()

    def delay_after_death(self, limits: Daemon, now: float) -> float | None:
        """Seconds to wait before the restart, or None to give up."""
        self._deaths.append(now)
        while now - self._deaths[0] > limits.restart_window_seconds:
            self._deaths.popleft()
        if len(self._deaths) > limits.restart_limit:
            return None
        first = limits.backoff_seconds
        return min(first * 2.0 ** (len(self._deaths) - 1), max(first, _LONGEST_BACKOFF))

    def forgive(self) -> None:
        self._deaths.clear()
