"""Code in Markdown fences, which is how models write it best."""

import re
import textwrap
from typing import NamedTuple

from hearth.services.lib.syntax.languages import BY_NAME, language_of, names_for

_BLOCK = re.compile(r"(?ms)^[ \t]*(?P<fence>`{3,})(?P<language>[^\n`]*)\n(?P<code>.*?)(?:^[ \t]*(?P=fence)[ \t]*$|\Z)")
_LABELS = {"shell": "bash", "yml": "yaml"}


class Block(NamedTuple):
    language: str
    code: str
    start: int
    end: int


def blocks_of(text: str) -> list[Block]:
    return [Block(m["language"].strip(), textwrap.dedent(m["code"]), *m.span()) for m in _BLOCK.finditer(text)]


def label_for(path: str, text: str = "") -> str:
    name = language_of(path, text).name
    special = path.rpartition("/")[2].lower().lstrip(".")
    return special if special in ("makefile", "dockerfile", "gitignore") else _LABELS.get(name, name)


def file_for(label: str) -> str:
    """A file name that stands for a block with this label."""
    name = names_for(label.split()[0])[0] if label else "text"
    return "code" + (BY_NAME[name].suffixes.split()[0] if name in BY_NAME else f".{name}")


def fence_for(text: str) -> str:
    return "`" * max([3, *(len(run) + 1 for run in re.findall(r"`{3,}", text))])


def fenced(path: str, text: str) -> str:
    fence = fence_for(text)
    return f"{fence}{label_for(path, text)}\n{text.rstrip()}\n{fence}"
