"""Requests that the supervisor answers itself, and the events it publishes."""

from typing import ClassVar, Literal

from msgspec import Raw, Struct

from hearth.bus.contract import Event, Request, Stream

SUPERVISOR = "supervisor"
State = Literal["stopped", "starting", "ready", "backoff", "failed"]
# Every service, for `status` and `logs` when no supervisor is there to ask.
SERVICES = ("indexer", "embedder", "retriever", "inference", "memory", "agent", "tts", "stt")


class ServiceStatus(Struct, frozen=True):
    name: str
    state: State = "stopped"
    pid: int | None = None
    restarts: int = 0
    rss_mb: int = 0
    calls: int = 0
    last_error: str | None = None


class Status(Struct, frozen=True):
    tier: str
    pid: int | None
    services: list[ServiceStatus]


class GetStatus(Request[Status], frozen=True):
    service: ClassVar[str] = SUPERVISOR


class Restart(Request[ServiceStatus], frozen=True):
    """Replace a service's process and forgive its past deaths. Replies once the new one is ready."""

    service: ClassVar[str] = SUPERVISOR
    name: str


class Shutdown(Request[bool], frozen=True):
    """Replies whether the supervisor is stopping."""

    service: ClassVar[str] = SUPERVISOR
    only_if_idle: bool = False


class Subscribe(Stream[Raw], frozen=True):
    service: ClassVar[str] = SUPERVISOR
    topic: str


class StateChanged(Event, frozen=True):
    name: str
    state: State


class Foreground(Event, frozen=True):
    """A service that needs every core became busy or idle. Background work waits meanwhile."""

    busy: bool
