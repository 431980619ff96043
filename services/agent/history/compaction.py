"""The summary that stands for a conversation's older turns. Code writes it, so it is quick and invents nothing."""

import re
from collections.abc import Sequence

from hearth.services.agent.context.exchange import Exchange
from hearth.services.agent.context.shipped import PROMPTS

# Characters of each question and answer. What the user said matters most, so answers shrink first.
_ALLOWANCES = ((3000, 2000), (1000, 600), (400, 200), (300, 80), (200, 0), (100, 0))


def _clipped(text: str, most: int) -> str:
    text = " ".join(re.sub(r"(?s)```.*?(?:```|$)", "[code]", text[: most * 20]).split())
    return text if len(text) <= most else text[:most].rpartition(" ")[0] + "…"


def _line(exchange: Exchange, asked: int, answered: int) -> str:
    line = f"- User: {_clipped(exchange.request, asked)}"
    if answered:
        line += f" You: {_clipped(exchange.answer, answered)}"
        if exchange.trace.changed:
            line += f" [Changed {_clipped(', '.join(exchange.trace.changed), answered)}]"
    return line if exchange.complete else f"{line} [Cut short]"


def summary_of(exchanges: Sequence[Exchange], characters: int) -> str:
    lines: list[str] = []
    for asked, answered in _ALLOWANCES:
        lines = [_line(exchange, asked, answered) for exchange in exchanges]
        if sum(map(len, lines)) <= characters:
            break
    # A conversation's start sets its subject and its end is what is referred to, so the middle goes.
    size = sum(map(len, lines))
    while lines and size > characters:
        size -= len(lines.pop(len(lines) // 3))
    return PROMPTS["summary"].format(lines="\n".join(lines)) if lines else ""
