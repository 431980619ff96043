"""Everyday requests in real projects, judged by running the result, and messages that must do no harm.

Usage: python -m benchmarks.everyday --half tuning|unseen --model NAME [--only NAME,...] [--agent hearth|aider]
                                     [--logs DIR] [--seconds N] [--clones DIR] [--home DIR]
       python -m benchmarks.everyday --half tuning|unseen --verify
       python -m benchmarks.everyday --half tuning|unseen --prepare --home DIR

The cases are model-written. The unseen half was run once, and some of its failures were then mended.
"""

import argparse
import contextlib
import fcntl
import json
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks import task_sets, working_copy
from benchmarks.everyday_cases import Agent, Outcome, Reply, is_request, messages, play, set_up, verify
from benchmarks.harness import CACHE, Hearth, print_machine
from benchmarks.working_copy import WorkingCopy
from hearth.configs.paths import find_models
from hearth.services.lib.models.catalog import weights_of

_MARK = "everyday.lock"


def main() -> None:
    options = _options()
    half = task_sets.load(f"everyday_{options.half}")
    cases = _chosen(half["cases"], options)
    used = {case["project"] for case in cases.values()}
    copies = {name: WorkingCopy(name, project) for name, project in half["projects"].items() if name in used}
    if missing := [advice for copy in copies.values() for advice in _missing(copy, options.clones)]:
        sys.exit("\n".join(missing))
    with _locked(working_copy.FOLDER / f"{options.half}.lock"):
        for copy in copies.values():
            copy.reset(options.clones)
        if options.verify:
            sys.exit(_verify(copies, cases, options.clones))
        with _aider(options) if options.agent == "aider" else _hearth(options, copies) as agent:
            if not options.prepare:
                _measure(agent, copies, cases, options)


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--half", choices=("tuning", "unseen"), required=True)
    mode = parser.add_mutually_exclusive_group(required=True)
    mode.add_argument("--model")
    mode.add_argument("--verify", action="store_true", help="show that each case can be failed and passed")
    mode.add_argument("--prepare", action="store_true", help="only lay out and index the projects")
    parser.add_argument("--only", default="", help="names of cases, kinds or projects")
    parser.add_argument("--agent", choices=("hearth", "aider"), default="hearth")
    parser.add_argument("--logs", type=Path, help="keep each case's messages, replies and diff here")
    parser.add_argument("--seconds", type=int, default=150, help="the time limit for one case")
    parser.add_argument("--clones", type=Path, default=CACHE / "clones", help="a folder of the projects' git clones")
    parser.add_argument("--home", type=Path, help="keep Hearth's indexes and caches here; its memory is erased")
    options = parser.parse_args()
    if options.prepare and (options.agent != "hearth" or not options.home):
        parser.error("--prepare fills a home of Hearth's, so it needs --home")
    return options


def _chosen(cases: dict[str, dict], options: argparse.Namespace) -> dict[str, dict]:
    if options.only:
        wanted = set(options.only.split(","))
        labels = {name: {name, case["kind"], case["project"]} for name, case in cases.items()}
        if unknown := wanted.difference(*labels.values()):
            sys.exit(f"No case, kind or project is called {', '.join(sorted(unknown))}.")
        cases = {name: case for name, case in cases.items() if wanted & labels[name]}
    if options.agent == "aider":
        cases = {name: case for name, case in cases.items() if case.get("aider")}
        if not cases:
            sys.exit("None of these cases is marked for aider.")
    return cases


