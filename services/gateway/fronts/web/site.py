"""What all the requests to one `hearth web` share."""

import asyncio
from typing import Any, NamedTuple, TypeVar

from hearth.bus.contract import Request
from hearth.configs.errors import Code, HearthError
from hearth.services.gateway.invocation import Invocation, if_running
from hearth.services.gateway.session.state import ChatState
from hearth.services.gateway.session.warming import keep_model, warm_up
from hearth.services.gateway.setup import trust_question

R = TypeVar("R")
_ABSENT_SECONDS = 120.0


class OpenQuestion(NamedTuple):
    choices: list[str]
    answer: asyncio.Future[tuple[str, str]]  # the choice, and the reason for a no


class Site:
    def __init__(self, invocation: Invocation) -> None:
        invocation.share_environment()
        self.invocation = invocation
        self.chats: list[ChatState] = []  # the one used last is last
        self.completing = ChatState(invocation)  # it knows the user's own commands and personas
        self.questions: dict[str, OpenQuestion] = {}
        self.running: set[asyncio.Task[Any]] = set()
        self.turns: dict[int, asyncio.Task[Any]] = {}  # by the id() of a chat that is at work
        self.preparing: dict[str, str] = {}  # what the index and the model are doing
        self.erased_at = 0  # when something was last forgotten, as far as the chats know
        self._has_run = False  # whether the supervisor is known to have been started
        self._warming: asyncio.Task[None] | None = None
        self._cooling: asyncio.TimerHandle | None = None

    async def call(self, request: Request[R]) -> R:
        await self.follow_settings()
        return await ChatState(self.invocation).call(request)

    async def look(self, request: Request[R]) -> R:
        """For what an open page asks again and again, which must not undo `hearth down`."""
        if not self._has_run:
            reply = await self.call(request)
            self._has_run = True
            return reply
        await self.follow_settings()
        found = await if_running(self.invocation.home, lambda bus: bus.call(request), self.invocation.context)
        if found is None:
            raise HearthError("Hearth is stopped. A message starts it, and so does `hearth up`.", Code.UNAVAILABLE)
        return found

    async def follow_settings(self) -> None:
        await trust_question.settle(self.invocation, None)

    def warm_up(self) -> None:
        """Index and load while the user types."""
        self._cool()
        self._warming = asyncio.create_task(warm_up(ChatState(self.invocation), self._report))
        self.note_visit()

    def _report(self, what: str, doing: str) -> None:
        self.preparing[what], self._has_run = doing, True

    def note_visit(self) -> None:
        """The model stays loaded while a page is in view, and not for as long as the server runs."""
        self._warming = self._warming or asyncio.create_task(keep_model(self.invocation.home))
        if self._cooling:
            self._cooling.cancel()
        self._cooling = asyncio.get_running_loop().call_later(_ABSENT_SECONDS, self._cool)

    def _cool(self) -> None:
        if self._warming:
            self._warming.cancel()
        self._warming = None
        self.preparing.clear()
