"""Attached text that no context holds: it is thinned by code, then read a piece at a time."""

import math
import re
from collections import Counter

from hearth.bus.messages.inference import CountTokens
from hearth.configs.errors import Code, HearthError
from hearth.services.agent.context.shipped import PROMPTS
from hearth.services.agent.context.turn_context import TurnContext
from hearth.services.agent.context.words import topic
from hearth.services.lib.codeindex.words import stems

_WRAPPING_TOKENS = 120
_SMALLEST_PIECE_TOKENS = 100
_READ_SECONDS = 15  # for one piece, where the model is slow
_ALIKE_KEPT = 3
_ALARM = re.compile(r"(?i)\b(?:error|fatal|fail\w*|exception|panic|critical|traceback)\b")


def thinned(text: str, question: str) -> str:
    """Of lines that differ only in their numbers, as a log's do, a few stay, and any with a number asked for."""
    asked = set(re.findall(r"\d+", question))
    lines = text.split("\n")
    shapes = [re.sub(r"\b[0-9a-f]{8,}\b|\d+", "0", line) for line in lines]
    total, seen, kept = Counter(shapes), Counter[str](), []
    for line, shape in zip(lines, shapes, strict=True):
        seen[shape] += 1
        rare = total[shape] <= _ALIKE_KEPT * 3 or len(shape.strip()) < 8
        if rare or seen[shape] < _ALIKE_KEPT or asked.intersection(re.findall(r"\d+", line)):
            kept.append(line)
        elif seen[shape] == total[shape]:
            kept.append(f"{line} [the last of {total[shape]} such lines]")
    return "\n".join(kept)


def split(text: str, characters: int) -> list[str]:
    """At line ends where there are any."""
    found, start = [], 0
    while start < len(text):
        end = start + characters
        if end < len(text):
            end = text.rfind("\n", start + characters // 2, end) + 1 or end
        found.append(text[start:end])
        start = end
    return found


def likeliest(parts: list[str], question: str, most: int) -> list[int]:
    """The places of the pieces that have most of the question's rarer words, then errors, then the two ends."""
    wanted = topic(question)
    held = [stems(part) & wanted for part in parts]
    spread = Counter(word for words in held for word in words)

    def worth(at: int) -> tuple[float, bool, bool, int]:
        words = sum(math.log(len(parts) / spread[word]) for word in held[at])
        evenly = -(at % math.ceil(len(parts) / most))
        return round(words, 1), bool(_ALARM.search(parts[at])), at in (0, len(parts) - 1), evenly

    return sorted(sorted(range(len(parts)), key=worth, reverse=True)[:most])


async def condensed(turn: TurnContext, spare: int) -> str:
    """The question, with as much of the attachment, or notes on it, as `spare` tokens hold."""
    spare -= _WRAPPING_TOKENS
    if spare < _SMALLEST_PIECE_TOKENS:
        raise HearthError("The question is too long to leave room for the piped input. Shorten it.", Code.CONTEXT_FULL)
    text = thinned(turn.attachment, turn.question)
    if text != turn.attachment:
        turn.notice("The piped input is too long for the context. Lines that differ only in numbers are thinned out.")
    size = min(spare, max(int(turn.model.read_rate * _READ_SECONDS), 1000))
    parts = await _fitting(turn, text, spare)
    if len(parts) == 1:
        return str(PROMPTS["attached"].format(attachment=text, question=turn.question))
    parts = await _fitting(turn, text, size)
    chosen = likeliest(parts, turn.question, min(turn.call.context.settings.agent.pieces, spare // 40))
    if len(chosen) < len(parts):
        turn.notice(
            f"The piped input makes {len(parts)} pieces, and only the {len(chosen)} that best match the question are "
            "read. Raise agent.pieces to read more."
        )
    notes = []
    for count, at in enumerate(chosen, 1):
        turn.notice(f"Reading piece {count} of {len(chosen)}.")
        prompt = PROMPTS["piece"].format(text=parts[at], question=turn.question)
        note = await turn.complete(prompt, min(spare // len(chosen) - 10, max(80, size // 20)))
        notes.append(f"Part {at + 1}: {' '.join(note.text.split())}")
    return str(PROMPTS["from_pieces"].format(notes="\n".join(notes), question=turn.question))


async def _fitting(turn: TurnContext, text: str, tokens: int) -> list[str]:
    parts = split(text, tokens * 5)
    while (largest := max(await turn.call.bus.call(CountTokens(parts[:40])))) > tokens:
        parts = split(text, int(max(map(len, parts)) * min(0.9 * tokens / largest, 0.9)))
    return parts
