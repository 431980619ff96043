"""The supervisor's process: take the lock, listen, patrol, and shut down in order."""

import asyncio
import contextlib
import logging
import os
import secrets
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import msgspec
import uvloop
import zmq

from hearth.bus.build import installed_build
from hearth.bus.rendezvous import ALREADY_RUNNING, Endpoint, Launch, endpoint_file, lock_file
from hearth.configs import posix
from hearth.configs.errors import Code, HearthError
from hearth.configs.paths import private_folder
from hearth.configs.textfile import write_atomically
from hearth.supervisor.broker import Broker
from hearth.supervisor.config import Config
from hearth.supervisor.gauges import Gauges
from hearth.supervisor.logs import log_handler
from hearth.supervisor.patrol import Patrol
from hearth.supervisor.peers import router_socket
from hearth.supervisor.table import Row

log = logging.getLogger(__name__)
_LONGEST_SOCKET_PATH = 100  # the kernel's limit is 103 bytes on macOS and 107 on Linux
_QUIET_BEFORE_UPGRADE_SECONDS = 3.0


def supervise(
    launch: Launch, table: Sequence[Row], gauges: Gauges, on_listening: Callable[[], None] = lambda: None
) -> bool:
    """Run until stopped. True if a new supervisor should take over, after an upgrade or a change of transport."""
    config = Config(launch)
    private_folder(launch.home.run)
    lock = posix.take_lock(lock_file(launch.home))
    if lock is None:
        raise HearthError(ALREADY_RUNNING, Code.BUSY)
    endpoint_file(launch.home).unlink(missing_ok=True)
    root = logging.getLogger()
    root.setLevel(logging.INFO)
    root.addHandler(log_handler(config, "supervisor", "%(asctime)s %(levelname)s %(message)s"))
    socket = router_socket()
    with _listening(socket, config) as address:
        endpoint = Endpoint(address, secrets.token_hex(32), os.getpid(), config.tier)
        upgraded = uvloop.run(_serve(socket, config, endpoint, table, gauges, lock, on_listening))
    zmq.Context.instance().term()  # sends the last replies
    # The new code runs in this process and keeps the lock, so that it stays the one that systemd or launchd started.
    os.set_inheritable(lock, upgraded)
    return upgraded


@contextlib.contextmanager
def _listening(socket: zmq.Socket[bytes], config: Config) -> Iterator[str]:
    with contextlib.ExitStack() as cleanup:
        address = "tcp://127.0.0.1:*"
        if config.daemon.transport == "ipc":
            path = config.home.run / "bus"
            if len(os.fsencode(path)) > _LONGEST_SOCKET_PATH:
                path = Path(tempfile.mkdtemp(prefix="hearth-", dir="/tmp"), "bus")
                cleanup.callback(shutil.rmtree, path.parent, ignore_errors=True)
            address = f"ipc://{path}"
        try:
            socket.bind(address)
        except zmq.ZMQError as error:
            raise HearthError(
                f"Cannot listen on {address}: {os.strerror(error.errno or 0)}. "
                "If that file system has no sockets, run `hearth config set daemon.transport tcp`."
            ) from None
        yield socket.getsockopt_string(zmq.LAST_ENDPOINT)


async def _serve(
    socket: zmq.Socket[bytes],
    config: Config,
    endpoint: Endpoint,
    table: Sequence[Row],
    gauges: Gauges,
    lock: int,
    on_listening: Callable[[], None],
) -> bool:
    build = installed_build()
    activity = asyncio.Event()

    def publish_endpoint() -> None:
        current = msgspec.structs.replace(endpoint, tier=config.tier)
        write_atomically(endpoint_file(config.home), msgspec.json.encode(current))

    def on_tier() -> None:
        try:
            publish_endpoint()
        except OSError as error:
            log.warning("Clients cannot be told of the new tier: %s", error)

    broker = Broker(socket, config, endpoint, table, build, gauges, activity.set, on_tier)
    stopping = broker.control.stopping
    for number in posix.STOP_SIGNALS:
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    broker.governor.sense(time.monotonic())
    broker.control.announce_pause()
    publish_endpoint()
    log.info("Hearth %s, pid %d, tier %s", build, os.getpid(), config.tier)
    on_listening()
    for service in broker.services.values():
        broker.start_if_room(service)

    watch = asyncio.create_task(_keep_watch(broker, activity, lock, build))
    watch.add_done_callback(lambda _: stopping.set())
    await stopping.wait()
    upgraded = watch.result() if watch.done() else broker.control.stops_for_upgrade and installed_build() != build
    watch.cancel()
    await _shut_down(broker)
    if os.fstat(lock).st_nlink:
        endpoint_file(config.home).unlink(missing_ok=True)
    return upgraded


async def _keep_watch(broker: Broker, activity: asyncio.Event, lock: int, build: str) -> bool:
    """Patrol until the home is deleted (False), or all is quiet and a new supervisor is due (True)."""
    patrol = Patrol(broker)
    active_at, transport = time.monotonic(), broker.config.daemon.transport
    while os.fstat(lock).st_nlink:
        if broker.is_idle():
            activity.clear()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(activity.wait(), patrol.idle_interval())
        if activity.is_set() or not broker.is_idle():
            active_at = time.monotonic()
            await asyncio.sleep(patrol.BUSY_SECONDS)
        patrol.round()
        if time.monotonic() - active_at < _QUIET_BEFORE_UPGRADE_SECONDS:
            continue
        if broker.config.daemon.transport != transport:
            log.info("The transport was changed; restarting")
            return True
        if broker.control.met_other_build:
            broker.control.met_other_build = False
            if installed_build() != build:
                log.info("Hearth was upgraded; restarting")
                return True
    log.info("The home folder is gone; stopping")
    return False


async def _shut_down(broker: Broker) -> None:
    for call in list(broker.calls.by_id.values()):
        broker.abort(call, HearthError("Hearth was stopped. Try again, which starts it.", Code.DISCONNECTED))
    for service in broker.services.values():
        service.stop()
    while any(service.process for service in broker.services.values()):
        await asyncio.sleep(0.01)
    broker.peers.close()
    log.info("Stopped")
