"""The model's part of a review. It reads a piece at a time, so that a diff of any length fits a small context."""

import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from hearth.bus.call import Call
from hearth.bus.messages.inference import Generate, Message, ModelEvent, ModelInfo, Scored, Text
from hearth.bus.messages.retriever import QueryGraph
from hearth.bus.messages.review import Check
from hearth.configs.errors import Code, HearthError
from hearth.services.agent.context.shipped import PROMPTS
from hearth.services.lib.diffs import FileDiff
from hearth.services.lib.masking.placeholders import mask

_REPLY_TOKENS = 160
_SENTENCE_TOKENS = 48
# That a piece has a fault, before a small model is asked which. Its odds say less about an edit than about new code.
_SURE_OF_NEW_CODE, _SURE_OF_AN_EDIT = 0.85, 0.95
_LONGEST_LINE = 300
_MOST_CALLERS = 4
_FINDING = re.compile(r"(?im)^\W*(?:line )?(\d{1,9})\W*:\s*(\S.*)")
Generating = Callable[[Generate], Awaitable[list[ModelEvent]]]


class Finding(NamedTuple):
    path: str  # empty if it is about no one place
    line: int
    text: str
    check: Check = "model"

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.text}" if self.path else self.text


class Row(NamedTuple):
    line: int  # in the new file; for a removed row, the line that follows it
    sign: str
    text: str


class Piece(NamedTuple):
    path: str
    rows: list[Row]

    @property
    def changed(self) -> list[int]:
        return sorted({row.line for row in self.rows if row.sign != " "})


def pieces_of(file: FileDiff, characters: int) -> Iterator[Piece]:
    """A piece for each hunk, and more for a long one."""
    # Masked together, since a part of a key does not look like one.
    body = "\n".join(line.text.removesuffix("\n") for hunk in file.hunks for line in hunk.lines)
    texts = iter(mask(body).split("\n"))
    for hunk in file.hunks:
        number, size, rows = max(1, hunk.new_start), 0, list[Row]()
        for line in hunk.lines:
            row = Row(number, line.sign, next(texts, "")[:_LONGEST_LINE])
            if rows and size + len(row.text) > characters:
                yield Piece(file.path, rows)
                rows, size = [], 0
            rows.append(row)
            size, number = size + len(row.text) + 8, number + (row.sign != "-")
        yield Piece(file.path, rows)


def pieces_for(call: Call, model: ModelInfo, files: Sequence[FileDiff]) -> list[Piece]:
    # An estimate: a piece that proves too long is halved.
    characters = min(call.context.settings.answer.source_tokens * 3, model.context * 4 // 3)
    return [piece for file in files for piece in pieces_of(file, characters) if piece.changed]


async def callers_of(call: Call, piece: Piece) -> dict[str, str]:
    found: dict[str, str] = {}
    for line in dict.fromkeys([piece.changed[0], piece.changed[-1]]):
        result = await call.bus.call(QueryGraph("callers", f"{piece.path}:{line}"))
        found |= {f"{node.path}:{node.line or node.start}": node.symbol for node in result.hits if node.certain}
    return dict(list(found.items())[:_MOST_CALLERS])


async def findings_of(
    generate: Generating,
    model: ModelInfo,
    piece: Piece,
    callers: dict[str, str],
    request: str = "",
    *,
    only_if_sure: bool = False,
) -> list[Finding]:
    """With the `request` that the change was made for, a change that does not do it is at fault too.

    Left to write, a small model finds a fault in anything. With `only_if_sure` it writes only where OK is unlikely.
    """
    prompts = PROMPTS["review"]
    shown = "\n".join(f"{row.line} {row.sign} {row.text}" for row in piece.rows)
    called = prompts["callers"].format(callers=", ".join(callers.values())) if callers else ""
    messages = [Message("system", prompts["system_with_request" if request else "system"])]

    def asked(wanted: str, diff: str) -> Message:
        return Message("user", prompts["request"].format(request=wanted) + diff if request else diff)

    for example in prompts["examples"]:
        messages += [asked(example["request"], example["diff"]), Message("assistant", example["reply"])]
    messages.append(asked(request, f"{piece.path}\n{called}{shown}"))
    numbers = " | ".join(f'"{line}"' for line in piece.changed)
    grammar = f'root ::= "OK" | finding ("\\n" finding)?\nfinding ::= ({numbers}) ": " [^\\n]+'
    asking = Generate(messages, _REPLY_TOKENS, grammar=grammar if model.grammar else "")
    try:
        if only_if_sure:
            sure = _SURE_OF_NEW_CODE if all(row.sign == "+" for row in piece.rows) else _SURE_OF_AN_EDIT
            if await _odds_of_a_fault(generate, messages, piece) < sure:
                return []
            grammar = f'root ::= ({numbers}) ": " [^\\n]+'
            asking = replace(asking, max_tokens=_SENTENCE_TOKENS, stop=("\n", ". "), grammar=asking.grammar and grammar)
        events = await generate(asking)
    except HearthError as error:
        if error.code != Code.CONTEXT_FULL or len(piece.rows) == 1:
            raise
        middle, found = len(piece.rows) // 2, list[Finding]()
        for half in (Piece(piece.path, piece.rows[:middle]), Piece(piece.path, piece.rows[middle:])):
            if half.changed:
                found += await findings_of(generate, model, half, callers, request, only_if_sure=only_if_sure)
        return found
    said = _FINDING.findall("".join(event.text for event in events if isinstance(event, Text)))
    # A line that the piece does not show is one that the model made up.
    known = {row.line for row in piece.rows}
    return [Finding(piece.path, int(line), text.strip()) for line, text in dict(said).items() if int(line) in known]


async def _odds_of_a_fault(generate: Generating, messages: list[Message], piece: Piece) -> float:
    """That the reply starts with a line's number and not with OK. It takes one pass, and nothing is written."""
    digits = sorted({str(line)[0] for line in piece.changed})
    events = await generate(Generate(messages, _SENTENCE_TOKENS, choices=("OK", *digits), internal=True))
    return next((sum(event.probabilities[1:]) for event in events if isinstance(event, Scored)), 0.0)
