"""File events for one workspace, as paths to look at again. What happened to a path is found out by looking."""

import errno
import platform
import sys
from collections.abc import Callable

from hearth.services.lib.files import folders
from hearth.services.lib.files.walker import DECIDING_NAMES

if sys.platform == "linux":
    from hearth.services.lib.files.folder_events import FolderEvents as Events
else:
    from hearth.services.lib.files.tree_events import TreeEvents as Events

WINDOWS_DRIVE = "WSL2 has none for Windows drives"


def is_on_windows_drive(root: str) -> bool:
    """A watch there succeeds, and then misses whatever a Windows program changes."""
    return root.startswith("/mnt/") and "microsoft" in platform.release().lower()


class Watcher(Events):
    """Calls `on_change` from its own thread. Raises OSError if the system has no watches left, or none for `root`.

    Each look at the files is to be made within `looking_at`, which is how the folders that belong get their watches.
    """

    def __init__(self, root: str, on_change: Callable[[str], object]) -> None:
        if is_on_windows_drive(root):
            raise OSError(errno.ENOTSUP, WINDOWS_DRIVE)

        def changed(path: str) -> None:
            folder, _, name = path.rpartition("/")
            if folders.SKIPPED.isdisjoint(folder.split("/")):
                on_change(folder if name in DECIDING_NAMES else path)

        super().__init__(root.rstrip("/") + "/", changed)
