"""Handing a running turn the messages that are typed meanwhile. Those that it does not take are the front's to send."""

import asyncio
import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from hearth.bus.messages.agent import Steer
from hearth.configs.errors import HearthError

if TYPE_CHECKING:
    from hearth.bus.client import Client


def _may_be_command(line: str) -> bool:
    return line.lstrip().startswith(("/", "!")) or line.strip().lower() in ("exit", "quit")


class Steering:
    def __init__(self) -> None:
        self._takes_offers = False
        self._offers: list[asyncio.Future[bool]] = []
        self._began = asyncio.Event()

    @contextlib.contextmanager
    def open(self) -> Iterator[None]:
        """Around the work on one line. At its end, every offer has its answer."""
        self._takes_offers = True
        try:
            yield
        finally:
            self._takes_offers = False
            self._began.clear()
            while self._offers:
                if not (taken := self._offers.pop(0)).done():
                    taken.set_result(False)

    def attach(self, bus: "Client", session: str) -> None:
        """The turn has begun. Offers go over its own connection, which keeps them in order."""
        self._bus, self._session = bus, session
        self._began.set()

    def offer(self, line: str) -> asyncio.Future[bool]:
        """Whether the turn takes it for the model's next step. Cancelling this withdraws it."""
        taken: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        if _may_be_command(line):
            self._takes_offers = False  # what is typed after /new is not for this turn
        if self._takes_offers:
            handing = asyncio.create_task(self._hand_over(line, taken))
            taken.add_done_callback(lambda _: handing.cancel())
            self._offers.append(taken)
        else:
            taken.set_result(False)
        return taken

    async def _hand_over(self, line: str, taken: asyncio.Future[bool]) -> None:
        await self._began.wait()
        try:
            is_taken = await self._bus.call(Steer(self._session, line))
        except HearthError:
            is_taken = False  # the turn reports what went wrong
        if not taken.done():
            self._takes_offers = self._takes_offers and is_taken  # or a later message would overtake this one
            taken.set_result(is_taken)
