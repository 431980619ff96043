"""A conversation, and one exchange of it."""

import hashlib
import secrets
from typing import NamedTuple, Protocol

import msgspec

from hearth.bus.messages.agent import Ending, Source
from hearth.bus.messages.inference import Image, Message
from hearth.bus.messages.tools import Change


class WorkRecord(msgspec.Struct, frozen=True, omit_defaults=True):
    """What the next message needs in order to go on from a turn. It holds none of the user's words."""

    origin: int = 0  # how many exchanges back the request was made that this turn worked on
    offered: bool = False  # the turn asked whether to go ahead, so "yes" does
    done: int = 0  # how many steps were finished before that
    proposes: bool = False  # it was an answer, whose advice "yes" asks to have carried out
    changes: tuple[Change, ...] = ()
    places: tuple[tuple[str, str], ...] = ()  # the file and the symbol of each edit, and of those turned down before


class Trace(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a later prompt needs of a turn, besides its question and its reply."""

    messages: tuple[Message, ...] = ()  # all that followed the prompt of a native model: replies, calls and results
    steered: tuple[str, ...] = ()  # what the user typed meanwhile
    outcome: str = ""  # what Hearth reported under the model's last words
    tools: tuple[str, ...] = ()  # those that were offered besides the core
    told: dict[str, str] = {}  # by subject, the digest of each note that the turn gave the model
    shortened: int = 0  # so many of the conversation's first traced messages have lost their long results
    skipped: int = 0  # of so many of its own first messages, the prompt has only those of the user
    basis: str = ""  # a digest of the prompt that its thinking followed
    undo: str = ""  # the turn's id in undo's journal
    changed: tuple[str, ...] = ()  # paths
    sources: tuple[Source, ...] = ()  # these two are for a front that opens the conversation again
    diffs: dict[int, str] = {}  # by step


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
    trace: Trace = Trace()
    ending: Ending = ""  # why it was cut short, if the agent lived to say

    @property
    def request(self) -> str:
        """All that the user wrote in the turn."""
        return "\n\n".join([self.question, *self.trace.steered])


class Conversation(NamedTuple):
    id: str
    exchanges: list[Exchange]
    first_kept: int  # exchanges before this one no longer fit in the model's context


def new_conversation() -> Conversation:
    return Conversation(secrets.token_hex(4), [], 0)


def digest_of(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=6).hexdigest()


class ConversationStore(Protocol):
    def open(self, session: str | None, *, create: bool = False) -> Conversation: ...

    def save(
        self, session: str, workspace: str, exchange: Exchange, first_kept: int, row: int | None = None
    ) -> int: ...

    def discard(self, session: str, row: int, first_kept: int) -> None: ...
