"""Indexing and query speed on Django, beside semble and ripgrep, and on ten copies of it.

python -m benchmarks.index_speed [--quick] [--tenfold]
"""

import argparse
import asyncio
import contextlib
import random
import shutil
import statistics
import subprocess
import tempfile
import threading
import time
import timeit
from functools import partial
from pathlib import Path

import psutil

from benchmarks import peers
from benchmarks.harness import Hearth, fresh_hearth, package, percentile, print_machine
from hearth.bus.messages.indexer import Index
from hearth.bus.messages.retriever import QueryGraph, Search
from hearth.services.lib.codeindex.routing import route

# Model-written.
QUERIES = """how are database migrations applied
where is the CSRF token validated
password hashing and verification
how does the ORM build a SQL join
render a template with context
url resolver pattern matching
how are uploaded files stored
session expiry handling
send an email with attachments
form field validation errors
cache key generation
how does middleware get loaded
admin changelist filtering
transaction savepoint rollback
timezone conversion of datetimes
QuerySet
get_object_or_404
signal dispatch to receivers
how are static files collected
what happens when a model instance is saved""".splitlines()
SYMBOLS = ("get_object_or_404", "Signal.send", "make_password", "render_to_string", "urls.base.reverse", "salted_hmac")
EDITED = ("db/models/query.py", "utils/functional.py", "core/mail/message.py", "http/request.py", "forms/fields.py")


async def timed(bus, request) -> float:
    began = time.perf_counter()
    await bus.call(request)
    return (time.perf_counter() - began) * 1000


async def query_times(hearth: Hearth, folder: Path) -> tuple[list[float], list[float]]:
    async with hearth.bus(folder) as bus:
        await bus.call(Search("warm up"))
        searches = [await timed(bus, Search(query)) for query in QUERIES]  # each once, as a person asks
        return searches, [await timed(bus, QueryGraph("callers", symbol)) for symbol in SYMBOLS * 10]


async def save_times(hearth: Hearth, folder: Path) -> list[float]:
    """From an editor's atomic save to the new function being found."""
    times = []
    async with hearth.bus(folder) as bus:
        for number, name in enumerate(random.Random(0).choices(EDITED, k=40)):
            path, draft, symbol = folder / name, folder / f"{name}~", f"added_by_save_{number}"
            draft.write_text(f"{path.read_text()}\n\ndef {symbol}():\n    return {number}\n")
            began = time.perf_counter()
            draft.replace(path)
            async for _ in bus.stream(Index()):  # as every command does before it searches
                pass
            assert symbol in (await bus.call(Search(f"{symbol} function", 1))).hits[0].text
            times.append((time.perf_counter() - began) * 1000)
            await asyncio.sleep(0.2)
    return times


def first_search(hearth: Hearth, folder: Path) -> float:
    """Seconds for the first command in a new workspace to show its hits. The workspace is then forgotten."""
    for service in ("indexer", "retriever", "embedder"):
        hearth.run("restart", service)
    began = time.perf_counter()
    assert hearth.json("-C", folder, "search", QUERIES[0])["hits"]
    seconds = time.perf_counter() - began
    hearth.run("index", folder, "--forget")
    return seconds


def index_until(hearth: Hearth, folder: Path, stage: str) -> tuple[float, float]:
    """Seconds for the whole command, and the peak memory in MB of the indexer with its helpers."""
    hearth.run("index", folder, "--forget")
    indexer, peak, done = psutil.Process(hearth.json("restart", "indexer")["pid"]), [0], threading.Event()

    def sample() -> None:
        while not done.wait(0.25):
            with contextlib.suppress(psutil.Error):
                peak.append(sum(process.memory_info().rss for process in (indexer, *indexer.children())))

    threading.Thread(target=sample, daemon=True).start()
    seconds = hearth.timed("index", folder, "--wait", stage)
    done.set()
    return seconds, max(peak) / 2**20


def ripgrep_ms(folder: Path) -> float:
    began = time.perf_counter()
    for symbol in SYMBOLS:
        subprocess.run([peers.ripgrep(), "-nF", symbol, folder], capture_output=True)
    return (time.perf_counter() - began) * 1000 / len(SYMBOLS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only what is compared with semble")
    parser.add_argument("--tenfold", action="store_true")
    arguments = parser.parse_args()
    print_machine()
    django = package("django==5.2.7") / "django"
    with tempfile.TemporaryDirectory() as scratch, fresh_hearth() as hearth:
        folder = shutil.copytree(django, Path(scratch, "one/django"))
        peer = peers.semble(folder, ["warm up", *QUERIES])
        peer_s, peer_ms = peer["index_s"], statistics.median(answer["ms"] for answer in peer["answers"][1:])
        print(f"semble: index {peer_s:.1f} s, query p50 {peer_ms:.1f} ms, peak {peer['peak_mb']:.0f} MB")
        print(f"first search, whole command: {first_search(hearth, folder):.1f} s")
        words, _ = index_until(hearth, folder, "text")
        print(f"words: {words:.1f} s, {words / peer_s:.2f} times semble's")
        once, megabytes = index_until(hearth, folder, "words")
        print(f"words and graph: {once:.1f} s, {once / peer_s:.2f} times semble's, peak {megabytes:.0f} MB", flush=True)
        print(f"vectors complete: {once + hearth.timed('index', folder):.0f} s")
        search, graph = map(statistics.median, asyncio.run(query_times(hearth, folder)))
        print(f"over the bus, p50: search {search:.1f} ms, {search / peer_ms:.2f} times semble's; graph {graph:.1f} ms")
        if arguments.quick:
            return
        routing = max(timeit.timeit(partial(route, query), number=20) * 50 for query in QUERIES)
        print(f"routing, slowest query: {routing:.2f} ms")
        print(f"ripgrep: one literal, whole command {ripgrep_ms(folder):.0f} ms")
        rescan = statistics.median(hearth.timed("index", folder) for _ in range(5))
        print(f"rescan with no change, whole command: {rescan:.2f} s")
        commands = [hearth.timed("-C", folder, "search", query) * 1000 for query in QUERIES]
        print(f"whole search command, p50: {statistics.median(commands):.0f} ms")
        copy = hearth.json("index", shutil.copytree(django, Path(scratch, "two/django")))
        print(f"second copy: {copy['embedded']} new embeddings, {copy['seconds']:.1f} s")
        print(f"save to searchable, p95: {percentile(asyncio.run(save_times(hearth, folder)), 95):.0f} ms", flush=True)
        if arguments.tenfold:
            hearth.run("index", folder, "--forget")
            hearth.run("index", Path(scratch, "two/django"), "--forget")
            for number in range(10):
                shutil.copytree(django, Path(scratch, f"ten/copy{number}/django"))
            tenfold, megabytes = index_until(hearth, Path(scratch, "ten"), "words")
            print(
                f"ten copies: words and graph {tenfold:.0f} s ({tenfold / once:.1f} times), peak {megabytes:.0f} MB",
                flush=True,
            )
            hearth.run("index", Path(scratch, "ten"))
            searches, _ = asyncio.run(query_times(hearth, Path(scratch, "ten")))
            print(f"ten copies: search p95 {percentile(searches, 95):.0f} ms")


if __name__ == "__main__":
    main()
