"""The handlers of the memory service."""

import asyncio
import functools
import json
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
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
from hearth.services.memory.background.consolidator import Consolidator, summarise_some
from hearth.services.memory.background.watching import Watcher
from hearth.services.memory.copies.copier import Copier
from hearth.services.memory.handlers import hourglass_view, status
from hearth.services.memory.language import dates
from hearth.services.memory.language.statements import LONGEST_RULE, as_a_rule
from hearth.services.memory.retrieval import query, recall
from hearth.services.memory.retrieval.briefing import Briefer, rules_for
from hearth.services.memory.retrieval.lanes import Words
from hearth.services.memory.retrieval.query import Query
from hearth.services.memory.retrieval.relevance import Judge
from hearth.services.memory.state import erasing, transfer
from hearth.services.memory.state.reading import holds_everywhere
from hearth.services.memory.state.rivals import disputes
from hearth.services.memory.state.store import Store
from hearth.services.memory.state.store_thread import StoreThread, without_vectors
from hearth.services.memory.storage.records import USER, Record, Viewer, cleaned, new_id, speaker_and_kind
from hearth.services.memory.storage.vectors import Floats

_MOST_FACTS = 5
_MOST_SHOWN, _LONGEST_SHOWN = 50, 600  # of what `forget` erases
_SPEAKERS = {"said": USER, "reply": "assistant"}
_TOMBSTONE_LINES = 10_000


