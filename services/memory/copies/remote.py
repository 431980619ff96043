"""What each kind of server must do, and the connections to them."""

import asyncio
import contextlib
import importlib
import logging
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any, Protocol, TypeVar

from hearth.bus.contract import Context
from hearth.configs.errors import Code, HearthError
from hearth.services.lib import network
from hearth.services.lib.redact import redact
from hearth.services.lib.vector_servers import Server
from hearth.services.memory.storage.vectors import Floats

T = TypeVar("T")
# What the hosted plans of Chroma and Pinecone take in one request.
BATCH = 128
NEAREST = 300
_LONGEST_CAUSE = 200


class Remote(Protocol):
    """One named copy. Each call may be repeated, and raises only `HearthError`. A copy that is missing is empty."""

    async def create(self, width: int, /) -> None: ...

    async def put(self, seqs: Sequence[int], vectors: Floats) -> None:
        """Raises `Gone` if the copy is missing and putting does not make it."""

    async def remove(self, seqs: Sequence[int]) -> None: ...

    async def nearest(self, query: Floats, count: int) -> list[int]:
        """Best first."""

    async def count(self) -> int: ...

    async def drop(self) -> None: ...

    async def close(self) -> None:
        """At once, even in mid-call."""


class Gone(HearthError):
    def __init__(self) -> None:
        super().__init__("The copy was deleted from the server while it was being filled.")


def as_lists(vectors: Floats) -> Any:
    """With no more digits than a vector of bytes has, which halves the JSON."""
    return vectors.astype(float).round(5).tolist()


def numbers(ids: Sequence[str]) -> list[int]:
    return [int(name) for name in ids if name.isascii() and name.isdigit() and len(name) < 19]


def check_allowed(server: Server, context: Context) -> None:
    settings = context.settings
    if settings.offline and server.kind == "pinecone":
        raise HearthError("Hearth is offline, and Pinecone counts as the cloud at any address.", Code.OFFLINE)
    network.check_host(server.host, settings)
    if server.secret and server.place.startswith("http:") and not network.is_own(server.host, settings.own_hosts):
        advice = "Use https in memory.vector_url, or add the machine to own_hosts."
        raise HearthError(f"Hearth sends no key to {server.host} over plain HTTP. {advice}", Code.REFUSED)


class Links:
    """Keeps a connection to each copy, and puts every call under offline mode and a time limit."""

    def __init__(self) -> None:
        self._open: dict[tuple[str, str], tuple[object, Remote]] = {}
        self._kinds: dict[str, Callable[[Server, str, Context], Remote]] = {}
        self._loose: set[asyncio.Task[Any]] = set()

    async def call(
        self, server: Server, name: str, context: Context, seconds: float, work: Callable[[Remote], Awaitable[T]]
    ) -> T:
        check_allowed(server, context)
        if server.kind not in self._kinds:
            self._kinds[server.kind] = await asyncio.to_thread(_load, server.kind)

        async def attempt() -> T:
            if (server.place, name) in self._open:  # the server may have closed it since
                try:
                    return await self._once(server, name, context, work)
                except HearthError as error:
                    if error.code != Code.UNREACHABLE:
                        raise
            return await self._once(server, name, context, work)

        # Not a timeout around it: when cancelled, psycopg waits for the server to agree.
        task = self._start(attempt())
        try:
            if not (await asyncio.wait([task], timeout=seconds))[0]:
                raise HearthError(f"The server did not answer within {seconds:g} s.", Code.DEADLINE)
            return task.result()
        finally:
            if not task.done():
                self._close((server.place, name))
                self._start(_cancel(task))

    async def _once(self, server: Server, name: str, context: Context, work: Callable[[Remote], Awaitable[T]]) -> T:
        key, settings = (server.place, name), context.settings
        proxy = None if server.database else network.proxy_for(server.place, context)
        terms = (server, settings.offline, settings.own_hosts, proxy, context.environment.get("SSL_CERT_FILE"))
        if key not in self._open or self._open[key][0] != terms:
            self._close(key)
            self._open[key] = (terms, self._kinds[server.kind](server, name, context))
        used = self._open[key]
        try:
            return await work(used[1])
        except Gone:
            raise
        except HearthError as error:
            if self._open.get(key) is used:
                self._close(key)
            raise HearthError(_told(str(error), server), error.code) from None

    def _close(self, key: tuple[str, str]) -> None:
        if found := self._open.pop(key, None):
            self._start(found[1].close())

    def _start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        self._loose.add(task := asyncio.create_task(work))
        task.add_done_callback(self._loose.discard)
        task.add_done_callback(lambda _: task.cancelled() or task.exception())
        return task

    async def aclose(self) -> None:
        for key in list(self._open):
            self._close(key)
        await asyncio.gather(*self._loose, return_exceptions=True)


async def _cancel(task: asyncio.Task[Any]) -> None:
    while task.cancel():
        await asyncio.wait([task], timeout=0.1)


def _load(kind: str) -> Callable[[Server, str, Context], Remote]:
    for library in ("httpx", "httpx2", "pinecone"):  # or each recall would write a line to the disk
        logging.getLogger(library).setLevel(logging.WARNING)
    with contextlib.suppress(ImportError):
        made: Callable[[Server, str, Context], Remote] = importlib.import_module(f"{__package__}.{kind}").Copy
        return made
    advice = f"Run `scripts/setup {kind}` in Hearth's checkout, or `pip install 'hearth-agent[{kind}]'`."
    raise HearthError(f"The client for {kind} is not installed. {advice}", Code.UNAVAILABLE)


def _told(text: str, server: Server) -> str:
    """A server may quote the key that it refuses."""
    return redact(text.replace(server.secret, "…") if len(server.secret) > 3 else text)


def cause(text: object) -> str:
    """What a server or a library said, as part of a sentence."""
    return " ".join(str(text).split())[:_LONGEST_CAUSE].rstrip(".") or type(text).__name__
