"""Memory and open files of each process over 100,000 searches and 1,000 turns. Linux only.

python -m benchmarks.device.soak [--turns 1000]
"""

import argparse
import asyncio
import random
import re

from benchmarks.device import processes
from benchmarks.harness import Hearth, fresh_hearth, package, print_machine
from hearth.bus.messages.agent import Turn
from hearth.bus.messages.retriever import Search

SEARCHES_PER_TURN = 100
TURNS_PER_CONVERSATION = 5
SAMPLES = 10


def sample(hearth: Hearth) -> dict[str, tuple[int, str]]:
    found = {}
    for process, name in processes.everyone(hearth).items():
        memory = process.memory_info()
        found[name] = (process.pid, f"{(memory.rss - memory.shared) / 2**20:.0f}/{process.num_fds()}")
    return found


async def soak(hearth: Hearth, folder, turns: int) -> list[dict[str, tuple[int, str]]]:
    source = " ".join(path.read_text() for path in sorted(folder.rglob("*.py")))
    words, names = sorted(set(re.findall(r"\b[a-z]{4,12}\b", source))), sorted(set(re.findall(r"def (\w+)", source)))
    chance, samples = random.Random(0), []
    for number in range(turns):
        async with hearth.bus(folder) as bus:  # a new connection each time, as each command makes
            for _ in range(SEARCHES_PER_TURN):
                topic, name = " ".join(chance.sample(words, 3)), chance.choice(names)
                await bus.call(Search(chance.choice([f"how does {topic} work", topic, name, f"what calls {name}"])))
            session = f"s{number // TURNS_PER_CONVERSATION}"
            async for _ in bus.stream(Turn(f"What does {name} do?", session=session, create=True)):
                pass
        if (number + 1) % (turns // SAMPLES) == 0:
            samples.append(sample(hearth))
            print(number + 1, *(f"{name} {figures}" for name, (_, figures) in sorted(samples[-1].items())), flush=True)
    return samples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=1000)
    turns = parser.parse_args().turns
    print_machine()
    folder = package("flask==3.1.3")
    settings = {"HEARTH_INFERENCE_MAX_OUTPUT": "8", "HEARTH_ANSWER_SOURCE_TOKENS": "64"}
    with fresh_hearth(HEARTH_MODEL="smollm2-135m", **settings) as hearth:
        hearth.run("index", folder)
        print("turns, then each process's own MB / open files")
        first, *_, last = asyncio.run(soak(hearth, folder, turns))
    print("replaced on the way:", [name for name in first if first[name][0] != last.get(name, (0,))[0]] or "none")


if __name__ == "__main__":
    main()
