"""Whether a request's words lead to the place that must change, with no model.

Usage: python -m benchmarks.places [--clones DIR] [--home DIR] [--misses]

The requests, in places.toml, are model-written, about the projects of the everyday benchmark's tuning half.
"""

import argparse
import asyncio
import re
import subprocess
import tempfile
import tomllib
from pathlib import Path
from types import SimpleNamespace

from benchmarks import task_sets
from benchmarks.harness import CACHE, Hearth
from benchmarks.working_copy import WorkingCopy
from hearth.services.agent.edit.places import Clues, rank
from hearth.services.agent.edit.workspace import Workspace


class Files(Workspace):
    """Reads the files itself, since no turn is running."""

    def __init__(self, root: Path, bus: object) -> None:
        self.root, self.here, self.folders, self.known = root, "", [], {}
        self.turn = SimpleNamespace(call=SimpleNamespace(bus=bus))
        self.files = subprocess.check_output(["git", "ls-files"], cwd=root, text=True).splitlines()

    async def text(self, path: str) -> str:
        return (self.root / path).read_text(errors="replace")

    async def grep(self, pattern: str) -> list[tuple[str, int]]:
        texts = {path: await self.text(path) for path in self.files}
        return [
            (p, at) for p, text in texts.items() for at, line in enumerate(text.split("\n")) if re.search(pattern, line)
        ]


async def ranks(hearth: Hearth, root: Path, cases: list[list[str]], misses: bool) -> list[int]:
    found = []
    async with hearth.bus(root) as bus:
        for request, path, mark in cases:
            places = (await rank(Files(root, bus), Clues(request))).places()
            shown = ["\n".join(p.text.split("\n")[p.region.start : p.region.end]) for p in places]
            right = [
                place.path == path and (mark in code or mark in place.key[1].split("."))
                for place, code in zip(places, shown, strict=True)
            ]
            found.append(right.index(True) + 1 if any(right) else 0)
            if misses and found[-1] != 1:
                print(f"  {found[-1]} {request[:80]} [{mark}]", *(f"| {p} {p.score:.1f}" for p in places[:2]))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clones", type=Path, default=CACHE / "clones")
    parser.add_argument("--home", type=Path)
    parser.add_argument("--misses", action="store_true")
    options = parser.parse_args()
    written = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
    found: list[int] = []
    with tempfile.TemporaryDirectory() as scratch:
        hearth = Hearth(options.home or Path(scratch))
        for name, project in task_sets.load("everyday_tuning")["projects"].items():
            if name not in written:
                continue
            copy = WorkingCopy(name, project)
            copy.reset(options.clones)
            hearth.run("index", copy.path)
            found += asyncio.run(ranks(hearth, copy.path, written.get(name, []), options.misses))
        hearth.run("down")
    print(f"first {found.count(1)}, in the first two {found.count(1) + found.count(2)}, of {len(found)}")


if __name__ == "__main__":
    main()
