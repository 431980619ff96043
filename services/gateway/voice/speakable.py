"""A sentence of Markdown about code, in the words that a person would use to read it aloud."""

import html
import re
import tomllib
import unicodedata
from collections.abc import Callable
from pathlib import Path

from markdown_it import MarkdownIt

from hearth.services.lib.redact import MARK, redact

SAYINGS = tomllib.loads(Path(__file__).with_name("sayings.toml").read_text(encoding="utf-8"))
# Emphasis is left to the rules, or `__init__` would lose its underscores and `2*3*4` its signs.
_INLINE = MarkdownIt("zero").enable(["backticks", "link", "image", "strikethrough"])
_MOST_PARTS = 3  # of a longer path, only the file and its folder are said
_TAGS = "a|b|br|code|details|div|em|h[1-6]|hr|i|img|kbd|li|ol|p|pre|span|strong|sub|summary|sup|table|td|th|tr|u|ul"
_NAME_PARTS = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_KEPT = set(".,;:!?'-%°$€£¥。、，！？")

Rule = tuple[re.Pattern[str], str | Callable[[re.Match[str]], str]]


def _either(table: str) -> str:
    return "|".join(map(re.escape, sorted(SAYINGS[table], key=len, reverse=True)))


def _path(match: re.Match[str]) -> str:
    parts = [part for part in re.split(r"[/\\]+", match[0]) if part.strip(".")]
    parts[:1] = ["home"] if parts[:1] == ["~"] else parts[:1]
    if all(part.isdigit() for part in parts):
        return " over ".join(parts) if len(parts) == 2 else " ".join(parts)
    return f"{parts[-1]} in {parts[-2]}" if len(parts) > _MOST_PARTS else " slash ".join(parts)


def _word(match: re.Match[str]) -> str:
    word = match[0]
    if known := SAYINGS["words"].get(word.lower()):
        return str(known)
    if not word.isascii() or not re.search(r"_|[a-z][A-Z]|[A-Z]{2}[a-z]{2}|[a-zA-Z]\d", word):
        return word.replace("_", " ")
    parts = _NAME_PARTS.findall(word)
    # A word in capitals would be spelled out.
    return " ".join(SAYINGS["words"].get(p.lower(), p.lower() if "_" in word or p.istitle() else p) for p in parts)


def _rule(pattern: str, said: str | Callable[[re.Match[str]], str]) -> Rule:
    return re.compile(pattern), said


_RULES = (
    _rule(rf"\x1b\[[\d;]*[a-zA-Z]|<!--.*?-->|(?i:</?(?:{_TAGS})(?:\s[^<>]*)?/?>)|\[\^\w+\]|^\[[xX]\]", " "),
    _rule(r"\s\([^\s()]+:\d+(?:-\d+)?\)", ""),  # a citation, which is for the eye
    _rule(r"\b(?:[a-z][a-z+]*://(?:[^\s/@]*@)?(?:www\.)?|www\.)([\w.-]*\w)?(?:[^\s`<>]*[\w/=#])?", r"a link to \1"),
    _rule(MARK, "a secret"),
    _rule(r"\b(?=[a-f-]*\d)(?=[\d-]*[a-f])(?:[\da-f]{7,}|[\da-f]{8}(?:-[\da-f]{4,12}){4})\b", "a hash"),
    _rule(r"\b(?=[a-zA-Z]*\d)[a-zA-Z\d]{32,}\b", "a long code"),
    _rule(rf"(?<![=-])(?:{_either('phrases')})(?![=>])", lambda match: f" {SAYINGS['phrases'][match[0]]} "),
    _rule(rf"(?<=[\w)\]`] )({_either('operators')})(?= [\w(`-])", lambda match: SAYINGS["operators"][match[0]]),
    _rule(r"(?<=\d)\*(?=\d)", " times "),
    _rule(rf"(?<=\d) ?({_either('units')})\b", lambda match: f" {SAYINGS['units'][match[1]]}"),
    _rule(r"([a-zA-Z]):(\d+)-(\d+)\b", r"\1, lines \2 to \3"),
    _rule(r"(\.[a-zA-Z]{1,4}):(\d+)(?::\d+)?\b", r"\1, line \2"),
    _rule(r"(?<![\w/.-])(\d+)[-–](\d+)(?![\w/-])", r"\1 to \2"),
    _rule(r"~(?=\d)", "about "),
    _rule(r"#(?=\d)", "number "),
    _rule(r"\$(\d+(?:[.,]\d+)*)", r"\1 dollars"),
    _rule(r"\\(?=[*_`#\[\]])|(?<!~)~~|[`*]", ""),
    _rule(r"(?<![\w.~-])(?:[A-Z]:|[\w.~-]*+)(?:[/\\]+[\w.-]*\w)+/?", _path),
    _rule(r"(?<![\w-])(--?)(?=[a-zA-Z])", lambda match: "dash " * len(match[1])),
    _rule(r"(?<![\w.])v?\d+(?:\.\d+){2,}", lambda match: match[0].replace("v", "version ").replace(".", " point ")),
    _rule(r"\b(?:[A-Z]\.){2,}", lambda match: match[0].replace(".", " ")),
    _rule(r"(?<!\.)\.(?=[^\W\d])|::(?=\w)", " dot "),
    _rule(r"(?<=\w)@(?=\w)", " at "),
    _rule(r"(?<=[\w\s])=(?=[^=])", " equals "),
    _rule(r"(?<![\s+])\s?\+\s?(?=[\w(])", " plus "),
    _rule(r"\s&\s", " and "),
    _rule(r"\s\((\w[^()]*)\)", r", \1,"),
    _rule(r"\s[-–]+\s|\||—", ", "),
    _rule(r"(?<=\w)-(?=\d)|-{2,}", " "),
    _rule(r"\w+", _word),
)
_TIDYING = (
    _rule(r"\s+", " "),
    _rule(r" (?=[.,;:!?](?!\w))|(?<!\w)'|'(?!\w)|(?<!\w)-(?!\d)|\$", ""),
    _rule(r"[.,;:!?]{2,}", lambda match: "?" if "?" in match[0] else match[0][-1]),
    _rule(r"^[ .,;:!?]+(?!\d)", ""),
)


def speakable(text: str) -> str:
    """Empty if there is nothing to say."""
    text = html.unescape(_without_markup(unicodedata.normalize("NFKC", redact(text)))).replace("’", "'")
    for pattern, said in _RULES:
        text = pattern.sub(said, text)
    text = "".join(one if one in _KEPT or _is_part_of_a_word(one) else " " for one in text)
    for pattern, said in _TIDYING:
        text = pattern.sub(said, text)
    return " ".join(text.split()) if any(map(str.isalnum, text)) else ""


def _without_markup(text: str) -> str:
    """Of a link or an image, only the label. Code keeps its backticks, by which the rules know its operators."""
    pieces = []
    for token in (child for line in _INLINE.parseInline(text) for child in line.children or ()):
        pieces.append(f"`{token.content}`" if token.type == "code_inline" else token.content)
    return "".join(pieces)


def _is_part_of_a_word(character: str) -> bool:
    is_mark = unicodedata.category(character) in ("Mn", "Mc") and character != "\ufe0f"  # which ends an emoji
    return character.isalnum() or is_mark
