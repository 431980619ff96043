"""The handlers of the memory service."""

import asyncio
import functools
from collections.abc import AsyncGenerator, Awaitable, Callable
from datetime import date
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from hearth.bus.call import Call
from hearth.bus.contract import Request
from hearth.bus.messages import memory as m
from hearth.bus.worker import Worker
from hearth.configs.errors import HearthError, UsageError
from hearth.configs.workspace import is_too_broad
from hearth.services.lib import tombstones
from hearth.services.lib.redact import redact
from hearth.services.lib.salvage import damaged_copies
from hearth.services.memory import erasing, hourglass_view, query, recall, status, transfer
from hearth.services.memory.briefing import Briefer, rules_for
from hearth.services.memory.consolidator import Consolidator, summarise_some
from hearth.services.memory.copies.copier import Copier
from hearth.services.memory.keeper import Keeper, without_vectors
from hearth.services.memory.lanes import Words
from hearth.services.memory.language import dates
from hearth.services.memory.query import Query
from hearth.services.memory.reading import holds_everywhere
from hearth.services.memory.records import USER, Record, Viewer, cleaned, new_id, speaker_and_kind
from hearth.services.memory.relevance import Judge
from hearth.services.memory.store import Store
from hearth.services.memory.vectors import Floats
from hearth.services.memory.watching import Watcher

_MOST_FACTS = 5
_SPEAKERS = {"said": USER, "reply": "assistant"}
_TOMBSTONE_LINES = 10_000


