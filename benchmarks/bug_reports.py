"""SWE-bench Lite (Jimenez et al.): how often a search for a bug report has the fixed file among its first five files.

python -m benchmarks.bug_reports CASES.json RELEASES [--half tuning|unseen] [--home FOLDER] [--no-vectors | --fit]

CASES.json is the set with `repo`, `problem_statement` and `golden_patch`. RELEASES has unpacked source releases, each
in a folder NAME-VERSION. A case is searched in the latest release that still has the lines that its fix changes, tests
and docs included. Cases of other projects are left out. The halves are the even and the odd issue numbers.
--fit prints the weights of services/retriever/reports/ranking.py, from the tuning half.
"""

import argparse
import asyncio
import json
import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from packaging.version import Version

from benchmarks.harness import Hearth, print_machine
from hearth.bus.messages.retriever import Search
from hearth.configs.paths import find_models
from hearth.services.embedder.model import Encoder
from hearth.services.lib.codeindex import schema
from hearth.services.lib.models.catalog import embedding_model
from hearth.services.retriever.reports import ranking
from hearth.services.retriever.reports.postings import Postings

HALVES = ("tuning", "unseen")
SHRINKAGE = 2.0


class Case(NamedTuple):
    name: str
    project: str
    report: str
    fixed: str  # the file's path
    tree: Path


def _sides(patch: str) -> list[tuple[list[str], list[str]]]:
    """The lines of each hunk, before and after."""
    hunks = [hunk.split("\n")[1:] for hunk in patch.split("\n@@")[1:]]
    return [tuple([line[1:] for line in hunk if line[:1] in (" ", sign)] for sign in "-+") for hunk in hunks]


def _fit(patch: str, file: Path) -> tuple[bool, bool, float]:
    """Whether the file is there, whether it lacks the fix, and the share that it has of the lines before the fix."""
    if not file.is_file():
        return False, False, 0
    text = file.read_text(errors="replace")
    sides, lines = _sides(patch), set(text.split("\n"))
    before = [line for old, _ in sides for line in old if line.strip()]
    is_unfixed = any("\n".join(new) not in text for _, new in sides)
    is_whole = all("\n".join(old) in text for old, _ in sides)
    return True, is_unfixed, is_whole + sum(line in lines for line in before) / max(len(before), 1)


def load(cases: Path, releases: Path, half: str | None) -> list[Case]:
    found = []
    for case in json.loads(cases.read_text()):
        project, patch = case["repo"].partition("/")[2], case["golden_patch"]
        trees = sorted(releases.glob(f"{project}-*"), key=lambda tree: Version(tree.name.rpartition("-")[2]))
        if trees and half in (None, HALVES[int(case["instance_id"].rpartition("-")[2]) % 2]):
            fixed = patch.split()[2].removeprefix("a/")
            tree = max(reversed(trees), key=lambda tree: _fit(patch, tree / fixed))
            found.append(Case(case["instance_id"], project, case["problem_statement"], fixed, tree))
    return found


async def rank_of(hearth: Hearth, case: Case) -> tuple[int | None, float]:
    async with hearth.bus(case.tree) as bus:
        began = time.perf_counter()
        result = await bus.call(Search(case.report, 10))
    paths = list(dict.fromkeys(hit.path for hit in result.hits))
    return paths.index(case.fixed) + 1 if case.fixed in paths else None, time.perf_counter() - began


def examples_in(hearth: Hearth, cases: list[Case]) -> list[tuple[np.ndarray, int]]:
    """Of each case whose fixed file is a candidate: the signals of the source files among those, and its place."""
    index = schema.open_index(schema.index_folder(hearth.home, str(cases[0].tree)), read_only=True)
    model = embedding_model("minilm")
    postings, encoder, examples = Postings(index), Encoder(model, model.location(find_models())), []
    for case in cases:
        found = ranking.shortlist(index, postings, case.report, None, 100)
        vectors = [encoder.encode([text], query=True)[0] for text in found.texts]
        code = [one for one in ranking.with_meaning(found, vectors) if one.hits[0].role == "code"]
        if case.fixed in (paths := [one.hits[0].path for one in code]):
            signals = [[one.signals.get(name, 0) for name in ranking.WEIGHTS] for one in code]
            examples.append((np.array(signals), paths.index(case.fixed)))
    return examples


def fit(examples: list[tuple[np.ndarray, int]]) -> dict[str, float]:
    """The weights under which a softmax over the files best predicts the fixed one, by gradient descent."""
    weights = np.zeros(len(ranking.WEIGHTS))
    for _ in range(2000):
        slope = 2 * SHRINKAGE * weights
        for signals, fixed in examples:
            odds = np.exp(signals @ weights)
            slope += odds / odds.sum() @ signals - signals[fixed]
        weights = np.maximum(0, weights - 0.3 * slope / len(examples))
    return dict(zip(ranking.WEIGHTS, weights.round(2).tolist(), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", type=Path)
    parser.add_argument("releases", type=Path)
    parser.add_argument("--half", choices=HALVES)
    parser.add_argument("--home", type=Path, help="keep the indexes here, for the next run")
    parser.add_argument("--no-vectors", action="store_true")
    parser.add_argument("--fit", action="store_true")
    arguments = parser.parse_args()
    print_machine()
    ranks, seconds, examples = defaultdict(list), [], []
    with tempfile.TemporaryDirectory(prefix="hearth-bench-") as scratch:
        settings = {"HEARTH_SERVICES_EMBEDDER": "false"} if arguments.no_vectors or arguments.fit else {}
        hearth = Hearth(arguments.home or Path(scratch), **settings)
        cases = load(arguments.cases, arguments.releases, "tuning" if arguments.fit else arguments.half)
        try:
            for tree in sorted({case.tree for case in cases}):
                hearth.run("index", tree, "--wait", "words")
                if arguments.fit:
                    examples += examples_in(hearth, [case for case in cases if case.tree == tree])
                    continue
                for case in (case for case in cases if case.tree == tree):
                    rank, took = asyncio.run(rank_of(hearth, case))
                    ranks[case.project].append(rank)
                    seconds.append(took)
                    print(case.name, tree.name, rank, flush=True)
        finally:
            hearth.run("down")
    if arguments.fit:
        print(fit(examples))
        return
    for project, found in [*ranks.items(), ("all", [rank for some in ranks.values() for rank in some])]:
        first, five = (sum(rank is not None and rank <= most for rank in found) for most in (1, 5))
        print(f"{project}: of {len(found)}, first {first}, among five {five} ({five / len(found):.0%})")
    print(f"a search, median: {statistics.median(seconds) * 1000:.0f} ms")


if __name__ == "__main__":
    main()
