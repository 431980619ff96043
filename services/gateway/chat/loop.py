"""Line after line. An error or Ctrl-C ends the turn or the command, never the chat."""

import asyncio
import signal
from collections.abc import Sequence

from hearth.configs.errors import HearthError, explain
from hearth.services.gateway import provision, trust_question
from hearth.services.gateway.chat.plain import PlainFront
from hearth.services.gateway.slash.blocks import Block, Leave, Note, Send
from hearth.services.gateway.slash.state import ChatState


class Chat:
    def __init__(self, state: ChatState, front: PlainFront) -> None:
        self._state, self._front = state, front
        self._leaving = False

    async def run(self) -> None:
        while not self._leaving and (line := await self._front.read()) is not None:
            if line.strip():
                await self._interruptible(line)

    async def _interruptible(self, line: str) -> None:
        work = asyncio.create_task(self._take(line))
        loop = asyncio.get_running_loop()
        before = signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(work.cancel))
        try:
            with self._front.busy(work.cancel):
                await asyncio.wait([work])
                self._front.show([Note("Stopped.")] if work.cancelled() else work.result())
        finally:
            signal.signal(signal.SIGINT, before)

    async def _take(self, line: str) -> Sequence[Block]:
        from hearth.services.gateway.slash.dispatch import interpret

        try:
            await self._follow_settings(asking=False)
            for block in await interpret(self._state, line):
                if isinstance(block, Send):
                    await self._turn(block)
                else:
                    self._leaving = self._leaving or isinstance(block, Leave)
                    self._front.show([block])
        except BrokenPipeError:
            raise
        except Exception as caught:
            from hearth.services.gateway.cli import _logged

            return [Note(str(explain(caught) or _logged(caught)), "error")]
        return []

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

    async def _turn(self, send: Send) -> None:
        from hearth.services.gateway.slash.messages import turn_for

        state = self._state
        await self._follow_settings(asking=True)
        try:
            turn, notes = await turn_for(state, send)
            self._front.show(notes)
            await self._front.play(turn)
        except HearthError as error:
            state.tally.errors += 1
            if state.images:
                raise HearthError(f"{error} The images stay attached; /image drops them.", error.code) from None
            raise
