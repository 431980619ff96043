"""Compiles llama-cpp-python's wheel. The source and the objects stay until it is done, so the next try goes on."""

import hashlib
import itertools
import os
import re
import shutil
import time
from pathlib import Path

from hearth.configs import hardware, posix
from hearth.configs.errors import Code, HearthError
from hearth.services.lib import disk
from hearth.services.lib.models.catalog import MB, size_text
from hearth.services.lib.models.llama import NAME, PACKAGE, VERSION, wheels
from hearth.services.lib.models.llama.plan import Host, Plan
from hearth.services.lib.models.llama.status import Reporter, build_folder, log_file

_RECIPE = Path(__file__).with_name("recipe.cmake")
_VARIABLES = ("CC", "CXX", "CFLAGS", "CXXFLAGS", "LDFLAGS", "CMAKE_ARGS")
_INSTEAD = {"tuned": "Compiling for the CPU only.", "plain": "Trying the maker's own settings, which take longer."}
_KEPT_OTHERS = 2
_DISK_BYTES = 700 * MB
_JOB_BYTES = 1000 * MB  # of memory
# Before anything is measured, a step is taken to cost this much. That guess counts as so many measured steps.
_STEP_SECONDS = 6.0
_GUESSED_STEPS = 15


class CompilerFailed(HearthError):
    pass


class Compilation:
    def __init__(self, host: Host, plan: Plan, report: Reporter) -> None:
        self._report = report
        inputs = (VERSION, _RECIPE.read_text(), host.system, host.machine, sorted(host.instructions), plan)
        key = hashlib.sha256(repr((inputs, [os.environ.get(name) for name in _VARIABLES])).encode()).hexdigest()
        self._folder = build_folder() / "builds" / key[:16]
        self._source, self._objects = self._folder / "source", self._folder / "objects"
        tuned = {"CMAKE_PROJECT_llama_cpp_INCLUDE": str(self._source / _RECIPE.name)}
        # CMake's variables for each way to build, best first.
        self._ways = {"tuned": tuned, "plain": {}}
        if plan.nvcc:
            self._ways = {"cuda": tuned | {"GGML_CUDA": "ON", "CMAKE_CUDA_COMPILER": plan.nvcc}} | self._ways

    def finished(self) -> Path | None:
        """The wheel of an earlier run, as for another clone."""
        return next((self._folder / "wheel").glob("*.whl"), None)

    def forget(self) -> None:
        shutil.rmtree(self._folder / "wheel", ignore_errors=True)

    def run(self) -> Path:
        self._folder.mkdir(parents=True, exist_ok=True)
        others = [folder for folder in self._folder.parent.iterdir() if folder != self._folder]
        for old in disk.newest_first(others)[_KEPT_OTHERS:]:
            shutil.rmtree(old, ignore_errors=True)
        try:
            self._compile_somehow()
        except wheels.PipFailed as error:
            shutil.rmtree(self._source, ignore_errors=True)  # in case it is damaged; the objects stay good
            raise HearthError(
                f"pip could not fetch {NAME}'s source or its build tools ({error}). "
                f"Connect and try again; the whole output is in {log_file()}.",
                Code.NETWORK,
            ) from None
        except CompilerFailed as error:
            self._clean()
            raise HearthError(
                f"Compiling {NAME} failed ({error}). The whole output is in {log_file()}. "
                "A server's model, such as `-m ollama:NAME`, works without it."
            ) from None
        self._clean()
        wheel = self.finished()
        assert wheel
        return wheel

    def _compile_somehow(self) -> None:
        ways = list(self._ways)
        if begun := next((way for way in ways if (self._objects / way).exists()), None):
            self._report.note(f"The interrupted build of {NAME} goes on.")
            try:
                return self._compile(begun)
            except CompilerFailed:  # a power cut can leave a damaged file
                self._report.note("That failed, so it starts again.")
                self._clean()
        for way, following in itertools.pairwise(ways):
            try:
                return self._compile(way)
            except CompilerFailed as error:
                self._report.note(f"The build failed ({error}). {_INSTEAD[following]}")
                shutil.rmtree(self._objects, ignore_errors=True)
        return self._compile(ways[-1])

    def _clean(self) -> None:
        for folder in (self._source, self._objects):
            shutil.rmtree(folder, ignore_errors=True)

    def _fetch_source(self) -> None:
        if (free := shutil.disk_usage(self._folder).free) < _DISK_BYTES:
            raise HearthError(
                f"Not enough disk space: compiling {NAME} takes {size_text(_DISK_BYTES)}, and {build_folder()} has "
                f"{size_text(free)} free. Free some space.",
                Code.DISK_FULL,
            )
        scratch = build_folder() / "tmp"
        archive = wheels.download(scratch / "archive", self._report, f"--no-binary={PACKAGE}")
        self._report("Unpacking")
        shutil.rmtree(unpacked := scratch / "unpacked", ignore_errors=True)
        shutil.unpack_archive(archive, unpacked)
        (top,) = unpacked.iterdir()
        shutil.copyfile(_RECIPE, top / _RECIPE.name)
        top.replace(self._source)

    def _compile(self, way: str) -> None:
        if not self._source.exists():
            self._fetch_source()
        self._objects.mkdir(exist_ok=True)
        settings = {"build-dir": self._objects / way, "cmake.verbose": "false"}
        settings |= {f"cmake.define.{name}": value for name, value in self._ways[way].items()}
        jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", "")
        steps = _Steps(int(jobs) if jobs.isdigit() and int(jobs) else _jobs(), self._report)
        variables = {"CMAKE_BUILD_PARALLEL_LEVEL": str(steps.jobs), "NINJA_STATUS": "[%f/%t] "}
        made = build_folder() / "tmp" / "wheel"
        options = [f"--config-settings={name}={value}" for name, value in settings.items()]
        self._report("Configuring")
        try:
            words = ("wheel", "--verbose", "--no-deps", "--wheel-dir", made, *options, self._source)
            wheels.pip(*words, on_line=steps.follow, variables=variables)
        except wheels.PipFailed as error:
            if steps.reached_the_build:
                raise CompilerFailed(str(error)) from None
            raise
        self.forget()
        made.replace(self._folder / "wheel")


def _jobs() -> int:
    cores = posix.allowed_cores() or os.cpu_count() or 1
    return max(1, min(cores, hardware.memory().available // _JOB_BYTES))


class _Steps:
    """Reads pip's output for Ninja's count of steps, and estimates the end from their pace."""

    def __init__(self, jobs: int, report: Reporter) -> None:
        self.jobs = jobs
        self.reached_the_build = False
        self._report = report
        self._began: float | None = None

    def follow(self, line: str) -> None:
        if line.startswith("Building wheels for collected packages"):
            self.reached_the_build = True
        if not (count := re.match(r"\[(\d+)/(\d+)\] ", line)) or "Re-" in line:  # CMake's own steps come first
            return
        done, total = map(int, count.groups())
        if done == total:
            self._report("Packing")
            return
        now = time.time()
        self._began = self._began or now
        pace = (now - self._began + _GUESSED_STEPS * _STEP_SECONDS / self.jobs) / (done + _GUESSED_STEPS)
        self._report("Compiling", done, total, now + pace * (total - done))
