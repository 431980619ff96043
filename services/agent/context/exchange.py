"""A conversation, and one exchange of it."""

import secrets
from typing import NamedTuple, Protocol

import msgspec

from hearth.bus.messages.inference import Image
from hearth.bus.messages.tools import Change


class WorkRecord(msgspec.Struct, frozen=True, omit_defaults=True):
    """What the next message needs in order to go on from a turn. It holds none of the user's words."""

    origin: int = 0  # how many exchanges back the request was made that this turn worked on
    offered: bool = False  # the turn asked whether to go ahead, so "yes" does
    done: int = 0  # how many steps were finished before that
    proposes: bool = False  # it was an answer, whose advice "yes" asks to have carried out
    changes: tuple[Change, ...] = ()
    places: tuple[tuple[str, str], ...] = ()  # the file and the symbol of each edit, and of those turned down before


class Exchange(NamedTuple):
    question: str  # as the user wrote it
    prompt: str  # as the model read it, with its excerpts
    reply: str  # as the model wrote it
    answer: str  # as the user saw it, with its citations
    focus: list[str]  # the symbols that it was about, for follow-ups
    images: tuple[Image, ...] = ()
    private: bool = False  # made offline or in a local-only workspace, so never shown to a cloud model
    steps: tuple[str, ...] = ()  # the tool calls, a line each
    complete: bool = True  # false while the turn runs, and so also if it was cut short
    work: WorkRecord = WorkRecord()


class Conversation(NamedTuple):
    id: str
    exchanges: list[Exchange]
    first_kept: int  # exchanges before this one no longer fit in the model's context


def new_conversation() -> Conversation:
    return Conversation(secrets.token_hex(4), [], 0)


class ConversationStore(Protocol):
    def open(self, session: str | None, *, create: bool = False) -> Conversation: ...

    def save(
        self, session: str, workspace: str, exchange: Exchange, first_kept: int, row: int | None = None
    ) -> int: ...
