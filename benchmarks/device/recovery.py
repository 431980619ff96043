"""From `kill -9` to the reply to a real request, for each worker that loads no large model.

python -m benchmarks.device.recovery [--rounds 20]
"""

import argparse
import asyncio
import os
import signal
import statistics
import time

from benchmarks.harness import Hearth, fresh_hearth, package, percentile, print_machine
from hearth.bus.contract import Stream
from hearth.bus.messages.agent import ListSessions
from hearth.bus.messages.embedder import Embed
from hearth.bus.messages.indexer import Index
from hearth.bus.messages.inference import DescribeModel
from hearth.bus.messages.memory import Recall
from hearth.bus.messages.retriever import Search
from hearth.bus.messages.supervisor import GetStatus

REQUESTS = (
    Index(),
    Embed(["a query"], query=True),
    Search("how is the session saved"),
    Recall("when do we deploy"),
    ListSessions(),
    DescribeModel(),
)


async def serve(bus, request) -> None:
    if isinstance(request, Stream):
        async for _ in bus.stream(request):
            pass
    else:
        await bus.call(request)


async def measure(hearth: Hearth, folder, rounds: int) -> None:
    async with hearth.bus(folder) as bus:
        for request in REQUESTS:
            await serve(bus, request)
            times = []
            for _ in range(rounds):
                await asyncio.sleep(0.3)
                pid = next(s.pid for s in (await bus.call(GetStatus())).services if s.name == request.service)
                began = time.perf_counter()
                os.kill(pid, signal.SIGKILL)
                await serve(bus, request)
                times.append(time.perf_counter() - began)
            print(f"{request.service}: p50 {statistics.median(times):.2f} s, p95 {percentile(times, 95):.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20)
    rounds = parser.parse_args().rounds
    print_machine()
    folder = package("flask==3.1.3")
    # Each death counts as a first one: a worker that keeps dying is meant to wait longer.
    with fresh_hearth(HEARTH_MODEL="smollm2-135m", HEARTH_DAEMON_RESTART_WINDOW_SECONDS="0.2") as hearth:
        hearth.run("index", folder)
        hearth.run("-C", folder, "memory", "add", "We deploy on Fridays.")
        asyncio.run(measure(hearth, folder, rounds))


if __name__ == "__main__":
    main()
