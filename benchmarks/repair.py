"""Finding and fixing bugs from failing tests: HumanEvalFix's even tasks, and real fix commits taken back.

python -m benchmarks.repair humaneval DATA [--language python|js|go]    DATA: octopack's humaneval-x/data
python -m benchmarks.repair real FILE --clones DIR [--locate]           DIR has a clone of each project, by its name

With no --model, the search runs as `hearth watch` runs it without one. `--stages` sets agent.repair_stages, for an
ablation. Every other case is of the tuning half, and the rest are the unseen half.
"""

import argparse
import asyncio
import contextlib
import json
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import repair_cases, task_sets
from benchmarks.harness import Hearth, print_machine
from benchmarks.repair_cases import Case
from hearth.bus.messages.watch import Repaired, Retest, Searching
from hearth.configs.paths import find_models
from hearth.services.lib.models.catalog import weights_of

Attempt = Callable[[Case, Path], str]  # it gives what was said


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("set", choices=("humaneval", "real"))
    parser.add_argument("data", type=Path)
    parser.add_argument("--language", choices=("python", "js", "go"), default="python")
    parser.add_argument("--clones", type=Path)
    parser.add_argument("--half", choices=("tuning", "unseen"))
    parser.add_argument("--only", default="", help="names of cases")
    parser.add_argument("--every", type=int, default=1, help="a sample: every so manyth case")
    parser.add_argument("--locate", action="store_true", help="score `hearth locate` alone")
    parser.add_argument("--model")
    parser.add_argument("--agent", choices=("hearth", "aider"), default="hearth")
    parser.add_argument("--stages", default="mutate,rank,fill,sample")
    parser.add_argument("--seconds", type=int, default=180, help="agent.repair_seconds, or aider's time limit")
    parser.add_argument("--home", type=Path, help="keep the projects, their indexes and the logs here")
    return parser.parse_args()


def _cases(options: argparse.Namespace) -> list[Case]:
    if options.set == "real":
        cases = list(repair_cases.real_fixes(options.data, options.clones))
    else:
        cases = list(repair_cases.humaneval(options.data, options.language))
    if options.half:
        cases = cases[options.half == "unseen" :: 2]
    return [case for case in cases if not options.only or case.name in options.only.split(",")][:: options.every]


def _by_a_turn(hearth: Hearth, case: Case, folder: Path) -> str:
    command = hearth.command("-C", folder, "-p", case.ask, "--yes")
    done = subprocess.run(command, env=hearth.environment, input="", capture_output=True, text=True)
    return f"{done.stderr}{done.stdout}exit {done.returncode}"


async def _without_a_model(hearth: Hearth, case: Case, folder: Path) -> str:
    async with hearth.bus(folder) as bus:
        events = [event async for event in bus.stream(Retest(case.command, ".", [], True, has_model=False))]
    for file in events[-1].files if isinstance(events[-1], Repaired) else ():
        (folder / file.path).write_text(file.text)
    return "\n".join(str(event) for event in events[2:] if not isinstance(event, Searching))


@contextlib.contextmanager
def _agent(hearth: Hearth, options: argparse.Namespace) -> Iterator[Attempt]:
    if options.agent == "aider":
        from benchmarks.aider_peer import aider

        task_sets.SECONDS = options.seconds
        with aider(weights_of(options.model, find_models()), repair_cases.environment()) as attempt:
            # It is told the file, and shown the failure, as by `/run`.
            def ask(case: Case, folder: Path) -> str:
                command = ["timeout", "20", "bash", "-c", f"{case.command} 2>&1 | tail -40"]
                shown = subprocess.run(command, cwd=folder, env=hearth.environment, capture_output=True, text=True)
                task = {"ask": case.ask, "stdin": shown.stdout, "open": [case.source], "test": case.command}
                return attempt(task, folder).log

            yield ask
    elif options.model:
        yield lambda case, folder: _by_a_turn(hearth, case, folder)
    else:
        yield lambda case, folder: asyncio.run(_without_a_model(hearth, case, folder))


