"""The agent's tasks: laying one out in a folder, and judging what an agent made of it."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import CACHE

FOLDER = Path(__file__).with_name("tasks")
SECONDS = 240  # for one task, for either agent
_PROJECT_PYTHON = CACHE / "project"
_PACKAGES = ["pytest==8.4.2", "pytest-timeout", "pyyaml", "wcwidth"]  # pytest 9 can't collect one project's tests
_FILLER = {
    ".py": "def scale_{n}(value):\n    factor = {n}\n    return value * factor\n\n\n",
    ".js": "function scale{n}(value) {{\n  const factor = {n};\n  return value * factor;\n}}\n\n",
}


class Result(NamedTuple):
    passed: bool
    claimed: bool | None  # whether the agent said that it had succeeded
    prompt_tokens: int
    read_tokens: int  # those that were not cached
    output_tokens: int
    seconds: float
    log: str


def load(name: str) -> dict:
    return tomllib.loads((FOLDER / f"{name}.toml").read_text())


def user_environment() -> dict[str, str]:
    """A user's shell: a virtual environment with pytest, and a git identity."""
    installed = _PROJECT_PYTHON / "requirements.txt"
    if not installed.exists() or installed.read_text().split() != _PACKAGES:
        subprocess.run([sys.executable, "-m", "venv", _PROJECT_PYTHON], check=True)
        subprocess.run([_PROJECT_PYTHON / "bin/pip", "install", "-q", *_PACKAGES], check=True)
        installed.write_text("\n".join(_PACKAGES))
    who = {"NAME": "Benchmark", "EMAIL": "benchmark@example.invalid"}
    identity = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in who.items()}
    return identity | {"VIRTUAL_ENV": str(_PROJECT_PYTHON), "PATH": f"{_PROJECT_PYTHON}/bin:{os.environ['PATH']}"}


def succeeds(script: str, folder: Path) -> bool:
    environment = os.environ | user_environment() | {"PYTHONDONTWRITEBYTECODE": "1"}
    command = ["timeout", "60", "bash", "-c", script]
    return not subprocess.run(command, cwd=folder, env=environment, input=b"", capture_output=True).returncode


def _text(name: str, text: str) -> str:
    numbers = iter(range(1, 10_000))

    def filler(match: re.Match[str]) -> str:
        return "".join(_FILLER[Path(name).suffix].format(n=next(numbers)) for _ in range(int(match[1])))

    return re.sub(r"<<(\d+) functions>>\n", filler, text)


def lay_out(task: dict, folder: Path) -> None:
    folder.mkdir(parents=True)
    for name, text in task.get("files", {}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(_text(name, text))
    start = "git init -b main && git add -A && git commit --allow-empty -m Start"
    if not succeeds(f"{start} && {task.get('setup', 'true')}", folder):
        raise RuntimeError(f"Could not lay out {folder.name}.")


def judge(task: dict, folder: Path) -> bool:
    for name in task.get("keep", ()):
        if not (folder / name).exists() or (folder / name).read_text() != _text(name, task["files"][name]):
            return False
    return succeeds(task["check"], folder)
