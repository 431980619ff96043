"""Questions about a value. Code often gives only a constant's name, and a small model then answers with the name."""

import re
from collections.abc import Sequence

from hearth.bus.client import Client
from hearth.bus.messages.retriever import Hit, Search
from hearth.services.lib.codeindex.words import stems

STATED = re.compile(r"""[:=] *(?:["'][^"' ]*["']|-?\d[\w.]*|[Tt]rue|[Ff]alse)[,;]?$|[Dd]efaults to""")
_ASKED = re.compile(r"\b(?:default|how (?:many|long|large|big)|value of|limit|maximum|minimum)\b", re.IGNORECASE)
_CONSTANT = re.compile(r"\b[A-Z][A-Z0-9]*_[A-Z0-9_]+\b")
_MOST_CONSTANTS = 2


def are_asked_for(question: str) -> bool:
    return bool(_ASKED.search(question))


async def settings_of(bus: Client, question: str, hits: Sequence[Hit], weights: dict[str, float]) -> list[Hit]:
    """The lines that set the constants which the hits use where they come closest to the question."""
    if not are_asked_for(question):
        return []
    worth: dict[str, float] = {}
    for line in (line for hit in hits for line in hit.text.split("\n")):
        for name in _CONSTANT.findall(line):
            worth[name] = max(worth.get(name, 0.0), sum(weights.get(word, 0.0) for word in stems(line)))
    enough = max(sum(weights.values()) * 0.4, 0.9 * max(worth.values(), default=0.0))
    found = []
    for name in sorted((name for name in worth if worth[name] >= enough), key=lambda n: -worth[n])[:_MOST_CONSTANTS]:
        setting = rf"""/\b{name}["']? *(?::[^=\n]*)?[:=] *["'\d\w(\[-]/"""
        result = await bus.call(Search(setting, 1))
        found += [hit for hit in result.hits if result.strategy == "keyword" and hit.role == "code"]
    return found
