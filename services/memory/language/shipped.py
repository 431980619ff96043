"""Memory's data files."""

import tomllib
from pathlib import Path
from typing import Any


def load(name: str) -> dict[str, Any]:
    return tomllib.loads((Path(__file__).parents[1] / f"{name}.toml").read_text(encoding="utf-8"))


WORDS = {name: frozenset(words.split()) for name, words in load("language/words").items()}


def any_of(name: str) -> str:
    """A pattern for one of a list's words. An underscore in a word stands for a space."""
    return "(?:" + "|".join(word.replace("_", " ") for word in sorted(WORDS[name], key=lambda w: (-len(w), w))) + ")"
