"""The evidence as the user sees it: the deciding lines of each source, with their place."""

from collections.abc import Sequence

from hearth.bus.messages.agent import Source
from hearth.services.agent.answer.claims import prose_of
from hearth.services.agent.answer.excerpts import Query, best_lines, numbered
from hearth.services.agent.answer.passages import Passage
from hearth.services.agent.context.fences import fenced
from hearth.services.agent.context.words import code_names
from hearth.services.lib.codeindex.words import STOP_WORDS, stem, stems

# Lines of the best passage, and of the others, by how much a question calls for.
BRIEF, USUAL, FULL = (5, 3), (12, 5), (30, 10)
_COMMON = frozenset(map(stem, STOP_WORDS))
_MOST_CITED = 3
_FOCUS_SYMBOLS = 2


def sources_of(passages: Sequence[Passage], query: Query, sizes: tuple[int, int]) -> list[Source]:
    best = max(passages, key=lambda one: one.score, default=None)
    return [
        Source(
            one.path,
            one.start,
            one.end,
            one.node.symbol if one.node else None,
            _lines(one, query, sizes[one is not best]),
            one.link,
        )
        for one in passages
    ]


def _lines(passage: Passage, query: Query, most: int) -> str:
    is_an_aside = passage.link and passage.file.role == "test"
    return numbered(passage, query, best_lines(passage, query, min(most, 3) if is_an_aside else most))


def in_markdown(passages: Sequence[Passage], query: Query, sizes: tuple[int, int], *, as_steps: bool = False) -> str:
    """With `as_steps`, the first passage that runs and those that the graph leads to from it are numbered."""
    blocks, step, is_on_the_path = [], 0, as_steps
    for passage, source in zip(passages, sources_of(passages, query, sizes), strict=True):
        runs = passage.node is not None and not passage.is_a_type and passage.file.role != "test"
        is_on_the_path = is_on_the_path and not (step and not passage.link)
        if is_a_step := is_on_the_path and runs:
            step += 1
        blocks.append(
            f"{_heading(passage, f'Step {step}' if is_a_step else 'Source')}\n{fenced(passage.path, source.text)}"
        )
    return "\n\n".join(blocks)


def places_of(passages: Sequence[Passage], label: str = "Source") -> str:
    return "\n".join(dict.fromkeys(_heading(passage, label) for passage in passages))


def _heading(passage: Passage, label: str) -> str:
    line = passage.marks[0] if passage.marks else max(passage.start, passage.node.start if passage.node else 0)
    parts = [f"{label}: {passage.path}:{line}", f"in `{passage.title}`" if passage.node else "", passage.link]
    return ", ".join(filter(None, parts))


def named_in(reply: str, passages: Sequence[Passage]) -> dict[str, Passage]:
    symbols: dict[str, Passage] = {}
    defined = [one for one in reversed(passages) if one.node]
    for passage in defined:  # a class is cited at its own definition, if that is among the passages
        symbols.update(dict.fromkeys(passage.title.split(".")[:-1], passage))
    for passage in defined:
        symbols[passage.title] = symbols[passage.name] = passage
    mentioned = (name if name in symbols else name.rpartition(".")[2] for name in code_names(prose_of(reply)))
    return {name: symbols[name] for name in mentioned if name in symbols}


def supporting(reply: str, question: str, passages: Sequence[Passage]) -> list[Passage]:
    """Those that the reply names, and the one that supports it best."""
    named = list(named_in(reply, passages).values())[:_MOST_CITED]
    return list(dict.fromkeys([*named, _best_support(reply, question, passages)])) if passages else []


def focus_of(reply: str, question: str, passages: Sequence[Passage]) -> list[str]:
    """The symbols that a follow-up would be about."""
    if (named := named_in(reply, passages)) or not passages:
        return list(named)[:_FOCUS_SYMBOLS]
    best = _best_support(reply, question, passages)
    return [best.title or best.path]


def _best_support(reply: str, question: str, passages: Sequence[Passage]) -> Passage:
    """What the reply adds to the question is what needs a source, and a word that few sources have tells most."""
    ranked = sorted(passages, key=lambda one: -one.score)
    claimed, asked = stems(reply) - _COMMON, stems(question)
    held = [stems(f"{one.title} {one.text}") & claimed for one in ranked]
    worth = {w: (0.5 if w in asked else 1) / sum(w in words for words in held) for w in set[str]().union(*held)}
    support = [sum(map(worth.__getitem__, words)) * 0.7**rank for rank, words in enumerate(held)]
    return ranked[support.index(max(support))]
