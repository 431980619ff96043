"""All that one chat knows between its turns."""

import os
import shlex
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from hearth.bus.contract import Question, Request
from hearth.bus.messages.agent import (
    Finished,
    Planned,
    Routed,
    StateChanged,
    ToolFinished,
    ToolStarted,
    TurnEvent,
)
from hearth.bus.messages.inference import Image
from hearth.bus.messages.tools import Receipt, RunTool, StopJobs
from hearth.configs.errors import HearthError, UsageError
from hearth.configs.settings import Settings
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.render import reports
from hearth.services.gateway.render.blocks import Block, Note
from hearth.services.gateway.render.calls import Tail
from hearth.services.gateway.render.stats import CROWDED, Tally
from hearth.services.gateway.session.steering import Steering
from hearth.services.gateway.setup import trust_question
from hearth.services.lib.models.catalog import Entry

if TYPE_CHECKING:
    from hearth.bus.client import Answerer, Client

R = TypeVar("R")


class Option(NamedTuple):
    value: str
    detail: str = ""
    label: str = ""  # shown in place of the value


class Front:
    """How a command reaches its user in mid-run. This one has nobody to ask; a front overrides what it can do."""

    attended = False  # whether a person types the lines, so that typing `!command` is approving it
    has_commands = True  # whether slash commands can be typed
    has_sound = False  # whether it can speak and listen

    async def answer(self, question: Question[Any]) -> Any:
        raise HearthError("There is nobody to ask.")

    async def choose(self, title: str, options: Sequence[Option], current: str = "") -> str | None:
        """The value that the user picked, if they can and did."""
        return None

    async def install(self, entry: Entry) -> None:
        raise HearthError(f"{entry.name} is not installed. Run `hearth pull {entry.name}`.")

    def show(self, shown: Sequence[Block], /) -> None:
        """What cannot wait until a command has ended."""

    def progress(self, text: str) -> None:
        """What a slow command is doing."""

    async def follow_settings(self, invocation: Invocation) -> None:
        """Before each line: take in what has changed in the settings' files."""
        await trust_question.settle(invocation, None)

    async def get_ready(self) -> None:
        """Before each turn: fetch what it needs, and ask what must be asked."""

    def showing(self) -> AbstractContextManager[Callable[[TurnEvent], None]]:
        """Around one turn. It gives what shows each event."""
        return nullcontext(lambda _: None)

    def show_output(self, tail: Tail) -> None:
        """What a `!command` has printed so far."""

    def keys(self) -> list[tuple[str, str]]:
        """For /help. These are the terminal's."""
        return [
            ("Alt-Enter, \\ Enter", "Start a new line"),
            ("Up, Ctrl-R", "Recall or search what you typed before"),
            ("Enter, in mid-turn", "Send a message for the model's next step"),
            ("Esc, Ctrl-C", "Stop an answer"),
        ]


class Ran(NamedTuple):
    command: str
    output: str


@dataclass
class ChatState:
    invocation: Invocation
    front: Front = field(default_factory=Front)
    folder: Path = field(default_factory=Path.cwd)  # where the user is, which paths start from
    session: str | None = None
    new_id: str = field(default_factory=lambda: os.urandom(4).hex())  # what a new conversation will be saved under
    images: tuple[Image, ...] = ()  # for the next message
    ran: Ran | None = None  # the last `!command`, until the next message
    asked: str = ""  # the last message
    plan: list[str] = field(default_factory=list)
    route: Routed | None = None
    states: list[StateChanged] = field(default_factory=list)  # of the last turn
    last: Finished | None = None
    receipts: list[Receipt] = field(default_factory=list)  # of the calls that changed files
    undone_turns: set[str | None] = field(default_factory=set)
    tally: Tally = field(default_factory=Tally)
    custom: dict[str, str] = field(default_factory=dict)  # the user's own commands, with what each does
    personas: list[Option] = field(default_factory=list)
    listening: bool = False  # for spoken messages, between turns
    steering: Steering = field(default_factory=Steering)
    may_have_jobs: bool = False

    def __post_init__(self) -> None:
        self.first_model = self.settings.model

    @property
    def settings(self) -> Settings:
        return self.invocation.settings

    @property
    def name(self) -> str:
        """The conversation's id, which it has before its first turn."""
        return self.session or self.new_id

    @property
    def network(self) -> str:
        return "offline" if self.settings.offline else "local-only" if self.settings.local_only else "online"

    @property
    def subfolder(self) -> str:
        """`folder` from the root of the workspace; empty at the root."""
        inside = self.folder.is_relative_to(self.invocation.workspace)
        return "/".join(self.folder.relative_to(self.invocation.workspace).parts) if inside else ""

    def path_of(self, argument: str) -> Path:
        """A file's name as it is typed, quoted, or dropped on a terminal."""
        if "\0" in argument:
            raise UsageError("A file's name cannot hold a NUL.")
        if not os.path.exists(self.folder / argument) and (argument[0] in "'\"" or "\\" in argument):
            try:
                (argument,) = shlex.split(argument)
            except ValueError:
                raise UsageError(f"{argument} is not one file's name. Check its quotes.") from None
        return self.folder / os.path.expanduser(argument)

    @asynccontextmanager
    async def connected(self) -> AsyncIterator["Client"]:
        """A connection for each call, so that the chat outlives a supervisor."""
        async with self.invocation.connected() as bus:
            bus.on_notice = lambda text: self.front.show([Note(text, "warning")])
            yield bus

    async def call(self, request: Request[R], answerer: "Answerer | None" = None) -> R:
        async with self.connected() as bus:
            return await bus.call(request, answerer=answerer or self.front.answer)

    async def end_jobs(self) -> list[Note]:
        """For when the chat leaves its conversation. If its process ends first, the agent stops them."""
        if not self.may_have_jobs:
            return []
        try:
            stopped = await self.call(StopJobs(self.name))
        except HearthError as error:
            return [Note(f"Background commands may still be running. {error}", "warning")]
        self.may_have_jobs = False
        return reports.stopped(stopped)

    async def tool(self, name: str, **arguments: Any) -> Receipt:
        return await self.call(RunTool(name, arguments))

    def require_session(self) -> str:
        if self.session is None:
            raise HearthError("Nothing has been said yet. Ask something first, or pick a conversation with /resume.")
        return self.session

    def begin(self, session: str | None) -> None:
        """Turn to another conversation, or a new one."""
        self.session, self.plan, self.states, self.last, self.ran = session, [], [], None, None
        self.new_id = os.urandom(4).hex()
        self.tally.context_tokens, self.tally.estimated = 0, False

    def observe(self, event: TurnEvent) -> list[Note]:
        """Take in an event of a turn, and return what the user should hear because of it."""
        match event:
            case Routed():
                self.route = event
            case Planned():
                self.plan = event.steps
            case StateChanged():
                self.states.append(event)
            case ToolStarted(trunk="DO"):
                self.may_have_jobs = True
            case ToolFinished() if event.receipt.changes:
                self.receipts.append(event.receipt)
            case Finished():
                before = self.tally.context_share
                self.new_id = event.session or self.name  # which its jobs go by, even if it could not be saved
                self.session, self.images, self.last = event.session, (), event
                self.tally.add(event)
                if event.tool_calls and not event.stats.context_limit:
                    self.tally.estimate_growth(len(self.asked + event.answer), self.settings.inference.context)
                if self.front.has_commands and before < CROWDED <= self.tally.context_share:
                    advice = "/compact puts a summary in place of the older turns; /clear starts afresh."
                    return [Note(f"The context is {self.tally.context_share:.0%} full. {advice}", "warning")]
        return []
