"""Recall's round trip over the bus, and the service's size, at 10,000 and 100,000 records.

python -m benchmarks.memory_speed FOLDER [--records N...]

The records are FOLDER's conversations over and over, each copy in conversations and years of its own. So every word
is as frequent as in real talk. A copy's vectors are the real ones with noise, since embedding them all takes long.
"""

import argparse
import asyncio
import itertools
import json
import time
from pathlib import Path

import numpy as np
import psutil

from benchmarks.harness import CACHE, Hearth, fresh_hearth, percentile, print_machine
from benchmarks.memory_recall import CachedEncoder, questions_of
from hearth.bus.messages.memory import Recall
from hearth.configs.paths import find_home
from hearth.services.memory.state import transfer
from hearth.services.memory.state.store import Store

QUERIES = 200
NOISE = 12  # of 127, which leaves a copy at a cosine of about 0.95


def fill(path: Path, files: list[Path], count: int) -> None:
    turns = [(file.name, json.loads(line)) for file in files for line in file.read_text().splitlines()]
    lines = []
    for number, (name, turn) in zip(range(count), itertools.cycle(turns)):
        copy = number // len(turns)
        when = f"{int(turn['time'][:4]) - copy}{turn['time'][4:]}"
        lines.append(json.dumps(turn | {"id": number, "session": f"{copy} {name} {turn['session']}", "time": when}))
    store, embed, random = Store(path, str(CACHE)), CachedEncoder(), np.random.default_rng(0)
    store.file.rows("pragma synchronous = off")
    store.use_embedding("minilm")
    transfer.load(store, "\n".join(lines), "copies", transfer.Defaults())
    while store.behind("read"):
        store.read_some()
    real = dict(zip(texts := [turn["text"] for _, turn in turns], embed(texts), strict=True))
    while wanted := store.wanted():
        # A fact's vector is only compared, so for timing any will do.
        exact = np.array([np.frombuffer(real.get(one.text) or real[texts[0]], np.int8) for one in wanted])
        noisy = np.clip(exact + random.normal(0, NOISE, exact.shape), -127, 127).astype(np.int8)
        store.place(wanted, [row.tobytes() for row in noisy])
    store.file.close()


async def times(hearth: Hearth, questions: list[str]) -> list[float]:
    found = []
    async with hearth.bus(Path.home()) as bus:
        for question in questions:
            began = time.perf_counter()
            recalled = await bus.call(Recall(question))
            found.append((time.perf_counter() - began) * 1000)
            if len(recalled.hits) < 10 or recalled.notices:
                raise RuntimeError(f"recall was not whole: {recalled.notices}")
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--records", type=int, nargs="*", default=[10_000, 100_000])
    arguments = parser.parse_args()
    files = sorted(arguments.folder.glob("*.turns.jsonl"))
    questions = [one["question"] for file in files for one in questions_of(file)]
    print_machine()
    for count in arguments.records:
        with fresh_hearth() as hearth:
            path = Path(find_home(hearth.environment).data, "memory.db")
            fill(path, files, count)
            first, *rest = asyncio.run(times(hearth, questions[:: max(1, len(questions) // QUERIES)]))
            (service,) = (one for one in hearth.json("status")["services"] if one["name"] == "memory")
            cpu = sum(psutil.Process(service["pid"]).cpu_times()[:2])
            print(
                f"{count:7,} records: p50 {percentile(rest, 50):.1f} ms, p95 {percentile(rest, 95):.1f} ms, "
                f"{service['rss_mb']} MB resident, {path.stat().st_size >> 20} MB on disk, "
                f"first recall {first / 1000:.1f} s, {cpu:.1f} s of CPU for the start and {len(rest) + 1} recalls",
                flush=True,
            )


if __name__ == "__main__":
    main()
