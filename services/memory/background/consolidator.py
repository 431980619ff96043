"""Background work, from a queue in the file: it runs when chat is idle, and goes on after a kill."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from hearth.bus.call import Call
from hearth.bus.client import Client
from hearth.bus.contract import Context
from hearth.bus.messages.inference import DescribeModel, ModelInfo
from hearth.bus.pacing import Pacer
from hearth.bus.worker import Worker
from hearth.configs.errors import Code, HearthError
from hearth.services.lib.models import catalog
from hearth.services.memory.background import reconciling
from hearth.services.memory.state.reading import remarks_of
from hearth.services.memory.state.rivals import disputes
from hearth.services.memory.state.store import Store
from hearth.services.memory.state.store_thread import StoreThread
from hearth.services.memory.storage.records import Record, Viewer

log = logging.getLogger(__name__)
ATTEMPTS = 3
_LONGEST_WAIT_SECONDS = 300
_BAD_REPLY = (Code.CUT_SHORT, Code.MALFORMED, Code.CONTEXT_FULL, Code.BLOCKED)


def summarise_some(store: Store) -> bool:
    """One conversation, the newest first. Returns whether there was one."""
    waiting = store.records.where("seq = (select max(seq) from jobs where kind = 'summarise')")
    for record in waiting:
        with store.file.transaction():
            store.notes.summarise(record.workspace, record.session)
            store.file.rows(
                """delete from jobs where kind = 'summarise'
                   and seq in (select seq from records where session = ? and workspace = ?)""",
                *(record.session, record.workspace),
            )
    return bool(waiting)


def _next_record(store: Store, cloud: bool) -> Record | None:
    """The newest that waits for a model."""
    newest = """seq = (select max(seq) from jobs join records using (seq)
                       where jobs.kind = 'extract' and attempts < ? and not (private and ?))"""
    return next(iter(store.records.where(newest, ATTEMPTS, cloud)), None)


def _unparsed_beside_facts(store: Store, record: Record) -> bool:
    others = "select 1 from facts join claims on claims.id = claim where valid_to is null and seq != ?"
    waits = store.file.value("select 1 from jobs where kind = 'extract' and seq = ?", record.seq)
    return bool(waits and store.file.value(others, record.seq)) and not all(
        remark.is_parsed for remark in remarks_of(record, store.cache)
    )


def _may_use_its_model(context: Context) -> bool:
    extraction = context.settings.memory.extraction
    return extraction == "any" or (extraction == "remote" and catalog.is_remote(context.settings.model))


async def _model_for(bus: Client, context: Context) -> ModelInfo:
    model = await bus.call(DescribeModel())
    if model.cloud and not context.settings.cloud.background:
        raise HearthError(f"{model.name} is a cloud model, and cloud.background is off.", Code.REFUSED)
    if model.policy == "none":
        raise HearthError(f"{model.name} is too small to compare statements. Choose a larger model.", Code.REFUSED)
    return model


class Consolidator:
    def __init__(self, worker: Worker, thread: StoreThread) -> None:
        self._worker, self._thread = worker, thread
        self._context: Context | None = None  # of the last request
        self._with_model: Context | None = None  # of the last turn
        self._active_at = time.monotonic()
        self._turns: dict[str, float] = {}  # those in progress
        self._budget = 0.0
        self._woken = asyncio.Event()
        self._extracting = asyncio.Lock()
        self._embedding: set[asyncio.Task[None]] = set()
        self._pacer = Pacer()
        self.obstacle = ""  # why the model's work is waiting

    def note_request(self, context: Context, *, active: bool = True) -> None:
        self._context = context if active or not self._context else self._context
        self._active_at = time.monotonic() if active else self._active_at
        self._woken.set()

    def note_turn(self, session: str, *, ended: bool) -> None:
        """A turn that is cancelled never says that it has ended, so it is waited for only so long."""
        now = time.monotonic()
        self._turns = {name: until for name, until in self._turns.items() if name != session and until > now}
        if not ended:
            self._turns[session] = now + _LONGEST_WAIT_SECONDS

    def embed_soon(self, context: Context) -> None:
        """So that the next request finds little left to do."""

        async def embed() -> None:
            with contextlib.suppress(HearthError):
                await self._thread.catch_up(self._worker.client(context), context)

        self._embedding.add(task := asyncio.create_task(embed()))
        task.add_done_callback(self._embedding.discard)

    async def use_model(self, context: Context) -> None:
        """A turn has used this context's model, so background work may. It is saved without its keys."""
        if not self._with_model or self._with_model.settings != context.settings:
            # A server's address and key are in the environment, so work with its model waits for the next turn.
            saved = (
                b""
                if catalog.is_remote(context.settings.model)
                else msgspec.json.encode(replace(context, environment={}))
            )
            await self._thread.run(lambda store: store.file.set_mark("context", saved))
        self._with_model, self._budget = context, context.settings.memory.work_seconds

    async def heed_pauses(self) -> None:
        await self._pacer.follow(self._worker.client())

    async def run(self) -> None:
        with contextlib.suppress(HearthError, msgspec.DecodeError):
            saved = await self._thread.run(lambda store: store.file.mark("context", b""))
            context = msgspec.json.decode(saved, type=Context)
            if not self._with_model:
                self._with_model, self._budget = context, context.settings.memory.work_seconds
            self.note_request(context, active=False)
        while True:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._woken.wait(), _LONGEST_WAIT_SECONDS)
            if not self._context:
                continue
            while not self._is_idle():
                await self._pacer.until(lambda pause: not pause.reason)
                await asyncio.sleep(min(self._context.settings.memory.idle_seconds, 1.0))
            self._woken.clear()
            self._worker.stay_resident(True)
            try:
                await self._round(self._context)
            except HearthError as error:
                log.warning("Background work stopped: %s", error)
                self.obstacle, self._budget = str(error), 0.0
            finally:
                self._worker.stay_resident(False)
            if self._pacer.pause.reason:
                self._woken.set()  # to take up what the pause cut short

    def _is_idle(self) -> bool:
        assert self._context
        return not self._pacer.pause.reason and time.monotonic() >= max(
            [self._active_at + self._context.settings.memory.idle_seconds, *self._turns.values()]
        )

    async def _round(self, context: Context) -> None:
        await self.tidy(self._worker.client(context), context, self._is_idle)
        if not (chosen := self._with_model) or self._budget <= 0:
            return
        memory, bus = chosen.settings.memory, self._worker.client(chosen)
        count, oldest = await self._thread.run(
            lambda store: store.file.rows(
                "select count(*), min(queued) from jobs where kind = 'extract' and attempts < ?", ATTEMPTS
            )[0]
        )
        due = count >= memory.extract_every or (count and abs(time.time() - oldest) >= _LONGEST_WAIT_SECONDS)
        is_disputed = await self._thread.run(lambda store: bool(disputes(store, Viewer(chosen.workspace))))
        if (due or is_disputed) and _may_use_its_model(chosen) and self._is_idle():
            began = time.monotonic()
            try:
                await self.extract(bus, chosen, lambda: time.monotonic() - began < self._budget and self._is_idle())
            finally:
                self._budget -= time.monotonic() - began

    async def tidy(self, bus: Client, context: Context, go_on: Callable[[], bool]) -> None:
        """The work that needs no chat model."""
        await self._thread.read_all()
        while go_on() and await self._thread.run(summarise_some):
            pass
        await self._thread.run(lambda store: store.facts.fade(context.settings.memory.fade_days))
        await self._thread.catch_up(bus, context, lambda _: None)

    async def extract(self, bus: Client, context: Context, go_on: Callable[[], bool]) -> None:
        self.obstacle = ""
        model = await _model_for(bus, context)
        while go_on() and (record := await self._thread.run(lambda store: _next_record(store, model.cloud))):
            async with self._extracting:
                await self._extract_one(context, model, record)
        await self._thread.catch_up(bus, context, lambda _: None)

    async def settle_now(self, call: Call, record: Record) -> None:
        """For one who waits, and only where the rules cannot tell what a record ends. Else it stays in the queue."""
        bus, context = call.bus, call.context
        if _may_use_its_model(context) and await self._thread.run(lambda store: _unparsed_beside_facts(store, record)):
            with contextlib.suppress(HearthError):
                await self._thread.catch_up(bus, context)
                if await reconciling.cases_of(self._thread, bus, context, record, cloud=False):
                    model = await _model_for(bus, context)
                    if not (model.cloud and record.private):
                        call.notify(f"{model.name} is comparing it with what you said before.")
                        await self._extract_one(context, model, record, bus)

    async def _extract_one(self, context: Context, model: ModelInfo, record: Record, bus: Client | None = None) -> None:
        # The guards that hold are those of the record's workspace.
        bus = bus or self._worker.client(replace(context, workspace=record.workspace or context.workspace))
        try:
            cases = await reconciling.cases_of(self._thread, bus, context, record, cloud=model.cloud)
            verdicts = [await reconciling.verdict_on(self._thread, bus, context, case) for case in cases]
        except HearthError as error:
            if error.code not in _BAD_REPLY:
                raise  # the model's fault and not the record's, so the job keeps its attempts
            failure = (f"{model.name}: {error}", record.seq)
            update = "update jobs set attempts = attempts + 1, error = ? where kind = 'extract' and seq = ?"
            await self._thread.run(lambda store: store.file.rows(update, *failure))
        else:
            await self._thread.run(lambda store: reconciling.apply(store, record, verdicts))
