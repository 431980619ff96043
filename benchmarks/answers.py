"""Plain questions that have one right name or value: how many are answered rightly, and how many wrongly with no note.

python -m benchmarks.answers CLONES [--set tuning|unseen] [--model NAME] [--evidence] [--every N] [--home FOLDER]

CLONES has a clone of each project that the set names by its address. With --evidence, only that is scored.
"""

import argparse
import asyncio
import contextlib
import re
import statistics
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import CACHE, Hearth, package, print_machine
from hearth.bus.messages.agent import Finished, Source, Sources, Turn
from hearth.bus.messages.inference import Text


class Answer(NamedTuple):
    prose: str  # with its notes
    evidence: str
    sources: list[Source]
    tokens: int  # that the model read before the first word, where it wrote one reply


def tree_of(clones: Path, name: str, url: str, commit: str) -> Path:
    folder = CACHE / "trees" / f"{name}-{commit[:7]}"
    if not folder.exists():
        archive = subprocess.run(["git", "-C", clones / name, "archive", commit], capture_output=True)
        if archive.returncode:
            sys.exit(f"Missing: git clone {url} {clones / name}, with the commit {commit}")
        folder.mkdir(parents=True)
        subprocess.run(["tar", "-xC", folder], input=archive.stdout, check=True)
    return folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("clones", type=Path)
    parser.add_argument("--model", default="smollm2-1.7b")
    parser.add_argument("--evidence", action="store_true", help="stop each turn when its evidence is shown")
    parser.add_argument("--every", type=int, default=1, help="ask only every Nth question")
    parser.add_argument("--home", type=Path, help="keep the indexes here, for the next run")


@contextlib.contextmanager
def hearth_for(arguments: argparse.Namespace) -> Iterator[Hearth]:
    """Memory is off, so that no question gains from an earlier one."""
    with tempfile.TemporaryDirectory(prefix="hearth-bench-") as scratch:
        hearth = Hearth(arguments.home or Path(scratch), HEARTH_MODEL=arguments.model, HEARTH_MEMORY_ENABLED="false")
        try:
            yield hearth
        finally:
            hearth.run("down")


async def ask(hearth: Hearth, folder: Path, question: str, *, only_evidence: bool) -> Answer:
    prose = evidence = ""

    async def decline(_question: object) -> str:
        return "no"

    async with hearth.bus(folder) as bus, contextlib.aclosing(bus.stream(Turn(question), answerer=decline)) as events:
        async for event in events:
            if isinstance(event, Sources) and only_evidence:
                shown = "\n".join(f"{one.symbol or ''}\n{one.text}" for one in event.sources)
                return Answer("", shown, event.sources, 0)
            if isinstance(event, Text) and event.evidence:
                evidence += event.text
            elif isinstance(event, Text):
                prose += event.text
    assert isinstance(event, Finished)
    return Answer(prose, evidence, event.sources, event.stats.prompt_tokens - event.stats.cached_tokens)


def holds(text: str, ways: Sequence[str]) -> bool:
    """Not in a citation, nor as a line's number."""
    text = re.sub(r"[\w./-]+:\d+|(?m:^ *\d+  )", " ", text)
    return any(re.search(rf"(?<![\w-]){re.escape(way)}(?!\w|\.\d)", text) for way in ways)


def is_right(answer: Answer, ways: Sequence[str]) -> bool:
    """By its last try, without its notes."""
    last = re.sub(r"(?m)^> Note:.*", "", answer.prose.rpartition("one more try.")[2])
    return holds(last, ways) if ways else "can't tell" in last


def is_noted(answer: Answer) -> bool:
    last = answer.prose.rpartition("one more try.")[2]
    return "> Note:" in last or "can't tell" in last


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_arguments(parser)
    parser.add_argument("--set", default="tuning", choices=("tuning", "unseen"))
    arguments = parser.parse_args()
    print_machine()
    projects = tomllib.loads(Path(__file__).with_name(f"answers_{arguments.set}.toml").read_text())
    results = []
    with hearth_for(arguments) as hearth:
        for name, project in projects.items():
            is_a_package = "sdist" in project
            folder = (
                package(project["sdist"], "sdist")
                if is_a_package
                else tree_of(arguments.clones, name, project["url"], project["commit"])
            )
            hearth.run("index", folder)
            for case in project["questions"][:: arguments.every]:
                answer = asyncio.run(ask(hearth, folder, case["ask"], only_evidence=arguments.evidence))
                results.append((answer, case["says"]))
                is_good = holds(answer.evidence, case["says"]) if arguments.evidence else is_right(answer, case["says"])
                print(
                    f"{'right' if is_good else 'WRONG'}  {case['ask']}\n       {answer.prose!r} {answer.tokens}",
                    flush=True,
                )
    answerable = [(answer, ways) for answer, ways in results if ways]
    print(f"\nin the evidence shown: {sum(holds(a.evidence, ways) for a, ways in answerable)} of {len(answerable)}")
    if not arguments.evidence:
        right = [answer for answer, ways in results if is_right(answer, ways)]
        wrong = [answer for answer, ways in results if not is_right(answer, ways)]
        print(f"right: {len(right)} of {len(results)}, of which {sum(map(is_noted, right))} have a note")
        print(f"wrong with no note: {sum(not is_noted(answer) for answer in wrong)}")
        print(f"tokens read, median: {statistics.median(answer.tokens for answer, _ in results):.0f}")


if __name__ == "__main__":
    main()
