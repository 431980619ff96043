"""What the governor reads of the machine."""

from collections.abc import Callable
from typing import NamedTuple

from hearth.configs import hardware, sensors


class Gauges(NamedTuple):
    memory: Callable[[], hardware.Memory] = hardware.memory
    out_of_memory_kills: Callable[[], int] = hardware.out_of_memory_kills
    battery_percent: Callable[[], float | None] = sensors.battery_percent
    celsius: Callable[[], float | None] = sensors.celsius
