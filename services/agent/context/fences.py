"""Code in Markdown fences, which is how models write it best."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from hearth.services.lib.syntax.languages import BY_NAME, language_of, names_for

_FENCE = re.compile(r"(?m)^(?P<indent>[ \t]*)(?P<fence>`{3,})(?P<label>[^\n`]*)$")
_MAY_HOLD_FENCES = ("", "markdown", "md", "mdx", "text", "txt")
_LABELS = {"shell": "bash", "yml": "yaml"}


class Block(NamedTuple):
    language: str
    code: str
    start: int
    end: int


def blocks_of(text: str) -> list[Block]:
    """A block that is never closed runs to the end. Models nest fences of one length, which Markdown itself cannot."""
    fences, blocks, at = list(_FENCE.finditer(text)), [], 0
    while at < len(fences) and fences[at].end() < len(text):
        opening = fences[at]
        label = opening["label"].strip()
        is_prose = label.lower().partition(" ")[0] in _MAY_HOLD_FENCES or label.lower().endswith(".md")
        at = _end_of_prose(fences, at) if is_prose else _end_of_code(fences, at)
        code_end, end = fences[at].span() if at < len(fences) else (len(text), len(text))
        blocks.append(Block(label, textwrap.dedent(text[opening.end() + 1 : code_end]), opening.start(), end))
        at += 1
    return blocks


def _alike(fences: Sequence[re.Match[str]], first: int) -> Iterator[int]:
    """The places of the later fences that are as long as this one."""
    return (at for at in range(first + 1, len(fences)) if fences[at]["fence"] == fences[first]["fence"])


def _end_of_code(fences: Sequence[re.Match[str]], first: int) -> int:
    """A fence that is indented further belongs to a docstring or a comment, unless no other can end the block."""
    depth, indented = len(fences[first]["indent"].expandtabs(4)), None
    for at in _alike(fences, first):
        is_level = len(fences[at]["indent"].expandtabs(4)) < depth + 4
        if not fences[at]["label"].strip():
            if is_level:
                return at
            indented = at
        elif is_level and indented:
            break
    return indented or len(fences)


def _end_of_prose(fences: Sequence[re.Match[str]], first: int) -> int:
    is_inside = False
    for at in _alike(fences, first):
        if fences[at]["label"].strip():
            is_inside = True
        elif is_inside:
            is_inside = False
        elif fences[first]["label"].strip() and _opens_a_block(fences, at):
            is_inside = True
        else:
            return at
    return len(fences)


def _opens_a_block(fences: Sequence[re.Match[str]], at: int) -> bool:
    """Code hugs its fences. Text between two blocks has a blank line at an end, or leads into the next."""
    later = list(islice(_alike(fences, at), 2))
    if len(later) < 2 or fences[later[0]]["label"].strip():
        return False
    lines = fences[at].string[fences[at].end() + 1 : fences[later[0]].start()].splitlines()
    return bool(lines and lines[0].strip() and lines[-1].strip()) and not lines[-1].rstrip().endswith(":")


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
