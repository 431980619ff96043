"""The life of one service: named states, checked transitions, and the restart policy."""

import asyncio
import logging
import secrets
import time
from enum import StrEnum
from typing import Protocol, cast

from hearth.bus.frames import Ticket
from hearth.bus.messages.supervisor import ServiceStatus, State
from hearth.bus.rendezvous import Endpoint
from hearth.configs import posix
from hearth.configs.errors import Code, HearthError
from hearth.supervisor.config import Config
from hearth.supervisor.logs import log_handler
from hearth.supervisor.policy import RestartPolicy
from hearth.supervisor.process import Process, Usage
from hearth.supervisor.size import MB, Size
from hearth.supervisor.table import Row

log = logging.getLogger(__name__)
WORKER_PREFIX = "worker:"
_MISSED_HEARTBEATS = 4
_START_SECONDS = 60.0
_BACKGROUND_SHARE = 0.25


class Phase(StrEnum):
    STOPPED = "stopped"
    STARTING = "starting"
    READY = "ready"
    STOPPING = "stopping"  # asked to stop, or killed; its requests are held for the next instance
    BACKOFF = "backoff"
    FAILED = "failed"


_NEXT = {
    Phase.STOPPED: {Phase.STARTING},
    Phase.STARTING: {Phase.READY, Phase.STOPPING, Phase.BACKOFF, Phase.FAILED},
    Phase.READY: {Phase.STOPPING, Phase.BACKOFF, Phase.FAILED},
    Phase.STOPPING: {Phase.STOPPED, Phase.BACKOFF, Phase.FAILED},
    Phase.BACKOFF: {Phase.STARTING, Phase.STOPPED},
    Phase.FAILED: {Phase.STARTING, Phase.STOPPED},
}


class Observer(Protocol):
    def tell_to_stop(self, identity: bytes) -> None: ...
    def instance_ended(self, service: "Service", identity: bytes, error: HearthError) -> None: ...
    def phase_changed(self, service: "Service") -> None: ...
    def start_if_room(self, service: "Service") -> None: ...
    def blames_memory(self, service: "Service") -> bool: ...