def _prepared(hearth: Hearth, case: Case, root: Path) -> Path:
    repair_cases.lay_out(case, folder := root / case.project, hearth.environment)
    hearth.run("index", folder)
    if case.project == "go":  # whoever works on a project has the standard library compiled
        call = {"command": "go build testing reflect regexp crypto/md5 math/rand", "timeout": 600}
        hearth.run("-C", folder, "tool", "shell", json.dumps(call), "--yes")
    return folder


def _locate(hearth: Hearth, cases: list[Case], root: Path) -> None:
    found = quick = 0
    for case in cases:
        folder, began = _prepared(hearth, case, root), time.monotonic()
        repair_cases.passes(case, folder, hearth.environment)
        own, began = time.monotonic() - began, time.monotonic()
        hits = hearth.json("-C", folder, "locate", "--test", case.command, "--yes", "-k", "30")["hits"]
        seconds, lines = time.monotonic() - began, case.true_lines()
        right = (hit["path"] == case.source and any(hit["start"] <= n <= hit["end"] for n in lines) for hit in hits)
        rank = next((at for at, is_right in enumerate(right, 1) if is_right), 0)
        found, quick = found + (0 < rank <= 3), quick + (seconds <= 3 * own + 5)
        print(f"{case.name:26}place {rank or '-':<4}{seconds:5.1f} s, the tests {own:.1f} s", flush=True)
        (root / f"{case.name}.json").write_text(json.dumps(hits, indent=1))
    print(f"\nIn the first three places: {found} of {len(cases)}. Within 3 times the tests' time and 5 s: {quick}.")


def _agrees(case: Case, patched: str) -> bool:
    job = {"patched": patched, "reference": case.right, "test": case.files[case.test], "entry": case.entry}
    script = [sys.executable, Path(__file__).with_name("agreement.py")]
    return not subprocess.run(script, input=json.dumps(job), text=True, capture_output=True).returncode


def _repair(hearth: Hearth, attempt: Attempt, cases: list[Case], root: Path) -> None:
    times, passed, agreeing = [], 0, 0
    for case in cases:
        folder, began = _prepared(hearth, case, root), time.monotonic()
        said = attempt(case, folder)
        times.append(time.monotonic() - began)
        patched = (folder / case.source).read_text()
        is_changed = subprocess.run(["git", "diff", "--quiet"], cwd=folder).returncode
        ok = bool(is_changed) and repair_cases.passes(case, folder, hearth.environment)
        agrees = ok and (patched == case.right or (bool(case.entry) and _agrees(case, patched)))
        passed, agreeing = passed + ok, agreeing + agrees
        print(f"{case.name:26}{'pass' if ok else 'FAIL'}{times[-1]:7.1f} s  {'agrees' if agrees else ''}", flush=True)
        (root / f"{case.project}-{case.name}.txt").write_text(said)
    print(f"\nPassed: {passed} of {len(cases)}, in a median of {statistics.median(times):.1f} s over all cases.")
    print(f"The reference's own text, or in Python its results on new inputs: {agreeing} of {passed}.")


def main() -> None:
    options = _options()
    print_machine()
    with tempfile.TemporaryDirectory(prefix="hearth-bench-") as scratch, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # and never listens, so that no Ollama is found
        settings = {
            "OLLAMA_HOST": f"127.0.0.1:{closed.getsockname()[1]}",
            "HEARTH_MODEL": options.model or "",
            "HEARTH_MEMORY_ENABLED": "false",
            "HEARTH_AGENT_REPAIR_STAGES": json.dumps(options.stages.split(",")),
            "HEARTH_AGENT_REPAIR_SECONDS": str(options.seconds),
            "HEARTH_WATCH_TIMEOUT_SECONDS": "15",  # as long as a turn waits for the first run
        }
        root = (options.home or Path(scratch)).resolve()
        hearth = Hearth(root / "home", **settings, **repair_cases.environment())
        try:
            if options.locate:
                _locate(hearth, _cases(options), root)
            else:
                with _agent(hearth, options) as attempt:
                    _repair(hearth, attempt, _cases(options), root)
        finally:
            hearth.run("down")


if __name__ == "__main__":
    main()
