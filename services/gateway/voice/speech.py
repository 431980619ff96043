"""One reply, spoken while it is still being written."""

import asyncio
import time
from contextlib import aclosing
from pathlib import Path

from hearth.bus.messages.agent import Finished, ToolStarted, TurnEvent
from hearth.bus.messages.inference import Text
from hearth.bus.messages.tts import LoadVoice, Profile, Speak
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.voice.outlets import Outlet, Speaker
from hearth.services.gateway.voice.sentences import Sentences


class Speech:
    """`task` ends once all is played or written, or with the failure. Cancelling it stops the sound."""

    def __init__(self, invocation: Invocation, voice: Path, profile: Profile, outlet: Outlet) -> None:
        self.outlet = outlet
        self.said: list[str] = []
        self.cached = True
        self._sentences = Sentences(hurried=isinstance(outlet, Speaker))
        self._pieces: asyncio.Queue[str | None] = asyncio.Queue()
        self.task = asyncio.create_task(self._run(invocation, str(voice), profile, time.time()))
        self.task.add_done_callback(lambda _: outlet.close())

    def add(self, text: str) -> None:
        for piece in self._sentences.add(text):
            self._pieces.put_nowait(piece)

    def end(self) -> None:
        self.add("\n\n")
        self._pieces.put_nowait(None)

    def follow(self, event: TurnEvent) -> None:
        if isinstance(event, Text) and not event.evidence:
            self.add(event.text)
        elif isinstance(event, ToolStarted):
            self.add("\n\n")
        elif isinstance(event, Finished):
            self.end()

    async def _run(self, invocation: Invocation, voice: str, profile: Profile, since: float) -> None:
        async with invocation.connected() as bus:
            if self._pieces.empty():  # the model is still reading
                await bus.call(LoadVoice(voice))
            while (piece := await self._pieces.get()) is not None:
                await self.outlet.wants_more()
                async with aclosing(bus.stream(Speak(piece, voice, profile, self.outlet.rate, since))) as sounds:
                    async for audio in sounds:
                        self.outlet.put(audio)
                        self.cached &= audio.cached
                self.said.append(piece)
        await self.outlet.finish()
