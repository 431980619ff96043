"""Fuzzes Hearth's own parsers, each in a child process under a cap on memory, and on CPU time for each input.

    python -m benchmarks.fuzz [TARGET ...] [--seconds N | --inputs N] [--seed N] [--save FOLDER]

Hypothesis splices the samples of fuzz.toml, puts odd characters in them, and repeats their parts up to the size that
Hearth takes. A fault is any exception but Hearth's own error, a broken promise of the target, or a cap that is passed.
"""

import argparse
import contextlib
import gc
import itertools
import multiprocessing
import re
import resource
import signal
import sys
import tempfile
import time
import tomllib
import traceback
import warnings
from multiprocessing.connection import Connection
from pathlib import Path
from types import FrameType
from typing import NamedTuple

import hypothesis
import psutil
from hypothesis import strategies as st

from benchmarks.fuzz_targets import TARGETS, Target
from hearth.configs.errors import HearthError, nearest

CPU_SECONDS = 2.5  # for one input
MEGABYTES = 512  # more than the child has at its start
_ROUND = 50  # inputs
_SAMPLES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
_ODD = [
    *"\0\r\n\t\v\x1b\x1c\x85\xa0\u2028\u200b\ufeff\ufffc\ud800\udc80İſK²٣ß東😀\u0301",
    "\\ud800",
    "\\u0000",
    "9" * 5000,
]
_PLAIN = [*" \n!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~aA1"]


class TooSlow(BaseException):
    """Not an `Exception`, which a parser might catch."""


class Outcome(NamedTuple):
    tried: int
    slowest: float
    faults: dict[str, str]  # the shortest input, by what went wrong and where


@st.composite
def _spoilt(draw: st.DrawFn, samples: list[list[str]], most: int) -> str:
    rng = draw(st.randoms(use_true_random=True))
    parts = list(rng.choice(samples))

    def piece() -> str:
        other = rng.choice(samples)
        at = rng.randrange(len(other))
        return rng.choice([rng.choice(_ODD), rng.choice(_PLAIN), "".join(other[at : at + rng.randint(1, 6)])])

    for _ in range(rng.choice([0, 1, 1, 2, 4, 8])):
        at = rng.randint(0, len(parts))
        parts[at : at + rng.choice([0, 0, 1, 3])] = [piece()] * rng.choice([0, 1, 1, 1])
    if rng.random() < 0.5:  # a part many times over, which is what slows a pattern and overflows a stack
        start = rng.randint(0, len(parts))
        end = start + rng.randint(1, 5)
        unit = rng.choice(["".join(parts[start:end]) or " ", rng.choice(_PLAIN), piece()])
        closer = rng.choice(["", "", "".join(parts[end + 1 : end + rng.randint(2, 4)])])
        room = most - sum(map(len, parts)) - 10
        times = min(rng.choice([30, 1500, most, most]), room // len(unit + closer))
        rest = rng.choice([parts[start:], parts[end:], [rng.choice(_PLAIN)], []])
        parts = [*parts[:start], unit * times, *rest[:1], closer * times, *rest[1:]]
    return "".join(parts)[:most]


def _fault(error: BaseException) -> str:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if "/services/" in frame.filename]
    place = f" at {frames[-1].filename.partition('/services/')[2]}:{frames[-1].lineno}" if frames else ""
    return f"{type(error).__name__}{place}" + ("" if frames else f": {error}"[:80])


def _too_slow(_signal: int, _frame: FrameType | None) -> None:
    raise TooSlow


