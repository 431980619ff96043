"""What memory saves on the second of two like tasks in one workspace.

python -m benchmarks.memory_tasks [--model NAME] [--clones DIR] [--only NAME,...]

After the first task, the second runs twice from the same files, each in a new conversation: with memory off, then on.
Tokens are all that the model was sent and wrote, cached or not, so the order of the two does not matter.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks import task_sets, working_copy
from benchmarks.harness import CACHE, Hearth, fresh_hearth, print_machine
from benchmarks.working_copy import WorkingCopy

SECONDS = 300


class Result(NamedTuple):
    passes: int
    tokens: int
    steps: int


def attempt(hearth: Hearth, copy: WorkingCopy, case: dict, which: str, clones: Path, *, memory: bool) -> Result:
    copy.reset(clones)
    copy.must(case.get("before", ""))
    hearth.run("index", copy.path, "--wait", "words")
    command = ["timeout", "-sINT", str(SECONDS), *hearth.command("-C", copy.path, "-p", case[which], "--yes", "--json")]
    environment = hearth.environment | {"HEARTH_MEMORY_ENABLED": str(memory).lower()}
    printed = subprocess.run(command, env=environment, input="", capture_output=True, text=True).stdout
    reply = json.loads(printed or "{}")
    with tempfile.NamedTemporaryFile("w") as answer:
        answer.write(reply.get("answer", ""))
        answer.flush()
        has_passed = not copy.shell(case["check"], ANSWER=answer.name).returncode
    tokens = sum(reply.get("stats", {}).get(f"{kind}_tokens", 0) for kind in ("prompt", "output"))
    return Result(int(has_passed), tokens, len(reply.get("tool_calls", ())))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="smollm2-1.7b")
    parser.add_argument("--clones", type=Path, default=CACHE / "clones")
    parser.add_argument("--only", default="")
    arguments = parser.parse_args()
    print_machine()
    projects, results = task_sets.load("everyday_unseen")["projects"], {False: [], True: []}
    settings = {"HEARTH_MODEL": arguments.model, "HEARTH_MEMORY_EXTRACTION": "off", **working_copy.environment()}
    with fresh_hearth(**settings) as hearth:
        for name, case in task_sets.load("like_tasks")["cases"].items():
            if arguments.only and name not in arguments.only.split(","):
                continue
            copy = WorkingCopy(case["project"], projects[case["project"]])
            first = attempt(hearth, copy, case, "first", arguments.clones, memory=True)
            for memory, found in results.items():
                found.append(attempt(hearth, copy, case, "second", arguments.clones, memory=memory))
            print(
                f"{name:18} first {first.tokens} tokens  off {results[False][-1]}  on {results[True][-1]}", flush=True
            )
    for memory, found in results.items():
        print(f"memory {'on' if memory else 'off'}: {Result(*map(sum, zip(*found, strict=True)))}")


if __name__ == "__main__":
    main()
