"""Whether the user trusts a workspace as it is now. An answer holds for exactly what the question showed."""

import contextlib
import hashlib
import os
from collections.abc import Collection
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from hearth.configs.errors import UsageError
from hearth.configs.exposure import ENV_KEYS, MAX_BYTES, MAX_FILES, Part, exposure
from hearth.configs.paths import Home, private_folder
from hearth.configs.textfile import write_atomically

_MOST_NAMED = 3


class _Answer(msgspec.Struct):
    trusted: bool
    digests: dict[str, str]


class Trust(NamedTuple):
    state: Literal["trusted", "untrusted", "changed"]
    parts: list[Part]
    changed: list[str]  # the parts that were added, edited or removed since it was trusted
    declined: bool  # the user said no to exactly these parts

    @property
    def trusted(self) -> bool:
        return self.state == "trusted"

    @property
    def worth_asking(self) -> bool:
        # A .env file alone is the project's own business, until a key is missed.
        waiting = self.changed or any(part.name != ENV_KEYS for part in self.parts)
        return bool(waiting) and not self.trusted and not self.declined

    @property
    def reason(self) -> str:
        """Why it is not trusted, and the fix."""
        if self.state != "changed":
            return "This workspace is not trusted. Look it over, then run `hearth trust`."
        names = ", ".join(self.changed[:_MOST_NAMED]) + " and more" * (len(self.changed) > _MOST_NAMED)
        advice = "Look at that, then run `hearth trust` or `hearth trust --revoke`."
        return f"{names} changed since this workspace was trusted. {advice}"


def _answer_file(home: Home, workspace: Path) -> Path:
    return Path(home.data, "trust", hashlib.sha256(os.fsencode(workspace)).hexdigest()[:32] + ".json")


def check(home: Home, workspace: Path, trusted_workspaces: Collection[str]) -> Trust:
    parts, answer = exposure(home, workspace), None
    with contextlib.suppress(OSError, msgspec.DecodeError):
        answer = msgspec.json.decode(_answer_file(home, workspace).read_bytes(), type=_Answer)
    now, listed = {part.name: part.digest for part in parts}, str(workspace) in trusted_workspaces
    if answer is None:  # listed by hand, which vouches for no code
        return Trust("trusted" if listed and now.keys() <= {ENV_KEYS} else "untrusted", parts, [], False)
    changed = sorted(name for name in now.keys() | answer.digests if now.get(name) != answer.digests.get(name))
    if not answer.trusted:
        return Trust("untrusted", parts, [], not changed)
    return Trust("changed" if changed else "trusted" if listed else "untrusted", parts, changed, False)


def listed_in(home: Home) -> tuple[str, ...]:
    """The user's own list, which can be read even while another setting is wrong."""
    from hearth.configs import keys, loader

    written = loader.read_toml(home.config_file).get("trusted_workspaces", [])
    return tuple(keys.checked("trusted_workspaces", written, str(home.config_file)))


def record(home: Home, workspace: Path, parts: list[Part], *, trusted: bool) -> None:
    """Keep the user's answer about these parts."""
    from hearth.configs import editing

    if trusted and (large := next((part.name for part in parts if not part.digest), None)):
        raise UsageError(
            f"{large} is too large to watch for changes: extensions may have {MAX_FILES:,} files in a folder and "
            f"{MAX_BYTES >> 20} MB in all. Install what they need elsewhere."
        )
    path, listed = home.config_file, listed_in(home)
    answer = _Answer(trusted, {part.name: part.digest for part in parts})
    private_folder(Path(home.data))
    write_atomically(_answer_file(home, workspace), msgspec.json.encode(answer))
    if trusted != (str(workspace) in listed):
        others = [folder for folder in listed if folder != str(workspace)]
        editing.update_file(path, {"trusted_workspaces": [*others, str(workspace)] if trusted else others})
