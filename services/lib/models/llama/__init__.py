"""Installs llama.cpp, as the package llama-cpp-python, into the environment that Hearth runs in.

`installation.py` is what a command uses. It runs `__main__.py`, which follows `plan.py`.
"""

import importlib.util
import sys
from pathlib import Path

from hearth.configs.errors import HearthError

NAME = "llama.cpp"
PACKAGE = "llama-cpp-python"
VERSION = "0.3.38"  # as in constraints.txt
REFUSAL = Path(sys.prefix, ".no-llama")  # `scripts/setup --no-llama` makes it


class NotInstalled(HearthError):
    """llama.cpp could not be installed, so no other local model would fare better."""


def location() -> str:
    """The package's folder; empty if it is not installed."""
    found = importlib.util.find_spec("llama_cpp")
    return str(Path(found.origin).parent) if found and found.origin else ""
