"""Keeps the copies in step with memory's file, and asks the one in use for the records nearest to a query."""

import asyncio
import contextlib
import functools
import logging
from collections.abc import Awaitable, Callable
from typing import NamedTuple, TypeVar

import numpy as np

from hearth.bus.contract import Context
from hearth.bus.messages.memory import VectorCopy
from hearth.configs.errors import Code, HearthError, UsageError
from hearth.configs.loader import load_settings
from hearth.configs.paths import Home
from hearth.services.lib.vector_servers import Choice, Server, chosen
from hearth.services.memory.copies.ledger import Entry, Ledger, own_name
from hearth.services.memory.copies.remote import BATCH, NEAREST, Gone, Links, Remote
from hearth.services.memory.state.store_thread import StoreThread
from hearth.services.memory.storage.vectors import Floats, Shortlist, units

T = TypeVar("T")
log = logging.getLogger(__name__)
_WRITE_SECONDS = 30.0
_PATIENCE = 5  # times memory.vector_seconds, for a command that must say how the server stands
_RETRY_SECONDS = (1.0, 60.0)  # at first, and at most
_MOVED = "It was made by a home in another folder or on another machine, so Hearth leaves it alone."
_LATE = "The server has not answered yet."
_DROP = "`hearth memory vectors --drop` deletes it."


class _Target(NamedTuple):
    entry: Entry
    server: Server
    context: Context
    in_use: bool  # one that no longer is still takes erasures


