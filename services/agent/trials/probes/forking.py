"""Tries many patches in one start of the tests, each in a forked process. PYTEST_DONT_REWRITE

The fork comes either before the project is imported, or just before the failing test. There, the patched function
gets its new code in place. Without patches, it only narrows the run to the failing tests.
"""

from __future__ import annotations
import __future__

import ast
import contextlib
import gc
import importlib
import io
import json
import os
import resource
import select
import signal
import sys
import time
import tokenize
import types
import unittest
from typing import Any

_FOLDER = os.path.dirname(os.path.abspath(__file__))
_TAKEN = "HEARTH_PROBE_TAKEN"
_FAILS, _SOME_FAIL = 1, 100  # exit statuses; the second has the number of tests that still fail added
_LOOK_ON_SECONDS = 1.5  # after the first patch that passes, for others that do
_MOST_BYTES = 4 * 2**30
job: dict[str, Any] = {}
_ends_at_a_failure = False


class Source:
    def __init__(self, name: str) -> None:
        self.path = os.path.join(job["root"], name)
        with open(self.path, "rb") as file:
            self.data = file.read()
        self._encoding = tokenize.detect_encoding(io.BytesIO(self.data).readline)[0]
        self.lines = io.StringIO(self.data.decode(self._encoding), newline=None).readlines()
        self.functions: list[tuple[int, int, str, str]] = []  # the lines from 0, the name and the class of each
        with contextlib.suppress(SyntaxError):
            self._find(ast.parse(self.data), "")

    def _find(self, node: ast.AST, owner: str) -> None:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, (ast.FunctionDef, ast.AsyncFunctionDef)):
                first = min([child.lineno, *(one.lineno for one in child.decorator_list)])
                self.functions.append((first - 1, child.end_lineno or first, child.name, owner))
            else:
                self._find(child, child.name if isinstance(child, ast.ClassDef) else owner)

    def write(self, patch: dict[str, Any] | None) -> None:
        with open(self.path, "wb") as file:
            file.write("".join(self.patched(patch)).encode(self._encoding, "replace") if patch else self.data)
        job["time"] += 1  # a compiled file is taken for current if the size and the second are the same
        os.utime(self.path, (job["time"], job["time"]))

    def patched(self, patch: dict[str, Any]) -> list[str]:
        return [*self.lines[: patch["start"]], *patch["lines"], *self.lines[patch["end"] :]]

    def swap(self, patch: dict[str, Any], loaded: dict[tuple[str, int], list[types.FunctionType]]) -> None:
        first, last, name, owner = next(one for one in self.functions if one[0] < patch["start"] <= one[1])
        body = self.patched(patch)[first : last + len(patch["lines"]) - (patch["end"] - patch["start"])]
        head = [f"class {owner}:\n"] if owner else ["if 1:\n"] if body[0][0].isspace() else []
        for function in loaded.get((self.path, first + 1), ()):
            flags = function.__code__.co_flags & __future__.annotations.compiler_flag
            text = "\n" * (first - len(head)) + "".join([*head, *body])
            code = compile(text, self.path, "exec", flags, dont_inherit=True)
            for wanted in filter(None, (owner, name)):
                code = [one for one in code.co_consts if getattr(one, "co_name", "") == wanted][-1]
            function.__code__ = code


def _loaded_functions() -> dict[tuple[str, int], list[types.FunctionType]]:
    found: dict[tuple[str, int], list[types.FunctionType]] = {}
    paths: dict[str, str] = {}
    for one in gc.get_objects():
        if type(one) is types.FunctionType and "<locals>" not in getattr(one.__code__, "co_qualname", ""):
            name = one.__code__.co_filename
            paths[name] = paths.get(name) or os.path.realpath(name)
            found.setdefault((paths[name], one.__code__.co_firstlineno), []).append(one)
    return found


