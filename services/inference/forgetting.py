"""Applies `forget` to the saved states of local models. A state cannot be edited, so all of them go."""

import contextlib
import shutil
from collections.abc import Sequence
from pathlib import Path

from hearth.configs.paths import Home


def delete_states(home: Home, tombstones: Sequence[Path]) -> None:
    if tombstones:
        with contextlib.suppress(FileNotFoundError):
            shutil.rmtree(home.model_states)
    for path in tombstones:
        path.unlink(missing_ok=True)
