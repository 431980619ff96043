"""Background work, from a queue in the file: it runs when chat is idle, and goes on after a kill."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from hearth.bus.client import Client
from hearth.bus.contract import Context
from hearth.bus.messages.inference import DescribeModel, ModelInfo
from hearth.bus.pacing import Pacer
from hearth.bus.worker import Worker
from hearth.configs.errors import Code, HearthError
from hearth.services.lib.models import catalog
from hearth.services.memory import extraction
from hearth.services.memory.keeper import Keeper
from hearth.services.memory.language.statements import Statement
from hearth.services.memory.reading import left_for_a_model
from hearth.services.memory.records import Record
from hearth.services.memory.store import Store

log = logging.getLogger(__name__)
ATTEMPTS = 3
_LONGEST_WAIT_SECONDS = 300
_SENTENCES_PER_RECORD = 6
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


def _next_record(store: Store, cloud: bool) -> tuple[Record, int] | None:
    """The newest that waits for a model, and how often it has been tried."""
    for seq, attempts in store.file.rows(
        """select seq, attempts from jobs join records using (seq)
           where jobs.kind = 'extract' and attempts < ? and not (private and ?) order by seq desc limit 1""",
        *(ATTEMPTS, cloud),
    ):
        return store.records.at([seq])[0], attempts
    return None


def _finish(store: Store, record: Record, found: list[Statement]) -> None:
    job = ("kind = 'extract' and seq = ?", record.seq)
    with store.file.transaction():
        if store.file.value(f"select 1 from jobs where {job[0]}", job[1]):  # or it was forgotten meanwhile
            store.facts.settle({store.facts.claim(record, one, inferred=True) for one in found})
            store.file.rows(f"delete from jobs where {job[0]}", job[1])


class Consolidator:
    def __init__(self, worker: Worker, keeper: Keeper) -> None:
        self._worker, self._keeper = worker, keeper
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
                await self._keeper.catch_up(self._worker.client(context), context)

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
            await self._keeper.run(lambda store: store.file.set_mark("context", saved))
        self._with_model, self._budget = context, context.settings.memory.work_seconds

    async def heed_pauses(self) -> None:
        await self._pacer.follow(self._worker.client())

    async def run(self) -> None:
        with contextlib.suppress(HearthError, msgspec.DecodeError):
            saved = await self._keeper.run(lambda store: store.file.mark("context", b""))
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
        count, oldest = await self._keeper.run(
            lambda store: store.file.rows(
                "select count(*), min(queued) from jobs where kind = 'extract' and attempts < ?", ATTEMPTS
            )[0]
        )
        due = count >= memory.extract_every or (count and abs(time.time() - oldest) >= _LONGEST_WAIT_SECONDS)
        allowed = memory.extraction == "any" or (
            memory.extraction == "remote" and catalog.is_remote(chosen.settings.model)
        )
        if due and allowed and self._is_idle():
            began = time.monotonic()
            try:
                await self.extract(bus, chosen, lambda: time.monotonic() - began < self._budget and self._is_idle())
            finally:
                self._budget -= time.monotonic() - began

    async def tidy(self, bus: Client, context: Context, go_on: Callable[[], bool]) -> None:
        """The work that needs no chat model."""
        await self._keeper.read_all()
        while go_on() and await self._keeper.run(summarise_some):
            pass
        await self._keeper.run(lambda store: store.facts.fade(context.settings.memory.fade_days))
        await self._keeper.catch_up(bus, context, lambda _: None)

    async def extract(self, bus: Client, context: Context, go_on: Callable[[], bool]) -> None:
        async with self._extracting:
            self.obstacle = ""
            model = await bus.call(DescribeModel())
            if model.cloud and not context.settings.cloud.background:
                raise HearthError(f"{model.name} is a cloud model, and cloud.background is off.", Code.REFUSED)
            while go_on() and (job := await self._keeper.run(lambda store: _next_record(store, model.cloud))):
                record, attempts = job
                guarded = bus
                if record.workspace not in ("", context.workspace):  # the guards that hold are those of its workspace
                    guarded = self._worker.client(replace(context, workspace=record.workspace))
                await self._extract_one(guarded, model, record, attempts)
        await self._keeper.catch_up(bus, context, lambda _: None)

    async def _extract_one(self, bus: Client, model: ModelInfo, record: Record, attempts: int) -> None:
        try:
            sentences = left_for_a_model(record)[:_SENTENCES_PER_RECORD]
            found = [await extraction.extract(bus, record, sentence, attempts) for sentence in sentences]
        except HearthError as error:
            if error.code not in _BAD_REPLY:
                raise  # the model's fault and not the record's, so the job keeps its attempts
            failure = (f"{model.name}: {error}", record.seq)
            update = "update jobs set attempts = attempts + 1, error = ? where kind = 'extract' and seq = ?"
            await self._keeper.run(lambda store: store.file.rows(update, *failure))
        else:
            await self._keeper.run(lambda store: _finish(store, record, [one for one in found if one]))
