"""Line after line. An error or Ctrl-C ends the turn or the command, never the chat."""

import asyncio
import contextlib
import signal
from collections.abc import AsyncIterator, Coroutine, Sequence
from typing import TYPE_CHECKING, Any

from hearth.bus.messages.agent import Turn
from hearth.bus.messages.stt import Heard
from hearth.services.gateway.fronts.terminal.plain import PlainFront
from hearth.services.gateway.render.blocks import Block, Note
from hearth.services.gateway.render.failures import explained
from hearth.services.gateway.session.state import ChatState

if TYPE_CHECKING:
    from hearth.services.gateway.session.driver import Follow
    from hearth.services.gateway.session.talk import Talk


class Chat:
    def __init__(self, state: ChatState, front: PlainFront) -> None:
        self._state, self._front = state, front
        self._talk: Talk | None = None  # until voice is first used

    async def run(self) -> None:
        if self._wants_voice:
            await self._interruptible(self._prepare_voice())
        while not self._front.is_leaving and (message := await self._next()) is not None:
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
            if not (self._front.is_leaving or self._front.attended) and (failure := await self._talk.spoken()):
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
        from hearth.services.gateway.session.driver import Message, converse  # not before the first prompt is up

        heard = message if isinstance(message, Heard) else None
        said = Message(message) if isinstance(message, str) else Message(message.text, is_spoken=True)
        await converse(self._state, said, lambda turn: self._with_voice(turn, heard))
        if self._state.listening:
            await self._prepare_voice()

    @property
    def _wants_voice(self) -> bool:
        return self._state.listening or self._state.settings.voice.speak

    async def _prepare_voice(self) -> None:
        from hearth.services.gateway.session.talk import Talk

        self._talk = self._talk or Talk(self._state, self._front.show_voice)
        self._front.hush = self._talk.hush
        self._front.show(await self._talk.prepare())

    @contextlib.asynccontextmanager
    async def _with_voice(self, turn: Turn, heard: Heard | None) -> AsyncIterator[tuple[Turn, "Follow"]]:
        if self._wants_voice:
            await self._prepare_voice()
        if not self._talk:
            yield turn, lambda _: None
            return
        with self._talk.around(turn, heard) as (turn, follow, notes):
            self._front.show(notes)
            yield turn, follow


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
