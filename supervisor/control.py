"""What the supervisor does itself: its own requests, its events, and following the user's settings."""

import asyncio
import logging
import os
import time
from typing import TYPE_CHECKING

from hearth.bus import frames
from hearth.bus.contract import Event, method_name
from hearth.bus.frames import Kind
from hearth.bus.messages import supervisor as m
from hearth.configs.errors import Code, HearthError
from hearth.supervisor.calls import OpenCall
from hearth.supervisor.service import Phase, Service
from hearth.supervisor.size import MB

if TYPE_CHECKING:
    from hearth.supervisor.broker import Broker

log = logging.getLogger(__name__)
_METHODS = {method_name(kind): kind for kind in (m.GetStatus, m.Reserve, m.Restart, m.Retain, m.Shutdown, m.Subscribe)}


class Control:
    def __init__(self, broker: "Broker") -> None:
        self._broker = broker
        self.stopping = asyncio.Event()
        self.met_other_build = self.stops_for_upgrade = False
        self._pause = m.Pause()

    def on_hello(self, same_build: bool) -> None:
        self.met_other_build |= not same_build
        self.follow_settings()  # so that a command sees a change that was saved just before it

    def follow_settings(self) -> None:
        broker = self._broker
        if not (changed := broker.config.reload()):
            return
        log.info("Settings changed: %s", ", ".join(sorted(changed)))
        broker.governor.sense(time.monotonic())
        if "tier" in changed:
            broker.governor.start_over()
        for service in broker.services.values():
            switch = f"services.{service.name}"
            if service.process and changed & {*service.row.settings, "daemon.heartbeat_seconds", switch}:
                service.outdated = True
                if broker.is_at_rest(service):
                    service.replace()
            elif switch in changed and service.phase is Phase.STOPPED:
                service.wanted = service.row.at_boot
                broker.start_if_room(service)

    # Requests

    def serve(self, call: OpenCall) -> None:
        broker = self._broker
        try:
            if call.header.name not in _METHODS:
                raise HearthError(f"There is no method {call.header.name}.", Code.UNKNOWN_METHOD)
            call.request = frames.decode(call.payload[0], _METHODS[call.header.name])
            match call.request:
                case m.GetStatus():
                    self._reply(call, self._status())
                case m.Shutdown(only_if_idle=only_if_idle, for_upgrade=for_upgrade):
                    stop = broker.is_idle() or not only_if_idle
                    self._reply(call, stop)
                    if stop:
                        self.stops_for_upgrade = for_upgrade
                        self.stopping.set()
                case m.Restart(name=name):
                    broker.service_named(name).restart()
                case m.Reserve():
                    if call.parent is None:
                        raise HearthError("Only a worker reserves memory, for a call that it serves.", Code.MALFORMED)
                    self.settle_reservations()
                case m.Retain(name=name):
                    broker.service_named(name)  # it stays open, and `retains` finds it
                case m.Subscribe(topic=m.Pause.__name__):  # any subscription stays open, and `publish` finds it
                    broker.send_chunk(call, frames.encode(self._pause))
        except HearthError as error:
            broker.abort(call, error)

    def retains(self, service: Service) -> bool:
        kept = self._broker.config.daemon.keep_model and service.row.foreground and bool(service.size.reserved)
        return kept or bool(self._open(m.Retain(service.name)))

    def settle_restarts(self, service: Service) -> None:
        if service.phase is Phase.READY:
            for call in self._open(m.Restart(service.name)):
                self._reply(call, self._status_of(service))
        elif service.phase is Phase.FAILED:
            self.fail_restarts(service, service.unavailable())

    def fail_restarts(self, service: Service, error: HearthError) -> None:
        for call in self._open(m.Restart(service.name)):
            self._broker.abort(call, error)

    def settle_reservations(self) -> None:
        broker = self._broker
        for call in broker.calls.served_by(m.SUPERVISOR):
            if isinstance(call.request, m.Reserve) and call.parent and call.ended_at is None:
                service, size = broker.services[call.parent.service], max(0, call.request.megabytes) * MB
                # Where nothing would make enough room, the worker refuses, since it knows what the memory is for.
                growth = size + service.row.megabytes * MB - service.footprint()
                if broker.governor.make_room(service, growth) is not False:
                    service.size.reserve(size)
                    self._reply(call, None)

    def _open(self, request: object) -> list[OpenCall]:
        return [call for call in self._broker.calls.served_by(m.SUPERVISOR) if call.request == request]

    def _status(self) -> m.Status:
        broker, memory = self._broker, self._broker.governor.memory()
        services = [self._status_of(service) for service in broker.services.values()]
        paused = self._pause.reason or ("a model is running" if self._pause.cores_taken else None)
        figures = (memory.total // MB, memory.available // MB, broker.governor.idle_bytes() // MB)
        return m.Status(broker.config.tier, os.getpid(), services, *figures, broker.governor.ladder.reason, paused)

    def _status_of(self, service: Service) -> m.ServiceStatus:
        return service.status(len(self._broker.calls.served_by(service.name)))

    def _reply(self, call: OpenCall, reply: object) -> None:
        self._broker.finish(call, Kind.END, frames.encode(reply))

    # Events

    def publish(self, topic: str, body: bytes) -> None:
        for call in self._open(m.Subscribe(topic)):
            self._broker.send_chunk(call, body)

    def announce(self, event: Event) -> None:
        self.publish(type(event).__name__, frames.encode(event))

    def announce_pause(self) -> None:
        calls, rows = self._broker.calls, [service.row for service in self._broker.services.values()]
        turns = (call for row in rows if row.turn for call in calls.served_by(row.name) if call.header.name == row.turn)
        in_turn = any(not call.waits_for_a_person() for call in turns)
        pause = m.Pause(
            self._broker.governor.strain or ("a turn is going on" if in_turn else ""),
            any(calls.is_busy(row.name) for row in rows if row.foreground),
        )
        if pause != self._pause:
            self._pause = pause
            self.announce(pause)
