"""What a bug report says that can be looked up."""

import re
from collections import Counter
from dataclasses import dataclass

from hearth.services.lib.codeindex.words import STOP_WORDS, index_words, stem

_LONGEST_END = 10_000  # characters that are read from each end of a long report
_LONGEST_TITLE = 200
_MOST_MESSAGES = 6
_IDENTIFIER = re.compile(r"(`?)([A-Za-z_$][\w$]*(?:(?:\.|::|#)[A-Za-z_$][\w$]*)*)(\(?)")
_LOOKS_LIKE_CODE = re.compile(r"[_$.]|.[A-Z]")
_PATH = re.compile(r"(?<![\w./\\@-])[\w./\\@-]{1,400}\.[A-Za-z]\w{0,5}\b")
_ADDRESS = re.compile(r"\bhttps?://\S+")
_COMMENT = re.compile(r"<!--.{0,2000}?-->", re.DOTALL)  # the instructions of an issue's template
_FRAME_LINE = re.compile(r"^\s*(?:File .*\d|at \S.*:\d|\S+\.\w+(?::\d+| in \S+\()).*", re.MULTILINE)
_MESSAGE = re.compile(
    r"""(?:error|exception|warning|panic)\w*: *([^\n]{10,300})|["“'`](\w[^"“”'`\n ]*(?: [^"“”'`\n ]+){2,30})""",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Clues:
    text: str
    title: Counter[str]  # index words, one for each stem
    words: Counter[str]  # of the whole, without addresses and the places of frames
    messages: list[Counter[str]]
    names: dict[str, float]  # by how surely each is meant as an identifier
    title_names: dict[str, float]
    paths: list[str]  # that are not in frames
    title_paths: list[str]


def clues_in(report: str) -> Clues:
    if len(report) > 2 * _LONGEST_END:
        report = f"{report[:_LONGEST_END]}\n{report[-_LONGEST_END:]}"
    report = _COMMENT.sub("", report).strip()
    without_frames = _FRAME_LINE.sub("", report)
    told = _ADDRESS.sub("", without_frames)
    title = report.partition("\n")[0][:_LONGEST_TITLE]
    messages = dict.fromkeys(error or quote for error, quote in _MESSAGE.findall(told))
    return Clues(
        report,
        _words(title),
        _words(told),
        [_words(message) for message in list(messages)[-_MOST_MESSAGES:]],
        _names(told),
        _names(title),
        list(dict.fromkeys(_PATH.findall(without_frames))),
        _PATH.findall(title),
    )


def _words(text: str) -> Counter[str]:
    first: dict[str, str] = {}
    words = (word for word in index_words(text).split() if word not in STOP_WORDS and not word.isdigit())
    return Counter(first.setdefault(stem(word), word) for word in words if len(word) > 1 and stem(word))


def _names(text: str) -> dict[str, float]:
    found: dict[str, float] = {}
    for quote, written, call in _IDENTIFIER.findall(text):
        name = re.sub("::|#", ".", written)
        if quote or call or _LOOKS_LIKE_CODE.search(name):
            sureness = 1.0
        elif name[0].isupper():
            sureness = 0.5
        else:
            sureness = 0.2
        if len(name) > 2 and name.lower() not in STOP_WORDS:
            found[name] = max(sureness, found.get(name, 0.0))
    return found
