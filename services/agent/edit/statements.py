"""A function as its head and the statements of its body, told apart by their indentation."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from hearth.services.agent.edit.splice import indent_of
from hearth.services.agent.tools.document import lines_of

_GOES_ON = re.compile(r"\s*(?:[.})\]]|(?:elif|else|except|finally|case|default)\b|$)")
_COMMENT = re.compile(r"\s*(?:#|//|\.\.\.\s*$)")


class Function(NamedTuple):
    head: str
    body: list[str]  # a comment is a statement of its own
    end: str  # the closing brace


def head_length(lines: Sequence[str]) -> int:
    return next((at + 1 for at, line in enumerate(lines) if re.search(r"[:{]\s*(?:#.*)?$", line)), len(lines))


def starts_a_statement(lines: Sequence[str], at: int) -> bool:
    """Whether a new statement could go above this line."""
    above = "".join(lines[:at])
    is_open = sum(map(above.count, "([")) > sum(map(above.count, ")]"))
    return not is_open and not _GOES_ON.match(lines[at])


def split(code: str) -> Function:
    """`code` stands at the margin."""
    lines = lines_of(code.rstrip() + "\n")
    start = head_length(lines)
    end = next((at for at in range(start, len(lines)) if lines[at][:1].strip()), len(lines))
    depth = len(indent_of(next((line for line in lines[start:end] if line.strip()), "")))
    body: list[str] = []
    for at in range(start, end):
        if not body or (len(indent_of(lines[at])) <= depth and not _GOES_ON.match(lines[at])):
            body.append("")
        body[-1] += lines[at]
    return Function("".join(lines[:start]), body, "".join(lines[end:]))


def is_comment(statement: str) -> bool:
    return bool(_COMMENT.match(statement))


def with_the_rest(old: str, new: str) -> str:
    """A rewrite that ends on a comment has left the rest out. Its statements go among the old ones."""
    theirs, ours = split(old), split(new)
    written = [one for one in ours.body if one.strip()]
    if not written or not is_comment(written[-1]) or not theirs.body or is_comment(theirs.body[-1]):
        return new
    unit, wanted = indent_of(written[0]), indent_of(next(one for one in theirs.body if one.strip()))
    body, at = list(theirs.body), 0
    for statement in (one for one in written if not is_comment(one)):
        statement = re.sub(f"(?m)^(?:{unit})+", lambda found: wanted * (len(found[0]) // len(unit)), statement)
        first = statement.strip().partition("\n")[0]
        same = next((n for n in range(at, len(body)) if body[n].strip().partition("\n")[0] == first), None)
        if same is None:
            body.insert(at, statement)
        else:
            body[at := same] = statement
        at += 1
    return ours.head + "".join(body) + theirs.end


def up_to_the_first_change(old: str, new: str, since: int) -> str:
    """Once a small model has made its change and gone back to copying, anything else that differs is a slip."""
    theirs, ours = ([line.strip() for line in lines_of(code)] for code in (old, new))
    for at in range(since, len(ours) - 1):
        pair = ours[at : at + 2]
        if len(pair[0]) > 3 and (back := [n for n in range(since - 1, len(theirs)) if theirs[n : n + 2] == pair]):
            is_level = indent_of(lines_of(old)[back[0]]) == indent_of(lines_of(new)[at])
            return "".join([*lines_of(new)[:at], *lines_of(old)[back[0] :]]) if at > since and is_level else new
    return new
