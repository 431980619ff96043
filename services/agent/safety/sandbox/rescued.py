"""The folder for what a command took out of git, and for what the guard took out of the workspace."""

import tempfile
import time
from pathlib import Path

from hearth.configs.paths import private_folder
from hearth.services.lib.disk import remove_folder

DAYS = 30  # as long as git keeps what only a reflog reaches


def new_folder(rescued: Path) -> Path:
    """It also deletes those that are past their time."""
    for old in private_folder(rescued).iterdir():
        if old.lstat().st_mtime < time.time() - DAYS * 86400:
            remove_folder(old)
    return Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=rescued))