def _child(target: Target, arguments: argparse.Namespace, folder: Path, results: Connection) -> None:
    parse, faults, times = target.prepare(folder), dict[str, str](), [0.0]
    room = psutil.Process().memory_info().vms + MEGABYTES * 2**20
    resource.setrlimit(resource.RLIMIT_AS, (room, room))
    signal.signal(signal.SIGPROF, _too_slow)
    gc.freeze()
    warnings.simplefilter("ignore")  # Python's, about the code that it is given to parse
    samples = [re.findall(r"\w+|\W", sample) for sample in _SAMPLES[target.samples]] if target.samples else []

    def attempt(text: str) -> None:
        (folder / "input").write_text(text, errors="surrogatepass")
        began = time.process_time()
        # Native code does not stop for the timer, so the system ends the child.
        resource.setrlimit(resource.RLIMIT_CPU, (int(began + 10 * arguments.cap), resource.RLIM_INFINITY))
        try:
            signal.setitimer(signal.ITIMER_PROF, arguments.cap)
            try:
                gc.callbacks.clear()  # Hypothesis's, in which TooSlow would be lost
                parse(text)
            finally:
                signal.setitimer(signal.ITIMER_PROF, 0)
        except (Exception, TooSlow) as error:
            if not isinstance(error, HearthError):
                faults[_fault(error)] = min(text, faults.get(_fault(error), text), key=len)
        times.append(time.process_time() - began)

    for sample in samples:
        attempt("".join(sample))
    inputs = _spoilt(samples, target.most) if target.inputs is None else target.inputs
    settings = hypothesis.settings(
        max_examples=arguments.inputs or _ROUND,
        database=None,
        deadline=None,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    for number in itertools.count():
        hypothesis.seed(f"{arguments.seed} {number}")(settings(hypothesis.given(inputs)(attempt)))()
        if arguments.inputs or time.process_time() > arguments.seconds:
            break
    results.send(Outcome(len(times) - 1, max(times), faults))


def fuzz(target: Target, arguments: argparse.Namespace) -> Outcome:
    forking = multiprocessing.get_context("fork")
    ours, theirs = forking.Pipe()
    with tempfile.TemporaryDirectory(prefix="hearth-fuzz-") as folder:
        child = forking.Process(target=_child, args=(target, arguments, Path(folder), theirs))
        child.start()
        theirs.close()
        try:
            with contextlib.suppress(EOFError):
                return ours.recv()
        finally:
            child.join()
        last = Path(folder, "input")
        text = last.read_bytes().decode(errors="surrogatepass") if last.exists() else ""
        return Outcome(0, 0, {f"The child died with status {child.exitcode}": text})


def _shown(text: str) -> str:
    return ascii(
        re.sub(r"(?s)(.{1,60}?)\1{9,}", lambda run: f"<<{run[1]} x{len(run[0]) // len(run[1])}>>", text[:300_000])
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    parser.add_argument("--seconds", type=float, default=20, help="of CPU time for each target (default: 20)")
    parser.add_argument("--inputs", type=int, help="instead, this many for each target, beside its samples")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cap", type=float, default=CPU_SECONDS, help="seconds of CPU time for one input")
    parser.add_argument("--save", type=Path, metavar="FOLDER", help="write the input of each fault there")
    arguments, total = parser.parse_args(), 0
    for name in set(arguments.targets) - TARGETS.keys():
        parser.error(f"There is no target '{name}'. Did you mean '{nearest(name, TARGETS)}'?")
    print(f"{'target':16} {'inputs':>8} {'slowest':>9} {'faults':>7}", flush=True)
    for name in arguments.targets or TARGETS:
        tried, slowest, faults = fuzz(TARGETS[name], arguments)
        print(f"{name:16} {tried:8,} {slowest:7.2f} s {len(faults):7}", flush=True)
        for number, (fault, text) in enumerate(faults.items()):
            print(f"    {fault}\n        {_shown(text)[:300]}", flush=True)
            if arguments.save:
                arguments.save.mkdir(parents=True, exist_ok=True)
                (arguments.save / f"{name}-{number}.txt").write_bytes(text.encode(errors="surrogatepass"))
        total += len(faults)
    return 1 if total else 0


if __name__ == "__main__":
    sys.exit(main())
