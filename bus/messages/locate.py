"""Where a fault probably is."""

from typing import ClassVar

from msgspec import Struct

from hearth.bus.contract import Request


class Suspect(Struct, frozen=True):
    path: str
    start: int
    end: int
    symbol: str | None
    score: float  # its share of all suspicion
    text: str
    lines: list[int]  # the likeliest first
    reasons: list[str]


class Located(Struct, frozen=True):
    hits: list[Suspect]
    failing: list[str]
    notices: list[str]


class Locate(Request[Located], frozen=True):
    service: ClassVar[str] = "agent"
    text: str
    command: str  # that fails; it is run in a copy of the workspace
    folder: str = "."
    k: int = 10
