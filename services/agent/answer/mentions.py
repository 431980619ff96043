"""The values, settings and errors that a passage mentions, scored by the question's words around each."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from hearth.services.agent.answer import constants, literals
from hearth.services.agent.answer.excerpts import Query, documentation_in, heading_line
from hearth.services.agent.answer.passages import Passage, at_line
from hearth.services.agent.context.words import is_an_error

LONGEST_VALUE = 60
_LONGEST_LINE = 400
_LINES_OF_A_DESCRIPTION = 10
_THROWN = re.compile(r"\b(?:raise|throw(?: new)?|warn\(.*,)\s+(?:\w+\.)*([A-Z]\w+)")
_OTHER_ERROR = re.compile(r"Err[A-Z]\w+|[A-Z]\w+Warning")
_IN_BACKTICKS = re.compile(r"`+([^`\s]{1,60})`")
_KEY = re.compile(r"-{0,2}[A-Za-z_][\w.-]{1,60}")
# What a word of the question counts for, by where it stands.
_IN_ITS_NAME, _ON_ITS_LINE, _IN_ITS_DESCRIPTION, _IN_THE_TITLE, _NEARBY, _IN_THE_PASSAGE = 1, 0.8, 0.7, 0.65, 0.55, 0.2

Found = tuple[str, str, float]  # as it is written, the name that it is bound to, and how likely such a one is meant


class Mention(NamedTuple):
    written: str
    name: str
    score: float
    passage: Passage


def mentions_in(kind: str, query: Query, passage: Passage) -> Iterator[Mention]:
    words = {number: query.found_in(passage.line(number)[:_LONGEST_LINE]) for number in passage.numbers}
    documentation = documentation_in(passage)
    summary = passage.node.doc[:120] if passage.node else ""
    in_the_title = query.found_in(f"{passage.title} {passage.path.rpartition('/')[2]} {summary}")

    def on(numbers: Sequence[int]) -> set[str]:
        return set[str]().union(*(words.get(number, ()) for number in numbers))

    in_the_passage = on(passage.numbers)
    for number in passage.numbers if in_the_passage else ():
        is_an_example = passage.line(number).lstrip().startswith(">>>")
        is_prose = number in documentation or passage.file.role == "prose"
        for written, name, weight in _FINDERS[kind](passage, number, is_prose):
            own = name if kind == "value" else written
            describing = [
                n for n in documentation if len(name) > 2 and name in literals.IDENTIFIER.findall(passage.line(n))
            ]
            description = [
                *describing,
                *(n + 1 for n in describing),
                *([] if is_prose else _comment_above(number, documentation)),
            ]
            reach = 3 if kind == "error" or (is_prose and kind == "key") else 1
            levels = (
                (query.found_in(own), _IN_ITS_NAME),
                (words[number], _ON_ITS_LINE),
                (on(description), _IN_ITS_DESCRIPTION),
                (in_the_title, _IN_THE_TITLE),
                (on(range(number - reach, number + 1 + (reach if is_prose or kind == "error" else 0))), _NEARBY),
                (in_the_passage, _IN_THE_PASSAGE),
            )
            covered = sum(
                query.share([word]) * max(level for found, level in levels if word in found)
                for word in in_the_passage | in_the_title
            )
            marked = _marked(passage, number, [n for n in describing if n != number], is_prose=is_prose)
            yield Mention(
                written, name, (covered + 0.15 * query.share_of(own)) * weight * (0.6 if is_an_example else 1), marked
            )


def _comment_above(number: int, documentation: Sequence[int]) -> range:
    first = number
    while first - 1 in documentation and number - first < _LINES_OF_A_DESCRIPTION:
        first -= 1
    return range(first, number)


def _marked(passage: Passage, number: int, describing: Sequence[int], *, is_prose: bool) -> Passage:
    """Outside a function, the statements around one have nothing to do with it."""
    if is_prose or (passage.node and not passage.is_a_type):
        return replace(passage, marks=(number, *describing[:1]))
    last = max([number, *(one.last for one in literals.bindings_at(passage.file.lines, number))])
    return at_line(passage.file, number, last, passage.score)


def _line(passage: Passage, number: int) -> str:
    return passage.line(number)[:_LONGEST_LINE].replace('"""', "")


def _errors(passage: Passage, number: int, is_prose: bool) -> Iterator[Found]:
    line = _line(passage, number)
    thrown = [] if is_prose else _THROWN.findall(line)
    named = [name for name in literals.IDENTIFIER.findall(line) if is_an_error(name) or _OTHER_ERROR.fullmatch(name)]
    yield from ((name, "", 1.0) for name in thrown)
    if named and passage.is_a_type and number == heading_line(passage):
        yield passage.name, "", 0.9
    else:
        yield from ((name, "", 0.7) for name in named if name not in (*thrown, "Error", "Exception"))


def _keys(passage: Passage, number: int, is_prose: bool) -> Iterator[Found]:
    line = _line(passage, number)
    quoted = [
        *map(literals.unquoted, literals.STRING.findall(line)),
        *(_IN_BACKTICKS.findall(line) if is_prose else ()),
    ]
    for word in [*quoted, *constants.named_in(line)]:
        if _KEY.fullmatch(word) and not literals.is_literal(word):
            yield word, word, 1.0 if word.isupper() or word.startswith("-") else 0.75
    if not is_prose:
        yield from ((one.name, one.name, 0.7) for one in literals.bindings_at(passage.file.lines, number))


def _values(passage: Passage, number: int, is_prose: bool) -> Iterator[Found]:
    line, bindings = _line(passage, number), list(literals.bindings_at(passage.file.lines, number))
    taken = [one.name for one in bindings]
    for one in (one for one in bindings if len(one.value) <= LONGEST_VALUE and "`" not in one.value):
        wraps_a_text = (
            literals.STRING.search(one.value) and not literals.STRING.fullmatch(one.value) and not one.items[1:]
        )
        if literals.is_literal(one.value) and one.value not in taken and not wraps_a_text:
            taken += [one.value, *literals.NUMBER.findall(one.value)]
            yield one.value, one.name, (0.5 if one.value.isalpha() else 1) * (0.85 if is_prose else 1)
        elif literals.is_a_name(one.value) and not is_prose:
            yield one.value, one.name, 1.0
    name = bindings[0].name if bindings and not is_prose else ""
    numbers = literals.NUMBER.findall(line if is_prose else literals.STRING.sub("", line))
    yield from ((text, name, 0.7) for text in numbers if text not in taken)
    for text in (_IN_BACKTICKS.findall(line) if is_prose else []) or literals.STRING.findall(line):
        if text not in taken and literals.unquoted(text) not in taken and len(text) <= LONGEST_VALUE:
            is_a_key = f"[{text}]" in line.replace(f" [{text}]", "") or constants.named_in(literals.unquoted(text))
            is_returned = line.strip().rstrip(";") == f"return {text}"
            yield text, name, 0.4 if is_a_key else 1.0 if is_returned else 0.5 if is_prose or " " in text else 0.75


_FINDERS = {"error": _errors, "key": _keys, "value": _values}
