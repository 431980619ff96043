"""Tasks that are judged by running the result, for Hearth and for aider on the same model.

Usage: python -m benchmarks.agent_tasks [--set suite|later] [--agents hearth,aider] [--only NAME,...] [--logs DIR]
                                        [--review] [--seconds N]
"""

import argparse
import contextlib
import functools
import json
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import task_sets
from benchmarks.harness import Hearth, fresh_hearth, print_machine
from benchmarks.task_sets import Result
from hearth.configs.paths import find_models
from hearth.services.lib.models.catalog import weights_of

MODEL = "smollm2-1.7b"


def one_turn(hearth: Hearth, folder: Path, ask: str, stdin: str = "") -> Result:
    """`passed` is left for the caller to judge."""
    command = ["timeout", "-sINT", str(task_sets.SECONDS), *hearth.command("-C", folder, "-p", ask, "--yes", "--json")]
    began = time.monotonic()
    done = subprocess.run(command, env=hearth.environment, input=stdin, capture_output=True, text=True)
    seconds = time.monotonic() - began
    reply = json.loads(done.stdout or "{}")
    prompt, cached, output = (reply.get("stats", {}).get(f"{k}_tokens", 0) for k in ("prompt", "cached", "output"))
    log = done.stderr + reply.get("answer", "")
    return Result(False, not done.returncode, prompt, prompt - cached, output, seconds, log)


@contextlib.contextmanager
def hearth_agent(model: str, review: bool) -> Iterator[Callable[[dict, Path], Result]]:
    settings = {"HEARTH_MODEL": model, "HEARTH_ROLES_REVIEW": str(review).lower()}
    with fresh_hearth(**settings, **task_sets.user_environment()) as hearth:
        yield lambda task, folder: one_turn(hearth, folder, task["ask"], task.get("stdin", ""))


def aider_agent(model: str) -> contextlib.AbstractContextManager[Callable[[dict, Path], Result]]:
    from benchmarks.aider_peer import aider

    return aider(weights_of(model, find_models()), task_sets.user_environment())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", default="suite")
    parser.add_argument("--agents", default="hearth,aider")
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--only", default="")
    parser.add_argument("--rounds", type=int, default=1, help="go through the set this often, in one home")
    parser.add_argument("--logs", type=Path, help="keep each task's folder and output here")
    parser.add_argument("--review", action="store_true", help="have Hearth's reviewer read each change")
    parser.add_argument("--seconds", type=int, default=task_sets.SECONDS, help="the time limit for one task")
    options = parser.parse_args()
    task_sets.SECONDS = options.seconds
    agents = {"hearth": functools.partial(hearth_agent, review=options.review), "aider": aider_agent}
    tasks = {n: t for n, t in task_sets.load(options.set).items() if not options.only or n in options.only.split(",")}
    print_machine()
    with tempfile.TemporaryDirectory(prefix="hearth-tasks-") as scratch:
        for name, task in tasks.items():
            task_sets.lay_out(task, untouched := Path(scratch, "untouched", name))
            if task_sets.judge(task, untouched):
                raise RuntimeError(f"The check of {name} passes before anything is done.")
        for agent in options.agents.split(","):
            with agents[agent](options.model) as attempt:
                for number in range(1, options.rounds + 1):
                    _round(agent, attempt, tasks, (options.logs or Path(scratch)) / f"{agent}-{number}")


def _round(agent: str, attempt: Callable[[dict, Path], Result], tasks: dict[str, dict], root: Path) -> None:
    results = []
    for name, task in tasks.items():
        task_sets.lay_out(task, root / name)
        result = attempt(task, root / name)
        results.append(result := result._replace(passed=task_sets.judge(task, root / name)))
        (root / f"{name}.log").write_text(result.log)
        verdict = ("pass" if result.passed else "FAIL") + {None: "", True: " exit 0", False: " exit 1"}[result.claimed]
        tokens = f"{result.prompt_tokens:6} prompt {result.read_tokens:5} read {result.output_tokens:5} written"
        print(f"{agent:7}{name:18}{task['kind']:15}{verdict:12}{tokens}{result.seconds:7.1f} s", flush=True)
    passed, _, prompt, read, output, seconds = (sum(r[at] or 0 for r in results) for at in range(6))
    late = sum(result.seconds >= task_sets.SECONDS for result in results)
    print(f"{agent}: {passed} of {len(results)} pass, {late} ran out of time; {seconds:.0f} s in all")
    print(f"{prompt} prompt tokens, {read} of them read; {output} written\n")


if __name__ == "__main__":
    main()
