"""The supervisor's clock: deadlines, stuck workers, idle stops and callers that vanished."""

import time

from hearth.configs.errors import Code, HearthError
from hearth.configs.settings import Daemon
from hearth.supervisor.broker import Broker
from hearth.supervisor.calls import OpenCall

_IDLE_SECONDS = 2.0
_PROBE_CALLERS_SECONDS = 0.5
_PROBE_ALL_SECONDS = 30.0
# A round this late means that the supervisor itself was frozen, or the machine asleep.
_LATE_SECONDS = 2.0


class Patrol:
    BUSY_SECONDS = 0.1

    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._last = self._probed_callers = self._probed_all = time.monotonic()

    @property
    def _limits(self) -> Daemon:
        return self._broker.config.daemon

    def idle_interval(self) -> float:
        return min(_IDLE_SECONDS, self._limits.idle_seconds / 4, self._limits.heartbeat_seconds)

    def round(self) -> None:
        broker, now = self._broker, time.monotonic()
        passed, self._last = now - self._last, now
        if passed > self.idle_interval() + min(_LATE_SECONDS, 2 * self._limits.heartbeat_seconds):
            self._excuse_everyone(now)
            return
        for call in list(broker.calls.by_id.values()):
            if call.id in broker.calls.by_id:
                self._check(call, now)
        broker.control.follow_settings()
        broker.governor.round(now)
        broker.control.announce_pause()
        for service in broker.services.values():
            service.check(now, broker.is_at_rest(service), broker.control.retains(service))
        if now - self._probed_all > _PROBE_ALL_SECONDS:
            self._probed_all = now
            broker.peers.probe()
        elif now - self._probed_callers > _PROBE_CALLERS_SECONDS and not broker.is_idle():
            self._probed_callers = now
            broker.peers.probe(broker.calls.callers())

    def _excuse_everyone(self, now: float) -> None:
        for service in self._broker.services.values():
            service.heard_at = service.used_at = now
        for call in self._broker.calls.by_id.values():
            call.progress_at = call.timed_at = now
            if call.ended_at is not None:
                call.ended_at = now

    def _check(self, call: OpenCall, now: float) -> None:
        service = self._broker.services.get(call.service)
        passed, call.timed_at = now - call.timed_at, now
        if call.ended_at is not None:
            if service and now - call.ended_at > self._limits.cancel_grace_seconds:
                service.kill("ignored a cancel and was killed")
            return
        if call.waits_for_a_person():
            return
        call.elapsed += passed
        if 0 < call.header.timeout < call.elapsed:
            message = f"The {call.service} service did not finish within {call.header.timeout:g} s. Try again."
            self._broker.abort(call, HearthError(message, Code.DEADLINE))
        elif service and call.worker and not call.children and now - call.progress_at > self._limits.stall_seconds:
            reason = f"made no progress for {self._limits.stall_seconds:g} s and was killed"
            message = f"The {call.service} service {reason}. It is being restarted, so try again."
            self._broker.abort(call, HearthError(message, Code.STUCK))
            service.kill(reason)
