"""A worker that misbehaves on request, and a supervisor that runs three of them and one that cannot start."""

import asyncio
import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import ClassVar

import msgspec

from hearth.bus.contract import Confirm, Event, Request, Stream
from hearth.bus.messages.supervisor import Reserve

HOARD = []


class Do(Request[str], frozen=True):
    service: ClassVar[str] = "faulty"
    action: str
    argument: str = ""


class Retryable(Request[str], frozen=True):
    service: ClassVar[str] = "faulty"
    idempotent: ClassVar[bool] = True
    action: str
    argument: str = ""


class Helper(Request[str], frozen=True):
    service: ClassVar[str] = "helper"
    action: str
    argument: str = ""


class Spare(Request[str], frozen=True):
    service: ClassVar[str] = "spare"
    action: str
    argument: str = ""


class Broken(Request[str], frozen=True):
    service: ClassVar[str] = "broken"


class Count(Stream[int], frozen=True):
    service: ClassVar[str] = "faulty"
    idempotent: ClassVar[bool] = True
    to: int
    pause: float = 0.0
    then_die: bool = False


class Rang(Event, frozen=True):
    times: int


async def act(request, call):
    marker = Path(request.argument)
    match request.action:
        case "echo":
            return request.argument
        case "context":
            return call.context.workspace
        case "identity":
            return call.bus.connection._channel.socket.identity.decode()
        case "huge":
            return "x" * 17 * 2**20
        case "bug":
            raise KeyError("oops")
        case "die":
            os.kill(os.getpid(), signal.SIGKILL)
        case "die once" if not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        case "hang":
            marker.write_text("started")
            try:
                await asyncio.sleep(600)
            finally:
                marker.write_text("cancelled")
        case "hang in native code":
            marker.write_text("started")
            await call.in_thread(ThreadPoolExecutor(1), lambda: time.sleep(600))
        case "slowly":
            for _ in range(int(float(request.argument) * 10)):
                await asyncio.sleep(0.1)
                call.progress()
        case "ask":
            return str(await call.ask(Confirm(request.argument)))
        case "grow":
            HOARD.append(b"x" * int(request.argument) * 2**20)
        case "grow and hang":
            HOARD.append(b"x" * int(request.argument) * 2**20)
            await asyncio.sleep(600)
        case "reserve":
            await call.bus.call(Reserve(int(request.argument)))
        case "ring":
            call.bus.publish(Rang(3))
        case "print":
            print(request.argument)
        case action if action.startswith("helper "):
            return await call.bus.call(Helper(action.removeprefix("helper "), request.argument))
    return str(os.getpid())


async def count(request, _call):
    for number in range(request.to):
        yield number
        await asyncio.sleep(request.pause)
    if request.then_die:
        os.kill(os.getpid(), signal.SIGKILL)


async def linger_on_stop():
    try:
        await asyncio.Future()
    finally:
        time.sleep(float(os.environ.get("LINGER", 0)))


def serve():
    from hearth.bus.worker import Worker

    worker = Worker(os.environ["SERVICE"])
    for kind in (Do, Retryable, Helper, Spare):
        worker.handle(kind, act)
    worker.handle_stream(Count, count)
    worker.run(linger_on_stop)


def supervise():
    from hearth.bus.rendezvous import Launch
    from hearth.supervisor import daemon
    from hearth.supervisor.table import TABLE, Row
    from tests.support.gauges import gauges_from

    traits = {"faulty": {"foreground": True, "turn": "faulty.Do"}, "helper": {"settings": ("model",)}, "spare": {}}
    rows = [Row(name, "tests.support.faulty", environment={"SERVICE": name}, **traits[name]) for name in traits]
    launch = msgspec.json.decode(sys.argv[1], type=Launch)
    table = TABLE if sys.argv[2] == "real" else [*rows, Row("broken", "no_such_module")]
    daemon.supervise(launch, table, gauges_from(launch.home))


if __name__ == "__main__":
    serve() if "SERVICE" in os.environ else supervise()
