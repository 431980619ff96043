"""The chat: messages, saved conversations, and what the page shows around them."""

import asyncio
from typing import Annotated

import msgspec
from starlette.exceptions import HTTPException

import hearth
from hearth.bus.messages.agent import MAX_INPUT_CHARACTERS, ListSessions, ShowSession, Transcript
from hearth.bus.messages.tools import StopJobs
from hearth.configs.errors import Code, HearthError, UsageError
from hearth.services.gateway.fronts.served import MOST_ATTACHED, images_of
from hearth.services.gateway.fronts.web.exchange import Asked, Emit
from hearth.services.gateway.fronts.web.front import PageFront, diff_rows
from hearth.services.gateway.fronts.web.prose import elements_of
from hearth.services.gateway.fronts.web.site import Site
from hearth.services.gateway.render.blocks import Note
from hearth.services.gateway.session.driver import Message
from hearth.services.gateway.session.slash.conversation import go_on_with
from hearth.services.gateway.session.state import ChatState
from hearth.services.gateway.session.warming import learn_commands
from hearth.services.gateway.setup import first_run
from hearth.services.lib import tombstones

_MOST_CHATS = 64  # an older one is resumed from its saved turns
_STOPPING_SECONDS = 2.0


class Chat(msgspec.Struct, frozen=True, tag=True):
    """The first event of a message's stream, and the last but for an error."""

    session: str  # to send with the next message
    context_share: float


class Said(Asked, frozen=True):
    text: Annotated[str, msgspec.Meta(max_length=MAX_INPUT_CHARACTERS)]
    session: str | None = None  # None starts a conversation
    images: Annotated[tuple[bytes, ...], msgspec.Meta(max_length=MOST_ATTACHED)] = ()  # base64 on the wire


class Typed(Asked, frozen=True):
    text: Annotated[str, msgspec.Meta(max_length=2000)]  # up to the cursor


class OfSession(Asked, frozen=True):
    session: str


class SaidMeanwhile(OfSession, frozen=True):
    text: Annotated[str, msgspec.Meta(max_length=MAX_INPUT_CHARACTERS)]


def _open_chat(site: Site, session: str) -> ChatState | None:
    return next((state for state in reversed(site.chats) if state.name == session), None)


async def _saved(site: Site, session: str) -> Transcript:
    await site.follow_settings()
    try:
        return await ChatState(site.invocation).call(ShowSession(session))
    except HearthError as error:
        if error.code != Code.USAGE:
            raise
    if not _open_chat(site, session):
        raise HTTPException(404, "There is no such conversation. Start a new one.")
    return Transcript(session, [], 0, "")  # it has had only commands so far


async def _state_of(site: Site, session: str | None) -> ChatState:
    state = ChatState(site.invocation)
    if session is None:
        return state
    if not _open_chat(site, session):
        go_on_with(state, await _saved(site, session))
    return _open_chat(site, session) or state  # another request may have resumed it meanwhile


async def say(site: Site, asked: Said, emit: Emit) -> None:
    if not asked.text.strip():
        raise UsageError("The message has no text. Write something to ask.")
    scaled: list[str] = []
    images = await asyncio.to_thread(images_of, asked.images, scaled.append)
    state = await _state_of(site, asked.session)
    if earlier := site.turns.get(id(state)):  # which a client may have hung up on just now
        await asyncio.wait([earlier], timeout=_STOPPING_SECONDS)
    if id(state) in site.turns:
        raise HearthError("This conversation is at work in another tab. Wait for it, or stop it there.", Code.BUSY)
    task = asyncio.current_task()
    assert task
    site.turns[id(state)] = task
    site.chats = [*(other for other in site.chats if other is not state), state][-_MOST_CHATS:]
    emit(Chat(state.name, state.tally.context_share))
    try:
        front = PageFront(site, emit)
        front.show([Note(text) for text in scaled])
        await front.converse(state, Message(asked.text, images=images))
    finally:
        del site.turns[id(state)]
        emit(Chat(state.name, state.tally.context_share))


async def steer(site: Site, asked: SaidMeanwhile) -> object:
    """It replies at once, since a browser has few connections. The turn's own stream tells if it takes the text."""
    state = _open_chat(site, asked.session)
    if not state or id(state) not in site.turns or not isinstance(front := state.front, PageFront):
        raise HearthError("No turn is running in this conversation. Send the text as a message.", Code.BUSY)
    offer = state.steering.offer(asked.text)
    offer.add_done_callback(lambda _: front.show_steered(asked.text) if offer.result() else None)
    return {}


async def end_jobs(site: Site, asked: OfSession) -> object:
    return {"jobs": await site.call(StopJobs(asked.session))}


async def sessions(site: Site, asked: Asked) -> object:
    return {"sessions": await site.look(ListSessions())}


async def transcript(site: Site, asked: OfSession) -> object:
    saved = await _saved(site, asked.session)
    turns = [
        msgspec.to_builtins(turn)
        | {"elements": elements_of(turn.answer), "rows": {step: diff_rows(diff) for step, diff in turn.diffs.items()}}
        for turn in saved.turns
    ]
    return msgspec.to_builtins(saved) | {"turns": turns}


async def completions(site: Site, asked: Typed) -> object:
    from hearth.services.gateway.session.completion import ChatCompleter

    if asked.text == "/":  # and not at each key, since it may have to start a service
        await learn_commands(site.completing)
    typed, options = await asyncio.to_thread(ChatCompleter(site.completing).offers, asked.text)
    return {"replaces": typed, "options": [option._asdict() for option in options]}


async def overview(site: Site, asked: Asked) -> object:
    site.note_visit()
    await site.follow_settings()
    invocation, settings = site.invocation, site.invocation.settings
    erased_at = tombstones.last_change(invocation.home)
    if erased_at != site.erased_at:
        site.erased_at = erased_at
        for state in site.chats:
            state.last = None  # which may quote what was forgotten
    return {
        "version": hearth.__version__,
        "workspace": str(invocation.workspace),
        "model": settings.model,
        "network": ChatState(invocation).network,
        "user": settings.identity.user,
        "assistant": settings.identity.assistant,
        "remembers": settings.memory.enabled,
        "approves_all": invocation.yes,
        "first_run": first_run.is_new(invocation),
        "erased_at": str(erased_at),
        "preparing": [doing for doing in site.preparing.values() if doing],
    }