class Service:
    def __init__(self, row: Row, config: Config, endpoint: Endpoint, observer: Observer) -> None:
        self.row = row
        self.name = row.name
        self.phase = Phase.STOPPED
        self.process: Process | None = None
        self.restarts = 0
        self.last_error: str | None = None
        self.resident = False
        self.wanted = row.at_boot  # it should start though no request waits for it
        self.outdated = False  # it is to be replaced when it is next at rest
        self.size = Size()
        self.heard_at = self.used_at = time.monotonic()
        self._config = config
        self._endpoint = endpoint
        self._observer = observer
        self._log = log_handler(config, row.name)
        self._policy = RestartPolicy()
        self._timer: asyncio.TimerHandle | None = None
        self._killed_because = ""
        self._beat = 0.0

    def start(self) -> None:
        self.heard_at = self.used_at = time.monotonic()
        self.resident = self.wanted = self.outdated = False
        self._killed_because = ""
        # A fresh identity for each run, so that an old instance's frames can be told apart.
        identity = f"{WORKER_PREFIX}{self.name}:{secrets.token_hex(8)}"
        self._beat = self._config.daemon.heartbeat_seconds
        ticket = Ticket(self._endpoint.address, self._endpoint.token, identity, self._config.home, self._beat)
        try:
            self.process = Process(self.row, ticket, self._log, self._on_exit)
        except OSError as error:
            self._enter(Phase.STARTING)
            self._recover(f"could not be started: {error}")
        else:
            self._enter(Phase.STARTING)

    def ready(self) -> None:
        if self.phase is Phase.STARTING:
            self._enter(Phase.READY)

    def stop(self) -> None:
        """Stop in order, or by force after the grace period."""
        self._killed_because, self.wanted = "", False
        if self.phase in (Phase.BACKOFF, Phase.FAILED):
            self._enter(Phase.STOPPED)
        elif self.process and self.phase is not Phase.STOPPING:
            listening = self.phase is Phase.READY
            self._enter(Phase.STOPPING)
            self._observer.tell_to_stop(self.process.identity)
            grace = self._config.daemon.cancel_grace_seconds if listening else 0
            self._timer = asyncio.get_running_loop().call_later(grace, self.process.kill)

    def kill(self, reason: str) -> None:
        if self.process and self.phase is not Phase.STOPPING:
            self._killed_because = reason
            self._enter(Phase.STOPPING)
            self.process.kill()

    def restart(self) -> None:
        self._policy.forgive()
        if self.phase is not Phase.STOPPED:
            self.restarts += 1
        self.stop()
        self.wanted = True
        if self.phase is Phase.STOPPED:
            self._observer.start_if_room(self)

    def check(self, now: float, at_rest: bool, retained: bool) -> None:
        """Kill a silent worker, replace an outdated one and stop an idle one."""
        limits = self._config.daemon
        if self.phase is Phase.STARTING and now - self.heard_at > _START_SECONDS:
            self.kill(f"did not start within {_START_SECONDS:.0f} s")
        elif now - self.heard_at > _MISSED_HEARTBEATS * self._beat and self._should_be_heard():
            self.kill("stopped responding and was killed")
        elif at_rest and self.outdated:
            self.replace()
        elif not at_rest or self.resident:
            self.note_use(now, by_user=False)
        elif not retained and now - self.used_at > limits.idle_seconds:
            self.stop()

    def _should_be_heard(self) -> bool:
        """One that is starting may be waiting for a slow disk, unless it is frozen."""
        return self.phase is Phase.READY or bool(self.process and self.process.is_frozen())

    def note_use(self, now: float, *, by_user: bool) -> None:
        """Background work keeps it for only part of the idle time, or one service's tidying would keep the next up."""
        head_start = 0 if by_user else self._config.daemon.idle_seconds * (1 - _BACKGROUND_SHARE)
        self.used_at = max(self.used_at, now - head_start)

    def replace(self) -> None:
        """Stop it. One that has work of its own starts again; another waits for its next request."""
        self.stop()
        self.wanted = self.resident

    def check_size(self) -> None:
        """Mark a worker that has outgrown its limit to be replaced, and kill one that has run away."""
        if self.phase is not Phase.READY:
            return
        usage = self._usage()
        limit = (self._config.daemon.worker_megabytes or self.row.limit_megabytes) * MB
        grown, quiet = self.size.beside_model(usage), self.size.has_been_quiet(usage)
        reason = f"grew to {grown // MB} MB, past its limit of {limit // MB} MB (daemon.worker_megabytes),"
        if grown > 2 * limit:
            self.kill(f"{reason} and was killed")
        elif grown > limit and not self.outdated and (quiet or not self.resident):
            self.outdated = True
            self.restarts += 1
            self._note(f"{reason} and was replaced")

    def claim(self) -> int:
        """Bytes that it needs though the kernel counts them as available."""
        if self.phase is Phase.STARTING:
            return max(0, self.row.megabytes * MB - self._usage().own)
        return self.size.mapped_weights(self._usage()) if self.size.reserved else 0

    def footprint(self) -> int:
        """Bytes that its exit would free."""
        return self._usage().own + self.claim()

    def _usage(self) -> Usage:
        return self.process.usage() if self.process else Usage()

    def _on_exit(self, status: int) -> None:
        assert self.process
        process, self.process, self.size = self.process, None, Size()
        if self.phase is Phase.STOPPING and not self._killed_because:
            error = HearthError(f"The {self.name} service was stopped in mid-request. Try again.", Code.WORKER_DIED)
            self._observer.instance_ended(self, process.identity, error)
            self._enter(Phase.STOPPED)
            return
        reason = self._killed_because or posix.describe_exit(status)
        if status > 0 and process.last_line:
            reason += f" ({process.last_line[:200]})"
        error = HearthError(f"The {self.name} service {reason}. It is being restarted, so try again.", Code.WORKER_DIED)
        if not self._killed_because and posix.was_killed(status) and self._observer.blames_memory(self):
            reason = "was killed for lack of memory"
            advice = "Try again; if it recurs, close other programs or choose a smaller model."
            message = f"The {self.name} service {reason}, and the tier is now {self._config.tier}. {advice}"
            error = HearthError(message, Code.NO_MEMORY)
        self._observer.instance_ended(self, process.identity, error)
        self._recover(reason)

    def _note(self, reason: str) -> None:
        log.warning("%s %s", self.name, reason)
        self._log.handle(logging.makeLogRecord({"msg": f"ERROR the process {reason}"}))
        self.last_error = reason

    def _recover(self, reason: str) -> None:
        self._note(reason)
        delay = self._policy.delay_after_death(self._config.daemon, time.monotonic())
        loop = asyncio.get_running_loop()
        if delay is None:
            self._enter(Phase.FAILED)
            self._policy.forgive()
            self._timer = loop.call_later(self._config.daemon.cooldown_seconds, self._enter, Phase.STOPPED)
        else:
            self.restarts += 1
            self._enter(Phase.BACKOFF)
            self._timer = loop.call_later(delay, self._after_backoff)

    def _after_backoff(self) -> None:
        self.wanted, self._timer = True, None
        self._observer.start_if_room(self)
        if self.phase is Phase.BACKOFF and self._timer is None:  # there is no room yet
            self._enter(Phase.STOPPED)

    def _enter(self, phase: Phase) -> None:
        assert phase in _NEXT[self.phase], f"{self.name} cannot go from {self.phase} to {phase}"
        if self._timer:
            self._timer.cancel()
        self.phase = phase
        log.info("%s %s%s", self.name, phase, f", pid {self.process.pid}" if self.process else "")
        self._observer.phase_changed(self)

    def unavailable(self) -> HearthError:
        if not self.enabled:
            advice = f"Turn it on with `hearth config set services.{self.name} true`."
            return HearthError(f"The {self.name} service is turned off. {advice}", Code.UNAVAILABLE)
        return HearthError(
            f"The {self.name} service keeps failing: it {self.last_error}. "
            f"See `hearth logs {self.name}`, then run `hearth restart {self.name}`.",
            Code.UNAVAILABLE,
        )

    @property
    def enabled(self) -> bool:
        return self._config.is_on(self.name)

    @property
    def state(self) -> State:
        """The phase as users see it. A worker on its way out already counts as stopped."""
        if self.phase is Phase.STOPPING:
            return "backoff" if self._killed_because else "stopped"
        return cast(State, self.phase.value)

    def status(self, calls: int) -> ServiceStatus:
        pid = self.process.pid if self.process and self.phase is not Phase.STOPPING else None
        own, mapped, cpu = self._usage() if pid else Usage()
        figures = (self.restarts, (own + mapped) // MB, calls, self.last_error, round(cpu, 2))
        return ServiceStatus(self.name, self.state, pid, *figures, self.enabled)
