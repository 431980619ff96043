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
from hearth.bus.messages.tools import MAX_ARGUMENT_BYTES, Receipt
from hearth.configs.errors import Code, HearthError, UsageError, explain
from hearth.configs.paths import Home
from hearth.services.agent.context.tool import Tool
from hearth.services.agent.safety.audit import digest
from hearth.services.agent.safety.paths import blocked
from hearth.services.agent.safety.permissions.approvals import Wish
from hearth.services.agent.safety.undo.cleanup import take_notices, tidy
from hearth.services.agent.tools import catalog
from hearth.services.agent.tools.placeholders import put_back
from hearth.services.agent.tools.receipts import receipt_of
from hearth.services.agent.tools.subjects import summary_of
from hearth.services.agent.tools.tool_context import MOST_SECONDS, EditRule, StandIn, ToolContext, ToolSession

T = TypeVar("T")
log = logging.getLogger(__name__)
_CANCEL_SECONDS = 0.3


class Toolbox:
    """Use it in a `with`. All that its calls change is one turn for `hearth undo`."""

    def __init__(
        self, call: Call, home: Home, extra: Sequence[Tool] = (), stand_in: StandIn | None = None, *, reader: str = ""
    ) -> None:
        """Turns with the same `reader`, such as those of one conversation, share what they have read."""
        self._call = call
        self.session = ToolSession(call, home, secrets.token_hex(6), extra, stand_in, reader)
        self._thread = ThreadPoolExecutor(1, "tools")
        self._numbers = itertools.count(1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.submit(tidy, self.session.home, self.session.store, self._call.context.settings.tools)
        self._thread.submit(self.session.store.close)
        self._thread.shutdown(wait=False)

    def specs(self) -> tuple[ToolSpec, ...]:
        """The core, then what tool_search has loaded. It only grows at its end, so a cached prompt stays good."""
        available = {tool.name: tool for tool in catalog.available(self._call.context, self.session.tools)}
        names = [*(name for name, tool in available.items() if tool.core), *self.session.loaded]
        return tuple(available[name].spec for name in dict.fromkeys(names) if name in available)

    def narrowed(self, names: Collection[str], edit_rule: EditRule | None = None) -> Self:
        """A part of this toolbox, in the same turn. It never has a tool or a right that this one lacks."""
        part, whole = copy.copy(self), self.session
        part.session = copy.copy(whole)
        part.session.tools = {name: tool for name, tool in whole.tools.items() if name in names}
        part.session.withheld = whole.withheld | (whole.tools.keys() - part.session.tools.keys())
        part.session.edit_rules = [*whole.edit_rules, *([edit_rule] if edit_rule else [])]
        part.session.loaded = list(whole.loaded)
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

        `seconds` bounds a command that gives no timeout of its own. `characters` replaces tools.output_characters.
        """
        ctx = self._context_for(name[:100])
        ctx.bound(seconds, characters)
        return await self._in_thread(ctx, lambda: self._perform(ctx, arguments, refusal))

    async def within(self, name: str, work: Callable[[ToolContext], T]) -> T:
        """Hearth's own use of the tools' code, under the rules for `name`. It gives a value, not a receipt."""
        ctx = self._context_for(name)
        return await self._in_thread(ctx, lambda: work(ctx))

    def _context_for(self, name: str) -> ToolContext:
        return ToolContext(self.session, f"{self.session.turn_id}.{next(self._numbers)}", name)

    async def _in_thread(self, ctx: ToolContext, work: Callable[[], T]) -> T:
        # Not Call.in_thread: giving up on one tool must not mark the whole turn as cancelled.
        result = asyncio.wrap_future(self._thread.submit(work))
        async with self._call.queued():
            try:
                return await asyncio.shield(result)
            except asyncio.CancelledError:
                ctx.abandoned.set()
                result.add_done_callback(asyncio.Future.exception)  # which nobody else will now read
                # The supervisor kills a service that is slow to stop, and every terminal's work with it. The journal
                # may take long, and is safe to leave: it has the workspace's lock until it has finished.
                while not (await asyncio.wait([result], timeout=_CANCEL_SECONDS))[0] and not ctx.journal.is_working:
                    continue
                raise

    def _perform(self, ctx: ToolContext, arguments: Mapping[str, Any], refusal: HearthError | None) -> Receipt:
        began = time.monotonic()
        tool, error, encoded = None, None, b""
        try:
            if ctx.tool in self.session.withheld:
                raise blocked(f"{ctx.tool} is not among the tools for this work.")
            tool = catalog.tool_named(ctx.tool, self.session.tools)
            if obstacle := catalog.obstacle(tool, ctx.context):
                raise obstacle
            if len(encoded := msgspec.json.encode(arguments)) > MAX_ARGUMENT_BYTES:
                raise UsageError(f"A call's arguments may be {MAX_ARGUMENT_BYTES >> 20} MB at most. Send less.")
            if refusal:
                raise refusal
            checked = put_back(ctx, tool, tool.checked(arguments))
            if not tool.asks_for_itself:
                ctx.permit(Wish(f"Run {tool.name}?", encoded.decode(), free=True))
                ctx.approved = True
            ctx.output = tool.function(ctx, **checked)
        except HearthError as caught:
            error = caught
        except (UnicodeEncodeError, RecursionError):
            error = UsageError("The arguments are nested too deeply or are not valid Unicode. Correct them.")
        except OSError as caught:
            place = f" {caught.filename}" if caught.filename else ""
            plain = HearthError(f"{ctx.tool} could not use{place or ' a file'}: {caught.strerror}. Check the path.")
            error = known if (known := explain(caught)) and known.code != plain.code else plain
        except Exception as bug:  # what it changed before it broke must still reach the receipt
            log.exception("%s failed", ctx.tool)
            error = HearthError(f"{ctx.tool} hit a bug ({type(bug).__name__}). See `hearth logs agent`.", Code.INTERNAL)
        if ctx.changes and not self.session.is_copy:
            ctx.notices += take_notices(self.session.home)
        receipt = receipt_of(ctx, tool, ctx.output, error, time.monotonic() - began - ctx.waited)
        try:
            self.session.audit.record(
                "receipt",
                call=ctx.id,
                tool=tool.name if tool else None,
                subject=summary_of(arguments) if encoded else "",
                arguments=digest(encoded),
                output=digest(receipt.output.encode()),
                **{key: getattr(receipt, key) for key in ("result", "code", "exit_status", "sandbox", "changes")},
            )
        except OSError as caught:
            receipt.notices.append(f"The audit log could not be written: {caught.strerror}.")
        return receipt
