"""Commands about the conversation."""

import os

import msgspec

from hearth.bus.contract import Confirm
from hearth.bus.messages.agent import Compact, ListSessions, ShowSession, Transcript
from hearth.configs.errors import HearthError, UsageError
from hearth.configs.textfile import write_atomically
from hearth.services.gateway.console.terminal import counted
from hearth.services.gateway.render import reports
from hearth.services.gateway.render.blocks import Block, Heading, Line, Markdown, Note, Send
from hearth.services.gateway.session.slash.registry import command
from hearth.services.gateway.session.state import ChatState, Option
from hearth.services.lib.tokens import tokens_for

_MOST_SESSIONS = 30
_TURNS_ON_RESUMING = 2


@command("/clear", aliases=["/new"])
async def clear(state: ChatState, _argument: str) -> list[Block]:
    """Start a new conversation.

    The old one stays saved, and its background commands end.
    """
    stopped = await state.end_jobs()
    state.begin(None)
    return [*stopped, Note("This is a new conversation.")]


@command("/history [N]")
async def history(state: ChatState, argument: str) -> list[Block]:
    """Show this conversation, or its last N turns."""
    if argument and not (argument.isdecimal() and len(argument) < 9 and int(argument)):
        raise UsageError("N is a number of turns, from 1. Write /history 3.")
    if state.session is None:
        return [Note("Nothing has been said yet.")]
    return _turns(await state.call(ShowSession(state.session)), int(argument or 0))


def _turns(transcript: Transcript, last: int) -> list[Block]:
    blocks: list[Block] = []
    for turn in transcript.turns[-last:]:
        blocks += [Heading(f"> {said}") for said in (turn.question, *turn.steered)]
        blocks += [*(Line(f"  {step}") for step in turn.steps), Markdown(turn.answer)]
        if ending := reports.ending(turn):
            blocks.append(Line(ending))
    if transcript.compacted:
        blocks.append(Note(f"The model sees only a summary of the first {counted(transcript.compacted, 'turn')}."))
    return blocks


@command("/compact")
async def compact(state: ChatState, _argument: str) -> list[Block]:
    """Free context: summarise the older turns.

    `/history` and `/save` still have them in full.
    """
    session = state.require_session()
    before = await state.call(ShowSession(session))
    state.front.progress("Summarising")
    transcript = await state.call(Compact(session))
    if transcript.compacted == before.compacted:
        return [Note("There is nothing to compact yet: the newest turns are always kept.")]
    _estimate_context(state, transcript)
    done = f"The model now sees a summary in place of {counted(transcript.compacted, 'turn')}."
    return [Note(done), Markdown(transcript.summary)]


def _estimate_context(state: ChatState, transcript: Transcript) -> None:
    kept = sum(len(turn.question) + len(turn.answer) for turn in transcript.turns[transcript.compacted :])
    tally = state.tally
    tally.context_limit = tally.context_limit or state.settings.inference.context
    tally.context_tokens = min(tokens_for(kept + len(transcript.summary)), tally.context_limit // 2)
    tally.estimated = True


@command("/save [FILE]", path=True)
async def save(state: ChatState, argument: str) -> list[Block]:
    """Write the conversation to a file.

    It is Markdown, or JSON if FILE ends in `.json`. The default is `hearth-ID.md` in the current folder. It asks
    before it replaces a file.
    """
    transcript = await state.call(ShowSession(state.require_session()))
    path = state.path_of(argument or ".")
    if os.path.isdir(path):
        path /= f"hearth-{transcript.session}.md"
    if os.path.exists(path) and not os.path.isfile(path):
        raise UsageError(f"{path} is not an ordinary file. Name another.")
    if os.path.lexists(path) and not await state.front.answer(Confirm(f"{path} exists. Replace it?")):
        raise HearthError(f"{path} exists, so nothing was saved. Name another file.")
    is_json = path.suffix.lower() == ".json"
    try:
        write_atomically(path, msgspec.json.encode(transcript) if is_json else _as_markdown(transcript).encode())
    except OSError as error:
        raise HearthError(f"Cannot write {path}: {error.strerror}. Name another file.") from None
    return [Note(f"Saved {counted(len(transcript.turns), 'turn')} to {path}.")]


def _as_markdown(transcript: Transcript) -> str:
    parts = [f"# Conversation {transcript.session}"]
    for turn in transcript.turns:
        steps = "\n".join(f"- {step}" for step in turn.steps)
        parts += ["## You", turn.question, *turn.steered, "## Hearth", steps, turn.answer, reports.ending(turn)]
    return "\n\n".join(filter(None, parts)) + "\n"


@command("/sessions [ID]")
async def sessions(state: ChatState, argument: str) -> list[Block]:
    """List saved conversations, or go on with one."""
    if argument:
        return await resume_session(state, argument)
    saved = await state.call(ListSessions())
    more = f" `hearth sessions` lists all {len(saved)}." if len(saved) > _MOST_SESSIONS else ""
    advice = [Note(f"/resume picks one.{more}")] if saved else []
    return [reports.sessions(saved[:_MOST_SESSIONS], state.session), *advice]


@command("/resume [ID]")
async def resume(state: ChatState, argument: str) -> list[Block]:
    """Pick a saved conversation to go on with."""
    if not argument and (saved := await state.call(ListSessions())):
        options = [
            Option(s.id, f"{reports.local_time(s.updated)}, {counted(s.turns, 'turn')}", reports.title_of(s)[:48])
            for s in saved
        ]
        argument = await state.front.choose("Which conversation?", options, state.session or "") or ""
        if not argument and state.front.attended:
            return []
    return list(await sessions.run(state, argument))


def go_on_with(state: ChatState, transcript: Transcript) -> None:
    state.begin(transcript.session)
    _estimate_context(state, transcript)


async def resume_session(state: ChatState, session: str) -> list[Block]:
    transcript = await state.call(ShowSession(session))
    stopped = [] if transcript.session == state.name else await state.end_jobs()
    go_on_with(state, transcript)
    recap = _turns(transcript, _TURNS_ON_RESUMING) if state.front.attended else []
    return [*stopped, *recap, Note(f"Resumed {session}, which has {counted(len(transcript.turns), 'turn')}.")]


@command("/plan [TASK|on|off]", words="on off")
async def plan(state: ChatState, argument: str) -> list[Block]:
    """Approve a task's plan before anything runs.

    `on` does so for every task. Bare, it shows the last plan.
    """
    if argument.lower() in ("on", "off"):
        state.invocation.change("agent", approve_plans=argument.lower() == "on")
    elif argument:
        return [Send(argument, plan=True)]
    if state.settings.agent.approve_plans:
        mode = Note("Plan mode is on: nothing runs until you approve the plan.")
    else:
        mode = Note("Plan mode is off. /plan TASK shows one task's plan first.")
    if argument:
        return [mode]
    steps = [Line(f"{number}. {step}") for number, step in enumerate(state.plan, 1)]
    return [Heading("The last plan"), *steps, mode] if steps else [Line("No plan has been made yet."), mode]


@command("/role NAME TASK", words="planner architect coder reviewer tester")
async def role(_state: ChatState, argument: str) -> list[Block]:
    """Hand a task to a role.

    NAME is planner, architect, coder, reviewer or tester. It starts afresh, with tools of its own.
    """
    name, *task = argument.split(maxsplit=1) or [""]
    if not task:
        raise UsageError("/role needs a role and a task. Write /role reviewer check my changes.")
    return [Send(task[0], role=name)]
