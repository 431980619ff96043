"""Starts the real supervisor over the faulty workers."""

import asyncio
import contextlib
import subprocess
import sys
import time

import msgspec
import pytest

from hearth.bus.messages.supervisor import GetStatus
from hearth.bus.rendezvous import read_endpoint
from hearth.configs.errors import HearthError
from tests.support.hearth_home import CHECKOUT, wait_for


def faulty_bus(hearth, linger=0, **daemon_settings):
    hearth.env |= {f"HEARTH_DAEMON_{key.upper()}": str(value) for key, value in daemon_settings.items()}
    return _supervised(hearth, "faulty", "/some/workspace", linger)


def real_bus(hearth, workspace):
    """The real services, on a machine whose gauges the test sets."""
    return _supervised(hearth, "real", workspace, 0)


@contextlib.asynccontextmanager
async def _supervised(hearth, workers, workspace, linger):
    command = [sys.executable, "-m", "tests.support.faulty", msgspec.json.encode(hearth.launch()), workers]
    with subprocess.Popen(command, env={"PYTHONPATH": str(CHECKOUT), "LINGER": str(linger)}) as supervisor:
        try:
            wait_for(lambda: read_endpoint(hearth.home))
            async with hearth.bus(workspace) as bus:
                yield bus
        finally:
            supervisor.terminate()


async def status_of(bus, name):
    return next(service for service in (await bus.call(GetStatus())).services if service.name == name)


async def until_status(bus, name, condition):
    deadline = time.monotonic() + 20
    while not condition(status := await status_of(bus, name)):
        assert time.monotonic() < deadline, status
        await asyncio.sleep(0.02)
    return status


async def until_marked(marker, text):
    await asyncio.to_thread(wait_for, lambda: marker.exists() and marker.read_text() == text)


@contextlib.contextmanager
def fails_with(code):
    with pytest.raises(HearthError) as caught:
        yield caught
    assert caught.value.code == code, caught.value
