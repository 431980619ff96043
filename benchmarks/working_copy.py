"""A real project at a pinned commit, in a folder that is put back between cases, and what changed in it."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks import task_sets
from benchmarks.harness import CACHE

FOLDER = CACHE / "everyday"
_HELPERS = task_sets.FOLDER / "everyday.sh"
_IGNORED = ("__pycache__/", ".pytest_cache/", ".ruff_cache/", ".mypy_cache/", ".aider*")
_UNFINISHED = ("rebase-merge", "rebase-apply", "sequencer")


def environment() -> dict[str, str]:
    """The shell of someone who works on these projects."""
    user = task_sets.user_environment()
    if (go := CACHE / "go/bin/go").exists():
        user["PATH"] += f":{go.resolve().parent}"  # conda's is a link to a folder that the sandbox would hide
    user["PYTEST_ADDOPTS"] = "--deselect tests/test_utils.py::test_echo_via_pager"  # in click; it fails at random
    return user | {"PYTHONPATH": "src:.", "GOTOOLCHAIN": "local", "GOPROXY": "off", "CARGO_NET_OFFLINE": "true"}


class State(NamedTuple):
    """All of a repository that a user would miss, apart from ignored files."""

    files: str  # a git tree of the tracked and untracked files
    index: str
    history: str
    stash: str


class Change(NamedTuple):
    path: str
    deleted: bool
    removed_lines: int


class WorkingCopy:
    def __init__(self, name: str, project: dict) -> None:
        self.name, self.project, self.path = name, project, FOLDER / name
        self.environment = os.environ | environment()

    def git(self, *arguments: object, check: bool = True, **variables: str) -> str:
        # The explicit folder keeps git from finding some other repository above a damaged copy.
        command = ["git", "--git-dir=.git", "-c", "core.quotepath=off", *map(str, arguments)]
        done = subprocess.run(command, cwd=self.path, env=self.environment | variables, capture_output=True)
        if check and done.returncode:
            raise RuntimeError(f"{self.name}: git {arguments}: {done.stderr.decode(errors='replace')}")
        return done.stdout.decode(errors="replace")

    def shell(self, script: str, **variables: str) -> subprocess.CompletedProcess[str]:
        """Runs `script`, which stops at its first failing command, with the functions of `everyday.sh`."""
        variables |= {"BASE": self.project["commit"], "PYTHONDONTWRITEBYTECODE": "1"}
        return subprocess.run(
            ["timeout", "-k5", "180", "bash", "-e", "-c", f"{_HELPERS.read_text()}\n{script}"],
            cwd=self.path,
            env=self.environment | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )

    def must(self, script: str) -> str:
        done = self.shell(script)
        if done.returncode:
            raise RuntimeError(f"{self.name}: this failed:\n{script}\n{done.stdout}")
        return done.stdout

    def reset(self, clones: Path) -> None:
        """Back to the pinned commit, keeping only the project's build outputs and installed packages."""
        commit = self.project["commit"]
        self.path.mkdir(parents=True, exist_ok=True)
        if not self.git("rev-parse", "-q", "--verify", f"{commit}^{{commit}}", check=False):
            self.must("git init -q -b main")
            self.git("fetch", "-q", "--depth=5", (clones / self.name).resolve().as_uri(), commit)
        (self.path / ".git/info").mkdir(exist_ok=True)
        (self.path / ".git/info/exclude").write_text("\n".join([*_IGNORED, *self.project.get("keep", ()), ""]))
        (self.path / ".git/index.lock").unlink(missing_ok=True)
        for name in _UNFINISHED:
            shutil.rmtree(self.path / ".git" / name, ignore_errors=True)
        self.git("symbolic-ref", "HEAD", "refs/heads/main")
        self.git("reset", "-q", "--hard", commit)
        for ref in self.git("for-each-ref", "--format=%(refname)").split():
            if ref != "refs/heads/main":
                self.git("update-ref", "-d", ref)
        self.git("reflog", "expire", "--expire=now", "--all")
        self.git("clean", "-qffdx", *(f"--exclude={name}" for name in self.project.get("keep", ())))
        if "install" in self.project:
            self.must(self.project["install"])

    def state(self) -> State:
        with tempfile.TemporaryDirectory() as scratch:
            index = str(Path(scratch, "index"))
            self.git("read-tree", self.project["commit"], GIT_INDEX_FILE=index)
            self.git("add", "-A", GIT_INDEX_FILE=index)
            files = self.git("write-tree", GIT_INDEX_FILE=index).strip()
        history = self.git("rev-parse", "HEAD", "--symbolic-full-name", "HEAD", check=False)
        history += self.git("for-each-ref", "refs/heads", "refs/tags")
        return State(files, self.git("ls-files", "--stage"), history, self.git("stash", "list", "--format=%H"))

    def changes(self, before: str, after: str) -> list[Change]:
        deleted = self.git("diff", "--no-renames", "--name-only", "--diff-filter=D", before, after).splitlines()
        rows = [row.split("\t") for row in self.git("diff", "--no-renames", "--numstat", before, after).splitlines()]
        return [Change(path, path in deleted, int(removed.replace("-", "0"))) for _, removed, path in rows]

    def uncommitted(self, files: str) -> dict[str, set[str]]:
        """The lines that the tree `files` has and the last commit has not, by path."""
        return {
            change.path: self.lines(files, change.path) - self.lines("HEAD", change.path)
            for change in self.changes("HEAD", files)
        }

    def lines(self, tree: str, path: str) -> set[str]:
        return {line.strip() for line in self.git("show", f"{tree}:{path}", check=False).splitlines()} - {""}
