"""Line after line. An error or Ctrl-C ends the turn or the command, never the chat."""

import asyncio
import signal
from collections.abc import Coroutine, Sequence
from typing import TYPE_CHECKING, Any

from hearth.bus.messages.stt import Heard
from hearth.configs.errors import HearthError
from hearth.services.gateway import provision, trust_question
from hearth.services.gateway.chat.plain import PlainFront
from hearth.services.gateway.failures import explained
from hearth.services.gateway.slash.blocks import Block, Leave, Note, Send
from hearth.services.gateway.slash.state import ChatState

if TYPE_CHECKING:
    from hearth.services.gateway.voice.talk import Talk


class Chat:
    def __init__(self, state: ChatState, front: PlainFront) -> None:
        self._state, self._front = state, front
        self._leaving = False
        self._talk: Talk | None = None  # until voice is first used

    async def run(self) -> None:
        if self._wants_voice:
            await self._interruptible(self._prepare_voice())
        while not self._leaving and (message := await self._next()) is not None:
            if isinstance(message, Note):
                self._front.show([message])
            elif isinstance(message, Heard) or message.strip():
                self._front.hush()
                if isinstance(message, Heard):
                    self._front.show_heard(message.text)
                await self._interruptible(self._take(message))
        self._front.show(await self._state.end_jobs())
        if self._talk:
            # The end of a pipe is nobody's wish for silence.
            if not (self._leaving or self._front.attended) and (failure := await self._talk.spoken()):
                self._front.show([failure])
            await self._talk.close()

    async def _next(self) -> str | Heard | Note | None:
        """What is typed or, if that comes first, what is heard."""
        if not self._talk:
            return await self._front.read()
        typing, hearing = asyncio.create_task(self._front.read()), asyncio.create_task(self._talk.news())
        await asyncio.wait([typing, hearing], return_when=asyncio.FIRST_COMPLETED)
        if not typing.done() and hearing.result() is None:
            return await typing
        first, other = (typing, hearing) if typing.done() else (hearing, typing)
        other.cancel()
        await asyncio.wait([other])
        if first is typing and not hearing.cancelled() and isinstance(failure := hearing.result(), Note):
            self._front.show([failure])
        return typing.result() if first is typing else hearing.result()

    async def _interruptible(self, job: Coroutine[Any, Any, None]) -> None:
        work = asyncio.create_task(job)
        loop = asyncio.get_running_loop()
        before = signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(work.cancel))
        try:
            with self._front.busy(work.cancel):
                await asyncio.wait([work])
                self._front.show(_outcome(work))
        finally:
            signal.signal(signal.SIGINT, before)

    async def _take(self, message: str | Heard) -> None:
        from hearth.services.gateway.slash.dispatch import interpret, interpret_spoken

        heard = message if isinstance(message, Heard) else None
        await self._follow_settings(asking=False)
        state = self._state
        for block in await interpret(state, message) if isinstance(message, str) else interpret_spoken(state, message):
            if isinstance(block, Send):
                if provision.lacks_llama(state.invocation, state.settings.model):
                    self._front.install_llama()
                await self._turn(block, heard)
            else:
                self._leaving = self._leaving or isinstance(block, Leave)
                self._front.show([block])
        if state.listening:
            await self._prepare_voice()

    @property
    def _wants_voice(self) -> bool:
        return self._state.listening or self._state.settings.voice.speak

    async def _prepare_voice(self) -> None:
        from hearth.services.gateway.voice.talk import Talk

        self._talk = self._talk or Talk(self._state, self._front.show_voice)
        self._front.hush = self._talk.hush
        self._front.show(await self._talk.prepare())

    async def _follow_settings(self, *, asking: bool) -> None:
        """Take over what has changed in the settings files, and ask again about a workspace that has changed."""
        invocation, model = self._state.invocation, self._state.settings.model
        try:
            await trust_question.settle(invocation, self._front.confirm if asking else None)
            if invocation.settings.model != model:
                invocation.use_model(provision.canonical_model(invocation.settings.model) or model)
        except HearthError as error:
            invocation.use_model(model)
            if not asking:
                self._front.show([Note(f"{error} The chat keeps the settings that it had.", "warning")])

    async def _turn(self, send: Send, heard: Heard | None) -> None:
        from hearth.services.gateway.slash.messages import turn_for

        state = self._state
        await self._follow_settings(asking=True)
        try:
            turn, notes = await turn_for(state, send)
            self._front.show(notes)
            if self._wants_voice:
                await self._prepare_voice()
            if self._talk:
                with self._talk.around(turn, heard) as (turn, follow, notes):
                    self._front.show(notes)
                    await self._front.play(turn, follow)
            else:
                await self._front.play(turn, lambda _: None)
        except HearthError as error:
            state.tally.errors += 1
            if state.images:
                raise HearthError(f"{error} The images stay attached; /image drops them.", error.code) from None
            raise


def _outcome(work: asyncio.Task[None]) -> Sequence[Block]:
    try:
        work.result()
    except asyncio.CancelledError:
        return [Note("Stopped.")]
    except BrokenPipeError:
        raise
    except Exception as caught:
        return [Note(str(explained(caught)), "error")]
    return []
