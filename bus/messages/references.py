"""Telling which mentions of a name mean a symbol, for a rename."""

from typing import Any, ClassVar, Literal

from msgspec import Struct

from hearth.bus.contract import Request

# "likely" is a member of a value whose type is unknown. "unsure" may mean the symbol, and may mean something else.
Verdict = Literal["same", "other", "likely", "unsure"]


class FileMentions(Struct, frozen=True):
    """In the terms of services/lib/syntax/facts.py."""

    path: str
    facts: dict[str, list[Any]]
    imports: list[list[Any]]
    meanings: list[tuple[str, list[Any]]]  # a scope, and an expression to evaluate there


class Judgement(Struct, frozen=True):
    verdicts: list[list[Verdict]]  # for each file, for each meaning
    taken_in: str  # where the new name means something already, if it does
    is_called_from_outside: bool  # it looks like a method that a library calls


class JudgeMentions(Request[Judgement], frozen=True):
    service: ClassVar[str] = "indexer"
    idempotent: ClassVar[bool] = True
    name: str
    new_name: str
    definitions: list[tuple[str, int]]  # the path and the first line of each
    files: list[FileMentions]
