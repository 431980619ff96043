"""Which skills and tools a request calls for. Code decides, because a small model never asks for one."""

import array
import asyncio
import math
import operator
import re
from collections.abc import Sequence
from typing import NamedTuple

from hearth.bus.client import Client
from hearth.bus.messages.embedder import MAX_TEXTS, Embed
from hearth.configs.errors import HearthError
from hearth.services.lib.codeindex.words import STOP_WORDS, index_words, stem

# Words that descriptions and requests have whatever they are about.
_EMPTY = STOP_WORDS | frozenset(
    """use used using user users ask asks asked skill tool get give make need want help return returns given one new
    file files code project repository repo it not no let like just now up out mcp""".split()
)
# "How does the exporter work?" shares its topic with a tool that exports, and wants the code.
_ABOUT_CODE = re.compile(
    r"(?i)\bwhere(?:'s| is| are| does)\b|\b(?:which|what) (?:class|function|method|module)\b"
    r"|\bhow (?:does|is|are) the\b|\b(?:who|what) (?:calls|uses|imports)\b"
)
_ENOUGH, _ENOUGH_IF_ABOUT_CODE = 0.42, 0.85
_PER_WORD, _PER_NAME = 0.07, 0.12
_NEAR_THE_BEST = 0.12
_EMBEDDING_SECONDS = 5.0
_VECTORS: dict[tuple[str, str], bytes] = {}


class Candidate(NamedTuple):
    name: str
    description: str
    group: str = ""  # a word that points to it too, such as its server's name


def content_words(text: str) -> set[str]:
    return {stem(word) for word in index_words(text.replace("_", " ")).split() if word not in _EMPTY}


def is_named(name: str, request: str) -> bool:
    """An ordinary word, or a name in a question about code, counts only beside "skill" or "tool"."""
    written = rf"(?<![\w./-]){re.escape(name)}(?![\w/-]|\.\w)"
    beside = rf"{written}\W{{1,2}}(?:skill|tool)\b|\b(?:skill|tool)\W{{1,2}}{written}"
    in_doubt = name.isalpha() or _ABOUT_CODE.search(request[:2000])
    return bool(re.search(beside if in_doubt else written, request[:2000] + "\n" + request[-200:], re.IGNORECASE))


async def match(bus: Client, embedder: str, request: str, candidates: Sequence[Candidate]) -> list[tuple[float, int]]:
    """The scores and numbers of those that fit, best first. One that is asked for by name scores infinity."""
    if named := [(math.inf, n) for n, one in enumerate(candidates) if is_named(one.name, request)]:
        return named
    request = request[:2000]
    enough = _ENOUGH_IF_ABOUT_CODE if _ABOUT_CODE.search(request) else _ENOUGH
    wanted = content_words(request)
    if not wanted or not candidates:
        return []
    texts = [f"{' '.join(re.split('[_-]', one.name))}: {one.description}" for one in candidates]
    closeness = await closeness_of(bus, embedder, request, texts)
    scored = []
    for number, one in enumerate(candidates):
        name = content_words(one.name)
        shared = wanted & (name | content_words(f"{one.description} {one.group}"))
        # Without vectors, the share of the request that the description covers stands in.
        near = closeness[number] if closeness else 0.6 * len(shared) / max(len(wanted), 3)
        scored.append((near + _PER_WORD * min(len(shared), 3) + (_PER_NAME if name and name <= wanted else 0), number))
    bar = max(enough, max(scored)[0] - _NEAR_THE_BEST)
    return sorted((pair for pair in scored if pair[0] >= bar), key=lambda pair: -pair[0])


async def closeness_of(bus: Client, embedder: str, request: str, texts: list[str]) -> list[float] | None:
    """The cosine of each text with the request, if there is an embedder."""
    if len(_VECTORS) > 4 * MAX_TEXTS:
        _VECTORS.clear()
    new = [text for text in dict.fromkeys(texts) if (embedder, text) not in _VECTORS]
    if not embedder or len(new) >= MAX_TEXTS:
        return None
    try:
        async with asyncio.timeout(_EMBEDDING_SECONDS + len(new) / 20):
            asked, *others = await bus.call(Embed([request, *(text[:400] for text in new)], query=True))
    except (HearthError, TimeoutError):
        return None  # the search of the same turn says so
    _VECTORS.update({(embedder, text): vector for text, vector in zip(new, others, strict=True)})
    return [_cosine(asked, _VECTORS.get((embedder, text), b"")) for text in texts]


def _cosine(first: bytes, second: bytes) -> float:
    a, b = array.array("b", first), array.array("b", second)
    return float(sum(map(operator.mul, a, b)) / (math.hypot(*a) * math.hypot(*b) or 1))
