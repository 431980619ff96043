"""What the benchmarks share: packages to measure on, and a Hearth of their own to measure."""

import contextlib
import json
import os
import platform
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
import zipfile
from collections.abc import AsyncIterator, Iterator, Sequence
from pathlib import Path
from typing import Any

import platformdirs

from hearth.bus import launcher
from hearth.bus.client import Client
from hearth.bus.contract import Context
from hearth.bus.rendezvous import Launch
from hearth.configs import hardware
from hearth.configs.loader import load_settings
from hearth.configs.paths import find_home, find_models

# Outside the checkout, since a folder inside a git repository would be indexed with all of it.
CACHE = platformdirs.user_cache_path("hearth-benchmarks")


def package(requirement: str, kind: str = "wheel", *pip_options: str) -> Path:
    """The unpacked `wheel` or `sdist` of a PyPI package, or the `npm` package, fetched once."""
    folder = CACHE / kind / requirement.replace("==", "-").replace("@", "-")
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            only = "--only-binary=:all:" if kind == "wheel" else f"--no-binary={requirement.partition('=')[0]}"
            pip = [sys.executable, "-m", "pip", "download", "--no-deps", only, *pip_options]
            command = ["npm", "pack"] if kind == "npm" else pip
            subprocess.run([*command, requirement], cwd=scratch, check=True, capture_output=True)
            (archive,) = Path(scratch).iterdir()
            unpacked = Path(scratch, "unpacked")
            if kind == "wheel":
                zipfile.ZipFile(archive).extractall(unpacked)
            else:
                with tarfile.open(archive) as tar:
                    tar.extractall(unpacked, filter="data")
                (unpacked,) = unpacked.iterdir()
            unpacked.rename(folder)
    return folder


class Hearth:
    """The installed `hearth` command, in a home that is thrown away afterwards."""

    def __init__(self, home: Path, **settings: str) -> None:
        self.environment = os.environ | {"HEARTH_HOME": str(home)} | settings
        self.home = find_home(self.environment)

    def command(self, *arguments: object) -> list[str]:
        return [str(Path(sys.executable).with_name("hearth")), *map(str, arguments)]

    def run(self, *arguments: object, stdin: str = "") -> str:
        done = subprocess.run(
            self.command(*arguments), env=self.environment, input=stdin, capture_output=True, text=True
        )
        if done.returncode:
            raise RuntimeError(f"hearth {arguments}: {done.stderr}")
        return done.stdout

    def json(self, *arguments: object) -> Any:
        return json.loads(self.run(*arguments, "--json"))

    def timed(self, *arguments: object) -> float:
        began = time.perf_counter()
        self.run(*arguments)
        return time.perf_counter() - began

    def context(self, workspace: Path) -> Context:
        settings = load_settings(self.home, workspace, environ=self.environment).settings
        models = str(find_models(self.environment))
        return Context(str(workspace), settings, models, str(Path.home()), environment=self.environment)

    @contextlib.asynccontextmanager
    async def bus(self, workspace: Path) -> AsyncIterator[Client]:
        launch = Launch(self.home, load_settings(self.home, environ=self.environment).for_daemon)
        with contextlib.closing(await launcher.connect(launch)) as connection:
            yield Client(connection, self.context(workspace))


@contextlib.contextmanager
def fresh_hearth(**settings: str) -> Iterator[Hearth]:
    with tempfile.TemporaryDirectory(prefix="hearth-bench-") as home:
        hearth = Hearth(Path(home), **settings)
        try:
            yield hearth
        finally:
            hearth.run("down")


def percentile(values: Sequence[float], share: int) -> float:
    return statistics.quantiles(values, n=100, method="inclusive")[share - 1]


def print_machine() -> None:
    size = f"{hardware.physical_cores()} cores, {hardware.memory().total / hardware.GIB:.0f} GiB"
    print(f"{platform.machine()}, {size}, Python {platform.python_version()}\n")
