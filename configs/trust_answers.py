"""Recording whether the user trusts a workspace."""

from pathlib import Path

import msgspec

from hearth.configs import editing, keys, loader
from hearth.configs.errors import UsageError
from hearth.configs.exposure import MAX_BYTES, MAX_FILES, Part
from hearth.configs.paths import Home, private_folder
from hearth.configs.textfile import write_atomically
from hearth.configs.trust import Answer, answer_file


def listed_in(home: Home) -> tuple[str, ...]:
    """The user's own list, which can be read even while another setting is wrong."""
    written = loader.read_toml(home.config_file).get("trusted_workspaces", [])
    return tuple(keys.checked("trusted_workspaces", written, str(home.config_file)))


def record(home: Home, workspace: Path, parts: list[Part], *, trusted: bool) -> None:
    """Keep the user's answer about these parts."""
    if trusted and (large := next((part.name for part in parts if not part.digest), None)):
        raise UsageError(
            f"{large} is too large to watch for changes: extensions may have {MAX_FILES:,} files in a folder and "
            f"{MAX_BYTES >> 20} MB in all. Install what they need elsewhere."
        )
    path, listed = home.config_file, listed_in(home)
    guards = {part.name: part.guards for part in parts if part.guards}
    answer = Answer(trusted, {part.name: part.digest for part in parts}, guards)
    private_folder(Path(home.data))
    write_atomically(answer_file(home, workspace), msgspec.json.encode(answer))
    if trusted != (str(workspace) in listed):
        others = [folder for folder in listed if folder != str(workspace)]
        editing.update_file(path, {"trusted_workspaces": [*others, str(workspace)] if trusted else others})
