"""Whether the `voice` extra is installed, found without importing it."""

import importlib.util

from hearth.configs.errors import Code, HearthError

SPEAKING = ("piper", "soxr")
HEARING = ("ctranslate2", "soundfile", "soxr")
DEVICES = ("sounddevice",)
FIX = "In Hearth's checkout, run `scripts/setup voice`, or `pip install '.[voice]'`."


def missing(*modules: str) -> list[str]:
    return [name for name in dict.fromkeys(modules) if importlib.util.find_spec(name) is None]


def require(*modules: str) -> None:
    if missing(*modules):
        raise HearthError(f"Hearth was installed without its voice extra. {FIX}", Code.UNAVAILABLE)
