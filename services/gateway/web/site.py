"""What all the requests to one `hearth web` share."""

import asyncio
from typing import Any, NamedTuple, TypeVar

from hearth.bus.contract import Request
from hearth.services.gateway import trust_question
from hearth.services.gateway.chat.warming import warm_up
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.slash.state import ChatState

R = TypeVar("R")


class OpenQuestion(NamedTuple):
    choices: list[str]
    answer: asyncio.Future[str]


class Site:
    def __init__(self, invocation: Invocation) -> None:
        invocation.share_environment()
        self.invocation = invocation
        self.chats: list[ChatState] = []  # the one used last is last
        self.questions: dict[str, OpenQuestion] = {}
        self.running: set[asyncio.Task[Any]] = set()
        self.turns: dict[int, asyncio.Task[Any]] = {}  # by the id() of a chat that is at work
        self.preparing: dict[str, str] = {}  # what the index and the model are doing
        self._warming: asyncio.Task[None] | None = None

    async def call(self, request: Request[R]) -> R:
        await self.follow_settings()
        return await ChatState(self.invocation).call(request)

    async def follow_settings(self) -> None:
        await trust_question.settle(self.invocation, None)

    def warm_up(self) -> None:
        """Index and load while the user types."""
        if not self._warming or self._warming.done():
            self._warming = asyncio.create_task(warm_up(ChatState(self.invocation), self.preparing.__setitem__))
