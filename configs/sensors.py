"""The battery and the temperature."""

import contextlib
from pathlib import Path

_THERMAL = Path("/sys/class/thermal")
# A Jetson Nano's power chip has no sensor, and always reads 100 degrees.
_PLACEHOLDERS = ("PMIC-Die",)


def battery_percent() -> float | None:
    """None on mains power, or with no battery."""
    import psutil

    try:
        battery = psutil.sensors_battery()
    except (OSError, ValueError, AttributeError, NotImplementedError):
        return None
    return battery.percent if battery and battery.power_plugged is False else None


def celsius(thermal: Path = _THERMAL) -> float | None:
    """The hottest thermal zone. psutil would also ask each drive, which is slow and wakes it."""
    readings = []
    for zone in thermal.glob("thermal_zone*"):
        with contextlib.suppress(OSError, ValueError, TypeError):  # a sensor that is off fails in each of these ways
            if (zone / "type").read_text().strip() not in _PLACEHOLDERS:
                readings.append(int((zone / "temp").read_text()) / 1000)
    return max((reading for reading in readings if 0 < reading < 150), default=None)
