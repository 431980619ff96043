"""The agent's data files."""

import tomllib
from pathlib import Path
from typing import Any


def load(name: str) -> dict[str, Any]:
    return tomllib.loads((Path(__file__).parents[1] / name).read_text(encoding="utf-8"))


PROMPTS = load("context/prompts.toml")
GROUNDING = load("answer/grounding.toml")
REPLIES: dict[str, str] = PROMPTS["replies"]
