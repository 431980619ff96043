"""Handing a running turn the messages that are typed meanwhile. Those that it does not take are the front's to send."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from hearth.bus.messages.agent import Steer
from hearth.configs.errors import HearthError

if TYPE_CHECKING:
    from hearth.bus.client import Client


class Prepared(NamedTuple):
    request: Steer
    on_taken: Callable[[], None]


Prepare = Callable[[str], Awaitable[Prepared | None]]  # None for a line that needs a turn of its own


def _may_be_command(line: str) -> bool:
    return line.lstrip().startswith(("/", "!")) or line.strip().lower() in ("exit", "quit")


class Steering:
    def __init__(self) -> None:
        self._takes_offers = False
        self._offers: list[asyncio.Future[bool]] = []
        self._began = asyncio.Event()
        self._in_order = asyncio.Lock()
        self._has_kept_one = False  # for the next turn, which no later message may overtake

    @contextlib.contextmanager
    def open(self, prepare: Prepare) -> Iterator[None]:
        """Around the work on one line. At its end, every offer has its answer."""
        self._takes_offers, self._has_kept_one, self._prepare = True, False, prepare
        try:
            yield
        finally:
            self._takes_offers = False
            self._began.clear()
            while self._offers:
                if not (taken := self._offers.pop(0)).done():
                    taken.set_result(False)

    def attach(self, bus: "Client") -> None:
        """The turn has begun. Offers go over its own connection, which keeps them in order."""
        self._bus = bus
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
        async with self._in_order:
            prepared = None if self._has_kept_one else await self._prepare(line)
            self._has_kept_one = prepared is None
        try:
            is_taken = prepared is not None and await self._bus.call(prepared.request)
        except HearthError:
            is_taken = False  # the turn reports what went wrong
        if not taken.done():
            self._takes_offers = self._takes_offers and is_taken  # or a later message would overtake this one
            taken.set_result(is_taken)
            if prepared and is_taken:
                asyncio.get_running_loop().call_soon(prepared.on_taken)  # after the front has shown the line
