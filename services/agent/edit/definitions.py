"""Whole definitions: how one starts, where it goes in a file, and taking one out."""

import re
import textwrap
from collections.abc import Sequence

from hearth.services.agent.edit.splice import indent_of
from hearth.services.agent.tools.document import lines_of
from hearth.services.lib.syntax.languages import language_of
from hearth.services.lib.syntax.outline import TYPE_KINDS, Symbol

_SIGNATURE = re.compile(
    r"(?<![\w.])([A-Za-z_]\w*)\(((?:\*{0,2}[A-Za-z_]\w*+(?:: ?[\w\[\]]++)?(?: ?= ?[^,()]++)?(?:, ?)?)*)\)"
)
_KEYWORDS = {"python": "def", "javascript": "function", "typescript": "export function", "rust": "pub fn", "go": "func"}
_LAST_PART = re.compile(r"if __name__|module\.exports|#\[cfg\(test|(?:def|fn|func|int) main\b")


def signatures_in(request: str) -> dict[str, str]:
    """The functions that a request spells out, with their parameters, in its order."""
    found: dict[str, str] = {}
    for name, parameters in _SIGNATURE.findall(request):
        found.setdefault(name, parameters)
    return {name: parameters for name, parameters in found.items() if name not in ("print", "len", "str", "int")}


def first_line(path: str, name: str, parameters: str | None) -> str:
    """How the definition of a function starts, in the languages where that is certain."""
    language = language_of(path, "").name
    if language not in _KEYWORDS:
        return ""
    start = f"{_KEYWORDS[language]} {name}".rstrip()
    if not name or parameters is None:
        return start
    if language not in ("python", "javascript"):  # its types are the model's to write
        first = re.match(r"\w*", parameters)
        return f"{start}({first[0]}" if first and first[0] else start
    return f"{start}({parameters}" if language == "python" else f"{start}({parameters}) {{"


def members_of(owner: Symbol, symbols: Sequence[Symbol]) -> list[Symbol]:
    """Go and Rust write a type's methods outside it."""
    own = [
        s
        for s in symbols
        if s.qualified == f"{owner.qualified}.{s.name}" and s.kind in ("method", "property", "function")
    ]
    return sorted(own, key=lambda symbol: symbol.start)


def after(text: str, last_line: int, indent: str, code: str, gap: int = 1) -> str:
    """With a definition below a line, which counts from 1."""
    lines = lines_of(text if text.endswith("\n") or not text else f"{text}\n")
    return "".join([*lines[:last_line], "\n" * gap, textwrap.indent(code, indent), *lines[last_line:]])


def inserted(path: str, text: str, code: str, symbols: Sequence[Symbol], owner: Symbol | None = None) -> str:
    """With a definition after the last one of the file, or of the type."""
    lines, is_python = lines_of(text), path.endswith(".py")
    if owner and (members := members_of(owner, symbols)):
        if path.endswith(".rs"):  # a trait's implementation takes no method of another name
            members = [s for s in members if not _implements_a_trait(lines, s)]
        if members:
            return after(text, members[-1].end, indent_of(lines[members[-1].start - 1]), code)
    if owner and path.endswith(".rs"):
        return after(text, owner.end, "", f"impl {owner.name} {{\n{textwrap.indent(code, '    ')}}}\n")
    if owner and not path.endswith(".go"):
        return after(text, owner.end if is_python else owner.end - 1, indent_of(lines[owner.start - 1]) + "    ", code)
    kinds = {"function", "method", *TYPE_KINDS}
    tops = [s for s in symbols if s.parent < 0 and s.name not in ("main", "tests") and s.kind in kinds]
    ending = next((number for number, line in enumerate(lines) if _LAST_PART.match(line)), len(lines))
    at = tops[-1].end if tops and not path.endswith(".rs") else ending
    gap = "\n\n" if is_python else "\n"
    above, below = "".join(lines[:at]).rstrip("\n"), "".join(lines[at:]).lstrip("\n")
    return (f"{above}\n{gap}" if above else "") + code + (gap + below if below else "")


def _implements_a_trait(lines: Sequence[str], method: Symbol) -> bool:
    heads = (line for line in reversed(lines[: method.start]) if line.lstrip().startswith("impl"))
    return " for " in next(heads, "")


def without(text: str, symbol: Symbol) -> str:
    lines = lines_of(text)
    above, below = "".join(lines[: symbol.lead - 1]), "".join(lines[symbol.end :])
    if not below.strip():
        return above.rstrip("\n") + "\n" if above.strip() else ""
    following = next(line for line in lines_of(below) if line.strip())
    if len(indent_of(following)) < len(indent_of(lines[symbol.start - 1])):  # it was the last of its class
        return above.rstrip("\n") + "\n" + below
    return above + below.lstrip("\n")
