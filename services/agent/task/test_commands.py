"""Which commands check a set of changed files."""

import json
import os
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from hearth.services.agent.repair.tests import holds_tests, is_test_module, run_command
from hearth.services.agent.task.safe_imports import import_name, is_safe_to_import, parsed
from hearth.services.lib.syntax.languages import is_test, language_of, suffix_of

PYTEST = "python3 -m pytest -q --tb=short --continue-on-collection-errors"
_CALL_EACH_TEST = (
    "import runpy, sys, unittest as u; "
    "tests = [t for path in sys.argv[1:] for name, t in runpy.run_path(path).items() "
    'if name.startswith("test") and callable(t)]; '
    "sys.exit(not u.TextTestRunner().run(u.TestSuite(map(u.FunctionTestCase, tests))).wasSuccessful())"
)
_BY_MANIFEST = {
    "rust": ("Cargo.toml", "cargo test --no-fail-fast"),
    "go": ("go.mod", "go test ./..."),
    "java": ("pom.xml", "mvn -q test"),
}
_FAMILIES = ("python", "javascript", *_BY_MANIFEST, "c")
_PYTEST_SETTINGS = ("pyproject.toml", "pytest.ini", "pytest.toml", "setup.cfg", "tox.ini")
_PROSE = ("markdown", "rst", "text")
_INERT = re.compile(
    r"(?:^|/)(?:\.git(?:hub/.*|ignore|attributes|keep)|\.editorconfig|\.dockerignore|\.mailmap|CODEOWNERS"
    r"|LICEN[CS]E[\w-]*|COPYING|NOTICE|AUTHORS|README|CHANGELOG|CHANGES|TODO)$"
)
_BY_PRODUCT = re.compile(
    r"(?:^|/)(?:node_modules|target|build|dist|coverage|htmlcov|\.nyc_output|\.cache|\.tox|\.nox|\.?venv"
    r"|[^/]*\.egg-info)(?:/|$)"
    r"|(?:^|/)(?:\.coverage[^/]*|coverage\.\w+|junit\.xml|package-lock\.json|pnpm-lock\.yaml|go\.sum)$"
    r"|\.(?:lock|log|pyc|o|a|so|class|out|tsbuildinfo)$"
)
# For each changed source file, the test files that reach it. None where the graph cannot tell.
Reach = Mapping[str, Sequence[str] | None]


class Check(NamedTuple):
    program: str
    # These end the command. Each is a file and the word for it, left out where the file does not exist yet.
    targets: tuple[tuple[str, str], ...] = ()
    only_loads: bool = False  # it compiles or imports, so passing proves little

    @property
    def command(self) -> str:
        return " ".join([self.program, *(shlex.quote(word) for _, word in self.targets)])


class Plan(NamedTuple):
    checks: list[Check]
    unreached: list[str]  # changed code that no test leads to


def is_by_product(path: str) -> bool:
    """Whether builds and test runs write such a file."""
    return bool(_BY_PRODUCT.search(path))


def family_of(path: str) -> str:
    return language_of(path, "").family


def _on(program: str, paths: Sequence[str], *, only_loads: bool = False) -> Check:
    words = {path: f"./{path}" if path.startswith("-") else path for path in paths}
    return Check(program, tuple(words.items()), only_loads)


def _within(folder: str, command: str) -> str:
    return command if folder == "." else f"cd {shlex.quote(folder)} && {command}"


def _is_python_test(path: str) -> bool:
    return is_test_module(path) or os.path.basename(path) == "tests.py"


