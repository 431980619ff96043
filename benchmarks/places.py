"""Whether a request's words lead to the place that must change, with no model.

Usage: python -m benchmarks.places [--clones DIR] [--home DIR] [--misses]

The requests are the subjects of real commits that changed a few lines of one function which still exists, in the
projects of the everyday benchmark's tuning half, and the model-written ones of places.toml.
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
from hearth.services.agent.edit.places import Clues, find
from hearth.services.agent.edit.workspace import Workspace
from hearth.services.agent.tools.syntax import symbols_of
from hearth.services.lib.syntax.languages import is_test

_MOST_LINES = 10
_MOST_COMMITS = 25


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
        return [(p, at) for p, text in texts.items() for at, line in enumerate(text.split("\n")) if re.search(pattern, line)]


def from_commits(root: Path) -> list[list[str]]:
    """Each subject, its file, and the first line of the function that it changed."""
    command = ["git", "log", "-600", "--no-merges", "-U0", "--format=%x00%s", "--", "*.py", "*.go", "*.rs"]
    found = []
    for commit in subprocess.check_output(command, cwd=root, text=True, errors="replace").split("\0")[1:]:
        files = [part for part in commit.split("\n+++ b/")[1:] if not is_test(part.partition("\n")[0])]
        if len(files) != 1 or len(re.findall(r"(?m)^[-+] ", files[0])) > _MOST_LINES:
            continue
        path, subject = files[0].partition("\n")[0], commit.partition("\n")[0]
        heads = re.findall(r"(?m)^@@.*@@(.*)", files[0])
        names = {name for head in heads for name in re.findall(r"(?:def|func|fn|class) (\w+)", head) or [""]}
        if len(names) == 1 and (root / path).exists() and len(subject.split()) > 3:
            symbols = symbols_of(path, (root / path).read_text())
            found += [[subject, path, name] for name in names if any(s.name == name for s in symbols)]
    return found[:_MOST_COMMITS]


async def ranks(hearth: Hearth, root: Path, cases: list[list[str]], misses: bool) -> list[int]:
    found = []
    async with hearth.bus(root) as bus:
        for request, path, mark in cases:
            places = await find(Files(root, bus), Clues(request))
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
    results: dict[str, list[int]] = {"commit subjects": [], "written requests": []}
    with tempfile.TemporaryDirectory() as scratch:
        hearth = Hearth(options.home or Path(scratch))
        for name, project in task_sets.load("everyday_tuning")["projects"].items():
            copy = WorkingCopy(name, project)
            copy.reset(options.clones)
            hearth.run("index", copy.path)
            for kind, cases in zip(results, (from_commits(copy.path), written.get(name, [])), strict=True):
                results[kind] += asyncio.run(ranks(hearth, copy.path, cases, options.misses and kind != "commit subjects"))
        hearth.run("down")
    for kind, found in results.items():
        print(f"{kind}: first {found.count(1)}, in the first two {found.count(1) + found.count(2)}, of {len(found)}")


if __name__ == "__main__":
    main()
