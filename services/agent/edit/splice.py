"""Putting a model's rewrite of a region into its file."""

import re

from hearth.services.agent.edit.regions import Region
from hearth.services.agent.tools.document import lines_of, shared_ends
from hearth.services.lib.masking.placeholders import PLACEHOLDER, mask, unmask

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
    """The region as the model sees it: with placeholders for secrets, and moved to the margin."""
    lines = lines_of(mask(text))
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
    code = _with_secrets("".join(new), text, region)
    return "".join([*lines[: region.start], code, *lines[region.end :]]).removesuffix(ending)


def _with_secrets(code: str, text: str, region: Region) -> str:
    """If the model has miscopied one placeholder, it meant the one that is missing."""
    if not (written := set(PLACEHOLDER.findall(code))):
        return code
    missing = set(PLACEHOLDER.findall(shown(text, region))) - written
    code = unmask(code)
    unknown = {one for one in PLACEHOLDER.findall(code) if one not in text}
    return unmask(code, {unknown.pop(): unmask(missing.pop())}) if len(unknown) == len(missing) == 1 else code


def smallest_edit(old: str, new: str) -> tuple[str, str]:
    """Whole lines that occur once in `old`, and what they become."""
    before, after = lines_of(old), lines_of(new)
    first, last = shared_ends(before, after)
    while True:
        quoted = "".join(before[first : len(before) - last])
        if (quoted.strip() and old.find(quoted) == old.rfind(quoted)) or not (first or last):
            return quoted, "".join(after[first : len(after) - last])
        first, last = max(0, first - 1), max(0, last - 1)
