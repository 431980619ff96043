"""Commands about long-term memory."""

from msgspec.structs import replace

from hearth.bus.messages.agent import ListSessions
from hearth.bus.messages.memory import Add, Erased, Fact, Facts, Forget, GetMemoryStatus, Hit, Purge, Recall, Revoke
from hearth.configs.errors import Code, HearthError, UsageError
from hearth.services.gateway.console.terminal import counted
from hearth.services.gateway.operations import memory
from hearth.services.gateway.render.blocks import Block, Line, Note, Table, warnings
from hearth.services.gateway.session.slash.registry import command, required
from hearth.services.gateway.session.state import ChatState, Option

_MOST_FACTS = 40
_HITS = 8


@command("/memory [QUERY|history]", words="history")
async def show(state: ChatState, argument: str) -> list[Block]:
    """Show what Hearth knows, or recall QUERY.

    `history` includes the facts that no longer hold.
    """
    if argument.lower() not in ("", "facts", "status", "history"):
        recalled = await state.call(Recall(argument, _HITS))
        return [*warnings(recalled.notices), *memory.recalled(recalled)]
    facts, status = await state.call(Facts(history=argument.lower() == "history")), await state.call(GetMemoryStatus())
    blocks: list[Block] = [
        memory.facts(facts[-_MOST_FACTS:]) if facts else Line("No facts are known yet. /remember adds one.")
    ]
    if len(facts) > _MOST_FACTS:
        blocks.append(Note(f"`hearth memory facts` lists all {len(facts):,}."))
    sizes = {"record": status.records, "fact": status.facts, "concept": status.concepts, "lesson": status.lessons}
    blocks.append(Note(f"Memory holds {', '.join(counted(size, noun) for noun, size in sizes.items())}."))
    return [*blocks, *warnings(status.problems)]


@command("/remember TEXT")
async def remember(state: ChatState, argument: str) -> list[Block]:
    """Keep something for later conversations."""
    return memory.added(await state.call(Add(required("/remember", argument), waits=True)))


@command("/rules [add TEXT|edit ID TEXT|revoke ID]", words="add edit revoke")
async def rules(state: ChatState, argument: str) -> list[Block]:
    """List or change your standing rules.

    The model gets them whenever it edits. A revoked one stays in the history.
    """
    match argument.split():
        case []:
            return memory.rules(await state.call(Facts(rules=True)), "/rules add TEXT")
        case ["add", *words] if words:
            return memory.added(await state.call(Add(" ".join(words), rule=True, waits=True)))
        case ["edit", name, *words] if words:
            return memory.added(await state.call(Add(" ".join(words), rule=True, replaces=name)))
        case ["revoke", *names] if names:
            return memory.revoked(await state.call(Revoke(tuple(names))))
    raise UsageError("Write /rules, /rules add TEXT, /rules edit ID TEXT or /rules revoke ID.")


@command("/forget ID|TEXT")
async def forget(state: ChatState, argument: str) -> list[Block]:
    """Erase a memory from every file.

    It shows what will go, and asks. Given TEXT, it lets you pick among the memories that match.
    """
    first, *more = required("/forget", argument).split()
    try:
        return await _forget(state, Forget(first, tuple(more)))
    except HearthError as error:
        if error.code != Code.USAGE:
            raise
    recalled = await state.call(Recall(argument, _HITS))
    matches: list[Fact | Hit] = [*recalled.facts, *recalled.hits]
    options = [Option(match.id, match.id, memory.brief(match.text, 60)) for match in matches]
    if not options:
        raise UsageError("No memory has that id or matches that text. See /memory.")
    if not state.front.attended:
        return [Table([(o.value, o.label) for o in options], ("ID", "MEMORY")), Note("/forget ID erases one of these.")]
    chosen = await state.front.choose("Erase which?", [*options, Option("", label="None of these")])
    return await _forget(state, Forget(chosen)) if chosen else [Note("Nothing was erased.")]


async def _forget(state: ChatState, request: Forget) -> list[Block]:
    is_asked = state.front.attended and not state.invocation.yes
    if (
        is_asked
        and await state.front.answer(memory.forgetting(await state.call(replace(request, dry_run=True)))) != "once"
    ):
        return [Note("Nothing was erased.")]
    return await _erased(state, await state.call(request), with_texts=not is_asked)


@command("/purge")
async def purge(state: ChatState, _argument: str) -> list[Block]:
    """Erase all memories, conversations and undo's copies; asks first."""
    if not await state.front.answer(memory.PURGE):
        return [Note("Nothing was erased.")]
    stopped = await state.end_jobs()
    erased = await state.call(Purge())
    state.begin(None)
    return [*stopped, *await _erased(state, erased, with_texts=False)]


async def _erased(state: ChatState, erased: Erased, *, with_texts: bool) -> list[Block]:
    state.last = None
    if state.session and state.session not in [saved.id for saved in await state.call(ListSessions())]:
        state.front.show(await state.end_jobs())
        state.begin(None)
    return memory.erased(erased, with_texts=with_texts)
