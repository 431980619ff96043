"""Requests that the supervisor answers itself, and the events it publishes."""

from typing import ClassVar, Literal

from msgspec import Raw, Struct

from hearth.bus.contract import Event, Request, Stream
from hearth.configs.settings import Services

SUPERVISOR = "supervisor"
State = Literal["stopped", "starting", "ready", "backoff", "failed"]
# Every service, for `status` and `logs` when no supervisor is there to ask.
SERVICES = Services.__struct_fields__


class ServiceStatus(Struct, frozen=True):
    name: str
    state: State = "stopped"
    pid: int | None = None
    restarts: int = 0
    rss_mb: int = 0
    calls: int = 0  # being served, or waiting for it to start
    last_error: str | None = None
    cpu_seconds: float = 0.0
    enabled: bool = True


class Status(Struct, frozen=True):
    tier: str
    pid: int | None
    services: list[ServiceStatus]
    total_mb: int = 0
    available_mb: int = 0
    idle_mb: int = 0  # what the idle services would free
    tier_reason: str | None = None  # why the tier last moved
    paused: str | None = None  # why background work waits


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
    for_upgrade: bool = False  # if its own installation has changed, it starts again as the new code


class Reserve(Request[None], frozen=True):
    """A worker is about to load a model. Replies once idle services have made room for it, as far as they can."""

    service: ClassVar[str] = SUPERVISOR
    megabytes: int  # in place of what it reserved before


class Retain(Request[None], frozen=True):
    """Never replies. While it is open, the service is not stopped for being idle, only for its memory."""

    service: ClassVar[str] = SUPERVISOR
    name: str


class Subscribe(Stream[Raw], frozen=True):
    service: ClassVar[str] = SUPERVISOR
    topic: str


class StateChanged(Event, frozen=True):
    name: str
    state: State


class Pause(Event, frozen=True):
    """Whether background work should wait. A new subscriber is told at once."""

    reason: str = ""  # holds back work that nobody is waiting for
    cores_taken: bool = False  # by a model, which would lose half its speed to other work
