"""`hearth watch`: a run of the tests after a save, and a repair that is tried in a copy.

The events are also the lines of `hearth watch --json`, each with its tag under "event".
"""

from typing import ClassVar

from msgspec import Struct

from hearth.bus.contract import Request, Stream


class _Event(Struct, frozen=True, tag_field="event"):
    pass


class Warned(_Event, frozen=True, tag="notice"):
    text: str


class Testing(_Event, frozen=True, tag="testing"):
    command: str
    saved: list[str]  # since the tests last passed
    tests: list[str]  # the files that the command was narrowed to; none if it runs whole


class Tested(_Event, frozen=True, tag="tested"):
    ok: bool  # only ever of the whole command
    exit_status: int | None  # None if Hearth stopped it
    seconds: float
    output: str  # its end, less secrets


class Repairing(_Event, frozen=True, tag="repairing"):
    model: str  # empty if there is none


class Searching(_Event, frozen=True, tag="searching"):
    text: str


class NotRepaired(_Event, frozen=True, tag="not_repaired"):
    reason: str


class NewText(Struct, frozen=True):
    path: str
    before: str | None  # the SHA-256 of the file that was copied; None for a new one
    text: str


class Repaired(_Event, frozen=True, tag="repaired"):
    """`command` passed in the copy with this change, and the workspace is as it was."""

    command: str
    paths: list[str]
    diff: str  # less secrets
    files: list[NewText] = []  # whole, and so not printed
    green: list[str] = []  # the tests that it mends, where the runner names them
    account: str = ""  # how it was found, and which other patches pass


RetestEvent = Warned | Testing | Tested | Repairing | Searching | NotRepaired | Repaired


class Retest(Stream[RetestEvent], frozen=True):
    service: ClassVar[str] = "agent"
    command: str
    folder: str  # where it runs, within the workspace
    saved: list[str]  # with none, the whole command runs
    repair: bool
    has_model: bool = True


class ApplyRepair(Request[None], frozen=True):
    """The user said yes. It is one turn for undo, and fails if a file is no longer the one that was copied."""

    service: ClassVar[str] = "agent"
    files: list[NewText]


# The gateway adds these.
class Watching(_Event, frozen=True, tag="watching"):
    workspace: str
    command: str
    repair: bool


class Cancelled(_Event, frozen=True, tag="cancelled"):
    saved: list[str]  # what made the work stale


class Applied(_Event, frozen=True, tag="applied"):
    paths: list[str]


WatchEvent = RetestEvent | Watching | Cancelled | Applied
