"""Make a folder, write a module, git init, add, commit: eight checks, in five wordings.

Usage: python -m benchmarks.gauntlet [MODEL]. The first wording starts from nothing: no supervisor, no cached prefix.
"""

import sys
import tempfile
from pathlib import Path

from benchmarks import task_sets
from benchmarks.agent_tasks import MODEL, one_turn
from benchmarks.harness import fresh_hearth, print_machine

CHECKS = {
    "folder": "test -d {folder}",
    "module": "test -s {folder}/{module}.py",
    "parses": "python -m ast {folder}/{module}.py",
    "works": 'cd {folder} && python -c "from {module} import *; assert {call} == 5"',
    "repository": "test -d {folder}/.git",
    "tracked": "git -C {folder} ls-files --error-unmatch {module}.py",
    "committed": "git -C {folder} show HEAD:{module}.py | cmp - {folder}/{module}.py",
    "nothing else": '[ "$(ls -A)" = {folder} ] && git -C {folder} status && [ -z "$(git -C {folder} status -s)" ]',
}


def main() -> None:
    print_machine()
    with fresh_hearth(HEARTH_MODEL=(sys.argv[1:] or [MODEL])[0], **task_sets.user_environment()) as hearth:
        for number, wording in enumerate(task_sets.load("gauntlet")["wording"], 1):
            with tempfile.TemporaryDirectory(prefix="hearth-gauntlet-") as folder:
                result = one_turn(hearth, Path(folder), wording["ask"])
                failed = [
                    n for n, check in CHECKS.items() if not task_sets.succeeds(check.format(**wording), Path(folder))
                ]
            tokens = f"{result.read_tokens} tokens read, {result.output_tokens} written"
            print(
                f"{number}: {len(CHECKS) - len(failed)} of {len(CHECKS)} in {result.seconds:.1f} s, {tokens}",
                flush=True,
            )
            if failed:
                print(f"failed: {', '.join(failed)}\n{result.log}")


if __name__ == "__main__":
    main()
