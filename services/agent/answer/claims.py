"""Finds the names, numbers and paths in a reply that nothing the model was shown supports."""

import re
from collections.abc import Sequence

from hearth.services.agent.answer.passages import Passage
from hearth.services.agent.context.words import code_names

_SUFFIXES = "py|pyi|js|jsx|mjs|ts|tsx|go|rs|c|h|cc|cpp|hpp|java|rb|sh|md|rst|txt|toml|ya?ml|json|cfg|ini|html|css"
_FILE = re.compile(
    rf"(?<![\w/.:-])(?P<path>[\w./-]{{0,200}}\w\.(?:{_SUFFIXES}))(?:(?::|#L)(?P<line>\d{{1,9}})(?:-\d+)?)?(?![\w(])"
)
_NUMBER = re.compile(r"(?<![\w.])\d+(?:[,_]\d{3})*(?:\.\d+)*(?!\w)")
_ITEM_NUMBER = re.compile(r"(?m)(?:^[\s#*]*|(?<=[:.] ))\d{1,2}[.)](?=\s)|\(\d\)")
_FLAG = re.compile(r"(?<![\w-])--[a-z][\w-]+")
_MOST_NOTED = 5


def prose_of(reply: str) -> str:
    return re.sub(r"(?s)```.*?(?:```|\Z)", " ", reply)


def unsupported(reply: str, passages: Sequence[Passage], read: str, *, may_propose: bool = False) -> list[str]:
    """`read` is all else that the model saw. With `may_propose`, as in advice, only a path with a line is a claim."""
    prose = prose_of(reply)
    found = [match[0] for match in _FILE.finditer(prose) if _is_unseen(match, passages, read, may_propose=may_propose)]
    if not may_propose:
        prose = _FILE.sub(" ", prose)
        seen = " ".join([read, *(f"{one.path} {one.node.symbol if one.node else ''} {one.text}" for one in passages)])
        words = set(re.findall(r"[\w$]+", seen.lower()))
        names = (name for paragraph in prose.split("\n") for name in code_names(paragraph))
        found += [f"`{name}`" for name in names if not all(_is_among(part, words) for part in name.lower().split("."))]
        found += [f"`{flag}`" for flag in _FLAG.findall(prose) if flag not in seen]
        numbers = {_plain(number) for number in re.findall(r"\d+(?:[,_]\d{3})*(?:\.\d+)*", seen)}
        numbers |= set(re.findall(r"\d+", seen))
        found += [
            n
            for n in _NUMBER.findall(_ITEM_NUMBER.sub(" ", prose))
            if _plain(n) not in numbers and not _is_a_line(n, prose, passages)
        ]
    return list(dict.fromkeys(found))[:_MOST_NOTED]


def _is_among(word: str, words: set[str]) -> bool:
    return word in words or word.removesuffix("s") in words


def _plain(number: str) -> str:
    return re.sub(r"[,_]|\.0$", "", number)


def _is_a_line(number: str, prose: str, passages: Sequence[Passage]) -> bool:
    is_written_as_one = re.search(rf"(?i)(?:\blines? (?:\d+\D{{1,5}})?|\bL|:){number}\b", prose)
    return bool(is_written_as_one) and number.isdigit() and any(int(number[:9]) in one.numbers for one in passages)


def _is_unseen(match: re.Match[str], passages: Sequence[Passage], read: str, *, may_propose: bool) -> bool:
    path, line = match["path"].removeprefix("./"), match["line"]
    same = [one for one in passages if f"/{one.path}".endswith(f"/{path}") or path.endswith(f"/{one.path}")]
    if any(not line or int(line) in one.numbers for one in same):
        return False
    return bool(line or not may_propose) and path.rpartition("/")[2] not in read