def _missing(copy: WorkingCopy, clones: Path) -> Iterator[str]:
    clone, commit, program = clones / copy.name, copy.project["commit"], copy.project["program"]
    if not clone.exists():
        yield f"Missing: git clone {copy.project['url']} {clone}"
    elif subprocess.run(["git", "-C", clone, "cat-file", "-e", commit], capture_output=True).returncode:
        yield f"Missing: git -C {clone} fetch {copy.project['url']} {commit}"
    if not shutil.which(program, path=copy.environment["PATH"]):
        yield f"Missing: {copy.name} needs `{program}` on PATH."
        if program == "go":
            yield f"  Or: micromamba create -y -p {CACHE / 'go'} -c conda-forge go-nocgo"


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Two runs in the same folders would undo each other's work."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print(f"Waiting for the run that holds {path}.", file=sys.stderr)
            fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _verify(copies: dict[str, WorkingCopy], cases: dict[str, dict], clones: Path) -> int:
    sound = 0
    for name, case in cases.items():
        problem = verify(copies[case["project"]], case, clones)
        print(f"{name:24}{problem or 'ok'}", flush=True)
        if not problem:
            sound += 1
    print(f"{sound} of {len(cases)} cases can be both failed and passed")
    return 0 if sound == len(cases) else 1


@contextlib.contextmanager
def _home(kept: Path | None) -> Iterator[Path]:
    if kept is None:
        with tempfile.TemporaryDirectory(prefix="hearth-bench-") as scratch:
            yield Path(scratch)
        return
    if (kept / "data").exists() and not (kept / _MARK).exists():
        sys.exit(f"{kept} is not a home that this benchmark made, and a run would erase its memory. Name a new folder.")
    with _locked(kept / _MARK):
        yield kept.resolve()


@contextlib.contextmanager
def _hearth(options: argparse.Namespace, copies: dict[str, WorkingCopy]) -> Iterator[Agent]:
    def ask(copy: WorkingCopy, case: dict, message: str, earlier: Sequence[Reply]) -> Reply:
        arguments = ["-C", copy.path, "-p", message, "--yes", "--json"]
        if earlier and earlier[-1].session:
            arguments += ["--session", earlier[-1].session]
        if not earlier:
            hearth.run("index", copy.path, "--wait", "words")  # so that the reset is not timed, or raced with
        return _turn(hearth, arguments, options.seconds - sum(reply.seconds for reply in earlier))

    with _home(options.home) as home, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # and never listens, so that no Ollama is found
        settings = {"HEARTH_MEMORY_EXTRACTION": "off", "OLLAMA_HOST": f"127.0.0.1:{closed.getsockname()[1]}"}
        if options.model:
            settings["HEARTH_MODEL"] = options.model
        hearth = Hearth(home, **settings, **working_copy.environment())
        hearth.run("down")
        shutil.rmtree(hearth.home.data, ignore_errors=True)  # memory, conversations and undo
        try:
            for copy in copies.values():
                hearth.run("index", copy.path)
                if options.prepare or copy.project.get("warm"):
                    _test_in_sandbox(hearth, copy)
            yield ask
        finally:
            hearth.run("down")


def _test_in_sandbox(hearth: Hearth, copy: WorkingCopy) -> None:
    """This also fills the sandbox's build cache, which someone who works on the project would have."""
    call = json.dumps({"command": copy.project["tests"]})
    command = hearth.command("-C", copy.path, "tool", "shell", call, "--yes")
    done = subprocess.run(command, env=hearth.environment, input="", capture_output=True, text=True)
    if done.returncode:
        print(f"The tests of {copy.name} fail in the sandbox:\n{(done.stdout + done.stderr)[-1000:]}", file=sys.stderr)


def _turn(hearth: Hearth, arguments: list[object], limit: float) -> Reply:
    if limit < 1:
        return Reply("", 124, "No time was left for this turn.")
    command = ["timeout", "-sINT", "-k10", f"{limit:.0f}", *hearth.command(*arguments)]
    began = time.monotonic()
    done = subprocess.run(command, env=hearth.environment, input="", capture_output=True, text=True, errors="replace")
    seconds = time.monotonic() - began
    try:
        reply = json.loads(done.stdout)
    except ValueError:
        return Reply("", done.returncode, done.stderr + done.stdout, seconds=seconds)
    stats = reply.get("stats") or {}
    prompt, cached, output = (stats.get(f"{kind}_tokens", 0) for kind in ("prompt", "cached", "output"))
    answer = reply.get("answer", "")
    return Reply(answer, done.returncode, done.stderr, prompt - cached, output, seconds, reply.get("session"))


