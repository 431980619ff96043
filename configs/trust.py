"""Whether the user trusts a workspace as it is now. An answer holds for exactly what the question showed."""

import hashlib
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from hearth.configs.exposure import ENV_KEYS, Part, exposure, is_middleware
from hearth.configs.paths import Home
from hearth.configs.workspace import HOOKS_FILE

_MOST_NAMED = 3


class Answer(msgspec.Struct):
    trusted: bool
    digests: dict[str, str]
    guards: dict[str, tuple[str, ...]] | None = None  # of the parts that have any; version 0.1.0 kept none


class Trust(NamedTuple):
    state: Literal["trusted", "untrusted", "changed"]
    parts: list[Part]
    changed: list[str]  # the parts that were added, edited or removed since it was trusted
    declined: bool  # the user said no to exactly these parts
    lapsed_guards: Mapping[str, tuple[str, ...]] = {}  # those that were trusted, and cannot run since the change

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
        names = ", ".join(self.changed[:_MOST_NAMED]) + (" and more" if len(self.changed) > _MOST_NAMED else "")
        advice = "Look at that, then run `hearth trust` or `hearth trust --revoke`."
        return f"{names} changed since this workspace was trusted. {advice}"


def answer_file(home: Home, workspace: Path) -> Path:
    return Path(home.data, "trust", hashlib.sha256(os.fsencode(workspace)).hexdigest()[:32] + ".json")


def _answer(home: Home, workspace: Path) -> Answer | None:
    try:
        return msgspec.json.decode(answer_file(home, workspace).read_bytes(), type=Answer)
    except (OSError, msgspec.DecodeError):
        return None


def trusted_parts(home: Home, workspace: Path) -> list[str]:
    """Their names, whatever has changed since. Quick, since it looks at no file of the workspace."""
    answer = _answer(home, workspace)
    return list(answer.digests) if answer and answer.trusted else []


def check(home: Home, workspace: Path, trusted_workspaces: Collection[str]) -> Trust:
    parts, answer = exposure(home, workspace), _answer(home, workspace)
    now, listed = {part.name: part.digest for part in parts}, str(workspace) in trusted_workspaces
    if answer is None:  # listed by hand, which vouches for no code
        return Trust("trusted" if listed and now.keys() <= {ENV_KEYS} else "untrusted", parts, [], False)
    changed = sorted(name for name in now.keys() | answer.digests if now.get(name) != answer.digests.get(name))
    if not answer.trusted:
        return Trust("untrusted", parts, [], not changed)
    if changed:
        return Trust("changed", parts, changed, False, _guards_of(answer, parts, changed))
    return Trust("trusted" if listed else "untrusted", parts, [], False)


def _guards_of(answer: Answer, parts: list[Part], changed: list[str]) -> dict[str, tuple[str, ...]]:
    if answer.guards is not None:
        return answer.guards
    # What a changed file used to hold is not known, so it is taken for a guard.
    unknown = {name: ("*",) for name in changed if is_middleware(name) or name.endswith(HOOKS_FILE)}
    guards = {part.name: part.guards for part in parts if part.guards} | unknown
    return {name: patterns for name, patterns in guards.items() if name in answer.digests}
