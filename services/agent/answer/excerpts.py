"""Which lines of a passage decide a question."""

import re
import textwrap
from collections.abc import Iterable, Sequence

from hearth.bus.messages.retriever import Term
from hearth.services.agent.answer.passages import Passage, is_comment
from hearth.services.agent.context.words import code_names, identifiers_in, topic
from hearth.services.lib.codeindex.words import STOP_WORDS, index_words, parts, stem

_LONGEST_LINE = 200
_DOC_QUOTES = re.compile(r'"""|\'\'\'')
_ACTS = re.compile(r"\s*(?:return|raise|throw|yield)\b")
_CALLS = re.compile(r"\w\(")
_SUMMARY_LINES = 2


class Query:
    """A question's words, weighted by how rare each is in the repository."""

    def __init__(self, question: str = "", terms: Iterable[Term] = ()) -> None:
        about = topic(question)
        kept = [term for term in terms if term.stem in about]
        known = max((term.weight for term in kept if term.chunks), default=1.0)
        self.weights = {term.stem: min(term.weight, known) for term in kept}
        self.words = {term.stem: term.word for term in kept}
        self.total = sum(self.weights.values()) or 1.0
        self._written = {part for word in identifiers_in(question)[1:] for part in word.split(".")}
        self._as_code = {part for word in code_names(question) for part in word.split(".")}
        self._meant: dict[str, set[str]] = {}

    def found_in(self, text: str) -> set[str]:
        return set[str]().union(*map(self._meant_by, index_words(text).split()))

    def share(self, found: Iterable[str]) -> float:
        return sum(self.weights[word] for word in found) / self.total

    def share_in(self, text: str) -> float:
        return self.share(self.found_in(text))

    def share_of(self, name: str) -> float:
        """How much of a name the question has."""
        words = [word for word in parts(name) if word not in STOP_WORDS]
        return sum(bool(self._meant_by(word)) for word in words) / (len(words) or 1)

    def names(self, symbol: str) -> bool:
        """Whether the question has this name, written as no ordinary word is."""
        name = symbol.rpartition(".")[2]
        return name in self._written and (name in self._as_code or not name.islower())

    def _meant_by(self, part: str) -> set[str]:
        """Code shortens words and runs them together: "max" stands for "maximum", and "poolsize" for two words."""
        if part not in self._meant:
            self._meant[part] = {
                root
                for root, word in self.words.items()
                if stem(part) == root
                or (len(part) >= 3 and word.startswith(part) and len(word) > len(part) + 1 and part not in STOP_WORDS)
                or (len(root) >= 4 and len(part) > len(word) + 2 and (part.startswith(word) or part.endswith(word)))
            }
        return self._meant[part]


def documentation_in(passage: Passage) -> list[int]:
    """The lines of its comments and docstrings."""
    found, is_open = [], False
    for number in passage.numbers:
        line = passage.line(number)
        quotes = len(_DOC_QUOTES.findall(line))
        if is_open or (quotes and line.lstrip(" \tr")[:1] in "\"'") or is_comment(line):
            found.append(number)
        is_open = is_open != bool(quotes % 2)
    return found


def heading_line(passage: Passage) -> int | None:
    """Where a definition gives its name."""
    if passage.node is None or passage.start > passage.node.start:
        return None
    lines = range(passage.node.start, passage.end + 1)
    return next(
        (n for n in lines if not passage.line(n).lstrip().startswith(("@", "#[")) and passage.name in passage.line(n)),
        None,
    )


def by_worth(passage: Passage, query: Query) -> list[int]:
    """Its lines, from the one that tells most: its marks, its heading, its summary, then those that match."""
    numbers = [number for number in passage.numbers if re.search(r"\w", passage.line(number))]
    found = {number: query.found_in(passage.line(number)) for number in numbers}
    # A word that is on every line, such as the parameter that a function is about, singles out none of them.
    spread = {word: sum(word in words for words in found.values()) for word in query.weights}
    matched = {n: sum(query.share([word]) / spread[word] ** 0.5 for word in words) for n, words in found.items()}
    documentation, worth = set(documentation_in(passage)), {}
    for number in numbers:
        before = max(matched.get(number - 1, 0), matched.get(number - 2, 0))
        worth[number] = matched[number] + 0.45 * before + 0.3 * matched.get(number + 1, 0) - 0.0001 * number
        if number not in documentation:
            line = passage.line(number)
            worth[number] += 0.08 if _ACTS.match(line) else 0.05 if _CALLS.search(line) else 0.02
        worth[number] += max((0.5 / (abs(number - mark) + 1) for mark in passage.marks), default=0)
    heading = heading_line(passage)
    summary = (
        [n for n in numbers if n in documentation][:_SUMMARY_LINES]
        if heading and passage.node and passage.node.doc
        else []
    )
    summary = [
        n
        for at, n in enumerate(summary)
        if not at or (n == summary[0] + 1 and not passage.line(n - 1).rstrip(" \"'").endswith("."))
    ]
    first = [*passage.marks, *filter(None, [heading]), *([] if passage.marks else summary)]
    return list(dict.fromkeys([*first, *sorted(numbers, key=lambda number: -worth[number])]))


def within(passage: Passage, query: Query, characters: float) -> list[int]:
    """The best lines that fit, in their order. There is at least one."""
    kept: list[int] = []
    for number in by_worth(passage, query):
        cost = min(len(passage.line(number).strip()), _LONGEST_LINE) + 5
        if cost <= characters or not kept:
            kept.append(number)
            characters -= cost
        elif characters < 50:
            break
    return sorted(kept)


def best_lines(passage: Passage, query: Query, most: int) -> list[int]:
    """A passage that is short enough is given whole, with its closing brackets."""
    whole = [number for number in passage.numbers if passage.line(number).strip()]
    return whole if len(whole) <= most else sorted(by_worth(passage, query)[:most])


def _texts(passage: Passage, query: Query, numbers: Sequence[int]) -> list[str]:
    lines = textwrap.dedent("\n".join(passage.line(number).expandtabs(4).rstrip() for number in numbers)).split("\n")
    return [_shortened(line, query) for line in lines] if numbers else []


def _shortened(line: str, query: Query) -> str:
    """A paragraph may be one line, so the part that is kept is the one that matches."""
    if len(line) <= _LONGEST_LINE:
        return line
    starts = range(0, min(len(line), 100 * _LONGEST_LINE) - _LONGEST_LINE // 2, _LONGEST_LINE // 2)
    start = max(starts, key=lambda at: query.share_in(line[at : at + _LONGEST_LINE]))
    return ("…" if start else "") + line[start : start + _LONGEST_LINE] + ("…" if line[start + _LONGEST_LINE :] else "")


def for_a_model(passage: Passage, query: Query, numbers: Sequence[int]) -> str:
    """With `...` where lines are left out."""
    shown = []
    for last, number, text in zip([None, *numbers], numbers, _texts(passage, query, numbers), strict=False):
        if last and any(re.search(r"\w", passage.line(between)) for between in range(last + 1, number)):
            shown.append("...")
        shown.append(text)
    return "\n".join(shown)


def numbered(passage: Passage, query: Query, numbers: Sequence[int]) -> str:
    width = len(str(max(numbers, default=0)))
    return "\n".join(f"{n:>{width}}  {text}" for n, text in zip(numbers, _texts(passage, query, numbers), strict=True))
