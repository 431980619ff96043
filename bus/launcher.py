"""Connecting to a supervisor, and starting or stopping one."""

import asyncio
import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Callable

import msgspec

from hearth.bus.build import installed_build
from hearth.bus.client import Client
from hearth.bus.connection import Connection
from hearth.bus.messages.supervisor import Shutdown
from hearth.bus.rendezvous import ALREADY_RUNNING, Launch, is_running, read_endpoint
from hearth.configs import posix
from hearth.configs.errors import Code, HearthError
from hearth.configs.paths import Home

_START_SECONDS = 30.0
_STOP_SECONDS = 10.0
_POLL_SECONDS = 0.01
# What it takes to find Python's packages, native libraries and the GPU. No key, proxy or virtualenv gets through.
_KEPT_VARIABLES = (
    *("HOME", "TZ", "PYTHONUSERBASE", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"),
    *("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "GGML_VK_VISIBLE_DEVICES"),
)


def daemon_environment() -> dict[str, str]:
    kept = {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ}
    return kept | {"PATH": os.defpath, "PYTHONUTF8": "1"}


def supervisor_command(launch: Launch, *flags: str) -> list[str]:
    # -P keeps the current folder off the import path, so a user's files cannot shadow a module.
    return [sys.executable, "-P", "-m", "hearth.supervisor", msgspec.json.encode(launch).decode(), *flags]


async def attach(home: Home) -> tuple[Connection, bool] | None:
    """Connect to the running supervisor, if any. The flag says whether it runs the code that is installed now."""
    deadline = time.monotonic() + _START_SECONDS
    while is_running(home):
        if endpoint := read_endpoint(home):
            connection = Connection(endpoint.address)
            build = installed_build()
            try:
                welcome = await connection.handshake(endpoint.token, build)
            except HearthError as error:
                connection.close()
                # These two mean that the endpoint was of a supervisor on its way out.
                if error.code not in (Code.DISCONNECTED, Code.UNAUTHORIZED):
                    raise
            else:
                return connection, welcome.build == build
        if time.monotonic() > deadline:
            raise HearthError("Hearth's supervisor is running but cannot be reached. Run `hearth down`.", Code.STUCK)
        await asyncio.sleep(_POLL_SECONDS)
    return None


async def connect(launch: Launch) -> Connection:
    """Connect to the supervisor. One is started if there is none, and an idle one is replaced after an upgrade."""
    if attached := await attach(launch.home):
        connection, current = attached
        endpoint = read_endpoint(launch.home)
        if current or endpoint is None:
            return connection
        try:
            if not await Client(connection).call(Shutdown(only_if_idle=True, for_upgrade=True)):
                return connection
        except HearthError:
            pass  # another client got there first
        connection.close()
        await _wait_until(lambda: not is_running(launch.home) or read_endpoint(launch.home) not in (None, endpoint))
    for _ in range(3):
        if not is_running(launch.home):
            await asyncio.to_thread(_spawn, launch)
        if attached := await attach(launch.home):
            return attached[0]
    raise HearthError("Hearth's supervisor stops as soon as it starts. See `hearth logs supervisor`.")


def _spawn(launch: Launch) -> None:
    """Start a detached supervisor. It closes its output once it listens, having written nothing unless it failed."""
    starter = subprocess.run(
        supervisor_command(launch, "--detach"),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd="/",
        env=daemon_environment(),
        start_new_session=True,
        text=True,
    )
    # Another client's may have won the lock and died since, which only calls for another try.
    if (complaint := starter.stdout.strip()) not in ("", ALREADY_RUNNING) and not is_running(launch.home):
        raise HearthError(f"Hearth's supervisor could not start. {complaint.splitlines()[-1]}")


async def _wait_until(condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + _STOP_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            return False
        await asyncio.sleep(_POLL_SECONDS)
    return True


async def stop_when_idle(home: Home) -> None:
    """Wait for the running supervisor to finish what it is doing, and stop it."""
    with contextlib.suppress(HearthError):  # it does not answer, or has just gone
        if attached := await attach(home):
            with contextlib.closing(attached[0]) as connection:
                while not await Client(connection).call(Shutdown(only_if_idle=True)):
                    await asyncio.sleep(0.5)
    await stop(home)


async def stop(home: Home) -> bool:
    """Stop the supervisor and its workers, and wait until they are gone. False if none was running.

    A signal does it, so that this works on any version of Hearth and on one that no longer answers.
    """
    import psutil

    await _wait_until(lambda: not is_running(home) or read_endpoint(home) is not None)
    endpoint = read_endpoint(home)
    if endpoint is None:
        return False

    def gone() -> bool:
        try:
            return psutil.Process(endpoint.pid).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    for force in (False, True):
        posix.end_process(endpoint.pid, force=force)
        if await _wait_until(gone):
            return True
    raise HearthError(f"The supervisor (pid {endpoint.pid}) survived SIGKILL. It may be waiting for a disk.")
