"""Edits that are often slips: one operator turned round, two names swapped, or something only taken away."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from hearth.services.agent.edit.regions import comment_lines
from hearth.services.agent.review.diff_review import Finding
from hearth.services.agent.tools.changes import IMPORT_LINE, FileChange, changed_symbols, edits_in
from hearth.services.lib.codeindex.schema import Role
from hearth.services.lib.diffs import Hunk, Line
from hearth.services.lib.files.admission import role_of
from hearth.services.lib.syntax.languages import is_test, language_of
from hearth.services.lib.syntax.notebook import is_notebook

_STRING = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
_TOKEN = re.compile(r"\w+|[=!]==?|[<>+*/|&-]=|&&|\|\||[-=]>|<<|>>|\S")
_PUNCTUATION = frozenset("()[]{},:;.\"'`\\")
_OPPOSITES = [
    set(group.split())
    for group in (
        *("+ -", "+= -=", "* /", "< <= > >= == != === !==", "<< >>", "and or", "&& ||", "& |"),
        *("True False", "true false", "min max", "any all", "some every", "break continue"),
    )
]
_STRICTER = ({"==", "==="}, {"!=", "!=="})
_NEGATIONS = ("not", "!", "-")
_BRANCHES = frozenset("if elif elsif unless and or && || except catch rescue case".split())
_MOST_TOKENS = 120  # that are changed in one hunk; more is a rewrite, and no slip
_MOST_DROPPED_LINES = 6
_SMALL_CHANGE_LINES = 12
_LONGEST_QUOTE = 70


class Token(NamedTuple):
    text: str
    line: Line
    start: int


class Difference(NamedTuple):
    """Of one hunk, by tokens."""

    path: str
    hunk: Hunk
    line: int
    steps: list[tuple[list[Token], list[Token]]]  # each as what went and what came
    lost: Counter[str]  # without punctuation, and without what only moved within the hunk
    gained: Counter[str]


def doubts_about(changes: Sequence[FileChange]) -> list[Finding]:
    """A change that adds to the tests has said what it means to take away, so only its flips are doubted."""
    code = [one for one in changes if role_of(one.path, language_of(one.path, one.new or "")) is Role.CODE]
    code = [one for one in code if not is_notebook(one.path)]  # whose outputs come and go
    differences = [found for change in code if change.diff.state != "deleted" for found in _differences(change)]
    gained = sum((one.gained for one in differences), Counter[str]())
    is_tested = any(is_test(one.path) and len(one.lines("+")) > len(one.lines("-")) for one in changes)
    gone = {one.old.name for change in code for one in changed_symbols(change) if one.old and not one.new}
    is_small = sum(len(change.lines("+") + change.lines("-")) for change in code) <= _SMALL_CHANGE_LINES
    found = []
    for one in differences:
        if not (doubt := _flip(one)) and not is_tested and gone.isdisjoint(one.lost):
            elsewhere = gained - one.gained
            has_moved = one.lost and all(word in elsewhere for word in one.lost)
            doubt = "" if has_moved else _drop(one, is_small=is_small)
        if doubt:
            found.append(Finding(one.path, one.line, doubt, "edit"))
    return found


def _differences(change: FileChange) -> Iterator[Difference]:
    comments = {"-": comment_lines(change.path, change.old or ""), "+": comment_lines(change.path, change.new or "")}
    mark = "#" if language_of(change.path, change.new or "").family in ("python", "ruby", "shell") else r"//|/\*"
    for hunk in change.diff.hunks:
        sides: dict[str, list[Token]] = {"-": [], "+": []}
        for line in hunk.lines:
            if line.sign in sides and line.number - 1 not in comments[line.sign] and not IMPORT_LINE.match(line.text):
                sides[line.sign] += _tokens(line, mark)
        old, new = sides["-"], sides["+"]
        words = [Counter(token.text for token in side if token.text not in _PUNCTUATION) for side in (old, new)]
        steps = []
        if max(len(old), len(new)) <= _MOST_TOKENS:
            matcher = SequenceMatcher(None, [one.text for one in old], [one.text for one in new], autojunk=False)
            steps = [(old[a:b], new[c:d]) for kind, a, b, c, d in matcher.get_opcodes() if kind != "equal"]
        yield Difference(change.path, hunk, _line_of(hunk, steps), steps, words[0] - words[1], words[1] - words[0])


def _tokens(line: Line, mark: str) -> list[Token]:
    text = line.text[:400]
    ends = (found.start() for found in re.finditer(rf"{_STRING}|({mark})", text) if found[1])
    return [Token(found[0], line, found.start()) for found in _TOKEN.finditer(text[: next(ends, None)])]


def _line_of(hunk: Hunk, steps: Sequence[tuple[list[Token], list[Token]]]) -> int:
    went, came = max(steps, key=lambda step: len(step[0]), default=([], []))
    edits = list(edits_in(hunk))
    if came:
        return came[0].line.number
    return next((edit.line for edit in edits if went and went[0].line in edit.removed), edits[0].line if edits else 1)


def _flip(difference: Difference) -> str:
    steps = [([one.text for one in went], [one.text for one in came]) for went, came in difference.steps]
    if len(steps) == 1:
        (went, came), tokens = steps[0], [*difference.steps[0][0], *difference.steps[0][1]]
        pair = {*went, *came}
        if any(map(_is_quoted, tokens)):
            return ""
        if len(went) == len(came) == 1 and pair not in _STRICTER and any(pair <= group for group in _OPPOSITES):
            return f"Only `{went[0]}` became `{came[0]}` here. Check that this is meant."
        if len(tokens) == 1 and tokens[0].text in _NEGATIONS:
            return f"Only a `{tokens[0].text}` was {'added' if came else 'taken out'} here. Check that this is meant."
        if [*went, *came] in (["+", "1"], ["-", "1"]):
            return f"Only `{' '.join([*went, *came])}` was {'added' if came else 'taken out'} here. Check the bounds."
    return _swap(difference)


def _swap(difference: Difference) -> str:
    old, new = ([line.text for line in difference.hunk.lines if line.sign == sign] for sign in "-+")
    if len(old) != 1 or len(new) != 1 or not difference.steps or difference.lost or difference.gained:
        return ""
    before, after = _TOKEN.findall(old[0]), _TOKEN.findall(new[0])
    moved = [one for one, other in zip(before, after, strict=False) if one != other]
    if len(before) == len(after) and len(moved) == 2 and all(map(str.isidentifier, moved)):
        return f"Only `{moved[0]}` and `{moved[1]}` changed places here. Check that this is meant."
    return ""


def _is_quoted(token: Token) -> bool:
    return any(found.start() < token.start < found.end() for found in re.finditer(_STRING, token.line.text[:400]))


def _drop(difference: Difference, *, is_small: bool) -> str:
    """Within a larger change much goes for good reason, so there only a lost branch is doubted."""
    lost, gained = difference.lost, difference.gained
    went = max((went for went, _ in difference.steps), key=len, default=[])
    lines = {token.line for tokens, _ in difference.steps for token in tokens}
    if not went or len(lines) > _MOST_DROPPED_LINES:
        return ""
    if not _BRANCHES.isdisjoint(lost) and _BRANCHES.isdisjoint(gained) and 2 * gained.total() <= lost.total():
        return f"This drops `{_quoted(went)}`, so that case is no longer handled apart. Check that none needs it."
    if not is_small:
        return ""
    only_deletes = not any(came for _, came in difference.steps)
    is_layout = all(token.text in "(){},;\"'" for tokens, _ in difference.steps for token in tokens)
    if (lost and not gained) or (only_deletes and not is_layout):
        return f"This drops `{_quoted(went)}`, and nothing takes its place. Check that nothing needs it."
    if gained and 2 * gained.total() <= lost.total():
        return f"This drops `{_quoted(went)}` for something simpler. Check that it covers the same cases."
    return ""


def _quoted(tokens: Sequence[Token]) -> str:
    spans: dict[Line, tuple[int, int]] = {}
    for token in tokens:
        spans[token.line] = spans.get(token.line, (token.start, 0))[0], token.start + len(token.text)
    text = " ".join(line.text[start:end] for line, (start, end) in spans.items()).strip(" ,")
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}…"
