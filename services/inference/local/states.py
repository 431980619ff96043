"""KV states on disk, so that what a model has read outlives another prompt, an idle stop or a crash.

A state is two files: NAME.KIND.state, and NAME.KIND.tokens, which is written last and says that the state is whole.
"""

import array
import contextlib
import hashlib
import logging
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from hearth.configs.paths import private_folder
from hearth.configs.textfile import write_atomically
from hearth.services.lib.disk import recency

log = logging.getLogger(__name__)
# A branch is a place in a passing prompt from which its siblings may go on.
Kind = Literal["prefix", "chat", "branch", "background"]
_MOST_STATES = 64
_MOST_BRANCHES = 12
_BRANCH_SHARE = 0.5  # of the disk space, so that a long task does not push out the conversation that it is part of
# Seconds added to when a state was last used. A prefix is small, and every new conversation needs it.
_HEAD_START = {"prefix": 86_400.0, "chat": 0.0, "branch": 0.0, "background": -1e9}
_SPARE_DISK_BYTES = 2**29


class States:
    def __init__(self, root: Path, model_key: str) -> None:
        self._root = root
        self._folder = root / hashlib.sha256(model_key.encode()).hexdigest()[:16]
        self.tokens: dict[Path, list[int]] = {}
        for state in root.glob("*/*.state"):
            try:
                tokens = array.array("i", _index(state).read_bytes()).tolist()
            except (OSError, ValueError):
                self._delete(state)
            else:
                if state.parent == self._folder:
                    self.tokens[state] = tokens
        for stray in (*root.glob("*/*.tokens"), *root.glob("*/*.loading"), *root.glob("*/.*.tmp")):
            if not stray.with_suffix(".state").exists():  # a kill left it behind
                with contextlib.suppress(OSError):
                    stray.unlink()

    def save(self, tokens: list[int], kind: Kind, size: int, limit: int, write: Callable[[Path], bool]) -> None:
        """A cache that cannot be written is no reason to fail."""
        data = array.array("i", tokens).tobytes()
        state = self._folder / f"{hashlib.sha256(data).hexdigest()[:16]}.{kind}.state"
        try:
            if state in self.tokens and state.exists():
                state.touch()
                return
            private_folder(self._root)
            private_folder(self._folder)
            if kind == "branch" and not self._make_room_among_branches(size, limit * _BRANCH_SHARE):
                return
            if not self._make_room(size, limit, kind) or shutil.disk_usage(self._root).free < size + _SPARE_DISK_BYTES:
                return
            if not write(state):
                raise OSError("llama.cpp could not write it")
            write_atomically(_index(state), data)
            self.tokens[state] = list(tokens)
        except OSError as error:
            log.warning("The model's state was not saved: %s", error)
            self._delete(state)

    def load(self, state: Path, read: Callable[[Path], bool]) -> bool:
        # Without its index a state is deleted at the next start, so one that crashes the process does so only once.
        aside = state.with_suffix(".loading")
        with contextlib.suppress(OSError):
            _index(state).replace(aside)
            if read(state):
                aside.replace(_index(state))
                state.touch()
                return True
        self._delete(state)
        return False

    def drop_earlier(self, tokens: list[int], keep: int) -> None:
        """Delete the earlier states of this conversation, but for the `keep` longest. Its prefix is marked as used."""
        earlier = [state for state, old in self.tokens.items() if len(old) < len(tokens) and tokens[: len(old)] == old]
        for state in sorted(earlier, key=lambda state: -len(self.tokens[state])):
            if _kind(state) == "prefix":
                with contextlib.suppress(OSError):
                    state.touch()
            elif (keep := keep - 1) < 0:
                self._delete(state)

    def _make_room_among_branches(self, size: int, limit: float) -> bool:
        if size > limit:
            return False
        found = {state: state.stat() for state in self._root.glob("*/*.branch.state")}
        for count, state in enumerate(sorted(found, key=lambda state: -recency(found[state].st_mtime)), 2):
            size += found[state].st_size
            if size > limit or count > _MOST_BRANCHES:
                self._delete(state)
        return True

    def _make_room(self, size: int, limit: int, kind: Kind) -> bool:
        """Background states go first, then the least recently used. A background state displaces only its like."""
        found = {state: state.stat() for state in self._root.glob("*/*.state")}
        order = sorted(found, key=lambda state: recency(found[state].st_mtime) + _HEAD_START.get(_kind(state), 0))
        total, doomed = sum(status.st_size for status in found.values()) + size, list[Path]()
        for state in order:
            if total <= limit and len(found) - len(doomed) < _MOST_STATES:
                break
            if kind == "background" and _kind(state) != kind:
                return False
            doomed.append(state)
            total -= found[state].st_size
        for state in doomed if size <= limit or not limit else ():
            self._delete(state)
        return size <= limit

    def _delete(self, state: Path) -> None:
        self.tokens.pop(state, None)
        for path in (_index(state), state, state.with_suffix(".loading")):
            with contextlib.suppress(OSError):
                path.unlink()


def _index(state: Path) -> Path:
    return state.with_suffix(".tokens")


def _kind(state: Path) -> str:
    return state.stem.rpartition(".")[2]
