"""Edits that a request spells out, which code makes better than a model: this line there, this value for that key."""

import json
import re
from typing import NamedTuple

from hearth.services.agent.tools.document import lines_of
from hearth.services.agent.wording import masked, paths_in, quotes_in
from hearth.services.agent.work.coding.splice import indent_of
from hearth.services.lib.codeindex.words import STOP_WORDS, stem, stems

_IN_A_FILE = re.compile(
    r"(?i),? ?\b(?:in|inside|of|from) (?:the )?(?:file )?[`'\"]?[\w./-]*\.\w+[`'\"]?(?: file)?(?=[\s,.]|$),?"
)
_VALUE = r"""(?:"[^"\n]*"|'[^'\n]*'|`[^`\n]*`|[^\s"'`]*[^\s"'`.,;])"""
_ASSIGNMENT = re.compile(
    r"""(?<![\w.-])["']?(?P<key>[A-Za-z_][\w.-]*)["']?(?:\s*:\s*[\w&]+(?=\s*=))?\s*(?::|[:?]?=)(?![=:/])[ \t]*"""
    r"""(?P<value>"[^"\n]*"|'[^'\n]*'|[^\s"'{\[(,;)}#]+)(?=\s*(?:[,;)}#]|//|$))"""
)
_SETS = re.compile(
    rf"(?i)\b(?:set|change|update|bump|increase|decrease|raise|lower|reduce|switch) (?P<key>.+?)(?: from (?P<old>{_VALUE}))?"
    rf"(?: to |\s*=\s*)(?:be )?(?P<new>{_VALUE})(?: (?:seconds?|ms|minutes?))?(?: instead of (?P<was>{_VALUE}))?(?P<where> (?:in|under|for) [\w ]+)?\W*$"
)
_SWITCHES = re.compile(
    r"(?i)\b(?:(?:turn|switch) (?P<a>on|off) (?P<key>.+)|(?:turn|switch) (?P<thing>.+) (?P<b>on|off)\b|(?P<c>en|dis)able (?P<what>.+))"
)
_BOOLEANS = (("true", "false"), ("True", "False"), ("yes", "no"), ("on", "off"), ("1", "0"), ("TRUE", "FALSE"))
_NOISE = frozenset(
    map(stem, STOP_WORDS | {"value", "setting", "key", "field", "option", "constant", "variable", "mode", "default"})
)


def exact_edit(clause: str, path: str, text: str) -> str | None:
    """The text as the clause wants it, or None if it takes a model to tell."""
    bare = _IN_A_FILE.sub("", clause).strip()
    for rule in (_placed_line, _removed_lines, _replaced, _set_value):
        if (changed := rule(bare, path, text)) is not None:
            return changed
    return None


def _unquoted(value: str) -> str:
    return value[1:-1] if value[0] in "\"'`" else value


def _placed_line(clause: str, path: str, text: str) -> str | None:
    quotes, words = [quote for quote in quotes_in(clause) if paths_in(quote) != [quote]], masked(clause)
    if len(quotes) != 1 or not re.search(
        r"(?i)\b(?:add|append|prepend|insert|put)\b(?: (?:the|a|an|new|this|line|comment|header|text|saying|that|says|reading|licen[sc]e|entry))* \W_",
        words,
    ):
        return None
    line, lines = quotes[0], lines_of(text)
    if "comment" in words and not re.match(r"#|//|/\*|<!--|--", line):
        line = ("# " if re.search(r"\.(?:py|sh|rb|toml|ya?ml|cfg|ini)$", path) else "// ") + line
    if re.search(r"(?i)\b(?:function|method|class|section|after|before|below|above)\b", words):
        return None
    if re.search(r"(?i)\b(?:top|first line|beginning|start|prepend|header)\b", words):
        at = int(text.startswith("#!"))
        return text if line in map(str.strip, lines[:3]) else "".join([*lines[:at], f"{line}\n", *lines[at:]])
    if re.search(r"(?i)\b(?:end|bottom|last line|append|line)\b", words) or re.search(r"ignore$|\.txt$", path):
        return text + "\n" * (bool(text) and not text.endswith("\n")) + f"{line}\n"
    return None


def _removed_lines(clause: str, _path: str, text: str) -> str | None:
    asked = re.search(
        rf"(?i)\b(?:delete|remove) (?:the |all |every |any )*lines? (?:containing |that contains? |with |that says )?({_VALUE})\W*$",
        clause,
    )
    if not asked or asked[1].isdigit():
        return None
    return (
        "".join(line for line in lines_of(text) if _unquoted(asked[1]) not in line)
        if _unquoted(asked[1]) in text
        else None
    )


