"""Whole definitions: those that a request asks for, how they start, and where they go in a file."""

import re
import textwrap

from hearth.services.agent.tools.document import lines_of
from hearth.services.agent.wording import names_in
from hearth.services.agent.edit.splice import indent_of
from hearth.services.agent.work.cues import pattern
from hearth.services.lib.syntax.languages import language_of
from hearth.services.lib.syntax.outline import TYPE_KINDS, Symbol

_SIGNATURE = re.compile(
    r"(?<![\w.])([A-Za-z_]\w*)\(((?:\*{0,2}[A-Za-z_]\w*+(?:: ?[\w\[\]]++)?(?: ?= ?[^,()]++)?(?:, ?)?)*)\)"
)
_TYPED_SIGNATURE = re.compile(r"(?<![\w.])([A-Za-z_]\w*)\((?:\w+, )*[\w<>\[\]]+ [*&]?\w+[,)]")  # as in Java and Go
_KEYWORDS = {"python": "def", "javascript": "function", "typescript": "export function", "rust": "pub fn"}
_LAST_PART = re.compile(r"if __name__|module\.exports|#\[cfg\(test|(?:def|fn|func|int) main\b")


def signatures_in(aim: str) -> dict[str, str]:
    """The functions that a request spells out, with their parameters."""
    found = reversed(_SIGNATURE.findall(aim))
    return {name: parameters for name, parameters in found if name not in ("print", "len", "str", "int")}


def asked_definitions(aim: str) -> list[str]:
    said = {word for pair in pattern("said_to_be_defined").findall(aim) for word in pair} | set(signatures_in(aim))
    said.update(_TYPED_SIGNATURE.findall(aim))
    return sorted((name for name in names_in(aim) if name in said), key=aim.find)


def is_said_to_be_a_class(name: str, aim: str) -> bool:
    return bool(name and re.search(rf"\bclass (?:called |named )?`?{name}\b|\b{name}`? class\b", aim))


def first_line(path: str, name: str, parameters: str | None, *, is_class: bool = False) -> str:
    """How the definition of `name` starts, in the languages where that is certain."""
    language = language_of(path, "").name
    if is_class:
        return f"class {name}" if language in ("python", "javascript", "ruby") else ""
    if language not in _KEYWORDS or not name:
        return ""
    spelt = parameters is not None and language in ("python", "javascript")
    return f"{_KEYWORDS[language]} {name}" + f"({parameters}){':' if language == 'python' else ' {'}" * spelt


def inserted(path: str, text: str, code: str, symbols: list[Symbol], owner: Symbol | None = None) -> str:
    """With a definition after the last one of the file, or of the class."""
    lines, is_python = lines_of(text.rstrip("\n") + "\n" * bool(text.strip())), path.endswith(".py")
    if owner:
        member = next((s for s in symbols if s.parent >= 0 and symbols[s.parent] == owner), None)
        indent = indent_of(lines[member.start - 1]) if member else indent_of(lines[owner.start - 1]) + "    "
        at = owner.end - (not is_python)
        return "".join([*lines[:at], "\n", textwrap.indent(code, indent), *lines[at:]])
    kinds = {"function", "method", *TYPE_KINDS}
    tops = [s for s in symbols if s.parent < 0 and s.name not in ("main", "tests") and s.kind in kinds]
    ending = next((number for number, line in enumerate(lines) if _LAST_PART.match(line)), len(lines))
    at = tops[-1].end if tops and not path.endswith(".rs") else ending
    gap = "\n\n" if is_python else "\n"
    above, below = "".join(lines[:at]).rstrip("\n"), "".join(lines[at:]).lstrip("\n")
    return (f"{above}\n{gap}" if above else "") + code + (gap + below if below else "")


def without(text: str, symbol: Symbol) -> str:
    lines = lines_of(text)
    above, below = "".join(lines[: symbol.lead - 1]), "".join(lines[symbol.end :])
    return above + below.lstrip("\n") if below.strip() else above.rstrip("\n") + "\n" * bool(above.strip())
