"""From a fresh clone with empty caches: the time to the first search, and to the first answer of a local model.

python -m benchmarks.first_run [--base ce3ea03] [--model smollm2-1.7b] [--search-only]

The search is compared with a plain install of the packages other than llama.cpp, and the answer with the commit
`--base`. Both commits compile llama.cpp: the index of prebuilt wheels is set to a closed port. Only committed work is
measured. The status is 1 if a target is missed.
"""

import argparse
import contextlib
import json
import os
import resource
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.harness import package, print_machine
from hearth.services.lib.models.llama import PACKAGE

CHECKOUT = Path(__file__).parents[1]
QUESTION = "Which class saves the session in a cookie?"
MOST_SEARCH, MOST_ANSWER = 2.0, 0.6


class Cost(NamedTuple):
    wall: float
    cpu: float


class Clone:
    """Its costs add up, from the first command on."""

    def __init__(self, folder: Path, commit: str, nowhere: str) -> None:
        self.root = folder / "clone"
        subprocess.run(["git", "clone", "--quiet", "--no-checkout", CHECKOUT, self.root], check=True)
        subprocess.run(["git", "checkout", "--quiet", "--detach", commit], cwd=self.root, check=True)
        places = ("HEARTH_HOME", "HEARTH_MODELS", "HF_HOME", "XDG_CACHE_HOME", "PIP_CACHE_DIR", "UV_CACHE_DIR")
        self._environment = {name: value for name, value in os.environ.items() if not name.startswith("HEARTH_")}
        self._environment |= {name: str(folder / name.lower()) for name in (*places, "CCACHE_DIR", "SCCACHE_DIR")}
        self._environment |= {"HEARTH_INFERENCE_WHEEL_INDEX": nowhere, "OLLAMA_HOST": nowhere, "PYTHON": base_python()}
        self._wall = self._cpu = 0.0

    def _output(self, *command: object) -> str:
        words = list(map(str, command))
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
        return subprocess.run(words, cwd=self.root, env=self._environment, text=True, check=True, **streams).stdout

    def timed(self, *command: object) -> str:
        began, before = time.perf_counter(), children_cpu()
        output = self._output(*command)
        self._wall += time.perf_counter() - began
        self._cpu += children_cpu() - before
        return output

    def cost(self) -> Cost:
        """The supervisor is nobody's child, so its time and its workers' are read from the system."""
        daemon = 0.0
        if self._has_hearth and (pid := json.loads(self._output(".venv/bin/hearth", "status", "--json"))["pid"]):
            for process in (psutil.Process(pid), *psutil.Process(pid).children(recursive=True)):
                with contextlib.suppress(psutil.NoSuchProcess):
                    daemon += sum(process.cpu_times()[:4])
        return Cost(self._wall, self._cpu + daemon)

    def close(self) -> None:
        if self._has_hearth:
            self._output(".venv/bin/hearth", "down")

    @property
    def _has_hearth(self) -> bool:
        return (self.root / ".venv/bin/hearth").exists()


def base_python() -> str:
    return os.path.realpath(sys.executable)


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@contextlib.contextmanager
def fresh_clone(revision: str) -> Iterator[Clone]:
    commit = subprocess.check_output(["git", "rev-parse", revision], cwd=CHECKOUT, text=True).strip()
    with tempfile.TemporaryDirectory(prefix="hearth-first-run-") as folder, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with contextlib.closing(Clone(Path(folder), commit, f"http://127.0.0.1:{closed.getsockname()[1]}")) as clone:
            yield clone


def plain_install() -> Cost:
    """With the installer that scripts/setup would take."""
    with fresh_clone("HEAD") as clone:
        core = tomllib.loads((clone.root / "pyproject.toml").read_text())["project"]["dependencies"]
        others = ["-c", "constraints.txt", *(line for line in core if not line.startswith(PACKAGE))]
        if shutil.which("uv"):
            clone.timed("uv", "venv", "--quiet", "--python", base_python(), "plain")
            clone.timed("uv", "pip", "install", "--quiet", "--python", "plain/bin/python", *others)
        else:
            clone.timed(base_python(), "-m", "venv", "plain")
            clone.timed("plain/bin/python", "-m", "pip", "install", "--quiet", *others)
        return clone.cost()


def first_search(clone: Clone, project: Path) -> Cost:
    if not json.loads(clone.timed("scripts/run", "-C", project, "search", QUESTION, "--json"))["hits"]:
        sys.exit("The search found nothing.")
    return clone.cost()


def first_answer(clone: Clone, project: Path, model: str) -> Cost:
    answer = json.loads(clone.timed("scripts/run", "-C", project, "-p", QUESTION, "-m", model, "--json"))
    if not answer["stats"]["output_tokens"]:
        sys.exit("The model wrote nothing.")
    return clone.cost()


def compare(title: str, cost: Cost, other_title: str, other: Cost, most: float) -> bool:
    print(f"| {other_title} | {other.wall:.0f} | {other.cpu:.0f} | | |")
    ratios = f"{cost.wall / other.wall:.2f} (at most {most}) | {cost.cpu / other.cpu:.2f}"
    print(f"| {title} | {cost.wall:.0f} | {cost.cpu:.0f} | {ratios} |", flush=True)
    return cost.wall <= most * other.wall


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--base", default="ce3ea03", help="the last commit that compiled before anything else")
    parser.add_argument("--model", default="smollm2-1.7b")
    parser.add_argument("--search-only", action="store_true", help="compile nothing")
    arguments = parser.parse_args()
    project = package("flask==3.1.3")
    print_machine()
    plain = plain_install()
    with fresh_clone("HEAD") as clone:
        search = first_search(clone, project)
        answer = None if arguments.search_only else first_answer(clone, project, arguments.model)
    rows = [("The first search", search, "A plain install of the other packages", plain, MOST_SEARCH)]
    if answer:
        with fresh_clone(arguments.base) as clone:
            before = first_answer(clone, project, arguments.model)
        rows.append(
            (
                "The first answer, after that search",
                answer,
                f"The first answer at {arguments.base}",
                before,
                MOST_ANSWER,
            )
        )
    print("| | Wall, s | CPU, s | Wall ratio | CPU ratio |\n|---|---|---|---|---|")
    met = [compare(*row) for row in rows]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
