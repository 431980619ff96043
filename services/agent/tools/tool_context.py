"""What a tool can do while it serves one call. Tools are plain blocking code, and run in the toolbox's thread."""

import asyncio
import concurrent.futures
import functools
import os
import threading
import time
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from msgspec.structs import replace

from hearth.bus.call import Call
from hearth.bus.contract import Request, Stream
from hearth.bus.messages.inference import Generate, ModelEvent
from hearth.bus.messages.tools import Approve, Change, ToolOutput, Verdict
from hearth.configs.errors import Code, HearthError, UsageError, nearest
from hearth.configs.paths import Home
from hearth.services.agent.context.tool import Tool
from hearth.services.agent.safety.audit import Audit
from hearth.services.agent.safety.paths import Paths, blocked
from hearth.services.agent.safety.permissions.approvals import Approvals, Wish
from hearth.services.agent.safety.rules import Rules, Subject
from hearth.services.agent.safety.sandbox.registry import Owner, registry
from hearth.services.agent.safety.undo.journal import Journal, printable
from hearth.services.agent.safety.undo.progress import Progress
from hearth.services.agent.safety.undo.snapshot import Scope
from hearth.services.agent.safety.undo.store import BY_HAND, WorkspaceStore, store_file
from hearth.services.agent.tools.catalog import all_tools
from hearth.services.agent.tools.tool_names import known_elsewhere

T = TypeVar("T")
MOST_SECONDS = 3600.0
EditRule = Callable[[str], str]  # from a file's name to why it may not be changed, if it may not


class StandIn(NamedTuple):
    """A copy of the workspace that tools work on in its place. The index is still that of the original."""

    root: Path
    records: Path  # takes its undo records, which go when the copy does
    variables: Mapping[str, str]  # for its commands, over the usual ones


@functools.lru_cache(64)
def _told_in(_conversation: str) -> set[str]:
    return set()


class ToolSession:
    """What the calls of one turn share."""

    def __init__(
        self, call: Call, home: Home, turn: str, extra: Sequence[Tool], stand_in: StandIn | None, reader: str
    ) -> None:
        self.call, self.home, self.turn_id = call, home, turn
        self.loop = asyncio.get_running_loop()
        self.tools = all_tools() | {tool.name: tool for tool in extra if tool.name not in all_tools()}
        try:
            self.rules = Rules(call.context.settings.permissions, self.tools)
        except UsageError:
            self.rules = Rules(call.context.settings.permissions, {*self.tools, *known_elsewhere(call.context, home)})
        place = replace(call.context, workspace=str(stand_in.root)) if stand_in else call.context
        self.paths = Paths(place, home, self.rules)
        records = replace(home, data=str(stand_in.records)) if stand_in else home
        self.store = WorkspaceStore(store_file(records, self.paths.workspace), reader or turn)
        self.told = _told_in(reader) if reader not in (BY_HAND, "") else set()  # the paths that undo has no copy of
        self.is_copy = stand_in is not None
        self.variables = stand_in.variables if stand_in else {}
        self.conversation = reader or turn  # whose background jobs and loopback its commands share
        self.on_output: Callable[[ToolOutput], None] | None = None  # called in the event loop's thread
        self.withheld = frozenset[str]()  # tools that exist, and are not for this work
        self.request = ""  # the user's words, in a turn of a conversation
        self.read_only = False  # whether the shell may write nothing
        self.edit_rules: list[EditRule] = []
        self.audit = Audit(home, call.context.workspace, turn)
        self.loaded: list[str] = []  # the tools that are offered besides the core, in the order asked for
        self.load_job_tools()

    @property
    def owner(self) -> Owner:
        return Owner(self.paths.workspace, self.conversation)

    @property
    def front(self) -> int | None:
        """The process that its jobs end with. Those of `hearth tool` must be there for the next call."""
        return None if self.conversation == BY_HAND else self.call.context.pid

    def load_job_tools(self) -> None:
        if registry.of(self.owner):
            self.loaded += [name for name in ("job_output", "job_stop") if name not in self.loaded]


