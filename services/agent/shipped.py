"""The agent's data files."""

import tomllib
from pathlib import Path
from typing import Any

from hearth.services.lib.codeindex.words import stems


def _load(name: str) -> dict[str, Any]:
    return tomllib.loads((Path(__file__).parent / name).read_text(encoding="utf-8"))


PROMPTS = _load("prompts.toml")
GROUNDING = _load("grounding.toml")
TASK = _load("task.toml")
WORK = _load("work/prompts.toml")
REPLIES: dict[str, str] = PROMPTS["replies"]
PHRASES = {name: frozenset(stems(words)) for name, words in _load("phrases.toml").items()}
