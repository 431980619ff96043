"""Search on Django when all is idle, and while every vector is made again.

python -m benchmarks.device.reembedding
"""

import asyncio
import itertools
import shutil
import statistics
import tempfile
from pathlib import Path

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


async def measure(hearth: Hearth, folder: Path) -> None:
    async def embed() -> int:
        return [update async for update in bus.stream(Index("all", explicit=True))][-1].embedded

    async with hearth.bus(folder) as bus:
        await searches(bus, lambda times: len(times) < len(QUERIES))
        idle = await searches(bus, lambda times: len(times) < 200)
        # A symbol's card holds its path, so moving the package leaves no vector in the cache of any use.
        (folder / "django").rename(folder / "renamed")
        async for _ in bus.stream(Index(explicit=True)):
            pass
        embedding = asyncio.create_task(embed())
        busy = await searches(bus, lambda _: not embedding.done())
    for name, times in (("idle", idle), (f"while {embedding.result()} vectors are made", busy)):
        print(f"{name}: {len(times)} searches, p50 {statistics.median(times):.1f} ms, p95 {percentile(times, 95):.1f}")
    print(f"p95 is {percentile(busy, 95) / percentile(idle, 95):.1f} times the idle figure")


def main() -> None:
    print_machine()
    with tempfile.TemporaryDirectory() as scratch, fresh_hearth() as hearth:
        folder = Path(scratch, "project")
        shutil.copytree(package("django==5.2.7") / "django", folder / "django")
        hearth.run("index", folder)
        asyncio.run(measure(hearth, folder))


if __name__ == "__main__":
    main()
