"""One test command in a copy: a run with coverage, a run of the failing tests alone, and many patches at once."""

import itertools
import json
import os
import re
import shlex
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hearth.services.agent.safety.sandbox.process import Ran
from hearth.services.agent.trials import coverage
from hearth.services.agent.trials.copy import Copy, read_output, write_anew
from hearth.services.agent.trials.coverage import Line, Spectrum, Unit
from hearth.services.agent.trials.results import read_results

Check = Callable[[], None]
_PROBES = Path(__file__).with_name("probes")
_SOME_FAIL = 100  # as the forking probe has it
_LEAST_SECONDS, _SLOWER = 0.3, 5  # of processor time, after which a patched test counts as hanging
_START_SECONDS = 2.0
_MOST_OTHERS = 150


class Patch(NamedTuple):
    path: str
    start: int  # the lines that it replaces, from 0, and without the end
    end: int
    lines: tuple[str, ...]
    way: str = ""  # how it came about
    cost: float = 0.0  # the lower, the likelier

    def applied(self, lines: Sequence[str]) -> list[str]:
        return [*lines[: self.start], *self.lines, *lines[self.end :]]


class Recording(NamedTuple):
    ran: Ran
    seconds: float
    failing: list[str]  # by name, as far as the runner gives any
    units: list[Unit]  # of Python
    spectrum: Spectrum | None

    @property
    def failed(self) -> list[Unit]:
        return [unit for unit in self.units if unit.failed]

    @property
    def is_one_run(self) -> bool:
        """Whether running the failing tests alone would save nothing."""
        return not self.failing or (bool(self.failed) and self.seconds < _START_SECONDS)

    def without(self, tests: set[str]) -> "Recording":
        if not tests:
            return self
        units = [unit for unit in self.units if unit.name not in tests]
        spectrum = coverage.of_units(units) if any(unit.failed for unit in units) else self.spectrum
        return self._replace(
            failing=[name for name in self.failing if name not in tests], units=units, spectrum=spectrum
        )

    @property
    def hangs(self) -> bool:
        return bool(self.ran.stopped) or any(unit.hung for unit in self.units)


