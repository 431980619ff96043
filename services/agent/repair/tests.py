"""Finding tests and running scripts: what checks, repairs and `hearth watch` share."""

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from hearth.bus.call import Call
from hearth.bus.messages.retriever import MAX_DEPTH, QueryGraph
from hearth.services.agent.context.index import ask_index
from hearth.services.lib.syntax.languages import is_test, suffix_of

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


def run_command(path: str) -> str:
    """The command that runs a script. Empty if it is not one."""
    return f"{RUNNERS[suffix_of(path)]} {shlex.quote(path)}" if suffix_of(path) in RUNNERS else ""


def is_test_module(path: str) -> bool:
    return bool(re.fullmatch(r"test_.*\.py|.*_test\.py", os.path.basename(path)))


def holds_tests(path: str) -> bool:
    """Also a lone `test.js`, or a `test` folder below the top, which the index does not rank as tests."""
    return is_test(path) or bool(re.search(r"(?:^|/)tests?(?:\.\w+$|/)", path))


async def reaching_tests(call: Call, path: str, *, all_or_none: bool = False) -> list[str]:
    """The test files that the graph leads to from a file, nearest first."""
    reach = await ask_index(call, QueryGraph("blast", path))
    if not reach or (all_or_none and reach.truncated):
        return []
    return list(dict.fromkeys(node.path for node in sorted(reach.tests, key=lambda node: node.depth)))


async def every_reaching_test(call: Call, path: str) -> list[str] | None:
    """Like `reaching_tests`, at any distance. None if the graph cannot vouch that the list is complete."""
    reach = await ask_index(call, QueryGraph("blast", path, MAX_DEPTH))
    if not reach or not reach.target or reach.target.path != path or reach.truncated:
        return None
    if any(node.depth == MAX_DEPTH for node in reach.hits):
        return None
    return list(dict.fromkeys(node.path for node in reach.hits if node.test or holds_tests(node.path)))


def drop_compiled(root: Path, paths: Sequence[str]) -> None:
    """Python would take a file that changed within a second, and kept its size, to be the one it compiled."""
    for path in map(root.joinpath, paths):
        cache = path.with_name("__pycache__")
        if cache.resolve() == cache and cache.is_dir():
            for compiled in cache.iterdir():
                if compiled.name.startswith(f"{path.stem}.") and compiled.suffix == ".pyc":
                    compiled.unlink(missing_ok=True)
