"""Items of a list in settings that differ only in their value, as the versions that CI runs on do."""

import re
from collections.abc import Sequence

from hearth.services.agent.edit.splice import indent_of

VALUE = re.compile(r"\w+(?:[.-]\w+)*")
_INLINE = re.compile(r"(?<=[:=] )\[[^\[\]{}]*,[^\[\]{}]*\]")
_ON_ITS_OWN_LINE = re.compile(r"""\s*(?:- .*|(["'])[^"']*\1,?\s*)$""")


def _shape(item: str) -> str:
    """The same for items that differ in their numbers, and for all that are one word."""
    item = item.strip().removesuffix(",")
    return "word" if re.fullmatch(r"""(?:- )?["']?[A-Za-z][\w.-]*["']?""", item) else re.sub(r"\d[\d.]*", "0", item)


def _inline_item(line: str, span: tuple[int, int]) -> tuple[re.Match[str], list[str]] | None:
    for listed in _INLINE.finditer(line):
        items = list(re.compile(r"[^,\s][^,]*?(?=\s*(?:,|$))").finditer(line, listed.start() + 1, listed.end() - 1))
        for item in (one for one in items if one.start() <= span[0] < one.end()):
            return item, [other[0] for other in items if other != item]
    return None


def _other_lines(lines: Sequence[str], at: int) -> list[str]:
    """The other items of the list, if this line is the whole of one."""
    indent = indent_of(lines[at])
    if not _ON_ITS_OWN_LINE.match(lines[at]) or len(indent_of("".join(lines[at + 1 : at + 2]))) > len(indent):
        return []
    found = []
    for side in (reversed(lines[:at]), lines[at + 1 :]):
        for line in side:
            if indent_of(line) != indent or not _ON_ITS_OWN_LINE.match(line):
                break
            found.append(line)
    return found


def is_one_of_several(lines: Sequence[str], at: int, span: tuple[int, int]) -> bool:
    """Whether the value at `span` of that line is in such an item."""
    inline = _inline_item(lines[at], span)
    item, others = (inline[0][0], inline[1]) if inline else (lines[at], _other_lines(lines, at))
    return _shape(item) in map(_shape, others)


def with_one_more(lines: Sequence[str], at: int, span: tuple[int, int], value: str) -> list[str]:
    """With a copy of that item beside it, which has the new value."""
    line, (start, end) = lines[at], span
    if inline := _inline_item(line, span):
        first, last = inline[0].span()
        copy = f"{line[:last]}, {line[first:start]}{value}{line[end:]}"
        return [*lines[:at], copy, *lines[at + 1 :]]
    copy = f"{line[:start]}{value}{line[end:]}".rstrip()
    comma = "" if copy.endswith(",") or copy.lstrip().startswith("- ") else ","
    return [*lines[:at], f"{copy}{comma}\n", *lines[at:]]
