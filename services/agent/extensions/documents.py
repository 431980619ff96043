"""The extensions that are Markdown: personas, commands and skills, each with optional YAML front matter."""

import functools
import re
from collections.abc import Callable
from typing import NamedTuple

from hearth.bus.messages.extensions import Kind
from hearth.services.agent.safety.discovery import MAX_OF_A_KIND, BrokenError, Discovery, Item

MAX_DESCRIPTION = 1024
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.{0,16000}?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_FIELD = re.compile(r"^([\w-]+):[ \t]*(.*(?:\n[ \t]+.*)*)", re.MULTILINE)


class Document(NamedTuple):
    item: Item
    fields: dict[str, str]
    body: str

    @property
    def name(self) -> str:
        return self.item.name

    @property
    def description(self) -> str:
        text = self.fields.get("description") or self.body.partition("\n")[0].lstrip("# ")
        return " ".join(text.split())[:MAX_DESCRIPTION]


def parse(discovery: Discovery, item: Item) -> Document:
    text = discovery.read(item)
    front = _FRONT_MATTER.match(text)
    document = Document(item, _fields(front[1]) if front else {}, text[front.end() if front else 0 :].strip())
    if not document.body:
        raise BrokenError(f"{item.shown} has no text. Write some, below any front matter.")
    if item.kind == "skill" and not document.fields.get("description"):
        raise BrokenError(f"{item.shown} does not say when to use it. Put `description: ...` between two --- lines.")
    return document


def load(discovery: Discovery, kind: Kind, warn: Callable[[str], None]) -> dict[str, Document]:
    found: dict[str, Document] = {}
    items = discovery.usable(kind)
    if len(items) > MAX_OF_A_KIND:
        warn(f"Only the first {MAX_OF_A_KIND} of {len(items):,} {kind}s are used. Remove some.")
    for item in items[:MAX_OF_A_KIND]:
        try:
            found.setdefault(item.name, parse(discovery, item))
        except BrokenError as error:
            warn(f"The {kind} {item.name} is skipped. {error}")
    return found


@functools.lru_cache(4 * MAX_OF_A_KIND)
def _fields(front_matter: str) -> dict[str, str]:
    """Field by field, because `description: Use when: ...` and `argument-hint: [a] [b]` are common and not YAML."""
    return {name.lower(): _value(written) for name, written in _FIELD.findall(front_matter)}


def _value(written: str) -> str:
    if not written.startswith(("'", '"', "|", ">")):
        return written.strip()
    import yaml

    try:
        return str(yaml.safe_load(f"value: {written}")["value"]).strip().encode(errors="replace").decode()
    except (yaml.YAMLError, ValueError, RecursionError):
        return written.strip()
