"""Reviewing a diff, and writing a commit message for one."""

from typing import ClassVar, Literal

from msgspec import Struct

from hearth.bus.contract import Request, Stream
from hearth.bus.messages.inference import Notice

MAX_DIFF_CHARACTERS = 1_000_000
# What made a finding. An `edit` or a `revert` is a doubt and `model` an opinion; the others are observed faults.
Check = Literal["syntax", "name", "secret", "caller", "test", "edit", "revert", "model"]


class Reviewing(Struct, frozen=True, tag=True):
    piece: int
    pieces: int
    path: str


class Testing(Struct, frozen=True, tag=True):
    command: str


class Remark(Struct, frozen=True, tag=True):
    """A finding, on a line that the diff changes or breaks."""

    path: str
    line: int
    text: str
    callers: list[str]  # of the symbols that this piece changes, each as `path:line`
    check: Check = "model"


class Unread(Struct, frozen=True):
    path: str
    reason: str


class Reviewed(Struct, frozen=True, tag=True):
    """The last event."""

    model: str  # empty if only code has checked
    files: int  # that were read
    pieces: int  # that the model read
    unread: list[Unread] = []
    tests: str = ""  # a sentence on how they went, or why none ran


ReviewEvent = Notice | Reviewing | Testing | Remark | Reviewed


class Review(Stream[ReviewEvent], frozen=True):
    service: ClassVar[str] = "agent"
    ref: str = "HEAD"
    diff: str | None = None  # in place of asking git
    staged: bool = False
    tests: bool = True
    model: bool = True


class CommitMessage(Struct, frozen=True):
    message: str
    files: list[str]
    by: Literal["model", "code", "git"]  # code writes it if the model's does not pass; git has one during a merge
    rejected: str = ""  # what the model wrote, if that was not taken as it was
    reason: str = ""
    prompt_tokens: int = 0  # without those that were cached
    output_tokens: int = 0


class WriteCommitMessage(Request[CommitMessage], frozen=True):
    """For what is staged. It changes nothing."""

    service: ClassVar[str] = "agent"
