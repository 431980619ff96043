"""A turn of conversation, as a stream of events that every front end renders in its own way."""

from typing import ClassVar, Literal

from msgspec import Struct

from hearth.bus.contract import Request, Stream
from hearth.bus.messages.indexer import IndexProgress
from hearth.bus.messages.inference import Image, Loading, Reading, Text, Thinking, Waiting
from hearth.bus.messages.inference import Notice as Notice
from hearth.bus.messages.tools import Receipt, Trunk
from hearth.bus.messages.tools import ToolOutput as ToolOutput

MAX_INPUT_CHARACTERS = 1_000_000
State = Literal["idle", "understanding", "planning", "executing", "verifying", "waiting", "completed"]
# Why a turn did not come to its end: it was cancelled or its caller left, an error ended it, or the agent died.
Ending = Literal["", "stopped", "failed", "abandoned"]


class Routed(Struct, frozen=True, tag=True):
    """The model that `auto` took for this turn."""

    model: str
    reason: str


class Source(Struct, frozen=True):
    path: str
    start: int
    end: int
    symbol: str | None = None
    text: str = ""  # its deciding lines, each after its number
    link: str = ""  # how the graph led to it, such as "called by `save` at line 12"


class Sources(Struct, frozen=True, tag=True):
    """The passages that the answer will be drawn from. They come before the model reads its prompt."""

    sources: list[Source]


class StateChanged(Struct, frozen=True, tag=True):
    state: State
    previous: State
    dwell_s: float  # spent in the previous one


class Planned(Struct, frozen=True, tag=True):
    """The steps about to be taken, a line each."""

    steps: list[str]


class ToolStarted(Struct, frozen=True, tag=True):
    tool: str
    trunk: Trunk | None
    summary: str  # one line, such as the path or the command


class ToolFinished(Struct, frozen=True, tag=True):
    summary: str
    receipt: Receipt


class RoleStarted(Struct, frozen=True, tag=True):
    """Work was handed to a role. The events up to its RoleFinished are that role's."""

    role: str
    task: str  # in one line
    model: str
    depth: int  # 1 if the agent itself handed it over


class RoleFinished(Struct, frozen=True, tag=True):
    role: str
    ok: bool
    report: str
    depth: int


class Evaluation(Struct, frozen=True, tag=True):
    score: float  # from 0 to 1: the weighted sum of `scores`
    scores: dict[str, float]  # code, security, task and style
    critique: list[str]


class TurnStats(Struct, frozen=True):
    prompt_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    first_token_s: float = 0.0
    sources_s: float = 0.0
    total_s: float = 0.0
    read_tokens_per_s: float = 0.0
    write_tokens_per_s: float = 0.0
    cost: float | None = None  # in US dollars, for a model with a price
    day_cost: float | None = None
    tool_s: float = 0.0
    context_tokens: int = 0  # what the conversation now takes of the context
    context_limit: int = 0


class ToolCall(Struct, frozen=True):
    tool: str
    ok: bool


class Part(Struct, frozen=True):
    """How one part of a request ended: done and checked, done but unchecked, or not done."""

    text: str
    outcome: Literal["checked", "unchecked", "not done"]
    reason: str = ""


class Finished(Struct, frozen=True, tag=True):
    """The last event. `answer` is all the Text events joined."""

    answer: str
    model: str
    sources: list[Source]
    tool_calls: list[ToolCall]
    stats: TurnStats
    session: str | None  # None if the conversation could not be saved
    thinking: str = ""
    ok: bool = True  # false if a part was not done
    states: dict[State, float] = {}  # the seconds spent in each
    roles: list[RoleFinished] = []  # in the order in which they finished
    parts: list[Part] = []  # none for an answer
    cut: bool = False  # the answer ends where it ran out of room


ModelNews = Routed | Loading | Reading | Waiting | Thinking | Text
WorkNews = StateChanged | Planned | ToolStarted | ToolOutput | ToolFinished | RoleStarted | RoleFinished | Evaluation
TurnEvent = Notice | IndexProgress | Sources | ModelNews | WorkNews | Finished


class Turn(Stream[TurnEvent], frozen=True):
    service: ClassVar[str] = "agent"
    text: str
    attachment: str = ""
    session: str | None = None  # None starts a conversation
    images: tuple[Image, ...] = ()
    plan: bool = False  # have the plan approved before anything runs
    folder: str = ""  # where the user is, within the workspace; new files go there
    create: bool = False  # if no conversation has the id in `session`, start one with it
    mentioned: str = ""  # the files and symbols that the text names with @; unlike an attachment, not its subject
    role: str = ""  # hand the whole request to this role
    record: str = ""  # the id that memory is to give the text, for a front that will add receipts to it


class Steer(Request[bool], frozen=True):
    """A message typed while a conversation's turn runs.

    The reply is true once the turn has taken it for the model's next step. It is false if no turn is running there, or
    the turn ends without another step, as a guided one does; then send the message as the next turn.
    """

    service: ClassVar[str] = "agent"
    session: str
    text: str
    mentioned: str = ""  # as for a turn


class WarmUp(Request[None], frozen=True):
    """Have a local model loaded, and the fixed prefix read, before the first turn."""

    service: ClassVar[str] = "agent"
    idempotent: ClassVar[bool] = True


class SessionInfo(Struct, frozen=True):
    id: str
    workspace: str
    updated: str
    turns: int
    title: str


class ListSessions(Request[list[SessionInfo]], frozen=True):
    """The workspace's saved conversations, newest first."""

    service: ClassVar[str] = "agent"
    idempotent: ClassVar[bool] = True


class SavedTurn(Struct, frozen=True):
    question: str
    answer: str
    steps: list[str]  # the tool calls, a line each
    complete: bool  # false if the turn was cut short
    ending: Ending = ""  # how, if it was
    steered: list[str] = []  # the messages that it took while it ran
    sources: list[Source] = []  # their places, without their text
    diffs: dict[int, str] = {}  # by the step's place in `steps`
    undone: bool = False


class Transcript(Struct, frozen=True):
    session: str
    turns: list[SavedTurn]
    compacted: int  # the model sees only a summary of this many of the oldest turns
    summary: str


class ShowSession(Request[Transcript], frozen=True):
    service: ClassVar[str] = "agent"
    idempotent: ClassVar[bool] = True
    session: str


class Compact(Request[Transcript], frozen=True):
    """Put a summary in the place of all but the newest turns."""

    service: ClassVar[str] = "agent"
    session: str


class Evaluate(Request[Evaluation], frozen=True):
    """Score a conversation's last reply."""

    service: ClassVar[str] = "agent"
    idempotent: ClassVar[bool] = True
    session: str
