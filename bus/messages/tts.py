"""Text to speech, as 16-bit samples of one channel."""

from typing import Annotated, ClassVar

from msgspec import Meta, Struct

from hearth.bus.contract import Request, Stream

MAX_CHARACTERS = 1000
Gain = Annotated[float, Meta(ge=-24, le=24)]


class Profile(Struct, frozen=True, forbid_unknown_fields=True):
    """How speech sounds. configs/voices.toml explains each number."""

    pace: Annotated[float, Meta(ge=0.5, le=3)]
    variation: Annotated[float, Meta(ge=0, le=2)]
    pause: Annotated[float, Meta(ge=0, le=3)]
    bass_db: Gain
    treble_db: Gain
    threshold_db: Gain
    ratio: Annotated[float, Meta(ge=1, le=20)]
    loudness_db: Annotated[float, Meta(ge=-60, le=-6)]


class Audio(Struct, frozen=True):
    samples: bytes
    rate: int
    cached: bool = False

    @property
    def seconds(self) -> float:
        return len(self.samples) / 2 / self.rate


class Speak(Stream[Audio], frozen=True):
    """Plain words: whoever has Markdown or code makes it speakable first."""

    service: ClassVar[str] = "tts"
    idempotent: ClassVar[bool] = True
    text: str
    voice: str  # the absolute path of a Piper .onnx file
    profile: Profile
    rate: Annotated[int, Meta(ge=8000, le=192_000)]
    since: float  # when the text's turn began. If anything has been forgotten since, the audio is not cached


class LoadVoice(Request[None], frozen=True):
    """Get ready, so that the first sentence need not wait."""

    service: ClassVar[str] = "tts"
    idempotent: ClassVar[bool] = True
    voice: str
