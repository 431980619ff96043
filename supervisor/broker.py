"""Routes calls between peers, and sees to it that every request ends with exactly one terminal message."""

import time
from collections.abc import Callable, Iterable

import zmq

from hearth.bus import frames
from hearth.bus.frames import Header, Kind
from hearth.bus.messages.supervisor import SUPERVISOR, StateChanged
from hearth.bus.rendezvous import Endpoint
from hearth.configs.errors import Code, HearthError, nearest
from hearth.supervisor.calls import CallTable, OpenCall
from hearth.supervisor.config import Config
from hearth.supervisor.control import Control
from hearth.supervisor.gauges import Gauges
from hearth.supervisor.governor import Governor
from hearth.supervisor.peers import Peers
from hearth.supervisor.service import WORKER_PREFIX, Phase, Service
from hearth.supervisor.table import Row

MAX_CALLS_PER_PEER = 512
MAX_CALL_DEPTH = 16
MAX_UNREAD_BYTES = 64 * 2**20
_FROM_CALLER = frozenset({Kind.CANCEL, Kind.ACK, Kind.ANSWER})
_CANCELLED = HearthError("Cancelled.", Code.CANCELLED)


class Broker:
    def __init__(
        self,
        socket: zmq.Socket[bytes],
        config: Config,
        endpoint: Endpoint,
        table: Iterable[Row],
        build: str,
        gauges: Gauges,
        on_activity: Callable[[], None],
        on_tier: Callable[[], None],
    ) -> None:
        self.config = config
        self.calls = CallTable()
        self.control = Control(self)
        self.peers = Peers(socket, endpoint.token, build, self, self.control.on_hello)
        self.services = {row.name: Service(row, config, endpoint, self) for row in table}
        self.governor = Governor(self, gauges, on_tier)
        self._on_activity = on_activity

    def is_idle(self) -> bool:
        return not any(self.calls.is_busy(name) for name in self.services)

    def is_at_rest(self, service: Service) -> bool:
        """Whether it is running, and neither serves a call nor waits for one from another service."""
        if service.phase is not Phase.READY or service.process is None or self.calls.is_busy(service.name):
            return False
        return all(call.service == SUPERVISOR for call in self.calls.made_by(service.process.identity).values())

    def service_named(self, name: str) -> Service:
        if name not in self.services:
            raise HearthError(
                f"There is no service '{name}'. Did you mean '{nearest(name, self.services)}'?", Code.UNKNOWN_METHOD
            )
        return self.services[name]

    # Messages

    def on_message(self, peer: bytes, header: Header, payload: list[bytes]) -> None:
        service = None
        if peer.startswith(WORKER_PREFIX.encode()):
            service = next((s for s in self.services.values() if s.process and s.process.identity == peer), None)
            if service is None:
                return  # from an instance that is gone
            service.heard_at = time.monotonic()
        if header.kind is Kind.REQUEST:
            self._accept(peer, header, payload)
        elif header.kind in _FROM_CALLER:
            if call := self.calls.made_by(peer).get(header.id):
                self._from_caller(call, header, payload[0])
        elif header.kind is Kind.EVENT:
            self.control.publish(header.name, payload[0])
        elif service is None:
            raise HearthError(f"Malformed message: a client cannot send {header.kind.name}.", Code.MALFORMED)
        elif header.kind is Kind.READY:
            service.ready()
        elif header.kind is Kind.HEARTBEAT:
            service.resident = bool(header.count)
        elif (call := self.calls.by_id.get(header.id)) and call.worker == peer:
            self._from_worker(call, header, payload[0])

    def on_gone(self, peer: bytes) -> None:
        for call in list(self.calls.made_by(peer).values()):
            self.abort(call, _CANCELLED)

    def _accept(self, peer: bytes, header: Header, payload: list[bytes]) -> None:
        own = self.calls.made_by(peer)
        if earlier := own.get(header.id):
            self.abort(earlier, HearthError("Malformed message: this call id is in use.", Code.MALFORMED))
            return
        if len(own) >= MAX_CALLS_PER_PEER:
            raise HearthError(f"At most {MAX_CALLS_PER_PEER} calls may be open at once. Wait for some.", Code.BUSY)
        if self.control.stopping.is_set():
            raise HearthError("Hearth is stopping. Try again, which starts it.", Code.DISCONNECTED)
        parent = self.calls.by_id.get(header.parent)
        if header.parent and (parent is None or parent.worker != peer or parent.ended_at is not None):
            raise HearthError("Cancelled.", Code.CANCELLED)
        if parent and sum(1 for _ in parent.lineage()) >= MAX_CALL_DEPTH:
            raise HearthError(f"Calls may nest {MAX_CALL_DEPTH} deep at most.", Code.BUSY)
        name = header.name.partition(".")[0]
        service = None if name == SUPERVISOR else self.service_named(name)
        call = self.calls.open(peer, header, payload, parent, time.monotonic())
        self._on_activity()
        if service is None:
            self.control.serve(call)
        else:
            self._dispatch(service, [call])
            self.control.announce_pause()

    def _dispatch(self, service: Service, held: list[OpenCall]) -> None:
        """Hand calls to the worker if it is ready. Otherwise they stay held, and it is started if need be."""
        if service.phase is Phase.STOPPED:
            self.start_if_room(service)
        elif service.phase is Phase.FAILED or not service.enabled:
            for call in held:
                self.abort(call, service.unavailable())
        elif service.phase is Phase.READY and service.process:
            for call in held:
                call.worker, call.progress_at = service.process.identity, time.monotonic()
                self.peers.send(call.worker, Header(Kind.REQUEST, call.id, call.header.name), *call.payload)

    def _from_caller(self, call: OpenCall, header: Header, body: bytes) -> None:
        if header.kind is Kind.CANCEL:
            self.abort(call, _CANCELLED)
        elif header.kind is Kind.ACK:
            for _ in range(min(header.count, len(call.unread))):
                call.unread_bytes -= call.unread.popleft()
        elif call.worker and call.questions:
            call.questions -= 1
            call.progress_at = time.monotonic()
            self.peers.send(call.worker, Header(Kind.ANSWER, call.id, header.name, header.count), body)

    def _from_worker(self, call: OpenCall, header: Header, body: bytes) -> None:
        call.progress_at = time.monotonic()
        if header.kind in (Kind.END, Kind.ERROR):
            self.finish(call, header.kind, body)
        elif call.ended_at is not None:
            return
        elif header.kind is Kind.CHUNK:
            self.send_chunk(call, body)
        elif header.kind is Kind.PROGRESS and header.name:
            self.peers.send(call.caller, Header(Kind.PROGRESS, call.header.id, header.name))
        elif header.kind is Kind.ASK:
            call.questions += 1
            call.has_output = True
            self.peers.send(call.caller, Header(Kind.ASK, call.header.id, header.name, header.count), body)

    def send_chunk(self, call: OpenCall, body: bytes) -> None:
        if len(call.unread) >= self.config.daemon.stream_buffer or call.unread_bytes > MAX_UNREAD_BYTES:
            message = "The reply was cancelled because it was not being read. Try again, and read it as it comes."
            self.abort(call, HearthError(message, Code.SLOW_READER))
            return
        call.has_output = True
        call.unread.append(len(body))
        call.unread_bytes += len(body)
        self.peers.send(call.caller, Header(Kind.CHUNK, call.header.id), body)

    # Endings

    def finish(self, call: OpenCall, kind: Kind, body: bytes) -> None:
        """The work is over: tell the caller, unless it has been told, and forget the call."""
        self._end_for_caller(call, kind, body)
        self.calls.remove(call)
        if service := self.services.get(call.service):
            *_, origin = call.lineage()
            service.note_use(time.monotonic(), by_user=not origin.caller.startswith(WORKER_PREFIX.encode()))
            self.control.announce_pause()

    def abort(self, call: OpenCall, error: HearthError) -> None:
        """End a call for its caller at once, and have its worker stop."""
        if call.ended_at is not None:
            return
        if call.worker is None:
            self.finish(call, Kind.ERROR, frames.failure(error))
        else:
            # The worker hears first, so that it does not take the cancelling of its own calls for a failure.
            self.peers.send(call.worker, Header(Kind.CANCEL, call.id))
            self._end_for_caller(call, Kind.ERROR, frames.failure(error))

    def _end_for_caller(self, call: OpenCall, kind: Kind, body: bytes) -> None:
        if call.ended_at is None:
            self.calls.mark_ended(call, time.monotonic())
            self.peers.send(call.caller, Header(kind, call.header.id), body)
            for child in list(call.children):
                self.abort(child, _CANCELLED)

    # What the services report

    def tell_to_stop(self, identity: bytes) -> None:
        self.peers.send(identity, Header(Kind.STOP))

    def instance_ended(self, service: Service, identity: bytes, error: HearthError) -> None:
        self.peers.forget(identity)
        self.on_gone(identity)
        for call in self.calls.served_by(service.name):
            if call.worker != identity:
                continue
            # After a kill for memory, the same request would only be killed again.
            if call.can_be_replayed() and error.code != Code.NO_MEMORY:
                call.worker = None
                call.replays += 1
            else:
                self.finish(call, Kind.ERROR, frames.failure(error))

    def blames_memory(self, service: Service) -> bool:
        return self.governor.blames_memory(service)

    def start_if_room(self, service: Service) -> None:
        """Start a service that is needed. If others must stop first, this is called again when they have."""
        held = self._held(service)
        if not (held or service.wanted) or self.control.stopping.is_set():
            return
        try:
            if not service.enabled:
                raise service.unavailable()
            if self.governor.admit(service):
                service.start()
        except HearthError as error:
            service.wanted = False
            self.control.fail_restarts(service, error)
            for call in held:
                self.abort(call, error)

    def phase_changed(self, service: Service) -> None:
        self.control.announce(StateChanged(service.name, service.state))
        self.control.settle_restarts(service)
        self._dispatch(service, self._held(service))
        if service.process is None:  # its memory is free
            self.control.settle_reservations()
            for other in self.services.values():
                if other.phase is Phase.STOPPED:
                    self.start_if_room(other)

    def _held(self, service: Service) -> list[OpenCall]:
        return [call for call in self.calls.served_by(service.name) if call.worker is None]
