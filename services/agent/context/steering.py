"""Messages that the user types while a turn runs."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from hearth.bus.call import Call
from hearth.bus.messages.agent import Steer
from hearth.services.agent.context.shipped import PROMPTS
from hearth.services.lib.masking.placeholders import mask

_LONGEST = 8000  # characters; a longer message is a turn of its own, where it is fitted to the context
_LONGEST_MENTIONED = 32_000
_OPEN: dict[str, "Inbox"] = {}  # by conversation


class Typed(NamedTuple):
    text: str
    mentioned: str  # the files and symbols that it names with an @

    @property
    def prompt(self) -> str:
        if not self.mentioned:
            return self.text
        return str(PROMPTS["attached"].format(attachment=self.mentioned, question=self.text))


class Inbox:
    def __init__(self) -> None:
        self._waiting: list[tuple[Typed, asyncio.Future[bool]]] = []

    @contextmanager
    def open(self, session: str) -> Iterator[None]:
        """Messages can come during the block. Those that were not taken go back to their senders."""
        _OPEN[session] = self
        try:
            yield
        finally:
            if _OPEN.get(session) is self:
                del _OPEN[session]
            self._answer(taken=False)

    @property
    def has_message(self) -> bool:
        return any(not answer.done() for _, answer in self._waiting)

    def put(self, typed: Typed) -> asyncio.Future[bool]:
        answer: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._waiting.append((typed, answer))
        return answer

    def take(self) -> list[Typed]:
        return self._answer(taken=True)

    def _answer(self, *, taken: bool) -> list[Typed]:
        waiting = [(typed, answer) for typed, answer in self._waiting if not answer.done()]  # or it was withdrawn
        self._waiting = []
        for _, answer in waiting:
            answer.set_result(taken)
        return [typed for typed, _ in waiting]


async def hand_over(request: Steer, call: Call) -> bool:
    inbox, text = _OPEN.get(request.session), request.text.strip()
    if not inbox or not text or len(text) > _LONGEST or len(request.mentioned) > _LONGEST_MENTIONED:
        return False
    async with call.queued():
        return await inbox.put(Typed(mask(text), mask(request.mentioned.strip())))
