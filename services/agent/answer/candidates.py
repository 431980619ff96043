"""The names or values in the code that could answer a question, each with its evidence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from hearth.services.agent.answer import constants, literals
from hearth.services.agent.answer.excerpts import Query
from hearth.services.agent.answer.forms import DEFINITIONS, Form
from hearth.services.agent.answer.mentions import LONGEST_VALUE, mentions_in
from hearth.services.agent.answer.passages import IndexReader, Passage, of_node, owner_of
from hearth.services.lib.redact import MARK

_FOLLOWED = 8  # of the best bindings to a name, which may be a constant's
_OF_ROLES = {"code": 1.0, "data": 0.9, "prose": 0.8, "example": 0.6, "test": 0.4}


@dataclass(eq=False)
class Candidate:
    text: str  # as the model would write it
    score: float
    passages: list[Passage]  # its own, then any that led to it
    written: str = ""  # a value as the code has it
    name: str = ""  # what a value is bound to

    @property
    def evidence(self) -> Passage:
        return self.passages[0]

    def words_of(self, query: Query) -> set[str]:
        """Those that its evidence has."""
        return query.found_in(" ".join(f"{one.path} {one.title} {one.text}" for one in self.passages))


async def candidates_for(reader: IndexReader, form: Form, query: Query, found: Sequence[Passage]) -> list[Candidate]:
    """From the likeliest, whose score is 1. No two have the same text."""
    every: dict[str, Candidate] = {}
    for kind, share in sorted(form.kinds.items(), key=lambda pair: -pair[1]):
        some = list(_definitions(kind, query, found) if kind in DEFINITIONS else _mentions(kind, query, found))
        if kind == "value":
            some = await _with_constants_read(reader, some)
            some = [
                one if literals.is_a_number(one.written) else _scaled(one, 1 - 0.8 * form.is_a_number) for one in some
            ]
        some = _merged([one for one in some if one.text.strip(" \"'") and one.score > 0 and MARK not in one.text])
        for one in some:
            every.setdefault(one.text, _scaled(one, share**0.25 / some[0].score))
    return sorted(every.values(), key=lambda one: -one.score)


def _scaled(candidate: Candidate, factor: float) -> Candidate:
    return replace(candidate, score=candidate.score * factor)


def _merged(every: Sequence[Candidate]) -> list[Candidate]:
    """A second good place for the same answer, such as the manual, speaks for it."""
    merged: dict[str, Candidate] = {}
    for one in sorted(every, key=lambda one: -one.score):
        first = merged.setdefault(one.text.replace("_", "") if one.text[0].isdigit() else one.text, one)
        if len(first.passages) < 2 and one.score > 0.6 * first.score and not one.evidence.overlaps(first.evidence):
            first.score += 0.15 * one.score if one.written else 0
            first.passages.append(one.evidence)
    return sorted(merged.values(), key=lambda one: -one.score)


def _definitions(kind: str, query: Query, found: Sequence[Passage]) -> Iterator[Candidate]:
    for passage in found:
        if passage.node is None or passage.node.kind == "namespace":
            continue
        owner = None if passage.is_a_type else owner_of(passage.file, passage.node)
        is_special = passage.name.startswith("__") or passage.name == "constructor"
        if owner and (kind == "class" or (kind == "place" and is_special and not query.names(owner.symbol))):
            whole = of_node(passage.file, owner, passage.score)
            yield Candidate(whole.name, 0.85 * passage.score * _aptness(whole, query), [whole, passage])
        elif kind == "place" or passage.is_a_type == (kind == "class"):
            is_local = any(
                one.kind in ("function", "method") and passage.node.symbol.startswith(f"{one.symbol}.")
                for one in passage.file.symbols
            )
            score = passage.score * _aptness(passage, query) * (0.6 if is_special or is_local else 1)
            yield Candidate(passage.name, score, [passage])


def _aptness(passage: Passage, query: Query) -> float:
    """Search finds the topic. The definition that is asked for says so in its name and its summary."""
    summary = passage.node.doc.partition("\n\n")[0][:200] if passage.node else ""
    aptness = 1 + 0.8 * query.share_in(f"{passage.title} {summary}") + 0.3 * query.share_of(passage.name)
    if query.names(passage.name):  # nobody asks for a name that they have just written
        return 0.3 * aptness
    return 0.6 * aptness if passage.file.role == "test" and "test" not in query.weights else aptness


def _mentions(kind: str, query: Query, found: Sequence[Passage]) -> Iterator[Candidate]:
    best = max(passage.score for passage in found)
    for passage in found:
        weight = (0.4 + 0.6 * passage.score / best) * _OF_ROLES[passage.file.role]
        for one in mentions_in(kind, query, passage):
            yield Candidate(literals.unquoted(one.written), one.score * weight, [one.passage], one.written, one.name)


async def _with_constants_read(reader: IndexReader, every: Sequence[Candidate]) -> list[Candidate]:
    """Code often gives only a constant's name, and a small model then answers with the name."""
    kept, followed = [], set[str]()
    for one in sorted(every, key=lambda one: -one.score):
        if not (one.name and literals.is_a_name(one.written)):
            kept.append(one)
        elif not one.written.islower() and one.written not in followed and len(followed) < _FOLLOWED:
            followed.add(one.written)
            if not (found := await constants.definition_of(reader, one.written, one.evidence)):
                kept.append(_scaled(one, 0.6))
            elif literals.is_literal(value := found[1].value) and len(value) <= LONGEST_VALUE:
                kept.append(
                    Candidate(
                        literals.unquoted(value),
                        one.score,
                        [found[0], replace(one.evidence, link=f"uses `{found[1].name}`")],
                        value,
                        found[1].name,
                    )
                )
    return kept