class Copier:
    def __init__(self, home: Home, thread: StoreThread) -> None:
        self._home, self._thread = home, thread
        self._links = Links()
        self._context: Context | None = None  # of the last request
        self._locks: dict[int, asyncio.Lock] = {}
        self._silent: dict[str, HearthError] = {}  # the places that no recall waits for until they have answered
        self._told = ""  # what the last turn was told
        self._woken = thread.placed

    @functools.cached_property
    def _name(self) -> str:
        return own_name(self._thread.path.parent)

    async def _ledger(self, work: Callable[[Ledger], T]) -> T:
        return await self._thread.run(lambda store: work(Ledger(store.file)))

    def note_request(self, context: Context) -> None:
        if chosen(context.settings) or not self._context or self._context.settings != context.settings:
            self._woken.set()
        self._context = context

    async def run(self) -> None:
        """Sends what waits after each request, and tries again for as long as the service runs."""
        wait: float | None = None
        while True:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._woken.wait(), wait)
            asked = self._woken.is_set()
            self._woken.clear()
            try:
                # No request would tell of `hearth config set offline true`.
                if not self._context or (not asked and load_settings(self._home).settings.offline):
                    wait = None
                elif problems := await self._settle_all(self._latest, fill=True):
                    if not wait:
                        log.warning("A copy of the vectors waits: %s", next(iter(problems.values())))
                    wait = min(_RETRY_SECONDS[1], 2 * wait) if wait else _RETRY_SECONDS[0]
                else:
                    wait = None
            except (HearthError, OSError) as error:
                log.warning("Copying vectors stopped: %s", error)
                wait = None

    def _latest(self) -> Context:
        assert self._context
        return self._context

    async def aclose(self) -> None:
        await self._links.aclose()

    async def _in_use(self, context: Context) -> _Target | None:
        if not (choice := chosen(context.settings)):
            return None
        server, name = choice.server(context.environment), self._name
        own = server.is_own(context.settings)
        entry = await self._ledger(lambda ledger: ledger.enter(choice, server.place, name, with_private=own))
        return _Target(entry, server, context, in_use=True)

    def _former(self, entry: Entry, context: Context) -> _Target:
        server = entry.choice.server(context.environment)
        if server.place != entry.place:
            raise HearthError("The variables in its address now name another server. Export those that it had.")
        return _Target(entry, server, context, in_use=False)

    async def _call(self, target: _Target, seconds: float, work: Callable[[Remote], Awaitable[T]]) -> T:
        try:
            answer = await self._links.call(target.server, target.entry.name, target.context, seconds, work)
        except HearthError as error:
            if error.code == Code.DEADLINE:
                self._silent[target.entry.place] = error
            elif error.code not in (Code.OFFLINE, Code.UNREACHABLE):
                self._silent.pop(target.entry.place, None)
            raise
        self._silent.pop(target.entry.place, None)
        return answer

    async def _step(self, target: _Target, *, fill: bool) -> bool:
        """Send the next thing that waits, erasures first. Returns whether there was one."""
        call = functools.partial(self._call, target, _WRITE_SECONDS)

        def look(ledger: Ledger) -> tuple[Entry | None, list[int], list[tuple[int, bytes]]]:
            for now in ledger.where("id = ?", target.entry.id):
                return now, ledger.erasures(now, BATCH), ledger.unsent(now, BATCH) if fill else []
            return None, [], []

        async with self._locks.setdefault(target.entry.id, asyncio.Lock()):
            entry, erased, unsent = await self._ledger(look)
            if not entry or not (entry.stale or erased or unsent):
                return False
            if entry.stale:
                await call(lambda remote: remote.drop())
                await self._ledger(lambda ledger: ledger.note_dropped(entry, for_good=not target.in_use))
            elif erased:
                await call(lambda remote: remote.remove(erased))
                await self._ledger(lambda ledger: ledger.note_removed(entry, erased))
            elif not entry.made:  # a step of its own, as what is erased is queued only from here on
                await call(lambda remote: remote.create(len(unsent[0][1])))
                await self._ledger(lambda ledger: ledger.note_made(entry))
            else:
                seqs, vectors = [seq for seq, _ in unsent], units([vector for _, vector in unsent])
                try:
                    await call(lambda remote: remote.put(seqs, vectors))
                    await self._ledger(lambda ledger: ledger.note_sent(entry, seqs[-1]))
                except Gone:
                    await self._ledger(lambda ledger: ledger.note_stale(entry))
                    if not entry.sent:
                        raise
            return True

    async def _settle(self, context: Callable[[], Context], fill: bool, report: Callable[[], Awaitable[None]]) -> None:
        """Bring the copy in use up to date. The context is read anew at each step, so going offline stops it."""
        while target := await self._in_use(context()):
            if not await self._step(target, fill=fill and _may_tell(target)):
                if fill and target.entry.place in self._silent:
                    await self._call(target, _WRITE_SECONDS, lambda remote: remote.count())
                return
            await report()

    async def _settle_all(self, now: Callable[[], Context], *, fill: bool) -> dict[int, HearthError]:
        """Returns what went wrong, by copy; 0 is the one in use. No server holds up another."""
        problems: dict[int, HearthError] = {}

        async def settle(entry: Entry | None) -> None:
            try:
                if not entry:
                    await self._settle(now, fill, _nothing)
                while entry and await self._step(self._former(entry, now()), fill=False):
                    pass
            except HearthError as error:
                problems[entry.id if entry else 0] = error

        in_use = await self._id_in_use(now())
        owing = [entry for entry in await self._owing() if entry.id != in_use and entry.name == self._name]
        await asyncio.gather(*map(settle, [None, *owing]))
        return problems

    async def _id_in_use(self, context: Context) -> int:
        with contextlib.suppress(HearthError):
            if target := await self._in_use(context):
                return target.entry.id
        return 0

    async def _owing(self) -> list[Entry]:
        return await self._ledger(lambda ledger: ledger.where("made and (stale or id in (select copy from erasures))"))

    async def erase(self, context: Context) -> list[str]:
        """Have every copy delete what was erased here. Returns a notice for each that has yet to."""
        problems: dict[int, HearthError] = {}
        self.note_request(context)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE * context.settings.memory.vector_seconds):
                problems = await self._settle_all(lambda: context, fill=False)
        self._woken.set()
        return [
            f"{entry.choice.name} may still hold erased vectors, in {entry.name}. "
            + (
                f"Hearth deletes them once it can. {problems.get(entry.id) or problems.get(0) or _LATE}"
                if entry.name == self._name
                else f"{_MOVED} {_DROP}"
            )
            for entry in await self._owing()
        ]

    async def shortlist(
        self, context: Context, query: Floats | None, notices: list[str], *, private: bool = False
    ) -> Shortlist | None:
        """The server's nearest records. With none, all the vectors here are scanned."""
        if query is None or not (choice := chosen(context.settings)):
            return None
        try:
            target = await self._in_use(context)
            if not target or not _may_tell(target) or (private and not target.entry.with_private):
                return None
            entry, seconds = target.entry, context.settings.memory.vector_seconds
            if entry.place in self._silent:
                raise self._silent[entry.place]
            if entry.stale or not entry.sent or entry.model != context.settings.embedding.model:
                await self._call(target, seconds, lambda remote: remote.count())  # so that an outage is told
                return None
            if seqs := await self._call(target, seconds, lambda remote: remote.nearest(query, NEAREST)):
                return Shortlist(np.array(seqs, np.intp), entry.sent, bool(entry.with_private))
        except HearthError as error:
            notices.append(_without(choice, error))
        return None

    def once(self, notices: list[str]) -> list[str]:
        """For turns, which would otherwise each tell of the same outage."""
        told, self._told = self._told, "".join(notices)
        return [] if self._told == told else notices

    async def fill(self, context: Context, report: Callable[[int], None], *, rebuild: bool = False) -> None:
        """Bring the copy in use up to date now, and report how many vectors wait."""
        if not (target := await self._in_use(context)):
            raise UsageError("Memory's vectors are only here. Set memory.vector_store and memory.vector_url first.")
        if rebuild and not _may_tell(target):
            mode = "offline" if context.settings.offline else "local-only here"
            raise HearthError(f"Hearth is {mode}, and that server is not one of own_hosts.", Code.OFFLINE)

        async def waiting() -> None:
            report(await self._ledger(lambda ledger: sum(ledger.counts(e)[1] for e in ledger.where("id = ?", number))))

        number = target.entry.id
        if _may_tell(target):  # find out quickly whether it is there, and before anything is given up
            await self._call(target, _PATIENCE * context.settings.memory.vector_seconds, lambda remote: remote.count())
            if rebuild:
                await self._ledger(lambda ledger: ledger.note_stale(target.entry))
            await self._settle(lambda: context, True, waiting)

    async def fill_or_tell(self, context: Context) -> list[str]:
        if choice := chosen(context.settings):
            try:
                await self.fill(context, lambda _: None)
            except HearthError as error:
                return [_without(choice, error)]
        return []

    async def drop(self, context: Context, *, force: bool) -> None:
        """Delete the copies that are not in use. With `force`, one that cannot be reached is no longer tracked."""
        in_use = await self._in_use(context)
        others = await self._ledger(lambda ledger: ledger.where("made and id != ?", in_use.entry.id if in_use else 0))
        if in_use and not others:
            raise UsageError("The only copy is in use. Run `hearth config unset memory.vector_store` first.")
        for entry in others:
            async with self._locks.setdefault(entry.id, asyncio.Lock()):
                try:
                    seconds = _PATIENCE * context.settings.memory.vector_seconds
                    await self._call(self._former(entry, context), seconds, lambda remote: remote.drop())
                except HearthError as error:
                    if not force:
                        advice = "If the server is gone for good, add --force."
                        problem = f"{entry.choice.name} still holds {entry.name}. {error} {advice}"
                        raise HearthError(problem, error.code) from None
                await self._ledger(functools.partial(Ledger.note_dropped, entry=entry, for_good=True))

    async def report(self, context: Context) -> list[VectorCopy]:
        """How each copy stands. Only the one in use is asked."""
        target, found = None, []
        if choice := chosen(context.settings):
            try:
                target = await self._in_use(context)
            except HearthError as error:
                found.append(VectorCopy(choice.kind, "", self._name, True, None, 0, 0, False, str(error)))
        number = target.entry.id if target else 0
        for entry in await self._ledger(lambda ledger: ledger.where("made or id = ?", number)):
            in_use = entry.id == number
            (sent, waiting), erasures = await self._ledger(functools.partial(_figures, entry=entry))
            held, problem = None, "" if entry.name == self._name else _MOVED
            if target and in_use:
                try:
                    seconds = _PATIENCE * context.settings.memory.vector_seconds
                    held = await self._call(target, seconds, lambda remote: remote.count())
                except HearthError as error:
                    problem = str(error)
                if held is not None and held != sent and not (waiting or erasures or entry.stale):
                    problem = (
                        f"It has {held:,} vectors, not {sent:,}. If that lasts, run `hearth memory vectors --rebuild`."
                    )
            elif erasures or entry.stale:
                problem = f"{problem or 'It has yet to delete what was erased here.'} {_DROP}"
            figures = (held, waiting * in_use, erasures, bool(entry.with_private))
            found.append(VectorCopy(entry.kind, entry.place, entry.name, in_use, *figures, problem))
        return found


def _figures(ledger: Ledger, entry: Entry) -> tuple[tuple[int, int], int]:
    return ledger.counts(entry), len(ledger.erasures(entry))


def _may_tell(target: _Target) -> bool:
    """Whether vectors may go there now. A query's vector tells as much as a record's."""
    return target.server.is_own(target.context.settings) or not target.context.settings.private


def _without(choice: Choice, error: HearthError) -> str:
    return f"Memory goes on without {choice.name}, with the vectors here. {error}"


async def _nothing() -> None:
    pass