class ToolContext:
    def __init__(self, session: ToolSession, call_id: str, tool: str) -> None:
        self.session, self.id, self.tool = session, call_id, tool
        self.context, self.paths, self.store = session.call.context, session.paths, session.store
        self.settings = self.context.settings
        self.journal = Journal(
            self.store, self.paths, self.settings.tools, Progress(self.check, self.tell), session.told
        )
        self.journal.has_jobs = lambda: bool(registry.running(session.paths.workspace))
        self.abandoned = threading.Event()
        # What is observed goes here as it happens, so that a call which then fails still has a true receipt.
        self.changes: list[Change] = []
        self.notices: list[str] = []
        self.output = ""  # of a call that fails
        self.more = ""  # how to get the rest, if the tool gave only a part
        self.exit_status: int | None = None
        self.sandbox: str | None = None
        self.waited = 0.0
        self.diff = ""
        self.verdict: Verdict | None = None  # the answer to its last question
        self.read_only = False
        self.job: int | None = None
        self.approved = False  # whether the rules about the tool as a whole have had their say

    def bound(self, seconds: float, characters: int | None) -> None:
        tools = self.settings.tools
        tools = replace(
            tools,
            timeout_seconds=min(tools.timeout_seconds, max(round(seconds, 1), 0.1)),
            output_characters=characters or tools.output_characters,
        )
        self.settings = replace(self.settings, tools=tools)

    def for_tool(self, tool: str) -> "ToolContext":
        """For a part of this call's work that falls under another tool's rules."""
        other = ToolContext(self.session, self.id, tool)
        other.abandoned, other.settings = self.abandoned, self.settings
        return other

    def check(self) -> None:
        if self.abandoned.is_set() or self.session.call.cancelled.is_set():
            raise HearthError("Cancelled.", Code.CANCELLED)

    def tell(self, text: str) -> None:
        """Say something to the user now, where the receipt would be too late."""
        if not self.session.is_copy:
            self.session.loop.call_soon_threadsafe(self.session.call.notify, text)

    def wait(self, work: Coroutine[Any, Any, T]) -> T:
        future = asyncio.run_coroutine_threadsafe(work, self.session.loop)
        try:
            while not concurrent.futures.wait([future], 0.05).done:
                self.check()
            return future.result()
        finally:
            future.cancel()

    def request(self, request: Request[T]) -> T:
        return self.wait(self.session.call.bus.call(request))

    def stream(self, request: Stream[T]) -> list[T]:
        async def gather() -> list[T]:
            return [chunk async for chunk in self.session.call.bus.stream(request)]

        return self.wait(gather())

    def generate(self, model: str, request: Generate) -> list[ModelEvent]:
        """Ask a model that need not be the turn's own."""
        call = self.session.call
        call.use_context(replace(self.context, settings=replace(self.settings, model=model)))
        try:
            return self.stream(request)
        finally:
            call.use_context(self.context)

    def permit(self, wish: Wish, **for_audit: object) -> None:
        """Returns only if the call may go ahead."""
        rules = self.session.rules
        changed = [subject.text for subject in wish.subjects if subject.kind == "path" and not wish.free]
        if self.tool in self.session.tools and self.session.tools[self.tool].trunk == "DO":
            for reason in filter(None, (rule(name) for rule in self.session.edit_rules for name in changed)):
                raise blocked(reason)
        settled = self.approved and rules.judge(self.tool, wish.subjects) == rules.judge(self.tool, [])
        if wish.free and settled and not wish.warning:
            return
        ground = Approvals(rules, self.store, self._ask).require(self.tool, wish)
        if ground != "free" or for_audit:
            names = [printable(subject.text) for subject in wish.subjects if subject.kind != "command"]
            self.session.audit.record("approved", call=self.id, tool=self.tool, by=ground, about=names, **for_audit)

    def _ask(self, question: Approve) -> Verdict:
        began = time.monotonic()
        try:
            verdict = self.wait(self.session.call.ask(question))
        except HearthError as error:
            if error.code != Code.UNANSWERED:
                raise
            verdict = "unattended"
        finally:
            self.waited += time.monotonic() - began
        self.verdict = verdict
        return verdict

    def readable(self, written: str) -> Path:
        """The real place of something that exists and may be read."""
        path = self.paths.for_reading(written)
        name = self.paths.name(path)
        free = self.paths.inside(path) and not self.paths.too_broad
        self.permit(Wish("Read outside a project?", name, [Subject("path", name)], f"{self.tool} {name}", free=free))
        if not os.path.exists(path):
            raise self.not_found(path)
        return path

    def not_found(self, path: Path) -> HearthError:
        meant = nearest(path.name, os.listdir(path.parent), 0.7) if os.path.isdir(path.parent) else None
        advice = f"Did you mean {self.paths.name(path.with_name(meant))}?" if meant else "Look for it with find_files."
        return HearthError(f"{self.paths.name(path)} does not exist. {advice}")

    def catch_up_with_jobs(self) -> None:
        self.journal.catch_up(self.notices)

    @contextmanager
    def recording(self, paths: Sequence[Path] | None = None, left_out: Sequence[str] = ()) -> Iterator[None]:
        """Note for undo, and for the receipt, what the block does to these paths, or to any that is not left out."""
        names = None if paths is None else [self.paths.name(path) for path in paths]
        with self.journal.recording(
            self.session.turn_id, self.tool, Scope(names, left_out), self.changes, self.notices
        ):
            yield
