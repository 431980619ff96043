"""Whether a request gets the skill or tool that it calls for, and none when it calls for none.

python -m benchmarks.skill_matching [--set tuning|tuning_more|held_out] [--words-only]
"""

import argparse
import asyncio
import tomllib
from pathlib import Path
from typing import Any

from benchmarks.harness import Hearth, fresh_hearth
from hearth.services.agent.extensions.matching import Candidate, match


async def measure(hearth: Hearth, cases: dict[str, Any], embedder: str) -> None:
    candidates = [Candidate(name, texts[0]) for name, texts in cases["entries"].items()]
    wanted = {name: texts[1:] for name, texts in cases["entries"].items()}
    async with hearth.bus(Path.cwd()) as bus:
        for title, groups in (("called for", wanted), ("called for none", {None: cases["none"]})):
            right = 0
            for name, requests in groups.items():
                for request in requests:
                    best = next(iter(await match(bus, embedder, request, candidates)), None)
                    got = best and candidates[best[1]].name
                    right += got == name
                    if got != name:
                        print(f"wrong: {request!r} got {got}")
            print(f"{title}: {right} of {sum(map(len, groups.values()))}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", default="held_out")
    parser.add_argument("--words-only", action="store_true")
    arguments = parser.parse_args()
    cases = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())[arguments.set]
    with fresh_hearth() as hearth:
        asyncio.run(measure(hearth, cases, "" if arguments.words_only else "minilm"))


if __name__ == "__main__":
    main()
