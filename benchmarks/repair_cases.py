"""The bugs of HumanEvalFix and of real commits taken back, each as a small repository with a failing command."""

import difflib
import json
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks import working_copy

ASK = "The tests fail. Fix the bug."
# The set's Go tests use testify, and its JavaScript tests an assert that only prints.
_GO_ASSERT = """package main

import (
	"reflect"
	"testing"
)

type asserter struct{ t *testing.T }

var assert asserter

func (asserter) New(t *testing.T) asserter { return asserter{t} }

func (a asserter) Equal(wanted, got any, _ ...any) {
	a.t.Helper()
	if !reflect.DeepEqual(wanted, got) {
		a.t.Errorf("expected %#v, got %#v", wanted, got)
	}
}
"""


class Case(NamedTuple):
    name: str
    project: str  # cases of one project share a folder, and so an index
    ask: str
    command: str
    source: str
    test: str
    right: str  # the source as it should be
    files: dict[str, str]  # written over the commit's tree, if there is one
    clone: Path | None = None
    commit: str = ""
    entry: str = ""  # the function under test

    def true_lines(self) -> set[int]:
        """From 1. Where the fix only adds, they are the two on either side."""
        matcher = difflib.SequenceMatcher(None, self.files[self.source].split("\n"), self.right.split("\n"), False)
        hunks = [(start, end) for kind, start, end, _, _ in matcher.get_opcodes() if kind != "equal"]
        return {line for start, end in hunks for line in range(start + 1, end + 1) or (start, start + 1)}


def humaneval(data: Path, language: str) -> Iterator[Case]:
    for line in (data / language / "data/humanevalpack.jsonl").read_text().splitlines():
        row = json.loads(line)
        if (number := int(row["task_id"].rpartition("/")[2])) % 2 == 0:
            yield {"python": _python, "js": _javascript, "go": _go}[language](row)._replace(name=str(number))


def _python(row: dict) -> Case:
    files = {
        "solution.py": row["prompt"] + row["buggy_solution"],
        "test_solution.py": f"from solution import *\n{row['test']}\n",
    }
    right = row["prompt"] + row["canonical_solution"]
    return Case("", "python", ASK, "python test_solution.py", *files, right, files, entry=row["entry_point"])


def _javascript(row: dict) -> Case:
    names = ", ".join(re.findall(r"(?m)^(?:const|function) (\w+)", row["prompt"]))
    exports = f"module.exports = {{ {names} }}\n"
    test = f"const assert = require('assert')\nconst {{ {names} }} = require('./solution')\n\n"
    files = {
        "solution.js": row["prompt"] + row["buggy_solution"] + exports,
        "solution.test.js": test + row["test"].replace("console.assert", "assert"),
    }
    return Case(
        "", "js", ASK, "node solution.test.js", *files, row["prompt"] + row["canonical_solution"] + exports, files
    )


def _go(row: dict) -> Case:
    def whole(body: str) -> str:
        code = re.sub(r"(?s)import \(.*?\)\n", "", row["prompt"]) + body
        return f"package main\n\n{imports(code)}{code}"

    def imports(code: str) -> str:
        known = "crypto/md5 fmt math math/rand regexp sort strconv strings testing time unicode".split()
        bare = re.sub(r"//.*", "", code)
        return "".join(
            f'import "{name}"\n' for name in known if re.search(rf"\b{name.rpartition('/')[2]}\.[A-Z]", bare)
        )

    files = {
        "solution.go": whole(row["buggy_solution"]),
        "solution_test.go": f"package main\n\n{imports(row['test'])}\n{row['test']}",
    }
    others = {"assert_test.go": _GO_ASSERT, "go.mod": "module solution\n\ngo 1.21\n"}
    return Case("", "go", ASK, "go test ./...", *files, whole(row["canonical_solution"]), files | others)


def real_fixes(data: Path, clones: Path) -> Iterator[Case]:
    for line in data.read_text().splitlines():
        row = json.loads(line)
        project, commit, source = row["repo"].rpartition("/")[2], row["commit"], row["source"]
        wrong, right = (
            subprocess.check_output(["git", "-C", clones / project, "show", f"{one}:{source}"], text=True)
            for one in (f"{commit}^", commit)
        )
        command = f"python -m pytest -q {row['test']}"
        ask, name = f"`{command}` fails. Fix the bug.", f"{project}-{commit[:7]}"
        yield Case(name, project, ask, command, source, row["test"], right, {source: wrong}, clones / project, commit)


def environment() -> dict[str, str]:
    return working_copy.environment() | {"PYTEST_ADDOPTS": "", "PYTHONDONTWRITEBYTECODE": "1"}


def lay_out(case: Case, folder: Path, variables: dict[str, str]) -> None:
    """The bug is the only history. The folder itself stays, since the indexer watches it."""
    folder.mkdir(parents=True, exist_ok=True)
    for old in folder.iterdir():
        shutil.rmtree(old) if old.is_dir() and not old.is_symlink() else old.unlink()
    if case.clone:
        tree = subprocess.check_output(["git", "-C", case.clone, "archive", case.commit])
        subprocess.run(["tar", "-x", "-C", folder], input=tree, check=True)
    for name, text in case.files.items():
        (folder / name).write_text(text)
    start = "git init -qb main && git add -A && git commit -qm Start"
    subprocess.run(start, shell=True, cwd=folder, env=variables, check=True)


def passes(case: Case, folder: Path, variables: dict[str, str], seconds: float = 120) -> bool:
    """With the test file as it was."""
    subprocess.run(["git", "checkout", "-q", "--", case.test], cwd=folder, check=True)
    command = ["timeout", "-k1", str(seconds), "bash", "-c", case.command]
    return not subprocess.run(command, cwd=folder, env=variables, input=b"", capture_output=True).returncode