class Project:
    """`read` gives a file's text, or nothing if it cannot be read."""

    def __init__(self, files: Sequence[str], read: Callable[[str], str]) -> None:
        self._files, self._read = dict.fromkeys(files), read
        self._python_tests = [path for path in files if _is_python_test(path) and not is_by_product(path)]

    def plan(self, changed: Sequence[str], reach: Reach) -> Plan:
        checks: list[Check] = []
        python_tests: list[str] = []
        unreached = []
        for path in filter(self._can_matter, changed):
            family = family_of(path)
            if not family:
                checks += self._suites(path)
                continue
            tests = self._tests_of(path, reach.get(path))
            if family == "python" and tests is not None:
                python_tests += tests
                found = []
            else:
                found = self._checks_of(path, tests)
            checks += found
            if path in self._files and (tests == [] or not (found or (family == "python" and tests))):
                unreached.append(path)
        if python_tests and self._suite("python", "") not in checks:
            checks.append(_on(self._pytest(), python_tests))
        return Plan(list(dict.fromkeys([*checks, *self._loading(unreached)])), unreached)

    def whole_suite(self, files: Sequence[str]) -> str:
        if modules := list(filter(is_test_module, files)):
            if not any(re.search(r"def test|class \w|pytest|unittest", self._read(path)) for path in modules):
                return " && ".join(map(run_command, modules))  # scripts, in which pytest would find no test
            return self._pytest()
        for family in _FAMILIES[1:]:
            if check := self._suite(family, ""):
                return check.command
        return " && ".join(run_command(path) for path in files if is_test(path) and run_command(path))

    def only(self, modules: Sequence[str]) -> str:
        return _on(self._pytest(), modules).command

    def without_pytest(self, command: str) -> str:
        named = [word.partition("::")[0] for word in shlex.split(command) if ".py" in word]
        files = list(dict.fromkeys(named or self._python_tests))
        variables = "PYTHONPATH=src " if self._has_source_folder() else ""
        if not files or any("unittest" in self._read(path) for path in files):
            return variables + shlex.join(["python3", "-m", "unittest", *files])
        return variables + shlex.join(["python3", "-c", _CALL_EACH_TEST, *files])

    def _can_matter(self, path: str) -> bool:
        if is_test(path):
            return True
        if suffix_of(path) == ".txt":  # as often data as prose
            name = os.path.basename(path)
            return name == "CMakeLists.txt" or any(name in self._read(one) for one in self._files if family_of(one))
        is_prose = bool(suffix_of(path)) and language_of(path, "").name in _PROSE
        return not is_prose and not _INERT.search(path)

    def _tests_of(self, path: str, reaching: Sequence[str] | None) -> list[str] | None:
        """None if any test may be affected."""
        # The graph does not know what a linker puts together.
        if reaching is None or path not in self._files or family_of(path) == "c":
            return None
        tests = [path, *reaching] if holds_tests(path) else list(reaching)
        family, file = family_of(path), PurePosixPath(path)
        if family == "python":
            # Fixtures and a package's own module take effect with no import that the graph could follow.
            if file.name == "__init__.py" or any(os.path.basename(one) == "conftest.py" for one in tests):
                return None
            tests = list(filter(_is_python_test, tests))
        elif family == "go":
            tests += [
                one for one in self._files if one.endswith("_test.go") and file.parent == PurePosixPath(one).parent
            ]
        elif family == "rust" and "#[test]" in self._read(path):
            tests.append(path)
        # A test may start it as a program, load it by name, or import it from a path that only it sets up.
        stem = re.escape(file.parent.name if file.stem == "__main__" else file.stem)
        named = re.compile(rf"""["'/.]{stem}(?:{re.escape(file.suffix)})?["']|\b(?:import|from) {stem}\b""")
        candidates = self._python_tests if family == "python" else filter(holds_tests, self._files)
        return tests + [one for one in candidates if family_of(one) and named.search(self._read(one))]

    def _checks_of(self, path: str, tests: Sequence[str] | None) -> list[Check]:
        family = family_of(path)
        if suite := self._suite(family, path):
            return [suite]  # also where the graph finds no test: it compiles the file, and may use a build of it
        if tests is None:
            tests = [one for one in self._files if holds_tests(one) and family_of(one) == family]
        checks = [_on(self._pytest(), modules)] if (modules := list(filter(_is_python_test, tests))) else []
        for one in tests:
            is_script = family_of(one) in ("javascript", "ruby", "shell") and run_command(one)
            if is_script and holds_tests(os.path.basename(one)):
                checks.append(_on(run_command(one).partition(" ")[0], [one]))
        return checks or list(filter(None, [self._suite("c", path)]))

    def _suites(self, path: str) -> list[Check]:
        """Every suite that may read a data file. A Makefile's tests most often only start one of the others."""
        found = [check for family in _FAMILIES[:-1] if (check := self._suite(family, path))]
        return found or list(filter(None, [self._suite("c", path)]))

    def _suite(self, family: str, path: str) -> Check | None:
        """All the tests of the nearest manifest above `path`."""
        if family == "python":
            # Pytest does not look for a file of that name.
            if any(not is_test_module(one) for one in self._python_tests):
                return _on(self._pytest(), self._python_tests)
            return Check(self._pytest()) if self._python_tests else None
        for folder in PurePosixPath(path or "x").parents:
            if family in _BY_MANIFEST and str(folder / _BY_MANIFEST[family][0]) in self._files:
                return Check(_within(str(folder), _BY_MANIFEST[family][1]))
            if family == "javascript" and _has_test_script(self._read(str(folder / "package.json"))):
                return Check(_within(str(folder), "npm test"))
            if family == "c" and re.search(r"(?m)^test\s*:(?!=)", self._read(str(folder / "Makefile"))):
                return Check(_within(str(folder), "make test"))
        return None

    def _pytest(self) -> str:
        """Without the option, tests would import whichever release of the package is installed, or none."""
        if self._has_source_folder() and not any("pythonpath" in self._read(name) for name in _PYTEST_SETTINGS):
            return f"{PYTEST} -o pythonpath=src"
        return PYTEST

    def _has_source_folder(self) -> bool:
        has_package = any(re.fullmatch(r"src/[^/]+/__init__\.py", path) for path in self._files)
        return has_package and "src/__init__.py" not in self._files

    def _loading(self, paths: Sequence[str]) -> list[Check]:
        """Compiling or importing, for files that no test reaches."""
        targets: dict[str, list[tuple[str, str]]] = {}
        checks = []
        for path in paths:
            name, folder = language_of(path, "").name, os.path.dirname(path) or "."
            if path.endswith(".py") and not parsed(self._read(path)):
                # The project's Python has the last word, since it may be newer than Hearth's.
                checks.append(_on("python3 -m py_compile", [path], only_loads=True))
            elif path.endswith(".py") and is_safe_to_import(path, self._files, self._read):
                root, module = import_name(path, self._files)
                variables = "" if root == "." else f"PYTHONPATH={shlex.quote(root)} "
                program = f"{variables}python3 -B -c 'import sys; [__import__(name) for name in sys.argv[1:]]'"
                targets.setdefault(program, []).append((path, module))
            elif name in ("typescript", "tsx"):
                checks.append(self._type_check(path))
            elif name == "go" and not self._suite("go", path):
                beside = [one for one in self._files if (os.path.dirname(one) or ".") == folder and one.endswith(".go")]
                sources = [one for one in beside if not one.endswith("_test.go")]
                checks.append(_on("go build -o /dev/null", sources or [path], only_loads=True))
            elif name == "rust" and not self._suite("rust", path):
                program = 'rustc --edition 2021 --crate-type lib --emit metadata --out-dir "$TMPDIR"'
                checks.append(_on(program, [path], only_loads=True))
        return checks + [Check(program, tuple(found), only_loads=True) for program, found in targets.items()]

    def _type_check(self, path: str) -> Check:
        folders = PurePosixPath(path).parents
        programs = [f"{folder}/node_modules/.bin/tsc" for folder in folders]
        tsc = shlex.quote(next((program for program in programs if self._read(program)), "tsc"))
        for folder in folders:
            if (settings := str(folder / "tsconfig.json")) in self._files:
                return _on(f"{tsc} --noEmit --pretty false -p", [settings], only_loads=True)
        options = "--noEmit --pretty false --skipLibCheck --target esnext --module preserve --jsx preserve"
        return _on(f"{tsc} {options}", [path], only_loads=True)


def _has_test_script(manifest: str) -> bool:
    try:
        return "no test specified" not in str(json.loads(manifest)["scripts"]["test"])
    except (ValueError, KeyError, TypeError, RecursionError):
        return False
