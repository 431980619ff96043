"""Search on Django when all is idle, and while every vector is made again.

python -m benchmarks.device.reembedding
"""

import asyncio
import contextlib
import itertools
import shutil
import statistics
import tempfile
from pathlib import Path

import apsw

from benchmarks.harness import Hearth, fresh_hearth, package, percentile, print_machine
from benchmarks.index_speed import QUERIES, timed
from hearth.bus.messages.indexer import Index
from hearth.bus.messages.retriever import Search

_NUMBERS = itertools.count()


async def searches(bus, go_on) -> list[float]:
    times: list[float] = []
    for query in itertools.cycle(QUERIES):
        if not go_on(times):
            break
        times.append(await timed(bus, Search(f"{query} {next(_NUMBERS)}")))  # no query's vector is in a cache
        await asyncio.sleep(0.05)
    return times


async def when_idle(hearth: Hearth, folder: Path) -> list[float]:
    async with hearth.bus(folder) as bus:
        await searches(bus, lambda times: len(times) < len(QUERIES))
        return await searches(bus, lambda times: len(times) < 200)


def outdate_every_vector(hearth: Hearth) -> None:
    """The old ones stay until they are replaced, so a search has as many to scan as before."""
    hearth.run("down")
    for path in hearth.home.indexes.glob("cache-*"):
        path.unlink()
    (vectors,) = hearth.home.indexes.glob("*/vectors-*.db")
    with contextlib.closing(apsw.Connection(str(vectors))) as database:
        database.execute("update vectors set card = 0; delete from embedded")


async def when_embedding(hearth: Hearth, folder: Path) -> tuple[list[float], int]:
    async def embed() -> int:
        return [update async for update in bus.stream(Index("all"))][-1].embedded

    async with hearth.bus(folder) as bus:
        embedding = asyncio.create_task(embed())
        await bus.call(Search("start the services"))
        return await searches(bus, lambda _: not embedding.done()), embedding.result()


def main() -> None:
    print_machine()
    with tempfile.TemporaryDirectory() as scratch, fresh_hearth() as hearth:
        folder = shutil.copytree(package("django==5.2.7") / "django", Path(scratch, "django"))
        first = hearth.json("index", folder)["embedded"]
        idle = asyncio.run(when_idle(hearth, folder))
        outdate_every_vector(hearth)
        busy, again = asyncio.run(when_embedding(hearth, folder))
    for name, times in (("idle", idle), (f"while {again} of {first} vectors are made again", busy)):
        print(f"{name}: {len(times)} searches, p50 {statistics.median(times):.1f} ms, p95 {percentile(times, 95):.1f}")
    print(f"p95 is {percentile(busy, 95) / percentile(idle, 95):.1f} times the idle figure")


if __name__ == "__main__":
    main()
