"""The roles of roles.toml."""

from typing import Literal

import msgspec

from hearth.configs.errors import UsageError, nearest
from hearth.services.agent.context.shipped import load


class Role(msgspec.Struct, frozen=True):
    name: str
    prompt: str
    tools: str
    manner: Literal["advises", "reviews", "works"]
    edits: Literal["any", "tests"] = "any"
    ask: str = "{task}"


_DATA = load("task/roles/roles.toml")
ROLES = {name: msgspec.convert(table | {"name": name}, Role) for name, table in _DATA["roles"].items()}
WORDS: dict[str, str] = _DATA["words"]


def role_named(name: str) -> Role:
    if name.lower() not in ROLES:
        meant = nearest(name[:100].lower(), ROLES)
        raise UsageError(f"There is no role '{name[:100]}'. Did you mean '{meant}'? The roles: {', '.join(ROLES)}.")
    return ROLES[name.lower()]


def tools_named(words: str) -> set[str]:
    return {name for word in words.split() for name in _DATA["sets"].get(word, word).split()}
