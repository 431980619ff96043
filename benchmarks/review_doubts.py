"""How the doubts of a review fare on other projects' history, with no model, tests or supervisor.

python -m benchmarks.review_doubts CLONES [--show KIND]

A small fix changes at most four lines of one source file, and has "fix" in its subject. Only that file is shown, as it
was committed and reversed. Any other commit that changes code is shown whole, and a doubt about it is a false alarm.
"""

import argparse
import re
from collections import Counter
from pathlib import Path

from benchmarks.histories import clone_in, commits_of, git
from hearth.services.agent.review.small_edits import doubts_about
from hearth.services.agent.tools.changes import FileChange
from hearth.services.lib.codeindex.schema import Role
from hearth.services.lib.diffs import files_of
from hearth.services.lib.files.admission import role_of
from hearth.services.lib.syntax.languages import language_of

PROJECTS = """dbader/schedule skorokithakis/shortuuid jshttp/cookie jshttp/range-parser jshttp/content-type
visionmedia/bytes.js joho/godotenv google/uuid hashicorp/go-version mattn/go-shellwords withoutboats/heck
rapidfuzz/strsim-rs spf13/cobra tkem/cachetools pillarjs/path-to-regexp""".split()
LATEST, ORDINARY = 600, 15


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path)
    parser.add_argument("--show", nargs="*", default=[], choices=("reversed", "true", "ordinary"))
    arguments = parser.parse_args()
    shown, flagged = Counter[str](), Counter[str]()
    for project in PROJECTS:
        clone, ordinary = clone_in(arguments.clones, project), 0
        for name, subject, sizes in commits_of(clone, LATEST):
            code = [path for path in sizes if role_of(path, language_of(path, "")) is Role.CODE]
            if len(code) == 1 and sizes[code[0]] <= 4 and re.search(r"(?i)\bfix", subject):
                cases = {"reversed": [name, f"{name}^", "--", *code], "true": [f"{name}^", name, "--", *code]}
            elif code and (ordinary := ordinary + 1) <= ORDINARY:
                cases = {"ordinary": [f"{name}^", name]}
            else:
                continue
            for kind, words in cases.items():
                doubts = doubts_about([FileChange(file) for file in files_of(git(clone, "diff", *words))])
                shown[kind] += 1
                flagged[kind] += bool(doubts)
                if kind in arguments.show and doubts:
                    print(kind, project, name, subject[:60], *(f"\n    {doubt}" for doubt in doubts[:3]))
    for kind, count in shown.items():
        print(f"{kind}: {flagged[kind]} of {count} flagged")


if __name__ == "__main__":
    main()
