"""Which command shows whether a change works, and how it last went."""

import json
import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from hearth.bus.call import Call
from hearth.bus.messages.retriever import QueryGraph
from hearth.bus.messages.tools import Receipt
from hearth.services.agent.context.fences import fenced
from hearth.services.agent.answer.retrieval import ask_index
from hearth.services.agent.work.task import Task
from hearth.services.agent.wording import commands_in, wants_of
from hearth.services.agent.task import report
from hearth.services.agent.task.executor import ToolExecutor
from hearth.services.lib.syntax.languages import is_test, language_of, suffix_of

RUNNERS = {
    ".py": "python3",
    ".js": "node",
    ".mjs": "node",
    ".cjs": "node",
    ".rb": "ruby",
    ".sh": "bash",
    ".go": "go run",
    ".java": "java",
}
_BY_MANIFEST = {
    "rust": ("Cargo.toml", "cargo test"),
    "go": ("go.mod", "go test ./..."),
    "java": ("pom.xml", "mvn -q test"),
}
_NO_PYTEST = "No module named pytest"
_PYTEST = "python3 -m pytest -q --tb=short"
_CALL_EACH_TEST = (
    "import runpy, sys; "
    '[test() for path in sys.argv[1:] for name, test in runpy.run_path(path).items() if name.startswith("test")]'
)
_MOST_TEST_FILES = 10
_RAN_NOTHING = re.compile(r"no tests ran|Ran 0 tests")


def run_command(path: str) -> str:
    return f"{RUNNERS[suffix_of(path)]} {shlex.quote(path)}" if suffix_of(path) in RUNNERS else ""


async def reaching_tests(call: Call, path: str, *, all_or_none: bool = False) -> list[str]:
    """The test files that the graph leads to from a file, nearest first."""
    reach = await ask_index(call, QueryGraph("blast", path))
    if not reach or (all_or_none and reach.truncated):
        return []
    return list(dict.fromkeys(node.path for node in sorted(reach.tests, key=lambda node: node.depth)))