class Suite:
    def __init__(self, copy: Copy, command: str, folder: str) -> None:
        self.copy, self.command, self._folder = copy, command, folder
        self._numbers = itertools.count()

    def run(self, seconds: float, check: Check) -> Ran:
        return self.copy.run(self.command, self._folder, seconds, check, {})

    def run_failing(self, recording: Recording, seconds: float, check: Check) -> Ran:
        """Or all of the tests, where the runner cannot be told which."""
        if recording.failed:
            return self._probed("forking", self._job(recording), seconds, check, {})[0]
        return self.copy.run(self.command, self._folder, seconds, check, self._narrowing(recording.failing))

    def record(self, seconds: float, test_seconds: float, check: Check) -> Recording:
        """A Python test that computes for `test_seconds` is failed as one that hangs. 0 sets no limit."""
        began, counted = time.monotonic(), self._new_folder()
        job = {"seconds": test_seconds}
        ran, probe = self._probed("recording", job, seconds, check, self._counting(counted, {}))
        took, units = time.monotonic() - began, coverage.units_in(probe)
        output = ran.output.replace(f"file://{self.copy.original}/", "").replace(f"{self.copy.original}/", "")
        failing = [unit.name for unit in units if unit.failed] or list(read_results(output).failures)
        if not ran.status and not ran.stopped:
            return Recording(ran, took, [], units, None)
        spectrum = self._counted(counted, failing, output, seconds, check)
        if not any(unit.failed for unit in units):
            # Where a runner has no tests of its own to tell of, the whole script is the one that fails.
            scripts = [unit for unit in units if unit.lines and all(other.kind == "load" for other in units)]
            for unit in scripts if spectrum is None else ():
                unit.failed, unit.kind = True, "script"
        if any(unit.failed for unit in units):
            spectrum = coverage.of_units(units)
        return Recording(ran, took, failing, units, spectrum)

    def _counting(self, folder: Path, variables: Mapping[str, str]) -> dict[str, str]:
        flags = variables.get("GOFLAGS") or self.copy.runner.environment.get("GOFLAGS", "")
        if re.search(r"\bgo test\b", self.command) and " " not in str(folder):
            flags += f" -covermode=count -coverpkg=./... -coverprofile={folder}/go"
        return {**variables, "GOFLAGS": flags, "NODE_V8_COVERAGE": str(folder)}

    def _counted(
        self, folder: Path, failing: Sequence[str], output: str, seconds: float, check: Check
    ) -> Spectrum | None:
        processes = self._counts_in(folder)
        if not (whole := sum(processes, Counter[Line]())):
            return None
        if len(processes) > 1:  # one for each file of tests, of which the output names those that fail
            named = [{path for path, _ in counts if f"{path}:" in output} for counts in processes]
            shared = set.intersection(*named)
            own = [counts for counts, paths in zip(processes, named, strict=True) if paths - shared]
            return coverage.of_counts(sum(own, Counter[Line]()) or whole, whole)
        if not failing:
            return coverage.of_counts(whole, whole)
        again = self._new_folder()
        self.copy.run(self.command, self._folder, seconds, check, self._counting(again, self._narrowing(failing)))
        return coverage.of_counts(sum(self._counts_in(again), Counter[Line]()) or whole, whole)

    def _counts_in(self, folder: Path) -> list[Counter[Line]]:
        files = [entry.name for entry in self.copy.runner.entries if entry.name.endswith(".go")]
        return list(
            filter(None, [*coverage.v8_counts(folder, self.copy.root), coverage.go_counts(folder / "go", files)])
        )

    def _narrowing(self, failing: Sequence[str]) -> dict[str, str]:
        """Variables that make Go and mocha run only these tests, or the first of them. Others pass them over."""
        environment, variables = self.copy.runner.environment, dict[str, str]()
        if tests := sorted({found[1] for name in failing if (found := re.search(r"\.((?:Test|Example)\w*)", name))}):
            variables["GOFLAGS"] = f"{environment.get('GOFLAGS', '')} -vet=off -run=^({'|'.join(tests)})$"
        if failing:
            variables["MOCHA_OPTIONS"] = f"{environment.get('MOCHA_OPTIONS', '')} --fgrep {shlex.quote(failing[0])}"
        return variables

    def screen(
        self, recording: Recording, patches: Sequence[Patch], seconds: float, check: Check, *, is_late: bool
    ) -> list[int | None]:
        """For as many patches as there is time for: how many of the failing tests still fail with it.

        None if the first of them does, or a test that passed. This is quick rather than sure. The list is empty if
        the command cannot be forked. `is_late` patches are within functions that loading the tests does not run.
        """
        first = recording.failed[0]
        limit = _LEAST_SECONDS if first.hung else _LEAST_SECONDS + _SLOWER * first.seconds
        is_late = is_late and first.kind in ("pytest", "collection")
        passed = [unit for unit in recording.units if is_late and unit.kind == "pytest" and not unit.failed]
        unchanged = patches[0]._replace(end=patches[0].start, lines=())
        job: dict[str, Any] = self._job(recording) | {
            "is_late": is_late,
            "seconds": seconds,
            "time": self.copy.next_time(2 * len(patches) + 2),
            "limit": limit if is_late or first.kind == "script" else limit + _START_SECONDS,
            "others_limit": _START_SECONDS + recording.seconds if is_late else 0,
            "others": [unit.name for unit in passed],
            "patches": [],
        }
        near: dict[Line, list[int]] = {}
        for patch in (unchanged, *patches):
            if (place := (patch.path, patch.start)) not in near:
                lines = set(range(patch.start - 1, patch.start + 2))
                found = (at for at, unit in enumerate(passed) if not lines.isdisjoint(unit.lines.get(patch.path, ())))
                near[place] = list(itertools.islice(found, _MOST_OTHERS))
            job["patches"].append(patch._asdict() | {"others": near[place]})
        longest = seconds + recording.seconds * 2 + 10 * (_START_SECONDS + limit)
        probe = self._probed("forking", job, longest, check, {})[1]
        statuses = [int(word) for word in read_output(probe / "statuses").split() if word.isdigit()]
        if not statuses or not statuses[0] or statuses[0] > _SOME_FAIL:  # the failure must show without a patch
            return []
        return [status - _SOME_FAIL if status > _SOME_FAIL else None if status else 0 for status in statuses[1:]]

    def _job(self, recording: Recording) -> dict[str, Any]:
        kind = recording.failed[0].kind
        names = [unit.name for unit in recording.failed if unit.kind == kind]
        return {"kind": kind, "failing": list(dict.fromkeys(names)), "others": [], "patches": [], "is_late": False}

    def _probed(
        self, probe: str, job: Mapping[str, Any], seconds: float, check: Check, variables: Mapping[str, str]
    ) -> tuple[Ran, Path]:
        folder = self._new_folder()
        write_anew(folder / "sitecustomize.py", (_PROBES / "startup.py").read_bytes())
        write_anew(folder / "hearth_probe.py", (_PROBES / f"{probe}.py").read_bytes())
        write_anew(folder / "job.json", json.dumps({**job, "root": str(self.copy.root)}).encode())
        path = os.pathsep.join(filter(None, [str(folder), self.copy.runner.environment.get("PYTHONPATH")]))
        command = re.sub(r"\bPYTHONPATH=", lambda found: f"{found[0]}{shlex.quote(str(folder))}:", self.command)
        return self.copy.run(command, self._folder, seconds, check, {**variables, "PYTHONPATH": path}), folder

    def _new_folder(self) -> Path:
        folder = self.copy.outside / f"{next(self._numbers)}-{os.urandom(4).hex()}"
        folder.mkdir()
        return folder
