"""Putting a model's rewrite of a region into its file, keeping only what can have been meant."""

import difflib
import re

from hearth.services.agent.tools.document import lines_of, shared_ends
from hearth.services.agent.edit.regions import Region
from hearth.services.lib.redact import redact

_CLOSER = re.compile(r"(?:[})\]]+[;,]?|end|fi|done|esac)\s*$")
_GOES_ON = re.compile(r"\s|[{)]|else|elsif|rescue|ensure|where")
_COMMENT = re.compile(r"\s*(?:#(?![!\[]|include|define|if|end|pragma)|//|/\*.*\*/\s*$)")
_TRAILING_COMMENT = re.compile(r"""\s+(?:#|//) [^'"\n]*$|\s+(?:#|//) (?:Change|Fix|Add|Updat|Correct|New)[^\n]*$""")
_ELISION = re.compile(
    r"(?im)^\s*(?:(?:#|//)\s*)?\.\.\."
    r"|(?:#|//)\s*(?:rest of|existing code|other (?:code|methods|functions)|same as before)"
)


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def shown(text: str, region: Region) -> str:
    """The region as the model sees it: without secrets, and moved to the margin if it is a symbol."""
    lines = lines_of(redact(text))[region.start : region.end]
    indent = indent_of(lines[0]) if lines and region.symbol else ""
    return "".join(line.removeprefix(indent).rstrip("\n") + "\n" for line in lines)


def definition_in(code: str, name: str) -> tuple[str, str]:
    """What stands before the definition of `name`, and the definition, moved to the margin."""
    lines = lines_of(code)
    head = re.compile(
        rf"(?!\s*(?:#|//|import |from |@|assert|print)).*\b{re.escape(name)}\b"
        if name
        else r"(?!\s|#|//|import |from |use |@|.*require\().*[({:]"
    )
    first = next((at for at, line in enumerate(lines) if head.match(line)), None)
    if first is None:
        return code, ""
    indent = indent_of(lines[first])
    body = [line.removeprefix(indent) for line in lines[first:]]
    end = len(body)
    for at, line in enumerate(body[1:], 1):
        if _CLOSER.match(line) and not (line.startswith(")") and body[0].lstrip().startswith(("def ", "async def "))):
            end = at + 1
            break
        if not _GOES_ON.match(line) and "".join(body[:at]).count('"""') % 2 == 0:
            end = at
            break
    return "".join(lines[:first]), "".join(body[:end]).rstrip() + "\n"


def _with_markers(old: str, new: str) -> str:
    """A Python head with its `/` put back. Small models have seldom seen one, and drop it."""
    before = re.match(r"(?:async )?def .*?(\w+)(?:[:=][^,]*)?, /[,)]", old)
    if not before or re.search(r", /[,)]", new):
        return new
    return re.sub(rf"(?<=[( ])({before[1]}(?:[:=][^,()\[]*)?)(?=[,)])", r"\1, /", new, count=1)


def spliced(
    text: str,
    region: Region,
    rewrite: str,
    *,
    may_delete: bool,
    may_comment: bool,
    is_prose: bool = False,
    is_data: bool = False,
) -> str | None:
    """The file with the rewrite in place of the region. None if the rewrite leaves parts out."""
    lines, old = lines_of(text), lines_of(shown(text, region))
    real = [line.rstrip("\n") + "\n" for line in lines[region.start : region.end]]
    if len(_ELISION.findall(rewrite)) > len(_ELISION.findall("".join(old))):
        return None
    indent = indent_of(real[0]) if real and region.symbol else ""
    new = [line.rstrip() + "\n" for line in lines_of(rewrite.strip("\n"))]
    if any(line.startswith("\t") for line in old):
        new = [re.sub(r"^(?: {4})+", lambda spaces: "\t" * (len(spaces[0]) // 4), line) for line in new]
    if region.symbol and new and not may_delete:
        new[0] = _with_markers(old[0], new[0])
    keeps_comments = not may_comment and not is_prose
    if keeps_comments:
        had = {line.strip() for line in old}
        new = [
            line if line.strip() in had else _TRAILING_COMMENT.sub("", line[:-1]) + "\n"
            for line in new
            if line.strip() in had or not _COMMENT.match(line)
        ]
    merged: list[str] = []
    matcher = difflib.SequenceMatcher(
        None, [line.rstrip() for line in old], [line.rstrip() for line in new], autojunk=False
    )
    for kind, a, a_end, b, b_end in matcher.get_opcodes():
        gone, added = old[a:a_end], [indent + line if line.strip() else line for line in new[b:b_end]]
        remarks = [
            not line.strip() or (keeps_comments and bool(_COMMENT.match(line) or re.fullmatch(r'\s*""".*"""\s*', line)))
            for line in gone
        ]
        only_rewrapped = is_prose and len(gone) > 1 and "".join(gone).split() == "".join(added).split()
        if (
            kind == "equal"
            or only_rewrapped
            or (kind == "delete" and (all(remarks) or not (may_delete or region.symbol)))
        ):
            merged += real[a:a_end]
        elif kind == "insert" and not "".join(added).strip():
            continue
        elif not (may_delete or region.symbol) and len(gone) - sum(remarks) > len(added) + 1:
            return None
        elif is_data and not may_delete:  # a model that adds an entry often loses its neighbour
            keys = {_key_of(line) for line in added}
            merged += added + [line for line in real[a:a_end] if _key_of(line) not in keys | {""}]
        else:
            leading = next((at for at, is_remark in enumerate(remarks) if not is_remark), 0)
            merged += real[a : a + leading] + added
    if merged == real:
        return text
    ending = "" if lines[region.end :] or text.endswith("\n") or not text else "\n"
    return "".join([*lines[: region.start], *merged, *lines[region.end :]]).removesuffix(ending)


def _key_of(line: str) -> str:
    found = re.match(r"""\s*["']?([\w.-]+)["']?\s*[:=]""", line)
    return found[1] if found else ""


def smallest_edit(old: str, new: str) -> tuple[str, str]:
    """Whole lines that occur once in `old`, and what they become."""
    before, after = lines_of(old), lines_of(new)
    first, last = shared_ends(before, after)
    while True:
        quoted = "".join(before[first : len(before) - last])
        if (quoted.strip() and old.find(quoted) == old.rfind(quoted)) or not (first or last):
            return quoted, "".join(after[first : len(after) - last])
        first, last = max(0, first - 1), max(0, last - 1)
