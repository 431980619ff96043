"""Notes the lines that each test runs, under pytest or unittest. A script counts as one test. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import atexit
import json
import os
import signal
import sys
import threading
import time
import unittest
from typing import Any

_FOLDER = os.path.dirname(os.path.abspath(__file__))
_PARENT = "HEARTH_PROBED_TEST"  # the test that started this process
_TICK = 0.1  # seconds of processor time
_RESUME = 8  # a test that reaches no new line is traced for one tick in so many
# These word a failed assertion. The __repr__ methods that they call would seem to be run by failing tests alone.
_REPORTING = frozenset(("_saferepr", "_call_reprcompare", "safe_repr"))


class Hang(BaseException):
    pass


class Recorder:
    def __init__(self, root: str, limit: float) -> None:
        self._root, self._limit = root + os.sep, limit
        self._tracers: dict[str, Any] = {}
        self._lines: dict[str, set[int]] = {}
        self._units: list[dict[str, Any]] = []
        self._parent = os.environ.get(_PARENT, "")
        self._ticks = self._seen = 0
        self._began = time.monotonic()
        self.unit: dict[str, Any] = {}
        self.in_pytest = self._paused = False

    def begin(self, name: str = "", kind: str = "load") -> None:
        self._end()
        if self._parent:
            name, kind = self._parent, "child"
        os.environ[_PARENT] = name
        self.unit, self._began = {"name": name, "kind": kind}, time.monotonic()
        self._ticks = self._seen = 0
        self._paused = False
        sys.settrace(self._on_call)
        threading.settrace(self._on_call)

    def pause(self) -> None:
        self._paused = True
        sys.settrace(None)
        self.unit.setdefault("seconds", time.monotonic() - self._began)

    def _end(self) -> None:
        if not self.unit:
            return
        self.pause()
        self.unit["lines"] = {path: sorted(lines) for path, lines in list(self._lines.items()) if lines}
        self._units.append(self.unit)
        for lines in list(self._lines.values()):
            lines.clear()

    def save(self) -> None:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        self._end()
        with open(os.path.join(_FOLDER, f"units-{os.getpid()}.json"), "w") as file:
            json.dump(self._units, file)

    def _on_call(self, frame: Any, _event: str, _argument: object) -> Any:
        code = frame.f_code
        if code.co_name in _REPORTING and not code.co_filename.startswith(self._root):
            return self.pause()
        try:
            return self._tracers[code.co_filename]
        except KeyError:
            return self._tracers.setdefault(code.co_filename, self._tracer(code.co_filename))

    def _tracer(self, filename: str) -> Any:
        path = os.path.realpath(filename)
        if not path.startswith(self._root) or not os.path.isfile(path):
            return None
        add = self._lines.setdefault(path[len(self._root) :], set()).add

        def on_line(frame: Any, event: str, _argument: object) -> Any:
            if event == "line":
                add(frame.f_lineno or 0)
            return on_line

        return on_line

    def tick(self, *_: object) -> None:
        if self._paused:
            return
        self._ticks += 1
        if self._limit and self._ticks * _TICK > self._limit:
            seconds, self._limit, self._ticks = self._limit, 1.0, 0  # the next one that hangs is no surprise
            self.unit["hung"] = True
            raise Hang(f"It did not end within {seconds:g} s.")
        seen, self._seen = self._seen, sum(map(len, list(self._lines.values())))
        is_traced = self._seen > seen or self._ticks % _RESUME == 0 or self.unit["kind"] == "load"
        sys.settrace(self._on_call if is_traced else None)


recorder: Recorder


def start() -> None:
    global recorder
    with open(os.path.join(_FOLDER, "job.json")) as file:
        job = json.load(file)
    recorder, run = Recorder(job["root"], job["seconds"]), unittest.TestCase.run

    def recorded(case: unittest.TestCase, result: Any = None) -> Any:
        if recorder.in_pytest or not hasattr(result, "failures"):
            return run(case, result)
        before = len(result.failures) + len(result.errors)
        recorder.begin(case.id(), "unittest")
        run(case, result)
        recorder.unit["failed"] = len(result.failures) + len(result.errors) > before
        recorder.begin()
        return result

    unittest.TestCase.run = recorded  # type: ignore[method-assign,assignment]
    atexit.register(recorder.save)
    signal.signal(signal.SIGVTALRM, recorder.tick)
    signal.setitimer(signal.ITIMER_VIRTUAL, _TICK, _TICK)
    recorder.begin()


def pytest_configure(config: Any) -> None:
    os.environ["PYTEST_PLUGINS"] = os.environ.get("PYTEST_PLUGINS", "").replace(__name__, "").strip(",")
    recorder.in_pytest = True
    config.option.maxfail, config.option.tbstyle, config.option.continue_on_collection_errors = 0, "short", True


def pytest_collectstart(collector: Any) -> None:
    recorder.begin(collector.nodeid)


def pytest_exception_interact(node: Any) -> None:
    recorder.unit.update(failed=True, kind="pytest" if hasattr(node, "runtest") else "collection")


def pytest_runtest_logstart(nodeid: str) -> None:
    recorder.begin(nodeid, "pytest")


def pytest_runtest_makereport(call: Any) -> None:
    if call.when == "call":
        recorder.pause()


def pytest_runtest_logreport(report: Any) -> None:
    if report.failed and report.nodeid == recorder.unit["name"]:
        recorder.unit["failed"] = True
