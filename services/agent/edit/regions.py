"""The part of a file that the model is shown, and rewrites."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from hearth.services.agent.intent import topic
from hearth.services.agent.tools.document import lines_of
from hearth.services.agent.wording import masked, names_in, paths_in, quotes_in, verb_kind
from hearth.services.agent.work.cues import cue
from hearth.services.lib.codeindex.words import STOP_WORDS, stems
from hearth.services.lib.syntax.outline import CONTAINER_KINDS, Symbol

SHORT_FILE_LINES = 30
_LONGEST_SYMBOL_LINES = 70
_AROUND = 4
_FILLER = topic("change update set make add fix remove please so that should instead use value new default")


class Region(NamedTuple):
    start: int  # lines count from 0, and the end is left out
    end: int
    symbol: Symbol | None = None


def of_symbol(symbol: Symbol, lines: Sequence[str]) -> Region:
    """From the line with its name: decorators and comments above it stay as they are."""
    head = re.compile(rf"(?!\s*(?:@|#\[)).*\b{re.escape(symbol.name)}\b")
    start = next(
        (at for at in range(symbol.start - 1, min(symbol.end, len(lines))) if head.match(lines[at])), symbol.start - 1
    )
    return Region(start, symbol.end, symbol)


def functions(symbols: Sequence[Symbol]) -> list[Symbol]:
    return [symbol for symbol in symbols if symbol.kind in ("function", "method", "property")]


def around(line: int, text: str, symbols: Sequence[Symbol]) -> Region:
    """The function that holds a line, which counts from 0. Without one, a short file or the lines nearby."""
    lines = lines_of(text)
    holders = [s for s in functions(symbols) if s.start - 1 <= line < s.end and s.end - s.start < _LONGEST_SYMBOL_LINES]
    if holders:
        return of_symbol(min(holders, key=lambda s: s.end - s.start), lines)
    if len(lines) <= SHORT_FILE_LINES:
        return Region(0, len(lines))
    start, end = max(0, line - _AROUND), min(len(lines), line + _AROUND + 1)
    for symbol in symbols:
        if symbol.parent < 0 and symbol.end <= line:
            start = max(start, symbol.end)
        elif symbol.parent < 0 and symbol.start - 1 > line:
            end = min(end, symbol.lead - 1)
    return Region(start, max(end, line + 1))


def named_in(aim: str, symbols: Sequence[Symbol]) -> list[Symbol]:
    """The symbols that a request names, in its order. A class stands back for its own method."""
    bare = " ".join(word for word in aim.split() if not paths_in(word))
    plain = [
        word
        for part in re.split(r"[.;!?] ", masked(bare))
        for word in re.findall(r"[\w$]+", part)[bool(verb_kind(part)) :]
    ]
    words = [*names_in(bare), *(word for word in plain if word not in STOP_WORDS)]
    found = []
    for word in sorted(dict.fromkeys(words), key=lambda word: len(re.split(rf"\b{re.escape(word)}\b", bare)[0])):
        alike = [
            s
            for s in symbols
            if f".{s.qualified}".endswith(f".{word}") or (s.parent < 0 and word.endswith(f".{s.name}"))
        ]
        owned = [s for s in alike if s.parent >= 0 and symbols[s.parent].name in bare]
        found += (owned or sorted(alike, key=lambda s: s.parent >= 0))[:1]
    unique = list({symbol.scope: symbol for symbol in found}.values())
    return [s for s in unique if not any(other.qualified.startswith(f"{s.qualified}.") for other in unique)]


def to_change(aim: str, text: str, symbols: Sequence[Symbol], *, also_named: Sequence[Symbol] = ()) -> list[Region]:
    """None if the file is long, and nothing in it has a word of the request."""
    lines = lines_of(text)
    if cue("every_function", aim) and not named_in(aim, functions(symbols)):
        return [
            of_symbol(s, lines) for s in functions(symbols) if s.parent < 0 or symbols[s.parent].kind in CONTAINER_KINDS
        ]
    if not named_in(aim, functions(symbols)) and (listing := _listing_named(aim, text)):
        return [listing]
    named = named_in(aim, symbols) or list(also_named)
    if len(named) > 1 and not re.search(
        rf"{re.escape(named[0].name)}\W{{0,3}}(?:,| and) (?:the )?\W?(?:\w+\.)?{re.escape(named[1].name)}", aim
    ):
        named = [s for s in named if re.search(rf"(?i)\b(?:in|inside) (?:the )?\W?{re.escape(s.name)}\b", aim)][
            :1
        ] or named[:1]
    regions = []
    for symbol in named:
        most = SHORT_FILE_LINES if symbol.kind in CONTAINER_KINDS else _LONGEST_SYMBOL_LINES
        whole = of_symbol(symbol, lines)
        if symbol.end - symbol.start >= most:
            whole = around(whole.end - 1 if (best := best_line(aim, lines, whole)) is None else best, text, symbols)
        regions.append(whole)
    if regions:
        return regions
    if len(lines) <= SHORT_FILE_LINES:
        return [Region(0, len(lines))]
    best = best_line(aim, lines, Region(0, len(lines)))
    if best is None and not cue("extends_a_file", aim):
        return []
    return [around(len(lines) - 1 if best is None else best, text, symbols)]


def _listing_named(aim: str, text: str) -> Region | None:
    """The top-level list that a request takes something from or adds something to, as in "drop Cart from __all__"."""
    for name in re.findall(r"\b(?:in|from|to) (?:the )?`?(\w+)", aim):
        if found := re.search(rf"(?m)^{name}\b[^=\n]*= [(\[{{](?:.*[)\]}}]$|.*\n(?:[ \t].*\n){{1,60}}[)\]}}])", text):
            return Region(text.count("\n", 0, found.start()), text.count("\n", 0, found.end()) + 1)
    return None


def best_line(aim: str, lines: Sequence[str], within: Region) -> int | None:
    """The line with most of the request's rarer words, helped by its neighbours."""
    wanted = topic(" ".join(word for word in aim.split() if not paths_in(word))) - _FILLER
    exact = [*quotes_in(aim), *names_in(aim)]
    held = [stems(line[:400]) & wanted for line in lines[within.start : within.end]]
    worth = {word: 1 / count for word in wanted if (count := sum(word in words for words in held))}

    def score(at: int) -> float:
        near = set().union(*held[max(0, at - _AROUND) : at + 1]) - held[at]
        quoted = sum(bool(one) and one in lines[within.start + at] for one in exact)
        return (
            sum(worth[word] for word in held[at])
            + 0.5 * sum(worth[word] for word in near) * bool(held[at])
            + 2 * quoted
        )

    best = max(range(len(held)), key=score, default=0)
    return within.start + best if held and score(best) else None
