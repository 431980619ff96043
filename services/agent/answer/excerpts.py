"""Shortens a hit to the lines that matter for a question."""

import re
import textwrap

from hearth.bus.messages.retriever import Hit
from hearth.services.lib.codeindex.words import stems

_LONGEST_LINE = 240
_DOC_QUOTES = re.compile(r'"""|\'\'\'')
_ACTS = re.compile(r"\s*(?:return|raise|throw|yield)\b")


def kind_asked(question: str) -> str:
    """The word class, function or method if the question asks for the name of one, else empty."""
    found = re.search(r"\b(?:which|what) (?:\w+ )?(class|function|method)\b", question[:2000].lower())
    return found[1] if found else ""


def heading(hit: Hit, kind_asked: str) -> str:
    """A small model answers with the name that follows the word it was asked about, so that name leads."""
    if hit.kind in ("module", "text"):
        return f"{hit.path}, section {hit.title}" if hit.title else hit.path
    owner, _, name = hit.title.rpartition(".")
    if hit.kind == "method" and owner and kind_asked == "class":
        return f"{hit.path}, class {owner}, in its method {name}"
    return f"{hit.path}, {hit.kind} {name if kind_asked else hit.title}"


def excerpt(hit: Hit, weights: dict[str, float], characters: int) -> str:
    """At most about `characters` of the hit, in order, with `...` where lines are left out."""
    text = hit.text if hit.kind != "text" else re.sub(r"(?<=[^\n]{150}[.!?]) (?=[A-Z])", "\n", hit.text)
    lines = [line.rstrip()[:_LONGEST_LINE] for line in textwrap.dedent(text).split("\n")]
    worth = _worth(lines, weights, is_definition=hit.kind not in ("module", "text"))
    kept: set[int] = set()
    for number in sorted(range(len(lines)), key=lambda n: -worth[n]):
        cost = len(lines[number].strip()) + 4
        if lines[number].strip() and (cost <= characters or not kept):
            kept.add(number)
            characters -= cost
        elif lines[number].strip() and characters < 60:
            break
    shown: list[str] = []
    for number, line in enumerate(lines):
        if number in kept:
            shown.append(line)
        elif line.strip() and shown[-1:] != ["..."]:
            shown.append("...")
    return "\n".join(shown)


def _worth(lines: list[str], weights: dict[str, float], *, is_definition: bool) -> list[float]:
    total = sum(weights.values()) or 1.0
    found = [stems(line) & weights.keys() for line in lines]
    # A word that is on every line, such as the parameter that a function is about, singles out none of them.
    spread = {term: sum(term in terms for terms in found) for term in weights}
    matched = [sum(weights[term] / spread[term] ** 0.5 for term in terms) / total for terms in found]
    worth = []
    for number, line in enumerate(lines):
        before, after = matched[max(0, number - 2) : number], matched[number + 1 : number + 2]
        score = matched[number] + 0.45 * max(before, default=0) + 0.3 * max(after, default=0)
        worth.append(score + (0.1 if _ACTS.match(line) else 0) - 0.001 * number)
    if is_definition:
        first = next((n for n, line in enumerate(lines) if not line.lstrip().startswith(("@", "#", "/", "*"))), 0)
        worth[first] += 10
        for number in _summary(lines):
            worth[number] += 2
    return worth


def _summary(lines: list[str]) -> list[int]:
    """The first few lines of a definition's docstring, up to the end of its first paragraph."""
    found: list[int] = []
    quotes = 0
    for number, line in enumerate(lines[:40]):
        quotes += len(_DOC_QUOTES.findall(line))
        if quotes and line.strip():
            found.append(number)
        if quotes >= 2 or len(found) >= 3 or (found and not line.strip()):
            break
    return found
