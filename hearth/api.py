"""Hearth from Python: `connect`, then ask, search, graph, remember and recall. Every failure is a HearthError."""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine, Iterable
from contextlib import aclosing, suppress
from pathlib import Path
from typing import Any, Self, TypeVar

from hearth.bus import launcher
from hearth.bus.client import Client
from hearth.bus.connection import Connection
from hearth.bus.contract import Question, Request
from hearth.bus.messages import memory
from hearth.bus.messages.agent import Finished as Answer
from hearth.bus.messages.agent import Notice, Steer, ToolFinished, Turn
from hearth.bus.messages.indexer import FIRST_VECTORS_SECONDS, Index, IndexSummary
from hearth.bus.messages.inference import Text
from hearth.bus.messages.memory import Hit as Memory
from hearth.bus.messages.retriever import Direction, GraphResult, Hit, QueryGraph, Search, Strategy, Verb
from hearth.bus.messages.tools import Approve, Refusal, StopJobs, ToolOutput
from hearth.bus.rendezvous import is_running
from hearth.configs.errors import HearthError, UsageError, explain
from hearth.services.gateway.cli.parser import defaults
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.setup import provision, trust_question
from hearth.services.lib.images import load_images

__all__ = ["Answer", "Approve", "GraphResult", "Hearth", "Hit", "Memory", "Refusal", "connect"]
T = TypeVar("T")
StrPath = str | os.PathLike[str]


class _Guest(Invocation):
    def _guard(self) -> None:
        """The process is the caller's, and so are its own connections. The services still keep to offline mode."""


def connect(
    folder: StrPath = ".",
    *,
    model: str | None = None,
    offline: bool = False,
    on_notice: Callable[[str], object] | None = None,
) -> "Hearth":
    """Hearth for the workspace of `folder`, with the settings that the command would have there.

    The supervisor is started if need be. `on_notice` gets the warnings that the command would print.
    """
    arguments = defaults()
    arguments.model, arguments.offline = model, offline
    return Hearth(_Guest(arguments, os.fspath(folder)), on_notice)


