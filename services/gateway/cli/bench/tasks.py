"""The built-in tasks, and how each is judged."""

import re
import shlex
import tomllib
from collections.abc import Sequence
from pathlib import Path

import msgspec

from hearth.bus.client import Answerer, Client
from hearth.bus.messages.tools import Receipt, RunTool
from hearth.configs.errors import UsageError

_CHECK_SECONDS = 20


class Task(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    request: str
    files: dict[str, str]
    may_change: tuple[str, ...] = ()
    check: str = ""
    answer: str = ""

    def write(self, workspace: Path) -> None:
        for name, text in self.files.items():
            (workspace / name).parent.mkdir(parents=True, exist_ok=True)
            (workspace / name).write_text(text, encoding="utf-8")

    async def fault(self, reply: str, workspace: Path, bus: Client, answerer: Answerer) -> str:
        """Why the task is not done, or nothing if it is."""
        changed = [name for name, text in self.files.items() if not _holds(workspace / name, text)]
        if stray := [name for name in changed if name not in self.may_change]:
            return f"it changed {', '.join(stray)}"
        if not re.search(self.answer, reply):
            return "the answer is wrong"
        if self.check and not (await run_python(self.check, bus, answerer)).ok:
            return "the change is wrong" if changed else "it did not change the code"
        return ""


def load_tasks(names: Sequence[str]) -> list[Task]:
    """Those named, or with no names all."""
    data = tomllib.loads(Path(__file__).with_name("tasks.toml").read_text(encoding="utf-8"))
    tasks = [msgspec.convert(row | {"files": data["files"] | row.get("files", {})}, Task) for row in data["tasks"]]
    known = [task.name for task in tasks]
    if unknown := [name for name in names if name not in known]:
        raise UsageError(f"There is no task '{unknown[0]}'. The tasks are: {', '.join(known)}.")
    return [task for task in tasks if task.name in names or not names]


async def run_python(program: str, bus: Client, answerer: Answerer) -> Receipt:
    """In the sandbox, since it imports what the model wrote."""
    # A quick edit can leave cached bytecode looking current, so Python is sent to look for it where there is none.
    command = shlex.join(["python3", "-B", "-X", "pycache_prefix=.no-cache", "-c", program])
    return await bus.call(RunTool("shell", {"command": command, "timeout": _CHECK_SECONDS}), answerer=answerer)


def _holds(path: Path, text: str) -> bool:
    data = text.encode()
    return path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data
