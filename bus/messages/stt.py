"""Speech to text."""

from typing import Annotated, ClassVar

from msgspec import Meta, Struct

from hearth.bus.contract import Request


class Segment(Struct, frozen=True):
    start: float  # seconds into the recording
    end: float
    text: str


class Heard(Struct, frozen=True):
    text: str  # empty if nobody spoke
    language: str | None
    seconds: float  # of the whole recording
    confidence: float  # from 0 to 1: the mean probability of a token
    segments: list[Segment]


class TranscribeFile(Request[Heard], frozen=True):
    """The service reads the file itself, so it may be larger than a message."""

    service: ClassVar[str] = "stt"
    idempotent: ClassVar[bool] = True
    model: str  # the absolute path of a folder for CTranslate2
    path: bytes  # absolute
    name: str  # of the file, for errors


class TranscribeSamples(Request[Heard], frozen=True):
    service: ClassVar[str] = "stt"
    idempotent: ClassVar[bool] = True
    model: str
    samples: bytes  # 16 bits each, of one channel
    rate: Annotated[int, Meta(ge=1000, le=768_000)]


class LoadWhisper(Request[None], frozen=True):
    """Get ready, so that the first message need not wait."""

    service: ClassVar[str] = "stt"
    idempotent: ClassVar[bool] = True
    model: str
