"""Building and watching the index of the context's workspace."""

from typing import ClassVar, Literal

from msgspec import Struct

from hearth.bus.contract import Event, Request, Stream

# A small project's code has its vectors within this, and the first search is the better for them.
FIRST_VECTORS_SECONDS = 5.0


class IndexProgress(Event, frozen=True):
    workspace: str
    stage: Literal["words", "graph", "vectors"]
    done: int
    total: int


class IndexSummary(Struct, frozen=True, tag=True):
    """The last chunk of an Index stream."""

    workspace: str
    files: int
    symbols: int
    chunks: int
    skipped: dict[str, int]  # by reason
    changed: int  # files read or removed while this request waited
    embedded: int  # vectors computed, rather than found in the cache, while it waited
    vectors_complete: bool
    watching: Literal["events", "polling"]
    notices: list[str]

    @property
    def empty_notice(self) -> str:
        return f"{self.workspace} is empty, or has only files that are ignored or skipped."


class Index(Stream[IndexProgress | IndexSummary], frozen=True):
    """Bring the index up to date and keep it so."""

    service: ClassVar[str] = "indexer"
    idempotent: ClassVar[bool] = True
    # "words" is for words and graph. With "text", a large project's graph may still be incomplete.
    wait: Literal["text", "words", "all"] = "words"
    # The user asked for it by name: every file is checked again, and a broad folder is put to them, not refused.
    explicit: bool = False
    # Without wait="all", how long a brand-new index may also wait for the vectors of its source code.
    first_vectors_seconds: float = 0.0


class Rebuild(Request[None], frozen=True):
    """A reader found the index damaged."""

    service: ClassVar[str] = "indexer"


class Forget(Request[bool], frozen=True):
    """Stop watching and delete the index. Replies whether there was one."""

    service: ClassVar[str] = "indexer"
    idempotent: ClassVar[bool] = True