class Memory:
    def __init__(self, worker: Worker) -> None:
        self._home = worker.home
        self._thread = StoreThread(Path(worker.home.data, "memory.db"), worker.home.cache)
        self._consolidator = Consolidator(worker, self._thread)
        self._watcher = Watcher(worker, self._thread)
        self._copier = Copier(worker.home, self._thread)
        self._run = self._thread.run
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
        everywhere = record.everywhere or no_project or holds_everywhere(record, self._home.cache)
        return record._replace(everywhere=everywhere, private=record.private or context.settings.private)

    async def add(self, request: m.Add, call: Call) -> m.Added:
        await self._enter(call)
        identity, workspace = call.context.settings.identity, call.context.workspace
        speaker, kind = speaker_and_kind(request.speaker, identity.user, identity.assistant)
        given = (request.id or new_id(), request.time or dates.now(), kind, speaker, request.session, workspace)
        text = " ".join(request.text.split()) if request.rule else request.text
        detail = m.Detail(added="rule" if request.rule else "note")
        record, viewer = self._placed(Record(*given, request.everywhere, False, text, detail), call), Viewer(workspace)
        if request.rule and not as_a_rule(record.text):
            raise UsageError(f"A rule may have {LONGEST_RULE} characters at most, and no secret. Reword it.")

        def store_it(store: Store) -> tuple[Record, bool, list[m.Fact]]:
            if store.records.is_forgotten(record):
                raise HearthError(f"The record '{record.id}' was forgotten. Give it a new id to store it again.")
            old = _current(store, viewer, [request.replaces] if request.replaces else [])
            is_everywhere = record.everywhere or any(not fact.workspace for fact in old)
            added = record._replace(everywhere=is_everywhere, private=record.private or any(one.private for one in old))
            *_, new = store.add([*(_revoking(fact, call) for fact in old), (added, ())], live=not request.time)
            while store.behind("read"):
                store.read_some()
            return store.records.named(record.id) or record, new, old

        def report(store: Store) -> m.Added:
            stated = store.facts.stated_by(viewer, record.id)
            closed = store.facts.ended_by(viewer, [stored.seq]) if new else []
            closed += store.facts.numbered(viewer, [int(fact.id[1:]) for fact in revoked])
            redacted = redact(request.text) != request.text
            return m.Added(record.id, new, stated, closed, redacted, stored.scope or None, store.take_news())

        async with call.queued():
            await self._thread.read_all()
            stored, new, revoked = await self._run(store_it)
            if request.waits:
                await self._consolidator.settle_now(call, stored)
            added = await self._run(report)
        self._consolidator.embed_soon(call.context)
        return added

    async def revoke(self, request: m.Revoke, call: Call) -> list[m.Fact]:
        await self._enter(call)
        viewer = Viewer(call.context.workspace)

        def work(store: Store) -> list[m.Fact]:
            facts = _current(store, viewer, request.ids)
            store.add([_revoking(fact, call) for fact in facts])
            return store.facts.numbered(viewer, [int(fact.id[1:]) for fact in facts])

        async with call.queued():
            await self._thread.read_all()
            return await self._run(work)

    async def keep(self, request: m.Keep, call: Call) -> m.Noted:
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

        def work(store: Store) -> m.Noted:
            store.add(records, live=True)
            said = [(record.id,) for record, _ in records if record.kind == "said"]
            store.file.many("insert or ignore into untold select seq from records where id = ?", said)
            return _take_untold(store, Viewer(call.context.workspace)) if request.ends_turn else m.Noted()

        noted = await self._run(work)
        if any(entry.kind in _SPEAKERS for entry in request.entries):
            self._consolidator.embed_soon(call.context)
        return noted

    async def _understood(self, text: str, call: Call) -> tuple[Query, list[str]]:
        """The query and any notices, once all that was stored before it can be found."""
        await self._enter(call)
        if not text.strip():
            raise UsageError("The query is empty. Say what to recall.")
        notices = await self._thread.catch_up(call.bus, call.context)

        def parse(store: Store) -> Query:
            store.graph.set_temperament(call.context.settings.identity.temperament)
            return query.parse(redact(text[: m.MAX_TEXT_CHARACTERS]), store.timeline.speakers, date.today())

        return await self._run(parse), notices

    async def _vector(self, asked: Query, call: Call, notices: list[str]) -> Floats | None:
        if call.context.settings.embedding.model:
            try:
                return await self._thread.vector_of(call.bus, call.context, asked.meaning)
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
            await self._thread.read_all()
        return await self._run(lambda store: rules_for(store, viewer))

    async def facts(self, request: m.Facts, call: Call) -> list[m.Fact]:
        await self._enter(call, active=False)
        await self._run(_refuse_once_after_damage)
        viewer = Viewer(call.context.workspace, request.shareable)
        async with call.queued():
            await self._thread.read_all()

        def work(store: Store) -> list[m.Fact]:
            disputed = disputes(store, viewer)
            if request.rules:
                found = store.facts.rules(viewer)
            else:
                found = store.facts.listed(viewer, history=request.history, as_of=request.as_of)
            return [replace(fact, disputed=int(fact.id[1:]) in disputed) for fact in found]

        return await self._run(work)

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
        problems = await self._thread.catch_up(call.bus, call.context)
        if self._consolidator.obstacle:
            problems.append(f"Background work is waiting. {self._consolidator.obstacle}")
        async with call.queued():
            copies = await self._copier.report(call.context)
        problems += [f"The copy of the vectors in {copy.store}: {copy.problem}" for copy in copies if copy.problem]
        found = await self._run(lambda store: status.of(store, call.context, self._home, problems))
        return replace(found, copies=copies)

    async def hourglass(self, request: m.GetHourglass, call: Call) -> m.HourglassView:
        await self._enter(call, active=False)
        await self._thread.catch_up(call.bus, call.context)
        return await self._run(lambda store: hourglass_view.of(store, call.context, request.session))

    async def forget(self, request: m.Forget, call: Call) -> m.Erased:
        names = [name.strip() for name in (request.id, *request.more)]
        async with call.queued():
            await self._thread.read_all()
            if request.dry_run:
                return await self._run(lambda store: _would_go(store, Viewer(call.context.workspace), names))
            return await self._erase(call, lambda store: erasing.targets(store, names))

    async def _erase(
        self, call: Call, first: Callable[[Store], erasing.Doomed], digests: set[str] | None = None
    ) -> m.Erased:
        def work(store: Store) -> m.Erased:
            doomed, tombstone = erasing.trace(store, first(store))
            if doomed.records:
                tombstones.leave(self._home, tombstone)
            return _erased(doomed, erasing.erase(store, doomed, Viewer(call.context.workspace), digests or ()))

        try:
            erased = await self._run(work)
        finally:
            notices = await self._spread(call)
        files = (self._thread.path, self._thread.path.with_name("conversations.db")) if erased.records else ()
        copies = [copy for file in files for copy in damaged_copies(file)]
        return replace(
            erased, notices=[*notices, *(f"The damaged {copy} may still hold it. Delete that." for copy in copies)]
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
        self._thread.drop_cache()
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
                await self._thread.read_all()
                erased = await self._erase(call, lambda store: erasing.with_digests(store, new), new)
            total, notices = await self._run(lambda store: store.behind("placed")), list[str]()

            async def derive(report: Callable[[int], None]) -> None:
                notices.extend(await self._thread.catch_up(call.bus, call.context, report))

            async for left in _reports(derive):
                yield m.Progress(max(0, total - left), total)
            notices += await self._copier.fill_or_tell(call.context)
        if loaded.unread:
            notices.append(f"These keys mean nothing to Hearth, and were left out: {', '.join(loaded.unread)}.")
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
            await self._thread.catch_up(call.bus, call.context, lambda _: None)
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


def _current(store: Store, viewer: Viewer, ids: Sequence[str]) -> list[m.Fact]:
    known = {fact.id: fact for fact in store.facts.listed(viewer)} if ids else {}
    for name in (name for name in ids if name not in known):
        raise UsageError(f"No rule or fact '{name[:60]}' holds here. `hearth memory rules` shows the ids.")
    return [known[name] for name in dict.fromkeys(ids)]


def _revoking(fact: m.Fact, call: Call) -> tuple[Record, list[str]]:
    where = ("", call.context.workspace, not fact.workspace, fact.private)
    return Record(new_id(), dates.now(), "notice", USER, *where, fact.text, m.Detail(revokes=True)), []


def _take_untold(store: Store, viewer: Viewer) -> m.Noted:
    """What the messages of this workspace's conversations have changed, if the user has not been told yet."""
    seqs = store.file.column(
        """delete from untold where seq <= ? and (select workspace from records where seq = untold.seq) = ?
           returning seq""",
        *(store.file.mark("read"), viewer.workspace),
    )
    new = "valid_to is null and first.seq in (select value from json_each(?))"
    return m.Noted(store.facts.where(viewer, new, json.dumps(seqs)), store.facts.ended_by(viewer, seqs))


def _would_go(store: Store, viewer: Viewer, names: Sequence[str]) -> m.Erased:
    doomed, _ = erasing.trace(store, erasing.targets(store, names))
    return _erased(doomed, erasing.preview(store, doomed, viewer))


def _erased(doomed: erasing.Doomed, loss: erasing.Loss) -> m.Erased:
    said = [record.text[:_LONGEST_SHOWN] for record in doomed.records if record.kind == "said"]
    texts = list({tuple(tombstones.words_of(text)): text for text in (*loss.facts, *said)}.values())
    kept = [record.id for record in doomed.kept]
    return m.Erased(len(doomed.records), len(loss.facts), [], texts[:_MOST_SHOWN], loss.restored, kept[:_MOST_SHOWN])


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
