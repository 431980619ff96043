"""The first half of a turn: make sure of the index, search it, and keep what bears on the question."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import NamedTuple

from hearth.bus.call import Call
from hearth.bus.messages.agent import Notice
from hearth.bus.messages.indexer import FIRST_VECTORS_SECONDS, Index, IndexProgress, IndexSummary
from hearth.bus.messages.retriever import FELL_BACK, MAX_QUERY_CHARACTERS, DrawMap, Hit, QueryGraph, Search
from hearth.configs.errors import Code, HearthError
from hearth.services.agent.answer import evidence, values
from hearth.services.agent.answer.evidence import Intent
from hearth.services.agent.answer.exact_answers import graph_answer, lines_answer, subjects, tests_answer
from hearth.services.agent.context.shipped import REPLIES
from hearth.services.agent.context.words import code_names

_CANDIDATES = 40
_MAP_TOKENS = 400


class Findings(NamedTuple):
    hits: list[Hit]
    weights: dict[str, float]
    if_none: str = REPLIES["nothing_found"]
    outline: str = ""  # a map of the repository, for a question about all of it
    answer: str = ""  # set if the index alone answers the question
    focus: Sequence[str] = ()  # the symbols that such an answer is about


async def retrieve(
    call: Call, question: str, intent: Intent, focus: Sequence[str]
) -> AsyncGenerator[Notice | IndexProgress | Findings]:
    """Yields progress and notices, and last the findings."""
    try:
        async with aclosing(_retrieve(call, question, intent, focus)) as steps:
            async for step in steps:
                yield step
    except HearthError as error:
        if error.code != Code.DISK_FULL:  # there was no room to build an index, or even to open one
            raise
        yield Notice(str(error))
        yield Findings([], {}, REPLIES["not_indexed"])


async def _retrieve(
    call: Call, question: str, intent: Intent, focus: Sequence[str]
) -> AsyncGenerator[Notice | IndexProgress | Findings]:
    try:
        async with aclosing(call.bus.stream(Index(first_vectors_seconds=FIRST_VECTORS_SECONDS))) as updates:
            async for update in updates:
                if not isinstance(update, IndexSummary):
                    yield update
                elif not update.chunks:
                    yield Notice(update.empty_notice)
                    yield Findings([], {}, REPLIES["empty"])
                    return
    except HearthError as error:
        if error.code in (Code.NOT_INDEXED, Code.TOO_LARGE):
            yield Notice(str(error))
            yield Findings([], {}, REPLIES["not_indexed"])
            return
        if error.code not in (Code.UNAVAILABLE, Code.DISK_FULL):
            raise
        yield Notice(f"The index may be out of date. {error}")
    if intent is Intent.OVERVIEW:
        drawn = await call.bus.call(DrawMap(_MAP_TOKENS))
        yield Findings(drawn.introduction, {}, outline=drawn.text)
        return
    query = f"{question} {' '.join(focus)}" if intent is Intent.FOLLOW_UP else question
    result = await call.bus.call(Search(query[:MAX_QUERY_CHARACTERS], _CANDIDATES, for_answer=True))
    if answer := graph_answer(result.graph):
        hits = result.hits if result.strategy == "structural" else []
        yield Findings(hits, {}, answer=answer, focus=subjects(result.graph))
        return
    if result.strategy == "keyword":
        yield Findings(result.hits, {}, answer=lines_answer(result.hits, _CANDIDATES))
        return
    for notice in result.notices:
        if notice not in FELL_BACK.values():
            yield Notice(notice)
    hits = evidence.select(question, intent, focus, result, call.context.settings.answer.sources)
    subject = focus if intent is Intent.FOLLOW_UP else code_names(question)
    if not hits and subject and evidence.asks_for_tests(question):  # no test names it, but some may reach it
        reach = await call.bus.call(QueryGraph("blast", subject[0][:200]))
        yield Findings([], {}, answer=tests_answer(reach), focus=subject)
        return
    weights = evidence.term_weights(query, result)
    yield Findings([*await values.settings_of(call.bus, question, hits, weights), *hits], weights)