class Memory:
    def __init__(self, worker: Worker) -> None:
        self._home = worker.home
        self._keeper = Keeper(Path(worker.home.data, "memory.db"))
        self._consolidator = Consolidator(worker, self._keeper)
        self._watcher = Watcher(worker, self._keeper)
        self._copier = Copier(worker.home, self._keeper)
        self._run = self._keeper.run
        self._last_recall: dict[str, list[recall.Found]] = {}

    async def background(self) -> None:
        consolidator = self._consolidator
        await asyncio.gather(
            consolidator.run(), consolidator.heed_pauses(), self._watcher.services(), self._copier.run()
        )

    async def _enter(self, call: Call, *, active: bool = True) -> None:
        """Looking at facts or at the status is not activity, or whoever waits for background work would hold it up."""
        self._consolidator.note_request(call.context, active=active)
        self._copier.note_request(call.context)
        await self._watcher.look_at(call.context)

    def _placed(self, record: Record, call: Call) -> Record:
        """What is said outside any project, or only about the user, holds everywhere."""
        context, record = call.context, cleaned(record)
        no_project = record.kind == "said" and is_too_broad(Path(context.workspace), Path(context.user_home))
        everywhere = record.everywhere or no_project or holds_everywhere(record)
        return record._replace(everywhere=everywhere, private=record.private or context.settings.private)

    async def add(self, request: m.Add, call: Call) -> m.Added:
        await self._enter(call)
        identity, workspace = call.context.settings.identity, call.context.workspace
        speaker, kind = speaker_and_kind(request.speaker, identity.user, identity.assistant)
        given = (request.id or new_id(), request.time or dates.now(), kind, speaker, request.session, workspace)
        record, viewer = self._placed(Record(*given, request.everywhere, False, request.text), call), Viewer(workspace)

        def work(store: Store) -> m.Added:
            if store.records.is_forgotten(record):
                raise HearthError(f"The record '{record.id}' was forgotten. Give it a new id to store it again.")
            ended = set(store.file.column("select id from facts where valid_to is not null"))
            (new,) = store.add([(record, ())], live=not request.time)
            while store.behind("read"):
                store.read_some()
            stated = store.facts.stated_by(viewer, record.id)
            now_ended = set(store.file.column("select id from facts where valid_to is not null"))
            closed = [fact for fact in store.facts.numbered(viewer, sorted(now_ended - ended)) if fact not in stated]
            redacted = redact(request.text) != request.text
            return m.Added(record.id, new, stated, closed, redacted, record.scope or None, store.take_news())

        async with call.queued():
            added = await self._run(work)
        self._consolidator.embed_soon(call.context)
        return added

    async def keep(self, request: m.Keep, call: Call) -> None:
        await self._enter(call)
        self._consolidator.note_turn(request.session, ended=request.ends_turn)
        now, where = dates.now(), (request.session, call.context.workspace, False)
        records = [
            (
                self._placed(
                    Record(e.id, now, e.kind, _SPEAKERS.get(e.kind, "tool"), *where, e.private, e.text, e.detail), call
                ),
                e.sources,
            )
            for e in request.entries
        ]
        await self._run(lambda store: store.add(records, live=True))
        if any(entry.kind in _SPEAKERS for entry in request.entries):
            self._consolidator.embed_soon(call.context)

    async def _understood(self, text: str, call: Call) -> tuple[Query, list[str]]:
        """The query and any notices, once all that was stored before it can be found."""
        await self._enter(call)
        if not text.strip():
            raise UsageError("The query is empty. Say what to recall.")
        notices = await self._keeper.catch_up(call.bus, call.context)

        def parse(store: Store) -> Query:
            store.graph.set_temperament(call.context.settings.identity.temperament)
            return query.parse(redact(text[: m.MAX_TEXT_CHARACTERS]), store.timeline.speakers, date.today())

        return await self._run(parse), notices

    async def _vector(self, asked: Query, call: Call, notices: list[str]) -> Floats | None:
        if call.context.settings.embedding.model:
            try:
                return await self._keeper.vector_of(call.bus, call.context, asked.meaning)
            except HearthError as error:
                notices[:] = [without_vectors(error)]
        return None

    async def recall(self, request: m.Recall, call: Call) -> m.Recalled:
        if not 1 <= request.k <= m.MAX_HITS:
            raise UsageError(f"Recall gives from 1 to {m.MAX_HITS} records. Choose k between those.")
        asked, notices = await self._understood(request.query, call)
        viewer, hops = Viewer(call.context.workspace, request.shareable), call.context.settings.memory.hops

        def by_text(store: Store) -> tuple[Words, list[str]]:
            visible = store.timeline.visible(viewer)
            return Words(store, asked, visible), list(recall.related(store, asked, visible, hops))

        vector, (words, topics) = await asyncio.gather(self._vector(asked, call, notices), self._run(by_text))
        shortlist = await self._copier.shortlist(call.context, vector, notices, private=request.private)

        def work(store: Store) -> m.Recalled:
            found, _ = recall.search(store, asked, vector, store.timeline.visible(viewer), request.k, words, shortlist)
            self._last_recall[viewer.workspace] = found
            judge = Judge(asked, vector, seeks=True)
            facts = list(recall.bearing_facts(store, viewer, judge, found, ended=False))[:_MOST_FACTS]
            store.facts.note_use(facts)
            hits = [one.hit for one in found if not request.relevant_only or recall.is_relevant(judge, one)]
            return m.Recalled(hits, facts, topics, notices + store.take_news())

        return await self._run(work)

    async def brief(self, request: m.Brief, call: Call) -> m.Briefed:
        message = await self._run(lambda store: store.records.named(request.record))
        if message is None:
            return m.Briefed()
        await self._consolidator.use_model(call.context)
        asked, notices = await self._understood(message.text, call)
        vector = await self._vector(asked, call, notices)
        viewer = Viewer(call.context.workspace, request.cloud)
        outage: list[str] = []
        shortlist = await self._copier.shortlist(call.context, vector, outage)

        def work(store: Store) -> m.Briefed:
            if Judge(asked, vector).recollects or asked.periods:  # the last conversations may still be in the queue
                for _ in range(3):
                    summarise_some(store)
            briefer = Briefer(store, call.context.settings, viewer, message, asked, vector, shortlist)
            briefed = briefer.briefed(request.tokens)
            if briefed.notes:
                self._last_recall[viewer.workspace] = briefer.found
            return replace(briefed, notices=self._copier.once(outage) + store.take_news())

        return await self._run(work)

    async def standing_rules(self, request: m.StandingRules, call: Call) -> m.Rules:
        await self._enter(call)
        viewer = Viewer(call.context.workspace, request.cloud)
        async with call.queued():
            await self._keeper.read_all()
        return await self._run(lambda store: rules_for(store, viewer))

    async def facts(self, request: m.Facts, call: Call) -> list[m.Fact]:
        await self._enter(call, active=False)
        await self._run(_refuse_once_after_damage)
        viewer = Viewer(call.context.workspace, request.shareable)
        async with call.queued():
            await self._keeper.read_all()
        return await self._run(lambda store: store.facts.listed(viewer, history=request.history, as_of=request.as_of))

    async def why(self, request: m.Why, call: Call) -> list[m.Reason]:
        viewer, about = Viewer(call.context.workspace, request.shareable), request.about.strip()
        last = [
            one
            for one in self._last_recall.get(viewer.workspace, [])
            if viewer.sees(one.record.scope, one.record.private)
        ]
        if about and not (last := [one for one in last if one.record.id == about]):
            if source := await self._run(lambda store: recall.source_of(store, viewer, about)):
                return [source]
            await self.recall(m.Recall(about, 5, request.shareable), call)
            last = self._last_recall.get(viewer.workspace, [])  # a forget may have come between
        return await self._run(lambda store: [recall.reason(store, viewer, one.record.id, one) for one in last])

    async def status(self, _request: m.GetMemoryStatus, call: Call) -> m.MemoryStatus:
        await self._enter(call, active=False)
        await self._watcher.note_failures()
        problems = await self._keeper.catch_up(call.bus, call.context)
        if self._consolidator.obstacle:
            problems.append(f"Background work is waiting. {self._consolidator.obstacle}")
        async with call.queued():
            copies = await self._copier.report(call.context)
        problems += [f"The copy of the vectors in {copy.store}: {copy.problem}" for copy in copies if copy.problem]
        found = await self._run(lambda store: status.of(store, call.context, self._home, problems))
        return replace(found, copies=copies)

    async def hourglass(self, request: m.GetHourglass, call: Call) -> m.HourglassView:
        await self._enter(call, active=False)
        await self._keeper.catch_up(call.bus, call.context)
        return await self._run(lambda store: hourglass_view.of(store, call.context, request.session))

    async def forget(self, request: m.Forget, call: Call) -> m.Erased:
        names = [name.strip() for name in (request.id, *request.more)]
        async with call.queued():
            await self._keeper.read_all()
            return await self._erase(call, lambda store: erasing.targets(store, names))

    async def _erase(
        self, call: Call, first: Callable[[Store], erasing.Doomed], digests: set[str] | None = None
    ) -> m.Erased:
        def work(store: Store) -> tuple[int, int]:
            doomed, tombstone = erasing.trace(store, first(store))
            if doomed.records:
                tombstones.leave(self._home, tombstone)
            return len(doomed.records), erasing.erase(store, doomed, digests or ())

        try:
            records, facts = await self._run(work)
        finally:
            notices = await self._spread(call)
        files = (self._keeper.path, self._keeper.path.with_name("conversations.db")) if records else ()
        copies = [copy for file in files for copy in damaged_copies(file)]
        return m.Erased(
            records, facts, [*notices, *(f"The damaged {copy} may still hold it. Delete that." for copy in copies)]
        )

    async def purge(self, _request: m.Purge, call: Call) -> m.Erased:
        def work(store: Store) -> tuple[int, int]:
            tombstones.leave(self._home, tombstones.Tombstone(purge=True))
            return erasing.purge(store)

        async with call.queued():
            return m.Erased(*await self._run(work), await self._spread(call))

    async def _spread(self, call: Call) -> list[str]:
        """Have the other stores apply their tombstones now. One that cannot will when it next starts."""
        self._last_recall.clear()
        self._keeper.drop_cache()
        notices = await self._copier.erase(call.context)
        requests: list[Request[Any]] = [m.AgentTombstones(), m.InferenceTombstones()]
        for request in requests:
            try:
                if tombstones.waiting(self._home, "agent" if request.service == "agent" else "inference"):
                    notices += await call.bus.call(request) or []
            except HearthError as error:
                notices.append(f"The {request.service} service will erase its copies when it next starts. {error}")
        return notices

    async def export(self, _request: m.Export, call: Call) -> AsyncGenerator[str]:
        await self._enter(call, active=False)
        await self._run(_refuse_once_after_damage)
        forgotten = await self._run(transfer.tombstone_lines)
        for at in range(0, len(forgotten), _TOMBSTONE_LINES):
            yield "".join(forgotten[at : at + _TOMBSTONE_LINES])
        lines, seq = await self._run(functools.partial(transfer.lines_after, seq=0))
        while lines:
            yield lines
            lines, seq = await self._run(functools.partial(transfer.lines_after, seq=seq))

    async def import_(self, request: m.Import, call: Call) -> AsyncGenerator[m.Progress | m.Imported]:
        settings = call.context.settings
        defaults = transfer.Defaults(settings.private, settings.identity.user, settings.identity.assistant)

        def load(store: Store) -> transfer.Loaded:
            text = transfer.read_file(Path(request.path)) if request.path else request.lines
            return transfer.load(store, text, request.name or request.path or "The input", defaults)

        async with call.queued():
            loaded, erased = await self._run(load), m.Erased(0, 0, [])
            self._consolidator.note_request(call.context)
            self._copier.note_request(call.context)
            if new := loaded.tombstones:
                await self._keeper.read_all()
                erased = await self._erase(call, lambda store: erasing.with_digests(store, new), new)
            total, notices = await self._run(lambda store: store.behind("placed")), list[str]()

            async def derive(report: Callable[[int], None]) -> None:
                notices.extend(await self._keeper.catch_up(call.bus, call.context, report))

            async for left in _reports(derive):
                yield m.Progress(max(0, total - left), total)
            notices += await self._copier.fill_or_tell(call.context)
        notices += erased.notices + await self._run(Store.take_news)
        yield m.Imported(loaded.added, loaded.known, loaded.forgotten + erased.records, notices)

    async def consolidate(self, request: m.Consolidate, call: Call) -> AsyncGenerator[m.Progress]:
        def waiting(store: Store) -> int:
            return int(store.file.value("select count(*) from jobs where kind = 'extract'"))

        async with call.queued():
            if request.rebuild:
                await self._run(Store.rebuild)
            await self._consolidator.tidy(call.bus, call.context, lambda: True)
            await self._run(lambda store: store.file.rows("update jobs set attempts = 0"))
            if call.context.settings.memory.extraction != "off" and (total := await self._run(waiting)):

                async def extract(report: Callable[[int], None]) -> None:
                    def go_on() -> bool:
                        report(0)
                        return True

                    await self._consolidator.extract(call.bus, call.context, go_on)

                async for _ in _reports(extract):
                    yield m.Progress(max(0, total - await self._run(waiting)), total)

    async def copy_vectors(self, request: m.CopyVectors, call: Call) -> AsyncGenerator[m.Progress | m.Copied]:
        await self._enter(call, active=False)

        async def copy(report: Callable[[int], None]) -> None:
            await self._keeper.catch_up(call.bus, call.context, lambda _: None)
            await self._copier.fill(call.context, report, rebuild=request.rebuild)

        async with call.queued():
            if request.drop:
                await self._copier.drop(call.context, force=request.force)
            elif request.rebuild or call.context.settings.memory.vector_store != "local":
                total = 0
                async for left in _reports(copy):
                    total = max(total, left)
                    yield m.Progress(total - left, total)
            yield m.Copied(await self._copier.report(call.context))


def _refuse_once_after_damage(store: Store) -> None:
    """For a reply that has no place for a notice, and would pass for complete."""
    for news in store.take_news():
        raise HearthError(f"{news} Run the command again.")


async def _reports(work: Callable[[Callable[[int], None]], Awaitable[None]]) -> AsyncGenerator[int]:
    """Run `work`, and yield each number that it reports."""
    numbers: asyncio.Queue[int | None] = asyncio.Queue()
    task = asyncio.ensure_future(work(numbers.put_nowait))
    task.add_done_callback(lambda _: numbers.put_nowait(None))
    try:
        while (number := await numbers.get()) is not None:
            yield number
        await task
    finally:
        task.cancel()
