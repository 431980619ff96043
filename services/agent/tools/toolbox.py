"""The tools of one turn: what to offer, and the one way to run a call."""

import asyncio
import copy
import itertools
import logging
import secrets
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self, TypeVar

import msgspec

from hearth.bus.call import Call
from hearth.bus.messages.inference import ToolSpec
from hearth.bus.messages.tools import MAX_ARGUMENT_BYTES, Receipt, Undone
from hearth.configs.errors import Code, HearthError, UsageError, explain
from hearth.configs.paths import Home
from hearth.services.agent.safety.approvals import Wish
from hearth.services.agent.safety.audit import digest
from hearth.services.agent.safety.paths import blocked
from hearth.services.agent.safety.tidying import tidy
from hearth.services.agent.safety.undo import undo_last_turn
from hearth.services.agent.tools import catalog
from hearth.services.agent.tools.job import MOST_SECONDS, Bench, EditRule, Job, StandIn
from hearth.services.agent.tools.receipts import receipt_of
from hearth.services.agent.tools.tool import Tool

T = TypeVar("T")
log = logging.getLogger(__name__)


class Toolbox:
    """Use it in a `with`. All that its calls change is one turn for `hearth undo`."""

    def __init__(self, call: Call, home: Home, extra: Sequence[Tool] = (), stand_in: StandIn | None = None) -> None:
        self._call = call
        self.bench = Bench(call, home, secrets.token_hex(6), extra, stand_in)
        self._thread = ThreadPoolExecutor(1, "tools")
        self._numbers = itertools.count(1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.submit(tidy, self.bench.home, self.bench.ledger, self._call.context.settings.tools)
        self._thread.submit(self.bench.ledger.close)
        self._thread.shutdown(wait=False)

    def specs(self) -> tuple[ToolSpec, ...]:
        """The core, then what tool_search has loaded. It only grows at its end, so a cached prompt stays good."""
        available = {tool.name: tool for tool in catalog.available(self._call.context, self.bench.tools)}
        names = [*(name for name, tool in available.items() if tool.core), *self.bench.loaded]
        return tuple(available[name].spec for name in dict.fromkeys(names) if name in available)

    def narrowed(self, names: Collection[str], edit_rule: EditRule | None = None) -> Self:
        """A part of this toolbox, in the same turn. It never has a tool or a right that this one lacks."""
        part, whole = copy.copy(self), self.bench
        part.bench = copy.copy(whole)
        part.bench.tools = {name: tool for name, tool in whole.tools.items() if name in names}
        part.bench.withheld = whole.withheld | (whole.tools.keys() - part.bench.tools.keys())
        part.bench.edit_rules = [*whole.edit_rules, *([edit_rule] if edit_rule else [])]
        part.bench.loaded = list(whole.loaded)
        return part

    async def run(
        self,
        name: str,
        arguments: Mapping[str, Any],
        refusal: HearthError | None = None,
        *,
        seconds: float = MOST_SECONDS,
        characters: int | None = None,
    ) -> Receipt:
        """A call that is wrong, refused or failed gives a receipt like any other.

        `seconds` and `characters` bound its time and its output further than the settings do.
        """
        job = self._job(name[:100])
        job.bound(seconds, characters)
        return await self._in_thread(job, lambda: self._perform(job, arguments, refusal))

    async def within(self, name: str, work: Callable[[Job], T]) -> T:
        """Hearth's own use of the tools' code, under the rules for `name`. It gives a value, not a receipt."""
        job = self._job(name)
        return await self._in_thread(job, lambda: work(job))

    async def undo(self) -> Undone:
        def work(job: Job) -> Undone:
            undone = undo_last_turn(job.ledger, job.journal, job.paths, job.check)
            if undone.turn:
                self.bench.audit.record("undo", undone=undone)
            return undone

        return await self.within("undo", work)

    def _job(self, name: str) -> Job:
        return Job(self.bench, f"{self.bench.turn}.{next(self._numbers)}", name)

    async def _in_thread(self, job: Job, work: Callable[[], T]) -> T:
        # Not Call.in_thread: giving up on one tool must not mark the whole turn as cancelled.
        result = asyncio.wrap_future(self._thread.submit(work))
        async with self._call.queued():
            try:
                return await asyncio.shield(result)
            except asyncio.CancelledError:
                job.abandoned.set()
                await asyncio.gather(result, return_exceptions=True)
                raise

    def _perform(self, job: Job, arguments: Mapping[str, Any], refusal: HearthError | None) -> Receipt:
        began = time.monotonic()
        tool, error, encoded = None, None, b""
        try:
            if job.tool in self.bench.withheld:
                raise blocked(f"{job.tool} is not among the tools for this work.")
            tool = catalog.tool_named(job.tool, self.bench.tools)
            if obstacle := catalog.obstacle(tool, job.context):
                raise obstacle
            if len(encoded := msgspec.json.encode(arguments)) > MAX_ARGUMENT_BYTES:
                raise UsageError(f"A call's arguments may be {MAX_ARGUMENT_BYTES >> 20} MB at most. Send less.")
            if refusal:
                raise refusal
            checked = tool.checked(arguments)
            if not tool.asks_for_itself:
                job.permit(Wish(f"Run {tool.name}?", encoded.decode(), free=True))
                job.approved = True
            job.output = tool.function(job, **checked)
        except HearthError as caught:
            error = caught
        except (UnicodeEncodeError, RecursionError):
            error = UsageError("The arguments are nested too deeply or are not valid Unicode. Correct them.")
        except OSError as caught:
            place = f" {caught.filename}" if caught.filename else ""
            plain = HearthError(f"{job.tool} could not use{place or ' a file'}: {caught.strerror}. Check the path.")
            error = known if (known := explain(caught)) and known.code != plain.code else plain
        except Exception as bug:  # what it changed before it broke must still reach the receipt
            log.exception("%s failed", job.tool)
            error = HearthError(f"{job.tool} hit a bug ({type(bug).__name__}). See `hearth logs agent`.", Code.INTERNAL)
        receipt = receipt_of(job, tool, job.output, error, time.monotonic() - began - job.waited)
        try:
            self.bench.audit.record(
                "receipt",
                call=job.id,
                tool=tool.name if tool else None,
                arguments=digest(encoded),
                output=digest(receipt.output.encode()),
                **{key: getattr(receipt, key) for key in ("result", "code", "exit_status", "sandbox", "changes")},
            )
        except OSError as caught:
            receipt.notices.append(f"The audit log could not be written: {caught.strerror}.")
        return receipt
