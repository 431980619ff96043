"""Mends the slips of a small model's rewrite: the lines that it miscopied, and those that it passed over."""

import difflib
import re

from hearth.services.agent.context.words import topic
from hearth.services.agent.edit.splice import indent_of
from hearth.services.agent.tools.comparing import LineMatcher
from hearth.services.agent.tools.document import lines_of
from hearth.services.lib.codeindex.words import stems

_TWINS = 0.9


def _words(lines: list[str]) -> set[str]:
    return set(re.findall(r"\w+", "".join(lines)))


def removed_lines(old: str, new: str) -> int:
    opcodes = LineMatcher(lines_of(old), lines_of(new)).get_opcodes()
    return sum(end - start for kind, start, end, _, _ in opcodes if kind != "equal")


def with_its_twins(old: str, new: str, span: range, request: str) -> str:
    """Where one word of the request gave way to another on one line, so it does on the like lines of `span`."""
    before, after = lines_of(old), lines_of(new)
    changed = [at for at, pair in enumerate(zip(before, after, strict=False)) if pair[0] != pair[1]]
    if len(before) != len(after) or len(changed) != 1:
        return new
    was, now = before[changed[0]], after[changed[0]]
    gone, put = _words([was]) - _words([now]), _words([now]) - _words([was])
    if len(gone) != 1 or len(put) != 1 or not gone | put <= _words([request]):
        return new
    for at in span:
        is_a_twin = difflib.SequenceMatcher(None, before[at].strip(), was.strip()).ratio() >= _TWINS
        # A word of the request that only the first line has may be what singles it out.
        if at != changed[0] and is_a_twin and not (_words([was]) - _words([before[at]])) & _words([request]):
            after[at] = re.sub(rf"\b{min(gone)}\b", min(put), before[at])
    return "".join(after)


def without_slips(old: str, new: str, request: str) -> str:
    """Where one change brings in a word of the request, another that brings in or takes out none is put back."""
    before, after, asked = lines_of(old), lines_of(new), topic(request)
    opcodes = difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    hunks = {
        at: (before[a:a_end], after[b:b_end])
        for at, (kind, a, a_end, b, b_end) in enumerate(opcodes)
        if kind != "equal"
    }
    gained = {at: _words(written) - _words(gone) for at, (gone, written) in hunks.items()}
    meant = {at for at in hunks if stems(" ".join(gained[at])) & asked}
    if not meant:
        return new
    brought = set().union(*(gained[at] for at in meant)) - _words(before)
    moved = {line.strip() for at in meant for line in hunks[at][1]}
    kept = []
    for at, (_, a, a_end, b, b_end) in enumerate(opcodes):
        gone, written = hunks.get(at, ([], []))
        lost = stems(" ".join(_words(gone) - _words(written))) if written else set()
        is_layout = not _words(gone + written) or "".join(gone).split() == "".join(written).split()
        has_moved = bool(gone) and moved.issuperset(line.strip() for line in gone)
        is_meant = at in meant or gained.get(at, set()) & brought or lost & asked or is_layout or has_moved
        kept += after[b:b_end] if is_meant else before[a:a_end]
    return "".join(kept)


def unasked_removal(old: str, new: str, request: str) -> str:
    """The flaw of a rewrite that also drops a statement that has nothing to do with the request."""
    before, gone = lines_of(old), list[str]()
    for kind, start, end, _, _ in LineMatcher(before, lines_of(new)).get_opcodes():
        lines = [line for line in before[start:end] if line.strip()] if kind == "delete" else []
        depth = min((len(indent_of(line)) for line in lines), default=0)
        for at, line in enumerate(lines):
            if not at or (len(indent_of(line)) == depth and re.match(r"\s*(?!el|except|finally)\w", line)):
                gone.append("")
            gone[-1] += line
    asked = [one for one in gone if topic(one) & topic(request)]
    others = [one for one in gone if one not in asked and not one.lstrip().startswith(("#", "//"))]
    unrelated = [one for one in others if not set(re.findall(r"(\w+) :?= ", one)) & _words(asked)]
    return "it removes more than was asked" if asked and unrelated else ""
