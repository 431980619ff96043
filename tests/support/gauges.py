"""A machine whose memory, battery and temperature a test sets, to force what the real one will not do on request."""

import json
from pathlib import Path

import psutil

from hearth.configs.hardware import Memory
from hearth.configs.textfile import write_atomically
from hearth.supervisor.gauges import Gauges


def _file(home):
    return Path(home.config, "gauges.json")


def _read(home):
    return json.loads(_file(home).read_text()) if _file(home).exists() else {}


def set_gauges(home, **readings):
    """`total` and `room` are megabytes; what the workers really hold comes out of `room`."""
    _file(home).parent.mkdir(parents=True, exist_ok=True)
    write_atomically(_file(home), json.dumps(_read(home) | readings).encode())


def _held():
    held = 0
    for child in psutil.Process().children():
        try:
            memory = child.memory_info()
        except psutil.Error:
            continue
        held += memory.rss - getattr(memory, "shared", 0)
    return held


def gauges_from(home):
    def memory():
        readings = {"total": 16_000, "room": 12_000} | _read(home)
        return Memory(readings["total"] << 20, max(0, (readings["room"] << 20) - _held()))

    return Gauges(
        memory,
        lambda: _read(home).get("kills", 0),
        lambda: _read(home).get("battery"),
        lambda: _read(home).get("celsius"),
    )
