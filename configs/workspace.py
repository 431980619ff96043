"""Which folder a command is about."""

import os
from pathlib import Path

from hearth.configs.errors import HearthError, UsageError
from hearth.configs.paths import Home
from hearth.configs.settings import WORKSPACE_KEYS, is_per_daemon

HOOKS_FILE, SERVERS_FILE, ROOT_SERVERS_FILE = "hooks.toml", "mcp.json", ".mcp.json"
_SYSTEM_FOLDERS = frozenset(
    Path(name).resolve()
    for name in (
        *("/etc", "/home", "/media", "/mnt", "/opt", "/srv", "/tmp", "/usr", "/var", "/proc", "/sys", "/dev"),
        *("/Applications", "/Library", "/System", "/Users", "/Volumes"),
    )
)


def is_too_broad(folder: Path, user_home: Path) -> bool:
    """Whether `folder` is a home or system folder rather than a project."""
    return user_home.resolve().is_relative_to(folder) or folder in _SYSTEM_FOLDERS


def workspace_file(workspace: Path) -> Path:
    return workspace / ".hearth" / "config.toml"


def needs_trust(key: str) -> bool:
    """Whether a workspace may set this key once it is trusted, and not before."""
    return key not in WORKSPACE_KEYS and key != "trusted_workspaces" and not is_per_daemon(key)


def extension_folders(home: Home, workspace: Path) -> list[Path]:
    """Those that the workspace has, strongest first. The user's own folder is not one, even if it lies there."""
    folders = (workspace / name for name in (".hearth", ".agents"))
    return [folder for folder in folders if os.path.isdir(folder) and folder != Path(home.config)]


def find_workspace(start: Path) -> Path:
    """The git root above `start`, else `start`. A home folder kept in git does not swallow the folders in it."""
    try:
        folder = start.expanduser().resolve(strict=True)
    except (FileNotFoundError, NotADirectoryError, RuntimeError):
        raise UsageError(f"The folder {start} does not exist. Check the path.") from None
    if not folder.is_dir():
        raise UsageError(f"{start} is a file. Name the folder that holds it.")
    try:
        str(folder).encode()
    except UnicodeEncodeError:
        raise HearthError(f"The name of {str(folder)!a} is not valid UTF-8. Rename the folder.") from None
    for candidate in (folder, *folder.parents):
        if (candidate / ".git").exists() and not is_too_broad(candidate, Path.home()):
            return candidate
    return folder