class Hearth:
    """Made by `connect`. Its methods block, and any thread may call them, also one that runs an event loop."""

    def __init__(self, invocation: Invocation, on_notice: Callable[[str], object] | None = None) -> None:
        self._invocation, self._on_notice = invocation, on_notice or (lambda _text: None)
        self._connection: Connection | None = None
        self._with_jobs: set[str] = set()  # the conversations that have started a background command
        self._connecting = asyncio.Lock()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="hearth", daemon=True)
        self._thread.start()
        try:
            self._wait(self._bus())
        except BaseException:
            self.close()
            raise

    @property
    def workspace(self) -> Path:
        return self._invocation.workspace

    def ask(
        self,
        text: str,
        *,
        session: str | None = None,
        attachment: str = "",
        images: Iterable[StrPath] = (),
        on_text: Callable[[str], object] | None = None,
        approve: Callable[[Approve], bool | Refusal] | None = None,
        on_output: Callable[[str], object] | None = None,
        on_session: Callable[[str], object] | None = None,
    ) -> Answer:
        """One turn. Pass an answer's `session` to go on from it. Without `approve`, what needs approval is refused."""
        provision.ensure_chat_model(self._invocation)
        provision.ensure_embedder(self._invocation)
        pictures, name = load_images([os.fspath(path) for path in images], self._notice), session or os.urandom(4).hex()
        turn = Turn(text, attachment, name, pictures, create=not session)

        async def answer(question: Question[Any]) -> object:
            if not isinstance(question, Approve):
                return False
            approved: bool | Refusal = await asyncio.to_thread(approve, question) if approve else False
            if isinstance(approved, Refusal):
                return approved
            return "once" if approved else "no"

        async def work() -> Answer:
            await trust_question.settle(self._invocation, None)  # what has changed since is trusted no longer
            async with aclosing((await self._bus()).stream(turn, answerer=answer)) as events:
                has_begun = False
                async for event in events:
                    if on_session and not has_begun:
                        await asyncio.to_thread(on_session, name)
                    has_begun = True
                    if isinstance(event, Text) and on_text:
                        await asyncio.to_thread(on_text, event.text)
                    elif isinstance(event, ToolOutput) and on_output:
                        await asyncio.to_thread(on_output, event.text)
                    elif isinstance(event, ToolFinished) and event.receipt.job is not None:
                        self._with_jobs.add(name)
                    elif isinstance(event, Notice):
                        await asyncio.to_thread(self._notice, event.text)
                    elif isinstance(event, Answer):
                        finished = event
            return finished

        return self._wait(work())

    def steer(self, session: str, text: str) -> bool:
        """Hand a message to the turn that another thread runs. If it is not taken, pass it to `ask` afterwards."""
        return self._call(Steer(session, text))

    def search(
        self, query: str, k: int = 10, *, strategy: Strategy | None = None, paths: Iterable[str] = ()
    ) -> list[Hit]:
        """The passages that fit best. The workspace is indexed first, if it is not yet."""
        provision.ensure_embedder(self._invocation)
        self._index(FIRST_VECTORS_SECONDS)
        found = self._call(Search(query, k, strategy, paths=(paths,) if isinstance(paths, str) else tuple(paths)))
        self._notice(*found.notices)
        return found.hits

    def graph(self, verb: Verb, symbol: str, *, depth: int = 0, direction: Direction = "both") -> GraphResult:
        """Where there are no `hits`, see `candidates` for an ambiguous name and `suggestions` for an unknown one."""
        self._index(0)
        return self._call(QueryGraph(verb, symbol, depth, direction))

    def remember(self, text: str, *, everywhere: bool = False) -> str:
        """Store something, and return its id."""
        provision.ensure_embedder(self._invocation)
        return self._call(memory.Add(text, everywhere=everywhere, waits=True)).id

    def recall(self, query: str, k: int = 10) -> list[Memory]:
        provision.ensure_embedder(self._invocation)
        found = self._call(memory.Recall(query, k))
        self._notice(*found.notices)
        return found.hits

    def close(self) -> None:
        """Cancel what is under way, stop its jobs and hang up. The supervisor stays, for whoever comes next."""
        if not self._loop.is_closed():
            self._wait(self._hang_up())
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _notice(self, *texts: str) -> None:
        for text in texts:
            self._on_notice(text)

    def _index(self, vectors_seconds: float) -> None:
        async def work() -> list[str]:
            updates = (await self._bus()).stream(Index(first_vectors_seconds=vectors_seconds))
            return [text async for update in updates if isinstance(update, IndexSummary) for text in update.notices]

        self._notice(*self._wait(work()))

    def _call(self, request: Request[T]) -> T:
        async def work() -> T:
            return await (await self._bus()).call(request)

        return self._wait(work())

    async def _bus(self) -> Client:
        async with self._connecting:
            if self._connection and (self._connection.lost or not is_running(self._invocation.home)):
                self._connection.close()
                self._connection = None
            self._connection = self._connection or await launcher.connect(self._invocation.launch)
        self._invocation.follow_tier()
        return Client(self._connection, self._invocation.context)

    async def _hang_up(self) -> None:
        if self._connection:
            with suppress(HearthError):  # they have gone with the supervisor
                for session in list(self._with_jobs):
                    await Client(self._connection, self._invocation.context).call(StopJobs(session))
            self._connection.close()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    def _wait(self, work: Coroutine[Any, Any, T]) -> T:
        if self._loop.is_closed():
            work.close()
            raise UsageError("This connection is closed. Call hearth.connect again.")
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return future.result()
        except OSError as error:
            raise explain(error) or error from None
        finally:
            future.cancel()  # on Ctrl-C, the work stops too
