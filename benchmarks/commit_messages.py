"""What `hearth commit --print` writes for real commits, staged again on their parents.

python -m benchmarks.commit_messages CLONES [--set NAME] [--model NAME] [--each N]

It prints a JSON line for each, to be labelled against `git show`: does it name what changed, and nothing that did not?
"""

import argparse
import json
import random
import tempfile
from pathlib import Path

from benchmarks.harness import fresh_hearth
from benchmarks.histories import clone_in, commits_of, git, working_copy

# The first was tuned on. The others were each run once as unseen, and their failures were then mended.
SETS = {
    "tuning": "pallets/click dbader/schedule jshttp/cookie joho/godotenv withoutboats/heck",
    "second": "tkem/cachetools dustin/go-humanize vercel/ms chronotope/humantime spf13/cobra pillarjs/path-to-regexp",
    "third": """more-itertools/more-itertools andialbrecht/sqlparse hashicorp/go-version jshttp/basic-auth
        rapidfuzz/strsim-rs mdn/todo-react""",
    "unseen": """google/uuid astanin/python-tabulate mattn/go-shellwords jshttp/range-parser RazrFalcon/pico-args
        skorokithakis/shortuuid""",
}
LATEST, MOST_LINES, MOST_FILES = 100, 300, 10


def chosen(clone: Path, count: int) -> list[tuple[str, str]]:
    fitting = [
        (name, subject)
        for name, subject, sizes in commits_of(clone, LATEST)
        if sum(sizes.values()) <= MOST_LINES and len(sizes) <= MOST_FILES
    ]
    random.Random(0).shuffle(fitting)
    return fitting[:count]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path)
    parser.add_argument("--set", choices=SETS, default="unseen")
    parser.add_argument("--model", default="smollm2-1.7b")
    parser.add_argument("--each", type=int, default=5, help="commits of each project")
    arguments = parser.parse_args()
    with fresh_hearth(HEARTH_MODEL=arguments.model) as hearth, tempfile.TemporaryDirectory() as scratch:
        for project in SETS[arguments.set].split():
            clone = clone_in(arguments.clones, project)
            folder = working_copy(clone, Path(scratch, project))
            for name, subject in chosen(clone, arguments.each):
                git(folder, "checkout", "--quiet", "--force", "--detach", name)
                git(folder, "reset", "--soft", f"{name}^")
                written = hearth.json("-C", folder, "commit", "--print")
                print(json.dumps({"project": project, "commit": name, "real": subject, **written}), flush=True)


if __name__ == "__main__":
    main()
