"""Commands about long-term memory."""

from collections.abc import Sequence

from hearth.bus.contract import Confirm
from hearth.bus.messages.agent import ListSessions
from hearth.bus.messages.memory import Add, Erased, Fact, Facts, Forget, GetMemoryStatus, Hit, Purge, Recall
from hearth.configs.errors import Code, HearthError, UsageError
from hearth.services.gateway.reports import PURGE_QUESTION
from hearth.services.gateway.slash.blocks import Block, Line, Note, Table
from hearth.services.gateway.slash.registry import command, required
from hearth.services.gateway.slash.state import ChatState, Option
from hearth.services.gateway.terminal import counted

_MOST_FACTS = 40
_HITS = 8


def _facts(facts: Sequence[Fact]) -> list[Block]:
    rows = [
        (fact.id, _brief(fact.text), fact.valid_from[:10] + (f" to {fact.valid_to[:10]}" if fact.valid_to else ""))
        for fact in facts[-_MOST_FACTS:]
    ]
    more = [Note(f"`hearth memory facts` lists all {len(facts):,}.")] * (len(facts) > len(rows))
    return [Table(rows, ("ID", "FACT", "SINCE")), *more] if rows else []


def _brief(text: str, length: int = 200) -> str:
    text = " ".join(text.split())
    return text if len(text) <= length else f"{text[: length - 1]}…"


@command("/memory [QUERY|history]", words="history")
async def memory(state: ChatState, argument: str) -> list[Block]:
    """Show what Hearth knows, or recall QUERY.

    `history` includes the facts that no longer hold.
    """
    if argument.lower() in ("", "facts", "status", "history"):
        facts = await state.call(Facts(history=argument.lower() == "history"))
        status = await state.call(GetMemoryStatus())
        sizes = {"record": status.records, "fact": status.facts, "concept": status.concepts, "lesson": status.lessons}
        summary = Note(f"Memory holds {', '.join(counted(size, noun) for noun, size in sizes.items())}.")
        problems = [Note(text, "warning") for text in status.problems]
        return [*(_facts(facts) or [Line("No facts are known yet. /remember adds one.")]), summary, *problems]
    recalled = await state.call(Recall(argument, _HITS))
    rows = [(hit.id, _brief(hit.text), hit.time[:10]) for hit in recalled.hits]
    found = _facts(recalled.facts) + [Table(rows, ("ID", "RECORD", "WHEN"))] * bool(rows)
    return [*(Note(text, "warning") for text in recalled.notices), *(found or [Note("Nothing is recalled for that.")])]


@command("/remember TEXT")
async def remember(state: ChatState, argument: str) -> list[Block]:
    """Keep something for later conversations."""
    added = await state.call(Add(required("/remember", argument)))
    return [
        Note(f"Remembered as {added.id}" + (", for this workspace." if added.workspace else ".")),
        *(Line(f"Fact {fact.id}: {fact.text}") for fact in added.facts),
        *(Line(f"No longer true: {fact.text}") for fact in added.closed),
        *[Note("A secret in it was left out.", "warning")] * added.redacted,
    ]


@command("/forget ID|TEXT")
async def forget(state: ChatState, argument: str) -> list[Block]:
    """Erase a memory from every file.

    Given TEXT, it lets you pick among the memories that match.
    """
    if " " not in required("/forget", argument):
        try:
            return await _erased(state, await state.call(Forget(argument)))
        except HearthError as error:
            if error.code != Code.USAGE:
                raise
    recalled = await state.call(Recall(argument, _HITS))
    matches: list[Fact | Hit] = [*recalled.facts, *recalled.hits]
    options = [Option(match.id, match.id, _brief(match.text, 60)) for match in matches]
    if not options:
        raise UsageError("No memory has that id or matches that text. See /memory.")
    if not state.front.attended:
        return [Table([(o.value, o.label) for o in options], ("ID", "MEMORY")), Note("/forget ID erases one of these.")]
    chosen = await state.front.choose("Erase which, for good?", [*options, Option("", label="None of these")])
    return await _erased(state, await state.call(Forget(chosen))) if chosen else [Note("Nothing was erased.")]


@command("/purge")
async def purge(state: ChatState, _argument: str) -> list[Block]:
    """Erase all memories, conversations and undo's copies; asks first."""
    question = Confirm(PURGE_QUESTION)
    if not await state.front.answer(question):
        return [Note("Nothing was erased.")]
    stopped = await state.end_jobs()
    erased = await state.call(Purge())
    state.begin(None)
    return [*stopped, *await _erased(state, erased)]


async def _erased(state: ChatState, erased: Erased) -> list[Block]:
    state.last = None
    if state.session and state.session not in [saved.id for saved in await state.call(ListSessions())]:
        state.front.show(await state.end_jobs())
        state.begin(None)
    done = Note(f"Erased {counted(erased.records, 'record')} and {counted(erased.facts, 'fact')}.")
    return [done, *(Note(text, "warning") for text in erased.notices)]
