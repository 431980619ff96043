"""Keeps the services within the machine's memory, and says when it is no time for background work."""

import logging
import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from hearth.configs.errors import Code, HearthError
from hearth.configs.hardware import Memory
from hearth.configs.shipped import tier_for
from hearth.supervisor.gauges import Gauges
from hearth.supervisor.service import Phase, Service
from hearth.supervisor.size import MB
from hearth.supervisor.tiers import Ladder

if TYPE_CHECKING:
    from hearth.supervisor.broker import Broker

log = logging.getLogger(__name__)
_ROUND_SECONDS = 0.5
_SENSOR_SECONDS = 10.0
_COOLER_BY = 5
# A service used this recently is probably between two steps of a turn.
_IN_USE_SECONDS = 3.0
# A large process takes a while to die after the kernel has counted its kill.
_KILL_SECONDS = 5.0


def low_water(total: int) -> int:
    """With less than this available, the machine is about to swap or to kill something."""
    return min(max(total // 20, 64 * MB), 512 * MB)


class Governor:
    def __init__(self, broker: "Broker", gauges: Gauges, on_tier: Callable[[], None]) -> None:
        self._broker = broker
        self._config = broker.config
        self._gauges = gauges
        self._on_tier = on_tier
        self.ladder = Ladder(self._config.tier, self._config.chosen_tier, time.monotonic())
        self._kills = gauges.out_of_memory_kills()
        self._killed_at = self._round_at = self._sensed_at = -math.inf
        self._pressed = self._hot = self._drained = False

    @property
    def strain(self) -> str:
        """Why the machine should be spared background work, if it should."""
        reasons = {"memory is short": self._pressed, "the machine is hot": self._hot, "battery is low": self._drained}
        return next((reason for reason, holds in reasons.items() if holds), "")

    def memory(self) -> Memory:
        """Less what the services are about to take, and the mapped weights that the kernel counts as available."""
        memory = self._gauges.memory()
        claimed = sum(service.claim() for service in self._broker.services.values())
        return Memory(memory.total, max(0, memory.available - claimed))

    def idle_bytes(self) -> int:
        return sum(service.footprint() for service in self._stoppable())

    def admit(self, service: Service) -> bool:
        """Whether a service can start now. False while others make room for it; an error if they cannot."""
        need = service.row.megabytes * MB
        made = self.make_room(service, need)
        if made is None:
            memory, idle = self.memory(), self.idle_bytes()
            raise HearthError(
                f"The {service.name} service needs {need // MB} MB of memory. Of {memory.total // MB} MB, "
                f"{memory.available // MB} MB are free and idle services hold {idle // MB} MB. Close other programs.",
                Code.NO_MEMORY,
            )
        return made

    def make_room(self, service: Service, need: int) -> bool | None:
        """True if there is room, False while services are stopping to make it, None if that would not do."""
        memory = self.memory()
        short = need - memory.available
        wanted = short + low_water(memory.total)
        if wanted <= 0:
            return True
        if any(other.phase is Phase.STOPPING for other in self._broker.services.values()):
            return False
        idle = [(other, other.footprint()) for other in self._stoppable()]
        if sum(size for _, size in idle) < short:
            return None
        for other, size in idle:
            # What the user wants kept goes only for want of room, not of a margin.
            if (short if self._broker.control.retains(other) else wanted) > 0:
                log.info("Stopping %s (%d MB) to make room for %s", other.name, size // MB, service.name)
                other.stop()
                short, wanted = short - size, wanted - size
        return all(other.phase is Phase.READY for other, _ in idle)

    def round(self, now: float) -> None:
        if now - self._round_at < _ROUND_SECONDS:
            return
        self._round_at = now
        self._count_kills(now)
        memory = self.memory()
        self._pressed = memory.available < low_water(memory.total)
        self.ladder.review(self._without_hearth(memory), self._pressed, self._config.daemon.calm_seconds, now)
        self._apply_tier()
        for service in self._broker.services.values():
            service.check_size()
        if self._pressed:
            for service in self._stoppable()[:1]:
                if now - service.used_at > _IN_USE_SECONDS:
                    log.info("Stopping %s, with %d MB free", service.name, memory.available // MB)
                    service.stop()
        if now - self._sensed_at >= _SENSOR_SECONDS:
            self.sense(now)

    def sense(self, now: float) -> None:
        self._sensed_at, limits = now, self._config.daemon
        battery, celsius = self._gauges.battery_percent(), self._gauges.celsius()
        self._drained = battery is not None and 0 < limits.low_battery_percent >= battery
        self._hot = bool(limits.hot_celsius and celsius and celsius >= limits.hot_celsius - _COOLER_BY * self._hot)

    def blames_memory(self, service: Service) -> bool:
        """Whether the kernel was behind a worker's SIGKILL. If so, the tier steps down."""
        self._count_kills(now := time.monotonic())
        if now - self._killed_at > _KILL_SECONDS:
            return False
        self.ladder.after_kill(service.name, now)
        self._apply_tier()
        return True

    def start_over(self) -> None:
        """The user has chosen another tier."""
        chosen = self._config.chosen_tier
        self.ladder = Ladder(chosen or tier_for(self._without_hearth(self.memory())), chosen, time.monotonic())
        self._apply_tier()

    def _without_hearth(self, memory: Memory) -> Memory:
        held = sum(service.footprint() for service in self._broker.services.values())
        return Memory(memory.total, memory.available + held)

    def _count_kills(self, now: float) -> None:
        if (kills := self._gauges.out_of_memory_kills()) != self._kills:
            self._kills, self._killed_at = kills, now

    def _apply_tier(self) -> None:
        if self.ladder.tier != self._config.tier:
            log.info("Tier %s: %s", self.ladder.tier, self.ladder.reason or "the settings changed")
            self._config.use_tier(self.ladder.tier)
            self._on_tier()

    def _stoppable(self) -> list[Service]:
        """The idle services, least recently used first; those that the user wants kept come last."""
        broker = self._broker
        idle = [service for service in broker.services.values() if not service.resident and broker.is_at_rest(service)]
        return sorted(idle, key=lambda service: (broker.control.retains(service), service.used_at))