def _replaced(clause: str, _path: str, text: str) -> str | None:
    asked = re.search(
        rf"(?i)\b(?:replace|change|swap|correct) (?:(?:all|every|each|the|occurrences?|instances?|of|word|text|string|typo) )*({_VALUE})"
        rf" (?:with|by|to|for|into) (?:the (?:word|text|string) )?({_VALUE})(?: everywhere| throughout| in (?:all|every|each) .*)?\W*$",
        clause,
    ) or re.search(rf"(?i)^(?:.*\btypo\b:? )?({_VALUE}) should (?:be|read|say) ({_VALUE})\W*$", clause)
    if not asked or not (old := _unquoted(asked[1])):
        return None
    is_key = any(match["key"] == old for line in lines_of(text) for match in _ASSIGNMENT.finditer(line[:1000]))
    if is_key and not re.search(r"(?i)\b(?:replace|typo)", clause):
        return None
    pattern = r"\b" * old[0].isalnum() + re.escape(old) + r"\b" * old[-1].isalnum()
    changed, count = re.subn(pattern, lambda _: _unquoted(asked[2]), text)
    return changed if count else None


class _Setting(NamedTuple):
    line: int
    match: re.Match[str]
    above: str  # the words of the sections, blocks and objects that it is in


def _settings(lines: list[str]) -> list[_Setting]:
    found, section, parents = [], "", list[str]()
    for number, line in enumerate(lines):
        if not line.strip() or re.match(r"\s*(?:#|//|;)", line) or len(line) > 1000:
            continue
        section = line if re.match(r"\[+[\w.\" -]+\]+\s*$", line) else section
        parents = [parent for parent in parents if len(indent_of(parent)) < len(indent_of(line))]
        for match in _ASSIGNMENT.finditer(line):
            before = re.sub(r"\S+\s*\{[^{}]*\}", "", line[: match.start()])
            found.append(_Setting(number, match, " ".join([section, *(p.partition("(")[0] for p in parents), before])))
        parents.append(line)
    return found


def _set_value(clause: str, path: str, text: str) -> str | None:
    old = None
    if asked := _SETS.search(clause):
        phrase, new, old = asked["key"] + (asked["where"] or ""), asked["new"], asked["old"] or asked["was"]
    elif asked := _SWITCHES.search(clause):
        phrase = asked["key"] or asked["thing"] or asked["what"]
        new = "true" if (asked["a"] or asked["b"] or asked["c"]).lower() in ("on", "en") else "false"
    else:
        return None
    lines, words = lines_of(text), stems(phrase) - _NOISE
    scores: dict[_Setting, float] = {}
    for setting in _settings(lines):
        key, above = stems(setting.match["key"]), stems(setting.above)
        is_switch = key <= stems("enabled enable on active") and new in ("true", "false") and words <= above
        # Each word of the request must be accounted for, or it means something that this rule cannot see.
        fits = (bool(words & key) and len(words - key - above) <= (key - _NOISE <= words)) or is_switch
        if (
            fits
            and (old is None or _unquoted(old) == _unquoted(setting.match["value"]))
            and _written(new, setting.match["value"], path)
        ):
            scores[setting] = (
                2 * len(words & key) + len(words & above) - 0.1 * len(key - words) - 0.01 * len(above - words)
            )
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    if not ranked or (len(ranked) > 1 and scores[ranked[0]] == scores[ranked[1]]):
        return None
    number, match, _ = ranked[0]
    lines[number] = (
        lines[number][: match.start("value")]
        + _written(new, match["value"], path)
        + lines[number][match.end("value") :]
    )
    return "".join(lines)


def _written(new: str, old: str, path: str) -> str:
    """The new value in the form of the old one. Empty if they are not of one kind."""
    value = _unquoted(new)
    if value.lower() in ("true", "false") and (pair := next((pair for pair in _BOOLEANS if old in pair), None)):
        return pair[value.lower() == "false"]
    if old[0] == '"':
        return json.dumps(value, ensure_ascii=False)
    if old[0] == "'":
        return "" if "'" in value else f"'{value}'"
    if re.fullmatch(r"-?[\d_.]+", old) or not re.search(
        r"\.(?:ya?ml|ini|cfg|conf|properties|env|sh)\b|Makefile$", path
    ):
        return value if re.fullmatch(r"-?[\d_.]+", value) and re.fullmatch(r"-?[\d_.]+|None|null", old) else ""
    return value
