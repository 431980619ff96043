"""The first half of a turn: make sure of the index, search it, and gather the evidence that the question calls for."""

from collections.abc import Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import NamedTuple

from hearth.bus.call import Call
from hearth.bus.messages.agent import Notice, Source
from hearth.bus.messages.indexer import FIRST_VECTORS_SECONDS, Index, IndexProgress, IndexSummary
from hearth.bus.messages.retriever import FELL_BACK, MAX_QUERY_CHARACTERS, Hit, QueryGraph, Search, SearchResult
from hearth.configs.errors import Code, HearthError
from hearth.services.agent.answer import counts, outlines, relevance
from hearth.services.agent.answer.candidates import Candidate, candidates_for
from hearth.services.agent.answer.exact_answers import graph_answer, lines_answer, subjects, tests_answer
from hearth.services.agent.answer.excerpts import Query
from hearth.services.agent.answer.following import Follower
from hearth.services.agent.answer.forms import CHOSEN, COUNTED, DEFINITIONS, Form, wording_of
from hearth.services.agent.answer.passages import IndexReader, Passage, members_of, of_node
from hearth.services.agent.answer.relevance import Intent
from hearth.services.agent.answer.scopes import scope_of, scope_of_focus
from hearth.services.agent.context.shipped import REPLIES
from hearth.services.agent.context.words import code_names

_HITS = 40
_BEST_FILES = 6
_OF_ONE_THING = ("outline", "functions", "subclasses", "parameters")
_SHARE_OF_BEST = 0.45  # for a candidate
_LEAST_COVERED = 0.25  # of the question's words, by any candidate


class Asked(NamedTuple):
    text: str
    intent: Intent
    form: Form = Form()
    focus: Sequence[str] = ()  # what the last answer was about
    attachment: str = ""


@dataclass
class Findings:
    passages: list[Passage] = field(default_factory=list)  # in the order in which they are shown
    query: Query = field(default_factory=Query)
    candidates: list[Candidate] = field(default_factory=list)  # for a question with one name or value as its answer
    further: list[Passage] = field(default_factory=list)  # in other files; for the user, and not for the model
    outline: str = ""  # of the file, folder or project that is asked about
    answer: str = ""  # set if the index alone answers the question
    listed: list[Source] = field(default_factory=list)  # the places that such an answer lists
    focus: Sequence[str] = ()  # the symbols or the file that it is about
    if_none: str = REPLIES["nothing_found"]


async def retrieve(call: Call, asked: Asked, emit: Callable[[Notice | IndexProgress], None]) -> Findings:
    try:
        if problem := await _indexed(call, emit):
            return Findings(if_none=REPLIES[problem])
        return await gather(IndexReader(call.bus), asked, call.context.settings.answer.sources, emit)
    except HearthError as error:
        if error.code != Code.DISK_FULL:  # there was no room to build an index, or even to open one
            raise
        emit(Notice(str(error)))
        return Findings(if_none=REPLIES["not_indexed"])


async def _indexed(call: Call, emit: Callable[[Notice | IndexProgress], None]) -> str:
    """Returns the name of the reply that says why there is nothing to search, if that is so."""
    try:
        async with aclosing(call.bus.stream(Index(first_vectors_seconds=FIRST_VECTORS_SECONDS))) as updates:
            async for update in updates:
                if not isinstance(update, IndexSummary):
                    emit(update)
                elif not update.chunks:
                    emit(Notice(update.empty_notice))
                    return "empty"
    except HearthError as error:
        if error.code in (Code.NOT_INDEXED, Code.TOO_LARGE):
            emit(Notice(str(error)))
            return "not_indexed"
        if error.code not in (Code.UNAVAILABLE, Code.DISK_FULL):
            raise
        emit(Notice(f"The index may be out of date. {error}"))
    return ""


async def gather(reader: IndexReader, asked: Asked, most: int, emit: Callable[[Notice], None]) -> Findings:
    form = asked.form.name
    has_a_scope = form in (*COUNTED, "outline", "project") or asked.intent is Intent.OVERVIEW
    if has_a_scope and (found := await _of_a_scope(reader, asked)):
        return found
    text = f"{asked.text} {' '.join(asked.focus)}" if asked.intent is Intent.FOLLOW_UP else asked.text
    result = await reader.bus.call(Search(text[:MAX_QUERY_CHARACTERS], _HITS, for_answer=True))
    if answer := graph_answer(result.graph):
        hits = result.hits if result.strategy == "structural" else []
        return Findings(answer=answer, listed=_places(hits), focus=subjects(result.graph))
    if result.strategy == "keyword":
        return Findings(answer=lines_answer(result.hits, _HITS), listed=_places(result.hits))
    for notice in result.notices:
        if notice not in FELL_BACK.values():
            emit(Notice(notice))
    return await _of_a_search(reader, asked, result, Query(text, result.terms), most)


