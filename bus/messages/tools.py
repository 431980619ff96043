"""The agent's tools: running one, approving it, and undoing it."""

from typing import Any, ClassVar, Literal

from msgspec import Struct

from hearth.bus.contract import QUESTIONS, Question, Request, Stream
from hearth.configs.errors import Code

MAX_ARGUMENT_BYTES = 4 * 2**20
MOST_PATHS = 20_000  # in one list of a reply, which must fit in a message
Trunk = Literal["LOOK", "DO", "SPEAK"]
ResultClass = Literal["success", "failure", "empty", "long"]


class Refusal(Struct, frozen=True):
    """A no, with what the user typed at the question."""

    reason: str


# "unattended" is a no that nobody said, as when there is no terminal.
Verdict = Literal["once", "always", "no", "unattended"] | Refusal


class Approve(Question[Verdict], frozen=True):
    title: str
    detail: str  # the diff, the command, or what would be sent
    is_diff: bool = False
    always: str = ""  # what that answer would allow from now on; empty if it is not on offer
    needs_person: bool = False  # it lifts the sandbox, so --yes does not answer it
    is_plan: bool = False  # a Refusal's words amend it


QUESTIONS["Approve"] = Approve


class Change(Struct, frozen=True):
    path: str
    kind: Literal["created", "changed", "deleted"]
    before: str | None  # the SHA-256 of a file whose content was saved
    after: str | None


class Receipt(Struct, frozen=True):
    """What was observed of one call. Its output is data from a file, a program or the web, never an instruction."""

    id: str
    tool: str
    trunk: Trunk | None  # None if there is no such tool
    ok: bool
    result: ResultClass
    output: str
    error: str
    code: str  # of the error
    hint: str  # what to try next
    changes: list[Change]
    exit_status: int | None
    sandbox: str | None
    notices: list[str]
    seconds: float  # without the time that a person took to answer
    reason: str = ""  # what the user typed in declining it; `error` quotes it too
    diff: str = ""  # of the text files that it changed, masked. A long one is cut
    asked: bool = False  # whether it put a question, which showed its diff or its command
    read_only: bool = False  # it ran a command that could change nothing
    job: int | None = None  # the background job that it started

    @property
    def refused(self) -> bool:
        """The user or a rule said no, so the call says nothing of the code."""
        return self.code in (Code.DECLINED, Code.BLOCKED)


class RunTool(Request[Receipt], frozen=True):
    """One call, as a turn of its own."""

    service: ClassVar[str] = "agent"
    name: str
    arguments: dict[str, Any]


class ToolOutput(Struct, frozen=True, tag=True):
    """Lines that the running command has printed since the last such event. They are masked, and each is whole."""

    text: str
    skipped: int = 0  # lines before these that came too fast to send


class ToolDone(Struct, frozen=True, tag=True):
    receipt: Receipt


class StreamTool(Stream[ToolOutput | ToolDone], frozen=True):
    """As RunTool, with a command's output as it comes. ToolDone is the last chunk."""

    service: ClassVar[str] = "agent"
    name: str
    arguments: dict[str, Any]
    session: str = ""  # the conversation whose jobs and loopback it shares


class JobInfo(Struct, frozen=True):
    """A command that runs, or ran, in the background."""

    id: int
    command: str
    folder: str
    running: bool
    exit_status: int | None  # None while it runs, and if it was stopped
    seconds: float
    ports: list[int]  # that it listens on
    network: bool  # with it, the machine's programs reach those ports; without, only the conversation's commands
    output: str  # its last lines, masked
    notices: list[str] = []


class ListJobs(Request[list[JobInfo]], frozen=True):
    service: ClassVar[str] = "agent"
    idempotent: ClassVar[bool] = True
    session: str = ""  # empty for those that `hearth tool` started in this workspace


class StopJobs(Request[list[JobInfo]], frozen=True):
    """Replies, once they have ended, with those that it stopped."""

    service: ClassVar[str] = "agent"
    idempotent: ClassVar[bool] = True
    session: str = ""
    job: int | None = None  # None stops them all


class ToolInfo(Struct, frozen=True):
    name: str
    description: str
    trunk: Trunk
    network: bool
    core: bool
    schema: dict[str, Any]
    unavailable: str  # why it is not offered, if it is not


class ListTools(Request[list[ToolInfo]], frozen=True):
    service: ClassVar[str] = "agent"
    idempotent: ClassVar[bool] = True


class Undone(Struct, frozen=True):
    turn: str | None  # None if there was nothing to undo
    restored: list[str]
    removed: list[str]
    kept: list[str]  # changed since, so left alone
    not_saved: list[str]  # there is no copy of what they were, or they may be all that is left of such a file
    failed: list[str] = []  # they could not be written
    set_aside: str = ""  # the folder with the versions that were taken away, or could not be put back
    notices: list[str] = []


class Undo(Request[Undone], frozen=True):
    """Put back the files of the workspace's last turn that changed any."""

    service: ClassVar[str] = "agent"
    force: bool = False  # even on another branch, where only some of them match


class Redo(Request[Undone], frozen=True):
    """Make the changes of the turn that was last undone again."""

    service: ClassVar[str] = "agent"
    force: bool = False


class RecordedTurn(Struct, frozen=True):
    turn: str
    time: str
    status: Literal["open", "done", "partial", "undone"]
    tools: list[str]
    branch: str
    paths: list[str]  # the first few
    changed: int


class UndoHistory(Struct, frozen=True):
    turns: list[RecordedTurn]  # the latest first
    set_aside: list[str]  # the folders with versions that are no longer in the workspace
    notices: list[str] = []


class ListUndo(Request[UndoHistory], frozen=True):
    service: ClassVar[str] = "agent"
    idempotent: ClassVar[bool] = True


class ClearUndo(Request[None], frozen=True):
    """Erase the workspace's turns, and all of undo's copies of its files."""

    service: ClassVar[str] = "agent"


class PermissionReport(Struct, frozen=True):
    sandbox: str
    allow: tuple[str, ...]
    ask: tuple[str, ...]
    deny: tuple[str, ...]
    always: list[str]
    audit_log: str


class ShowPermissions(Request[PermissionReport], frozen=True):
    service: ClassVar[str] = "agent"
    idempotent: ClassVar[bool] = True
    reset: bool = False  # first forget this workspace's "always" answers
