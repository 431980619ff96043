"""The wire format. A message is a header, a body and, on a request, its context: three msgpack frames at most."""

import functools
from enum import IntEnum
from typing import Any

import msgspec

from hearth.configs.errors import Code, HearthError
from hearth.configs.paths import Home

PROTOCOL = 1
MAX_MESSAGE_BYTES = 16 * 2**20
# A reader acknowledges what it has consumed after this many chunks or bytes.
ACK_CHUNKS = 32
ACK_BYTES = 2**20


class Kind(IntEnum):
    HELLO = 1
    WELCOME = 2
    REQUEST = 3
    CHUNK = 4
    END = 5
    ERROR = 6
    CANCEL = 7
    ACK = 8
    ASK = 9
    ANSWER = 10
    PROGRESS = 11
    READY = 12
    HEARTBEAT = 13
    STOP = 14
    EVENT = 15
    PING = 16


class Header(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True):
    """All that the broker decodes of a call's messages."""

    kind: Kind
    id: int = 0
    name: str = ""  # of a request, "service.Method"; of a question or event, its type; of progress, a notice
    count: int = 0  # chunks acknowledged, a question's number, or 1 in the heartbeat of a worker that must stay
    parent: int = 0  # the call on whose behalf a worker makes this request
    timeout: float = 0.0
    idempotent: bool = False


class Hello(msgspec.Struct, frozen=True):
    token: str
    protocol: int
    build: str


class Welcome(msgspec.Struct, frozen=True):
    build: str


class Failure(msgspec.Struct, frozen=True):
    code: str
    message: str

    def error(self) -> HearthError:
        return HearthError(self.message, self.code)


class Ticket(msgspec.Struct, frozen=True):
    """What the supervisor hands a new worker on its stdin, where other users' `ps` cannot see it."""

    address: str
    token: str
    identity: str
    home: Home
    heartbeat_seconds: float


encode = msgspec.msgpack.Encoder().encode
EMPTY = encode(None)


@functools.cache
def _decoder(kind: Any) -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(kind)


def decode(data: bytes, kind: Any) -> Any:
    try:
        return _decoder(kind).decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise HearthError(f"Malformed message: {error}", Code.MALFORMED) from None


def check_size(frames: list[bytes]) -> None:
    size = sum(map(len, frames))
    if size > MAX_MESSAGE_BYTES:
        raise HearthError(
            f"A message of {size / 2**20:.1f} MB is over the limit of {MAX_MESSAGE_BYTES >> 20} MB. Send less at once.",
            Code.TOO_LARGE,
        )


def failure(error: HearthError) -> bytes:
    return encode(Failure(str(error.code), str(error).encode(errors="replace").decode()))
