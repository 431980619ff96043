"""One process's link to the broker: the handshake, and sorting what arrives by call."""

import asyncio
import itertools
from collections.abc import Callable

import zmq

from hearth.bus import frames
from hearth.bus.frames import Failure, Header, Hello, Kind, Welcome
from hearth.bus.transport import Channel, new_socket
from hearth.configs.errors import Code, HearthError

Inbox = asyncio.Queue[tuple[Header, bytes]]
_HANDSHAKE_SECONDS = 10.0
_FOR_CALLERS = frozenset({Kind.WELCOME, Kind.CHUNK, Kind.END, Kind.ERROR, Kind.ASK, Kind.PROGRESS})
_SUPERVISOR_GONE = "Hearth's supervisor stopped. Try again, which starts it; `hearth logs supervisor` may say why."


class Connection:
    """A DEALER socket. Once lost it stays lost, and every open call has been given an error."""

    def __init__(self, address: str, identity: str | None = None) -> None:
        self.lost: HearthError | None = None
        self.on_work: Callable[[Header, list[bytes]], None] | None = None
        self._inboxes: dict[int, Inbox] = {}
        self._ids = itertools.count(1)
        socket = new_socket(zmq.DEALER)
        # No high-water marks: the broker bounds each stream, and tells the reader when it does.
        socket.sndhwm = socket.rcvhwm = 0
        socket.reconnect_ivl = -1
        if identity:
            socket.identity = identity.encode()
        else:
            # A frozen supervisor must not hang its clients. Workers just wait for it.
            socket.heartbeat_ivl, socket.heartbeat_timeout = 3000, 12000
        monitor = socket.get_monitor_socket(zmq.EVENT_DISCONNECTED | zmq.EVENT_CLOSED)
        self._monitor = Channel(monitor, self._on_hang_up)
        self._channel = Channel(socket, self._on_message)
        socket.connect(address)

    async def handshake(self, token: str, build: str) -> Welcome:
        inbox = self._inboxes[0] = Inbox()
        self.send(Header(Kind.HELLO), frames.encode(Hello(token, frames.PROTOCOL, build)))
        try:
            header, body = await asyncio.wait_for(inbox.get(), _HANDSHAKE_SECONDS)
        except TimeoutError:
            raise HearthError("Hearth's supervisor does not answer. Run `hearth down`.", Code.STUCK) from None
        finally:
            del self._inboxes[0]
        if header.kind is Kind.ERROR:
            raise frames.decode(body, Failure).error()
        welcome: Welcome = frames.decode(body, Welcome)
        return welcome

    def open_call(self) -> tuple[int, Inbox]:
        if self.lost:
            raise self.lost
        call_id = next(self._ids)
        inbox = self._inboxes[call_id] = Inbox()
        return call_id, inbox

    def close_call(self, call_id: int) -> None:
        self._inboxes.pop(call_id, None)

    def send(self, header: Header, *payload: bytes) -> None:
        message = [frames.encode(header), *(payload or [frames.EMPTY])]
        frames.check_size(message)
        if not self.lost:
            try:
                self._channel.send(message)
            except zmq.Again:
                self._lose(HearthError(_SUPERVISOR_GONE, Code.DISCONNECTED))

    def _on_message(self, message: list[bytes]) -> None:
        header: Header = frames.decode(message[0], Header)
        if header.kind not in _FOR_CALLERS:
            if self.on_work:
                self.on_work(header, message[1:])
        elif (inbox := self._inboxes.get(header.id)) is not None:
            inbox.put_nowait((header, message[1]))
        elif header.kind is Kind.ERROR and header.id == 0:
            self._lose(frames.decode(message[1], Failure).error())

    def _on_hang_up(self, _event: list[bytes]) -> None:
        self._channel.drain()  # the broker's last words may say more than "it stopped"
        self._lose(HearthError(_SUPERVISOR_GONE, Code.DISCONNECTED))

    def _lose(self, error: HearthError) -> None:
        if not self.lost:
            self.lost = error
            for call_id, inbox in self._inboxes.items():
                inbox.put_nowait((Header(Kind.ERROR, call_id), frames.failure(error)))

    def close(self) -> None:
        self._lose(HearthError("The connection to Hearth was closed.", Code.DISCONNECTED))
        if not self._channel.socket.closed:
            self._channel.socket.disable_monitor()
        self._monitor.close()
        self._channel.close(linger_ms=200)
