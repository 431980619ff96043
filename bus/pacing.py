"""How a worker's background work learns when to wait."""

import asyncio
import contextlib
from collections.abc import Callable

from hearth.bus.client import Client
from hearth.bus.messages.supervisor import Pause
from hearth.configs.errors import HearthError


class Pacer:
    def __init__(self) -> None:
        self.pause = Pause()
        self._changed = asyncio.Event()

    async def follow(self, bus: Client) -> None:
        with contextlib.suppress(HearthError):  # the subscription ends when the supervisor stops
            async for self.pause in bus.events(Pause):
                self.reconsider()
        self.pause = Pause()
        self.reconsider()

    def reconsider(self) -> None:
        """Have those who wait test their condition again."""
        self._changed.set()
        self._changed = asyncio.Event()

    async def until(self, condition: Callable[[Pause], bool]) -> None:
        while not condition(self.pause):
            await self._changed.wait()
