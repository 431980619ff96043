"""Follows the name of a constant to the line that sets it."""

import re

from hearth.services.agent.answer import literals
from hearth.services.agent.answer.literals import Binding
from hearth.services.agent.answer.passages import IndexReader, Passage, at_line, holder_of

_IN_CAPITALS = re.compile(r"(?<![\w\"'])_?[A-Z][A-Z0-9]*_[A-Z0-9_]+(?![\w(\"'])")


def named_in(line: str) -> list[str]:
    return _IN_CAPITALS.findall(literals.STRING.sub("", line))


async def definition_of(reader: IndexReader, name: str, user: Passage) -> tuple[Passage, Binding] | None:
    """The one in its user's file, or else the only one. A variable of a function is no constant."""
    name = re.split(r"\.|::", name)[-1]
    places = [(user.path, number) for number, line in enumerate(user.file.lines, 1) if name in line]
    found = _set_at(reader, name, places)
    if not found and not name.islower():
        places = [
            (hit.path, hit.start)
            for hit in await reader.lines_with(name)
            if hit.role == "code" and re.search(rf"\b{re.escape(name)}\b[^(]*(?:[:=]|\s\d)", hit.text)
        ]
        await reader.read(path for path, _ in places)
        found = _set_at(reader, name, places)
    return found[0] if len({binding.value for _, binding in found}) == 1 else None


def _set_at(reader: IndexReader, name: str, places: list[tuple[str, int]]) -> list[tuple[Passage, Binding]]:
    found = []
    for file, number in ((reader.files[path], number) for path, number in places if path in reader.files):
        if not (holder := holder_of(file, number)) or holder.kind not in ("function", "method"):
            bindings = [one for one in literals.bindings_at(file.lines, number) if one.name == name]
            found += [(at_line(file, one.first, one.last), one) for one in bindings[:1]]
    return found
