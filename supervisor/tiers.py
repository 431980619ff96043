"""When the tier moves: down at once, and up a step at a time after a calm spell."""

from hearth.configs.hardware import Memory
from hearth.configs.shipped import shipped, tier_for

_ORDER = tuple(reversed(shipped("tiers")))
# A step up needs this much more than staying there does, so that the tier does not flap.
_MARGIN = 1.2
# Time for one step down to take effect before the same pressure causes another.
_STEP_SECONDS = 5.0
# Each out-of-memory kill doubles the calm that a step up needs, up to this many times.
_MOST_DOUBLINGS = 8


class Ladder:
    def __init__(self, tier: str, chosen: str | None, now: float) -> None:
        """A tier that the user has chosen is the highest, and is left only under real pressure."""
        self.tier = tier
        self.reason: str | None = None
        self._chosen = chosen
        self._calm_since = now
        self._stepped_at = now - _STEP_SECONDS
        self._kills = 0

    def review(self, memory: Memory, pressed: bool, calm_seconds: float, now: float) -> None:
        """`memory` counts what Hearth holds as available, or loading a model would be a reason to step down."""
        level = _ORDER.index(self.tier)
        suits = _ORDER.index(self._chosen or tier_for(memory))
        ample = _ORDER.index(self._chosen or tier_for(Memory(memory.total, int(memory.available / _MARGIN))))
        if pressed or ample <= level:
            self._calm_since = now
        if suits < level:
            self._move(suits, "other programs need the memory", now)
        elif pressed and now - self._stepped_at >= _STEP_SECONDS:
            self._move(level - 1, "memory was nearly full", now)
        elif now - self._calm_since >= calm_seconds * 2**self._kills:
            self._move(level + 1, "memory is free again", now)

    def after_kill(self, service: str, now: float) -> None:
        self._kills = min(self._kills + 1, _MOST_DOUBLINGS)
        self._move(_ORDER.index(self.tier) - 1, f"{service} was killed for lack of memory", now)

    def _move(self, level: int, reason: str, now: float) -> None:
        self._calm_since = self._stepped_at = now
        if level >= 0:
            self.tier, self.reason = _ORDER[level], reason
