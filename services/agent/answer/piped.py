"""Attached text that is too long to read at once. All of it is computed over or read, or the turn fails."""

import asyncio
from typing import NamedTuple

from hearth.bus.messages.inference import CountTokens, Message
from hearth.configs.errors import Code, HearthError
from hearth.services.agent.answer import records
from hearth.services.agent.answer.grounding import fitted_lines
from hearth.services.agent.answer.records import Table
from hearth.services.agent.context.fences import fenced
from hearth.services.agent.context.shipped import PROMPTS
from hearth.services.agent.context.turn_context import TurnContext, joined

_WORDS = PROMPTS["piped"]
_WRAPPING_TOKENS = 120
_SMALLEST_PIECE_TOKENS = 100
_SMALLEST_NOTE_TOKENS = 40
_QUERY_TOKENS = 200
_MOST_RESULT_TOKENS = 1000


class Condensed(NamedTuple):
    message: str  # the question, with what stands for the attachment
    evidence: str = ""  # the query and its whole result, for the user


async def of_a_table(turn: TurnContext, spare: int) -> Condensed | None:
    """None if the attachment is no table."""
    if not (table := await asyncio.to_thread(records.table_in, turn.attachment)):
        return None
    computed = await _computed(turn, table, _room(spare), must_query=True)
    return computed._replace(message=joined(computed.message, turn.question))


async def condensed(turn: TurnContext, spare: int, *, must_query: bool) -> Condensed:
    """Within `spare` tokens. Without `must_query`, a log's figures and its kinds of line are enough."""
    if found := await of_a_table(turn, spare):
        return found
    text, computed, room = turn.attachment, Condensed(""), _room(spare)
    if log := await asyncio.to_thread(records.log_in, text):
        computed = await _computed(turn, log, room // 2, must_query=must_query)
        text = await asyncio.to_thread(records.folded, text, turn.question)
        turn.notice("The piped input is too long for the context. Lines that repeat are counted, and read once.")
    (used,) = await turn.call.bus.call(CountTokens([computed.message]))
    return computed._replace(message=joined(computed.message, await _read_whole(turn, text, room - used, room)))


def _room(spare: int) -> int:
    if spare - _WRAPPING_TOKENS < _SMALLEST_PIECE_TOKENS:
        raise HearthError("The question is too long to leave room for the piped input. Shorten it.", Code.CONTEXT_FULL)
    return spare - _WRAPPING_TOKENS


async def _computed(turn: TurnContext, table: Table, room: int, *, must_query: bool) -> Condensed:
    figures, _ = await fitted_lines(turn.call, await asyncio.to_thread(records.figures_of, table), min(room // 3, 300))
    told = _WORDS["figures"].format(count=len(table.rows), rows=records.first_rows(table), figures=figures)
    if not must_query:
        return Condensed(told)
    sql, lines = await _queried(turn, table, told)
    result = "\n".join(lines)
    start, _ = await fitted_lines(
        turn.call, "\n".join(lines[:_MOST_RESULT_TOKENS]), min(room // 3, _MOST_RESULT_TOKENS)
    )
    rest = _WORDS["more"].format(count=len(lines) - 1) if start != result else ""
    evidence = _WORDS["evidence"].format(
        count=len(table.rows), query=fenced("query.sql", sql), result=fenced("result.txt", result)
    )
    return Condensed(joined(told, _WORDS["result"].format(query=sql, result=start), rest), evidence)


async def _queried(turn: TurnContext, table: Table, told: str) -> tuple[str, list[str]]:
    """The model writes a query, and has one more try if it does not run."""
    prompt = _WORDS["query"].format(schema=records.schema_of(table), figures=told, question=turn.question)
    before: list[Message] = []
    for _ in range(2):
        reply = await turn.complete(prompt, _QUERY_TOKENS, before=before, prefill="```sql\n", stop=("```",))
        sql = reply.text.rpartition("```sql")[2].partition("```")[0].strip().rstrip(";")
        try:
            if sql and not reply.cut:
                return sql, await asyncio.to_thread(records.result_of, table, sql)
            problem = "it is not whole"
        except HearthError as error:
            problem = str(error)
        before, prompt = (
            [Message("user", prompt), Message("assistant", f"{reply.text}```")],
            _WORDS["again"].format(problem=problem),
        )
    raise HearthError(
        f"The piped input has {len(table.rows):,} rows, which the context cannot hold, and the query that "
        f"{turn.model.name} wrote over them failed: {problem}. Ask in other words, or pipe fewer rows.",
        Code.CONTEXT_FULL,
    )


def split(text: str, characters: int) -> list[str]:
    """At line ends where there are any."""
    found, start = [], 0
    while start < len(text):
        end = start + characters
        if end < len(text):
            end = text.rfind("\n", start + characters // 2, end) + 1 or end
        found.append(text[start:end])
        start = end
    return found


async def _read_whole(turn: TurnContext, text: str, room: int, piece_tokens: int) -> str:
    """The question with the text, or with notes on every piece of it."""
    if len(parts := await _fitting(turn, text, max(room, _SMALLEST_PIECE_TOKENS))) <= 1:
        return str(PROMPTS["attached"].format(attachment=text, question=turn.question))
    parts, allowed = await _fitting(turn, text, piece_tokens * 9 // 10), turn.call.context.settings.agent.pieces
    if len(parts) > min(allowed, room // _SMALLEST_NOTE_TOKENS):
        setting = (
            f"agent.pieces to {len(parts)}" if len(parts) <= room // _SMALLEST_NOTE_TOKENS else "inference.context"
        )
        raise HearthError(
            f"The piped input is too long: it makes {len(parts)} pieces of the size that {turn.model.name} can read, "
            f"and an answer from only some could be wrong. Pipe less, as with grep or tail, or raise {setting}.",
            Code.CONTEXT_FULL,
        )
    notes = []
    for number, part in enumerate(parts, 1):
        turn.notice(f"Reading piece {number} of {len(parts)}.")
        prompt = _WORDS["piece"].format(text=part, question=turn.question)
        note = await turn.complete(prompt, min(room // len(parts) - 10, max(80, piece_tokens // 20)))
        notes.append(f"Part {number}: {' '.join(note.text.split())}")
    return str(_WORDS["from_pieces"].format(notes="\n".join(notes), question=turn.question))


async def _fitting(turn: TurnContext, text: str, tokens: int) -> list[str]:
    parts = split(text, tokens * 5)
    while (largest := max(await turn.call.bus.call(CountTokens(parts[:40])), default=0)) > tokens:
        parts = split(text, int(max(map(len, parts)) * min(0.9 * tokens / largest, 0.9)))
    return parts