def _places(hits: Sequence[Hit]) -> list[Source]:
    return [Source(hit.path, hit.start, hit.end, hit.symbol) for hit in hits]


async def _of_a_scope(reader: IndexReader, asked: Asked) -> Findings | None:
    """An outline or a count, if it is clear of what."""
    form = asked.form.name
    scope = await scope_of(reader, asked.text, asked.attachment)
    if asked.focus and form in _OF_ONE_THING and not (scope.path or scope.definition or scope.other_words):
        scope = await scope_of_focus(reader, asked.focus[0], is_a_file=form == "outline")
    if form in COUNTED and (counted := await counts.counted(reader, form, scope)):
        return Findings(counted.passages, answer=counted.answer, focus=scope.focus)
    if form == "outline" and scope.path:
        outline, passages = await outlines.of_scope(reader, scope)
        return Findings(passages, outline=outline, focus=scope.focus)
    is_of_the_whole = form == "project" or (asked.intent is Intent.OVERVIEW and not scope.other_words)
    if (
        is_of_the_whole or (form == "outline" and not scope.other_words and not asked.attachment)
    ) and not scope.definition:
        outline, passages = await outlines.of_scope(reader, scope)
        return Findings(passages, outline=outline)
    return None


async def _of_a_search(reader: IndexReader, asked: Asked, result: SearchResult, query: Query, most: int) -> Findings:
    form, is_follow_up = asked.form.name, asked.intent is Intent.FOLLOW_UP
    named = asked.focus if is_follow_up else code_names(asked.text)
    names = [name.rpartition(".")[2] for name in named] if is_follow_up else named
    subject = Query(" ".join(names), result.terms) if is_follow_up else query
    hits = [hit for hit in result.hits if hit.role == "test"] if form == "tests" else result.hits
    if not any(relevance.bears_on(hit, subject, names, asked.intent) for hit in hits[: _HITS // 4]):
        if form == "tests" and named:  # no test names it, but some may reach it
            return Findings(
                answer=tests_answer(await reader.bus.call(QueryGraph("blast", named[0][:200]))), focus=named
            )
        return Findings()
    if not (found := await reader.of_hits(hits)):
        return Findings()
    if form in CHOSEN:
        found += _members_of_named_types(found, query)
    if form in CHOSEN and (candidates := await candidates_for(reader, asked.form, query, found)):
        candidates = [one for one in candidates if one.score >= _SHARE_OF_BEST * candidates[0].score][: 2 * most]
        if query.weights and all(query.share(one.words_of(query)) < _LEAST_COVERED for one in candidates):
            return Findings()
        return Findings([one for candidate in candidates for one in candidate.passages], query, candidates)
    if form == "items" and (
        counted := counts.items_of(
            Query(asked.text, (t for t in result.terms if t.stem not in wording_of("items", least=3))), found
        )
    ):
        return Findings(counted.passages, query, answer=counted.answer)
    seeds, follower = relevance.best_of(found, query, names, most), Follower(reader, query, found)
    if form in ("how", "why"):
        passages = await (follower.path if form == "how" else follower.around)(seeds)
        return Findings(passages, query, further=await _in_other_files(reader, asked.text, passages))
    if form == "outline" or (seeds[0].is_a_type and form not in DEFINITIONS):
        return Findings(await follower.around(seeds), query)
    return Findings([*seeds, *await follower.constants_of(seeds[0])], query)


async def _in_other_files(reader: IndexReader, question: str, shown: Sequence[Passage]) -> list[Passage]:
    """An explanation follows one path, which may be the wrong one. A plain search finds more of a topic's files."""
    result = await reader.bus.call(Search(question[:MAX_QUERY_CHARACTERS], 2 * _BEST_FILES, "semantic"))
    best = {hit.path: hit for hit in reversed(result.hits) if hit.score >= _SHARE_OF_BEST * result.hits[0].score}
    hits = sorted(best.values(), key=lambda hit: -hit.score)[:_BEST_FILES]
    paths = {passage.path for passage in shown}
    return await reader.of_hits([hit for hit in hits if hit.path not in paths])


def _members_of_named_types(found: Sequence[Passage], query: Query) -> list[Passage]:
    """Search ranks a type that is named far above its members, one of which the question is about."""
    known = {one.node.symbol for one in found if one.node}
    usual = min(one.score for one in found[:5])
    return [
        of_node(one.file, member, usual * (0.3 + query.share_in(of_node(one.file, member).text)))
        for one in found
        if one.node and one.is_a_type and query.names(one.name)
        for member in members_of(one.file, one.node)
        if member.symbol not in known
    ]