class Checks:
    def __init__(self, executor: ToolExecutor, task: Task) -> None:
        self._executor = executor
        self._root = executor.toolbox.session.paths.workspace
        # "Add a script that runs pytest" names no check.
        clauses = [
            c for c in task.clauses if "create" not in wants_of(c) or re.search(r"(?i)\bpass|verif|succe|until", c)
        ]
        named = [command for command in commands_in("\n".join(clauses)) if not command.startswith("git ")]
        self.named = named[0] if named else ""
        self._unchecked = bool(re.search(r"(?i)\b(?:run|runn|execut)", task.forbidden))
        self.command = ""
        self.last: Receipt | None = None
        self._seen = 0  # how many of the turn's calls the last check came after

    @property
    def _is_current(self) -> bool:
        return not any(r.changes for r in self._executor.receipts[self._seen :] if r.exit_status is None)

    @property
    def passed(self) -> bool:
        return bool(self.last and self.last.ok and self._is_current)

    @property
    def failing(self) -> bool:
        return bool(self.last and not self.last.ok and not self.last.refused)

    @property
    def evidence(self) -> str:
        """The end of the last check's output, if it failed."""
        output = self.last.output if self.last and not self.last.ok else ""
        return fenced("", report.tail(output)) if output.strip() else ""

    async def run(self, command: str, *, as_check: bool = True) -> Receipt:
        executor = self._executor
        if stale := [change.path for change in report.net_changes(executor.entries) if change.path.endswith(".py")]:
            # Python would take a file that changed within a second, and kept its size, to be the one it compiled.
            await executor.toolbox.within("shell", lambda ctx: drop_compiled(ctx.paths.workspace, stale))
        with executor.turn.states.during("verifying" if as_check else "executing"):
            receipt = await executor.run("shell", command=command)
        if (
            receipt.exit_status == 127
            and (other := re.sub(r"^python ", "python3 ", re.sub(r"^pytest", "python3 -m pytest", command))) != command
        ):
            return await self.run(other, as_check=as_check)
        if _NO_PYTEST in receipt.output and command.startswith("python3 -m pytest"):
            return await self.run(await self._without_pytest(command), as_check=as_check)
        if as_check or command == self.named or command.startswith(_PYTEST):
            self.adopt(command, receipt)
        return receipt

    async def _without_pytest(self, command: str) -> str:
        named = [word.partition("::")[0] for word in shlex.split(command) if ".py" in word]
        files = named or (await self._executor.run("glob", pattern="**/{test_*,*_test}.py")).output.splitlines()
        files = list(dict.fromkeys(files))[:_MOST_TEST_FILES]
        if not files or any(["unittest" in (await self._executor.peek(path) or "") for path in files]):
            return shlex.join(["python3", "-m", "unittest", *files])
        return shlex.join(["python3", "-c", _CALL_EACH_TEST, *files])

    def adopt(self, command: str, receipt: Receipt) -> None:
        self.command, self.last, self._seen = command, receipt, len(self._executor.entries)

    def forget(self) -> None:
        self.command, self.last = "", None

    async def after_changes(self) -> Receipt | None:
        """Run the check that the turn's edits call for, unless that is done. Returns it if it failed."""
        edits = [e for e in self._executor.entries if e.receipt.exit_status is None and e.receipt.changes]
        changed = [change.path for change in report.net_changes(edits) if change.kind != "deleted"]
        if not changed or self._unchecked or (self.last and self._is_current):
            return None
        command = self.command or self.named or self._executor.settings.check or await self.affected(changed)
        if not command:
            return None
        after = self._executor.entries[self._executor.entries.index(edits[-1]) + 1 :]
        if ran := [
            e.receipt for e in after if e.arguments.get("command") == command and e.receipt.exit_status is not None
        ]:
            self.adopt(command, ran[-1])
        else:
            self._executor.next_step()
            receipt = await self.run(command)
            cannot_run = receipt.exit_status == 127 or bool(_RAN_NOTHING.search(receipt.output))
            # Tests that do not even load, for a reason outside the changed files, say nothing of the change.
            is_blamed = any(re.search(rf"\b{re.escape(os.path.basename(p))}", receipt.output) for p in changed)
            cannot_run = cannot_run or ("during collection" in receipt.output and not is_blamed)
            if cannot_run and command != self.named:
                self._executor.turn.notice(f"The change is unchecked, because `{command}` could not run any test.")
                self.last, self._unchecked = None, True
        return self.last if self.last and not self.last.ok else None

    async def affected(self, changed: Sequence[str]) -> str:
        python = [path for path in changed if path.endswith(".py")]
        tests = [path for path in python if is_test_module(path)] + await self._reaching(python)
        if tests:
            return f"{_PYTEST} {shlex.join(list(dict.fromkeys(tests))[:_MOST_TEST_FILES])}"
        for path in changed:
            if not path.endswith(".py") and (command := await self._of_project(language_of(path, "").family, path)):
                return command
        return ""

    async def _reaching(self, paths: Sequence[str]) -> list[str]:
        edited = {c.path for c in report.net_changes(self._executor.entries) if c.kind == "changed"}
        paths = [path for path in paths if path in edited][:_MOST_TEST_FILES]
        found = [test for path in paths for test in await reaching_tests(self._executor.turn.call, path)]
        return list(filter(is_test_module, found))

    async def whole_suite(self, files: Sequence[str], *, only: bool = False) -> str:
        """The command that runs the tests among `files`. With `only`, it runs no others if that can be helped."""
        if only and (modules := list(dict.fromkeys(filter(is_test_module, files)))):
            return f"{_PYTEST} {shlex.join(modules)}"
        if self._executor.settings.check:
            return self._executor.settings.check
        if any(map(is_test_module, files)):
            return _PYTEST
        for family in ("javascript", *_BY_MANIFEST, "c"):
            if command := await self._of_project(family, ""):
                return command
        scripts = [path for path in files if is_test(path) and run_command(path)]
        return " && ".join(map(run_command, scripts[:_MOST_TEST_FILES]))

    async def _of_project(self, family: str, path: str) -> str:
        """The test command of the nearest manifest above `path`."""
        for folder in Path(path or "x").parents:
            enter = f"cd {shlex.quote(str(folder))} && " * (folder != Path())
            if family in _BY_MANIFEST and (self._root / folder / _BY_MANIFEST[family][0]).is_file():
                return enter + _BY_MANIFEST[family][1]
            if family == "javascript" and (manifest := await self._executor.peek(str(folder / "package.json"))):
                try:
                    script = json.loads(manifest)["scripts"]["test"]
                except (ValueError, KeyError, TypeError, RecursionError):
                    return ""
                return "" if "no test specified" in str(script) else f"{enter}npm test"
            if family == "c" and re.search(r"(?m)^test:", await self._executor.peek(str(folder / "Makefile")) or ""):
                return f"{enter}make test"
        return ""


def is_test_module(path: str) -> bool:
    return bool(re.fullmatch(r"test_.*\.py|.*_test\.py", os.path.basename(path)))


def drop_compiled(root: Path, paths: Sequence[str]) -> None:
    for path in map(root.joinpath, paths):
        cache = path.with_name("__pycache__")
        if cache.resolve() == cache and cache.is_dir():
            for compiled in cache.iterdir():
                if compiled.name.startswith(f"{path.stem}.") and compiled.suffix == ".pyc":
                    compiled.unlink(missing_ok=True)
