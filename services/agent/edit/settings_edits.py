"""Setting one value, in any format that writes `key = value` or `key: value`."""

import json
import re
from typing import NamedTuple

from hearth.services.agent.tools.document import lines_of
from hearth.services.agent.edit.splice import indent_of
from hearth.services.agent.work.cues import cue
from hearth.services.lib.codeindex.words import STOP_WORDS, stem, stems

_ASSIGNMENT = re.compile(
    r"""(?<![\w.-])["']?(?P<key>[A-Za-z_][\w.-]*)["']?(?:\s*:\s*[\w&]+(?=\s*=))?\s*(?::|[:?]?=)(?![=:/])[ \t]*"""
    r"""(?P<value>"[^"\n]*"|'[^'\n]*'|[^\s"'{\[(,;)}#]+)(?=\s*(?:[,;)}#]|//|$))"""
)
_NUMBER = re.compile(r"-?[\d_.]+")
_TAKES_BARE_WORDS = re.compile(r"\.(?:ya?ml|ini|cfg|conf|properties|env|sh)\b|Makefile$")
_BOOLEANS = (("true", "false"), ("True", "False"), ("yes", "no"), ("on", "off"), ("1", "0"), ("TRUE", "FALSE"))
_NOISE = frozenset(map(stem, STOP_WORDS | set("value setting key field option constant variable mode default".split())))
_LONGEST_LINE = 1000


class _Setting(NamedTuple):
    line: int
    match: re.Match[str]
    above: str  # the words of the sections, blocks and objects that it is in


def unquoted(value: str) -> str:
    return value[1:-1] if value[0] in "\"'`" else value


def is_key(word: str, text: str) -> bool:
    return any(setting.match["key"] == word for setting in _settings(lines_of(text)))


def _settings(lines: list[str]) -> list[_Setting]:
    found, section, parents = [], "", list[str]()
    for number, line in enumerate(lines):
        if not line.strip() or re.match(r"\s*(?:#|//|;)", line) or len(line) > _LONGEST_LINE:
            continue
        section = line if re.match(r"\[+[\w.\" -]+\]+\s*$", line) else section
        parents = [parent for parent in parents if len(indent_of(parent)) < len(indent_of(line))]
        for match in _ASSIGNMENT.finditer(line):
            before = re.sub(r"\S+\s*\{[^{}]*\}", "", line[: match.start()])
            found.append(_Setting(number, match, " ".join([section, *(p.partition("(")[0] for p in parents), before])))
        parents.append(line)
    return found


def with_value_set(clause: str, path: str, text: str) -> str | None:
    """None unless exactly one setting fits the clause best."""
    old = None
    if asked := cue("sets", clause):
        phrase, new, old = asked["key"] + (asked["where"] or ""), asked["new"], asked["old"] or asked["was"]
    elif asked := cue("switches", clause):
        phrase = asked["key"] or asked["thing"] or asked["what"]
        new = "true" if (asked["a"] or asked["b"] or asked["c"]).lower() in ("on", "en") else "false"
    else:
        return None
    if " to " in phrase:  # it holds another change, which this one would swallow
        return None
    lines, words = lines_of(text), stems(phrase) - _NOISE or stems(phrase.split()[-1])
    scores: dict[_Setting, float] = {}
    for setting in _settings(lines):
        key, above, value = stems(setting.match["key"]), stems(setting.above), setting.match["value"]
        is_switch = key <= stems("enabled enable on active") and new in ("true", "false") and words <= above
        # A word of the request that nothing here accounts for may mean what this rule cannot see.
        unexplained = len(words - key - above)
        fits = is_switch or (bool(words & key) and unexplained <= (key - _NOISE <= words))
        if fits and (old is None or unquoted(old) == unquoted(value)) and _written(new, value, path):
            scores[setting] = 2 * len(words & key) + len(words & above) - 0.1 * len(key - words)
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    if not ranked or (ranked[1:] and scores[ranked[0]] == scores[ranked[1]]):
        return None
    number, match, _ = ranked[0]
    start, end = match.span("value")
    lines[number] = lines[number][:start] + _written(new, match["value"], path) + lines[number][end:]
    return "".join(lines)


def _written(new: str, old: str, path: str) -> str:
    """The new value in the form of the old one. Empty if they are not of one kind."""
    value = unquoted(new)
    if value.lower() in ("true", "false") and (pair := next((pair for pair in _BOOLEANS if old in pair), None)):
        return pair[value.lower() == "false"]
    if old[0] == '"':
        return json.dumps(value, ensure_ascii=False)
    if old[0] == "'":
        return "" if "'" in value else f"'{value}'"
    if _TAKES_BARE_WORDS.search(path) and not _NUMBER.fullmatch(old):
        return value
    return value if _NUMBER.fullmatch(value) and (_NUMBER.fullmatch(old) or old in ("None", "null")) else ""
