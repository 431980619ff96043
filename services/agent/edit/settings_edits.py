"""Setting one value, in any format that writes `key = value` or `key: value`."""

import json
import re
from typing import NamedTuple

from hearth.services.agent.edit.splice import indent_of
from hearth.services.agent.tools.document import lines_of

_ASSIGNMENT = re.compile(
    r"""(?<![\w.-])["']?(?P<key>[A-Za-z_][\w.-]*)["']?(?:\s*:\s*[\w&]+(?=\s*=))?\s*(?::|[:?]?=)(?![=:/])[ \t]*"""
    r"""(?P<value>"[^"\n]*"|'[^'\n]*'|[^\s"'{\[(,;)}#]+)(?=\s*(?:[,;)}#]|//|$))"""
)
_NUMBER = re.compile(r"-?[\d_.]+")
_TAKES_BARE_WORDS = re.compile(r"\.(?:ya?ml|ini|cfg|conf|properties|env|sh)\b|Makefile$")
_BOOLEANS = (("true", "false"), ("True", "False"), ("yes", "no"), ("on", "off"), ("1", "0"), ("TRUE", "FALSE"))
_LONGEST_LINE = 1000


class _Setting(NamedTuple):
    line: int
    match: re.Match[str]
    above: list[str]  # the names of the sections, blocks and objects that it is in


def _settings(lines: list[str]) -> list[_Setting]:
    found, section, parents = [], "", list[str]()
    for number, line in enumerate(lines):
        if not line.strip() or re.match(r"\s*(?:#|//|;)", line) or len(line) > _LONGEST_LINE:
            continue
        section = line if re.match(r"\[+[\w.:\" -]+\]+\s*$", line) else section
        parents = [parent for parent in parents if len(indent_of(parent)) < len(indent_of(line))]
        for match in _ASSIGNMENT.finditer(line):
            before = re.sub(r"\S+\s*\{[^{}]*\}", "", line[: match.start()])
            above = " ".join([section, *(parent.partition("(")[0] for parent in parents), before])
            found.append(_Setting(number, match, re.findall(r"[\w-]+", above)))
        parents.append(line)
    return found


def with_value_set(path: str, text: str, key: str, value: str) -> str | None:
    """None unless exactly one setting has that key, and takes such a value. `server.port` is `port` under `server`."""
    lines, (*parents, name) = lines_of(text), re.split(r"[. ]", key)
    fitting = [
        setting
        for setting in _settings(lines)
        if setting.match["key"] == key or (setting.match["key"] == name and set(parents) <= set(setting.above))
    ]
    if len(fitting) != 1 or not (written := _written(value, fitting[0].match["value"], path)):
        return None
    number, match, _ = fitting[0]
    start, end = match.span("value")
    lines[number] = lines[number][:start] + written + lines[number][end:]
    return "".join(lines)


def _written(value: str, old: str, path: str) -> str:
    """The new value in the form of the old one. Empty if they are not of one kind."""
    if value.lower() in ("true", "false") and (pair := next((pair for pair in _BOOLEANS if old in pair), None)):
        return pair[value.lower() == "false"]
    if old[0] == '"':
        return json.dumps(value, ensure_ascii=False)
    if old[0] == "'":
        return "" if "'" in value else f"'{value}'"
    if _TAKES_BARE_WORDS.search(path) and not _NUMBER.fullmatch(old):
        return value
    return value if _NUMBER.fullmatch(value) and (_NUMBER.fullmatch(old) or old in ("None", "null")) else ""
