"""Which git branch a workspace is on. Git's files are only read, and no program is run."""

import os
import re
from pathlib import Path

_TAIL_BYTES = 2**16


def _tail(path: Path) -> str:
    try:
        if not path.is_file():
            return ""
        with path.open("rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - _TAIL_BYTES))
            return file.read(_TAIL_BYTES).decode(errors="replace")
    except OSError:
        return ""


def _git_file(workspace: Path, name: str) -> str:
    pointer = re.fullmatch(r"gitdir: ([^\0\n]+)\s*", _tail(workspace / ".git"))
    return _tail(workspace / (pointer[1] if pointer else ".git") / name)


def current_branch(workspace: Path) -> str:
    """The commit if HEAD is detached, and nothing outside git."""
    head = re.fullmatch(r"(?:ref: refs/heads/(\S+)|([0-9a-f]{40,64}))\s*", _git_file(workspace, "HEAD"))
    return head[1] or head[2] if head else ""


def has_left(workspace: Path, branch: str) -> bool:
    """Whether another commit has been checked out in place of this branch. Making a new branch is not that."""
    if not branch or current_branch(workspace) == branch:
        return False
    pattern = rf"(?m)^(\w+) (\w+) .*\tcheckout: moving from {re.escape(branch)} to "
    moves = re.findall(pattern, _git_file(workspace, "logs/HEAD"))
    return bool(moves) and moves[-1][0] != moves[-1][1]