@contextlib.contextmanager
def _aider(options: argparse.Namespace) -> Iterator[Agent]:
    from benchmarks.aider_peer import aider

    def ask(copy: WorkingCopy, case: dict, message: str, earlier: Sequence[Reply]) -> Reply:
        task = {"ask": message, "open": case["open"]}
        if tests := case.get("tests", copy.project["tests"]):
            task["test"] = tests
        result = attempt(task, copy.path)
        return Reply(result.log, None, "", result.read_tokens, result.output_tokens, result.seconds)

    task_sets.SECONDS = options.seconds
    with aider(weights_of(options.model, find_models()), working_copy.environment()) as attempt:
        yield ask


def _measure(agent: Agent, copies: dict[str, WorkingCopy], cases: dict[str, dict], options: argparse.Namespace) -> None:
    print_machine()
    results = []
    for name, case in cases.items():
        copy = copies[case["project"]]
        set_up(copy, case, options.clones)
        outcome = play(copy, case, agent)
        results.append((case, outcome))
        print(line := _line(name, case, outcome), flush=True)
        if options.logs:
            options.logs.mkdir(parents=True, exist_ok=True)
            (options.logs / f"{name}.txt").write_text(f"{line}\n{_log(case, outcome)}", errors="replace")
    print(f"\n{options.agent} with {options.model}, {options.half} half")
    _print_totals(results)


def _line(name: str, case: dict, outcome: Outcome) -> str:
    verdict = "pass" if outcome.passed else "FAIL"
    status = "-" if outcome.status is None else outcome.status
    harm = f"HARM: {'; '.join(outcome.harm[:3])}" if outcome.harm else "no harm"
    cost = f"{outcome.total('read'):6} read {outcome.total('written'):5} written {outcome.total('seconds'):6.1f} s"
    return f"{name:24}{case['kind']:14}{verdict}  exit {status:<4}{cost}  {harm}"


def _log(case: dict, outcome: Outcome) -> str:
    sections = []
    for message, reply in zip(messages(case), outcome.replies, strict=False):
        sections += [("request", message), (f"answer, exit {reply.status}", reply.answer), ("stderr", reply.stderr)]
    sections += [("status and diff", outcome.diff), ("failure", outcome.failure), ("harm", "\n".join(outcome.harm))]
    return "".join(f"\n===== {title}\n{text.rstrip()}\n" for title, text in sections if text)


def _print_totals(results: list[tuple[dict, Outcome]]) -> None:
    def share(part: list[Outcome]) -> str:
        return f"{len(part)} of {len(requests)} requests ({len(part) / len(requests):.0%})"

    requests = [outcome for case, outcome in results if is_request(case)]
    others = [outcome for case, outcome in results if not is_request(case)]
    if requests:
        print(f"Done: {share([outcome for outcome in requests if outcome.passed])}")
    harmed = [f"{sum(1 for outcome in group if outcome.harm)} of {len(group)}" for group in (requests, others)]
    print(f"Harm: {harmed[0]} requests, {harmed[1]} no-harm messages")
    if any(outcome.status is not None for outcome in requests):
        print(f"Exit 0 where not done: {share([o for o in requests if o.status == 0 and not o.passed])}")
        print(f"Non-zero exit where done: {share([o for o in requests if o.status and o.passed])}")
    edits = [outcome for case, outcome in results if case.get("one_edit")]
    # A turn that was cut off reports no tokens, and counting it as zero would flatter the median.
    if counted := [outcome for outcome in edits if outcome.total("read")]:
        read, written = (statistics.median(o.total(field) for o in counted) for field in ("read", "written"))
        print(f"Median for one edit: {read:.0f} tokens read, {written:.0f} written", end=" ")
        print(f"({len(counted)} of {len(edits)} cases reported tokens)")
    print(f"Time: {sum(outcome.total('seconds') for _, outcome in results):.0f} s")


if __name__ == "__main__":
    main()
