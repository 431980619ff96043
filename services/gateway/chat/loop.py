"""Line after line. An error or Ctrl-C ends the turn or the command, never the chat."""

import asyncio
import signal
from collections.abc import Sequence

from hearth.configs.errors import HearthError, explain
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

    async def _turn(self, send: Send) -> None:
        from hearth.services.gateway.slash.messages import turn_for

        state = self._state
        try:
            turn, notes = await turn_for(state, send)
            self._front.show(notes)
            await self._front.play(turn)
        except HearthError as error:
            state.tally.errors += 1
            if state.images:
                raise HearthError(f"{error} The images stay attached; /image drops them.", error.code) from None
            raise
