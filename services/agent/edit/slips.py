"""Takes out of a rewritten function the changes that a small model made by miscopying it."""

import difflib
import re

from hearth.services.agent.context.words import topic
from hearth.services.agent.tools.comparing import LineMatcher
from hearth.services.agent.tools.document import lines_of
from hearth.services.lib.codeindex.words import stems


def _words(lines: list[str]) -> set[str]:
    return set(re.findall(r"\w+", "".join(lines)))


def removed_lines(old: str, new: str) -> int:
    opcodes = LineMatcher(lines_of(old), lines_of(new)).get_opcodes()
    return sum(end - start for kind, start, end, _, _ in opcodes if kind != "equal")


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
