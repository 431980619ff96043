"""How often `hearth review` flags the line of a reversed fix, and how often it flags the fix itself.

python -m benchmarks.reviews CLONES FIXES.jsonl [--tests VIRTUALENV] [--model NAME] [--every N]

Each diff is the uncommitted change in a repository with one commit, so the history tells nothing. The test that came
with the fix is never part of the diff. With --tests it is in the tree, and the tests run in that environment, which
needs pytest, pytest-timeout and wcwidth. Without --model only code checks.
"""

import argparse
import json
import os
import shutil
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.harness import Hearth, fresh_hearth
from benchmarks.histories import clone_in, git
from hearth.services.agent.tools.changes import FileChange
from hearth.services.lib.diffs import files_of


def prepare(clone: Path, folder: Path, commit: str, source: str, *, is_reversed: bool) -> None:
    """Files that stay as they are keep their times, so the index reads only the others."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / ".git").exists():
        git(folder, "init", "--quiet")
        objects = git(clone, "rev-parse", "--path-format=absolute", "--git-path", "objects")
        (folder / ".git/objects/info/alternates").write_text(objects)
    before, after = (commit, f"{commit}^") if is_reversed else (f"{commit}^", commit)
    git(folder, "read-tree", "--reset", "-u", commit)
    git(folder, "checkout", before, "--", source)
    git(
        folder,
        "update-ref",
        "HEAD",
        git(folder, "commit-tree", "-m", "Start", git(folder, "write-tree").strip()).strip(),
    )
    git(folder, "restore", "--source", after, "--", source)
    for compiled in list(folder.rglob("__pycache__")):
        shutil.rmtree(compiled)


def checks_that_flag(hearth: Hearth, folder: Path, flags: list[str], *, on_the_line: bool) -> tuple[list[str], str]:
    """A line that is only removed counts as the one after it."""
    (change,) = map(FileChange, files_of(git(folder, "diff")))
    lines = {number for edit in change.edits() for number in (edit.line, *(line.number for line in edit.added))}
    done = hearth.json("-C", folder, "review", *flags)
    found = [
        one for one in done["findings"] if not on_the_line or (one["path"] == change.path and one["line"] in lines)
    ]
    return sorted({one["check"] for one in found}), json.dumps(done)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path)
    parser.add_argument("fixes", type=Path)
    parser.add_argument("--tests", type=Path, metavar="VIRTUALENV")
    parser.add_argument("--model")
    parser.add_argument("--every", type=int, default=1, help="take only every Nth fix")
    arguments = parser.parse_args()
    fixes = [json.loads(line) for line in arguments.fixes.read_text().splitlines()][:: arguments.every]
    flags = [
        "--yes" if arguments.tests else "--no-tests",
        *(["-m", arguments.model] if arguments.model else ["--no-model"]),
    ]
    settings = {"HEARTH_SERVICES_EMBEDDER": "false", "PYTHONPATH": "src:."}
    if tests := arguments.tests:
        settings |= {"VIRTUAL_ENV": str(tests), "PATH": f"{tests}/bin:{os.environ['PATH']}"}
    totals = {"reversed": Counter[str](), "true": Counter[str]()}
    with fresh_hearth(**settings) as hearth, tempfile.TemporaryDirectory() as scratch:
        for fix in fixes:
            clone, folder = clone_in(arguments.clones, fix["repo"]), Path(scratch, fix["repo"])
            for direction, total in totals.items():
                prepare(clone, folder, fix["commit"], fix["source"], is_reversed=direction == "reversed")
                checks, said = checks_that_flag(hearth, folder, flags, on_the_line=direction == "reversed")
                total.update([*checks, "any"] if checks else [])
                print(fix["repo"], fix["commit"], direction, checks, said, flush=True)
    for direction, total in totals.items():
        print(f"{direction}: {total.pop('any', 0)} of {len(fixes)} flagged, by check {dict(total)}")


if __name__ == "__main__":
    main()
