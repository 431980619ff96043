"""Which lines two versions of a file share, in near-linear time."""

import difflib
from collections import Counter
from collections.abc import Iterator, Sequence

from rapidfuzz.distance import Indel, Postfix, Prefix

# Lines, old and new together, that are compared in one piece. The exact comparison is quick, but quadratic.
_LARGEST_PIECE = 8000
_VOTERS = 101


class LineMatcher(difflib.SequenceMatcher[str]):
    """difflib's opcodes and hunks, without its search, whose time grows with the square or the cube of the lines."""

    def __init__(self, old: Sequence[str], new: Sequence[str]) -> None:
        super().__init__(None, old, new, autojunk=False)
        numbers: dict[str, int] = {}
        before, after = ([numbers.setdefault(line, len(numbers)) for line in lines] for lines in (old, new))
        self._blocks: list[difflib.Match] = []
        for a, b, size in _shared(before, after, 0, 0):
            if self._blocks and (last := self._blocks[-1]).a + last.size == a and last.b + last.size == b:
                self._blocks[-1] = last._replace(size=last.size + size)
            elif size:
                self._blocks.append(difflib.Match(a, b, size))
        self._blocks.append(difflib.Match(len(old), len(new), 0))

    def get_matching_blocks(self) -> list[difflib.Match]:
        return self._blocks


def _shared(old: list[int], new: list[int], a: int, b: int) -> Iterator[tuple[int, int, int]]:
    """The runs of equal lines in two pieces, which start at lines `a` and `b` of their files."""
    first = Prefix.similarity(old, new)
    last = Postfix.similarity(old[first:], new[first:])
    yield a, b, first
    old, new, a, b = old[first : len(old) - last], new[first : len(new) - last], a + first, b + first
    if len(old) + len(new) <= _LARGEST_PIECE or not (old and new):
        yield from ((a + run.a, b + run.b, run.size) for run in Indel.opcodes(old, new).as_matching_blocks())
    else:
        old_cut, new_cut = _cut(old, new)
        yield from _shared(old[:old_cut], new[:new_cut], a, b)
        yield from _shared(old[old_cut:], new[new_cut:], a + old_cut, b + new_cut)
    yield a + len(old), b + len(new), last


def _cut(old: list[int], new: list[int]) -> tuple[int, int]:
    """Where to halve both: at a line near the middle that each has once, and failing that at the very middle."""
    in_old, in_new, places = Counter(old), Counter(new), {line: at for at, line in enumerate(new)}
    size = len(old) + len(new)
    pairs = [(at, places[line]) for at, line in enumerate(old) if in_old[line] == in_new.get(line) == 1]
    # The median shift among neighbours is not that of a line which was moved.
    near = sorted(pairs, key=lambda pair: abs(sum(pair) - size // 2))[:_VOTERS]
    near.sort(key=lambda pair: pair[0] - pair[1])
    return near[len(near) // 2] if near else (len(old) // 2, len(new) // 2)