def _fork_for_each(*, is_late: bool) -> dict[str, Any]:
    """Returns in each child, with its patch applied. The parent ends when all have."""
    loaded = _loaded_functions() if is_late else {}
    sources = {name: Source(name) for name in {patch["path"] for patch in job["patches"]}}
    deadline = time.monotonic() + job["seconds"]
    gc.freeze()
    with open(os.path.join(_FOLDER, "statuses"), "w", buffering=1) as statuses:
        for number, patch in enumerate(job["patches"]):
            source = sources[patch["path"]]
            source.write(patch)
            ended, running = os.pipe()
            if not (child := os.fork()):
                _confine()
                try:
                    if is_late:
                        source.swap(patch, loaded)
                except Exception:
                    os._exit(_FAILS)
                return dict(patch)
            os.close(running)
            select.select([ended], [], [], 2 + 5 * (job["limit"] + job["others_limit"]))
            os.close(ended)
            with contextlib.suppress(OSError):
                os.killpg(child, signal.SIGKILL)
            status = os.waitpid(child, 0)[1]
            statuses.write(f"{os.WEXITSTATUS(status) if os.WIFEXITED(status) else _FAILS}\n")
            source.write(None)
            if not status:
                deadline = min(deadline, time.monotonic() + _LOOK_ON_SECONDS)
            if number and time.monotonic() > deadline:
                break
    os._exit(0)


def _confine() -> None:
    os.setpgid(0, 0)
    sys.excepthook = lambda *_: os._exit(_FAILS)
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    signal.setitimer(signal.ITIMER_PROF, job["limit"])
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, _MOST_BYTES))


def start() -> None:
    if os.environ.get(_TAKEN):  # a test started this process
        return
    with open(os.path.join(_FOLDER, "job.json")) as file:
        job.update(json.load(file))
    if job["kind"] == "unittest":
        _narrow_unittest()
    if job["patches"] and not job["is_late"]:
        os.environ[_TAKEN] = "1"
        with contextlib.suppress(ImportError):
            importlib.import_module("pytest" if job["kind"] in ("pytest", "collection") else "runpy")
        _fork_for_each(is_late=False)


def _narrow_unittest() -> None:
    run = unittest.TestCase.run

    def narrowed(case: unittest.TestCase, result: Any = None) -> Any:
        return run(case, result) if case.id() in job["failing"] else result

    unittest.TestCase.run = narrowed  # type: ignore[method-assign,assignment]


def pytest_configure(config: Any) -> None:
    global _ends_at_a_failure
    os.environ["PYTEST_PLUGINS"] = os.environ.get("PYTEST_PLUGINS", "").replace(__name__, "").strip(",")
    os.environ[_TAKEN] = "1"
    if job.get("kind") in ("pytest", "collection"):
        files = dict.fromkeys(name.partition("::")[0] for name in [*job["failing"], *job["others"]])
        config.args = [os.path.join(str(config.rootpath), file) for file in files]
        _ends_at_a_failure = bool(job["patches"])


def pytest_collectstart(collector: Any) -> None:
    if job.get("kind") == "collection" and job["is_late"] and collector.nodeid == job["failing"][0]:
        _fork_for_each(is_late=True)
        try:
            collector.collect()
        except BaseException:
            os._exit(_FAILS)
        os._exit(0)


def pytest_collection_modifyitems(items: list[Any]) -> None:
    if job.get("kind") == "pytest" and not job["is_late"]:
        items[:] = [item for item in items if item.nodeid in job["failing"]]


def pytest_runtest_makereport(call: Any) -> None:
    if _ends_at_a_failure and call.excinfo:  # writing the report would take longer than the test did
        os._exit(_FAILS)


def pytest_runtestloop(session: Any) -> None:
    global _ends_at_a_failure
    if job.get("kind") != "pytest" or not job["is_late"]:
        return
    protocol = importlib.import_module("_pytest.runner").runtestprotocol
    items = {item.nodeid: item for item in session.items}
    failing = [items[name] for name in job["failing"]]
    patch = _fork_for_each(is_late=True)
    chosen = [*failing, *(items[name] for number in patch["others"] if (name := job["others"][number]) in items)]
    left = 0
    for at, item in enumerate(chosen):
        reports = protocol(item, log=False, nextitem=chosen[at + 1] if chosen[at + 1 :] else None)
        if any(report.failed for report in reports):
            if not 0 < at < len(failing):
                os._exit(_FAILS)
            left += 1
        if not at:
            _ends_at_a_failure = False
            signal.setitimer(signal.ITIMER_PROF, job["others_limit"])
    os._exit(_SOME_FAIL + min(left, 100) if left else 0)
