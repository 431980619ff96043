"""Putting a model's rewrite of a region into its file."""

import re

from hearth.services.agent.edit.regions import Region
from hearth.services.agent.tools.document import lines_of, shared_ends
from hearth.services.lib.redact import redact

_CLOSER = re.compile(r"(?:[})\]]+[;,]?|end|fi|done|esac)\s*$")
_GOES_ON = re.compile(r"\s|[{)]|else|elsif|rescue|ensure|where")


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def margin_of(lines: list[str], region: Region) -> str:
    """The indentation that the model is not shown."""
    own = [indent_of(line) for line in lines[region.start : region.end] if line.strip()]
    if not own:
        return ""
    return own[0] if region.symbol else min(own, key=len)


def shown(text: str, region: Region) -> str:
    """The region as the model sees it: without secrets, and moved to the margin."""
    lines = lines_of(redact(text))
    margin = margin_of(lines, region)
    return "".join(line.removeprefix(margin).rstrip("\n") + "\n" for line in lines[region.start : region.end])


def definition_in(code: str, name: str) -> tuple[str, str]:
    """What stands before the definition of `name`, or the first one, and the definition, moved to the margin."""
    lines = lines_of(code)
    if name:
        head = re.compile(rf"(?!\s*(?:#|//|import |from |@|assert|print)).*\b{re.escape(name)}\b")
    else:
        head = re.compile(r"(?!\s|#|//|/\*|import |from |use |package |@|.*require\().*[({:]")
    first = next((at for at, line in enumerate(lines) if head.match(line)), None)
    if first is None:
        return code, ""
    indent = indent_of(lines[first])
    body = [line.removeprefix(indent) for line in lines[first:]]
    end = len(body)
    for at, line in enumerate(body[1:], 1):
        if _CLOSER.match(line) and not body[0].lstrip().startswith(("def ", "async def ", "class ")):
            end = at + 1
            break
        if not (_GOES_ON.match(line) or _CLOSER.match(line)) and "".join(body[:at]).count('"""') % 2 == 0:
            end = at
            break
    return "".join(lines[:first]), "".join(body[:end]).rstrip() + "\n"


def replaced(text: str, region: Region, new: list[str]) -> str:
    """A file that lacks a last line end still does."""
    lines = lines_of(text)
    ending = "" if lines[region.end :] or text.endswith("\n") or not text else "\n"
    return "".join([*lines[: region.start], *new, *lines[region.end :]]).removesuffix(ending)


def smallest_edit(old: str, new: str) -> tuple[str, str]:
    """Whole lines that occur once in `old`, and what they become."""
    before, after = lines_of(old), lines_of(new)
    first, last = shared_ends(before, after)
    while True:
        quoted = "".join(before[first : len(before) - last])
        if (quoted.strip() and old.find(quoted) == old.rfind(quoted)) or not (first or last):
            return quoted, "".join(after[first : len(after) - last])
        first, last = max(0, first - 1), max(0, last - 1)
