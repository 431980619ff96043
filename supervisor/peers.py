"""The broker's socket and who is allowed on it."""

import asyncio
import hmac
from collections.abc import Callable
from typing import Protocol

import zmq

from hearth.bus import frames
from hearth.bus.frames import Header, Hello, Kind, Welcome
from hearth.bus.transport import Channel, new_socket
from hearth.configs.errors import Code, HearthError

# Streams are bounded by acknowledgements long before this. It catches a peer that sends and never reads.
_UNREAD_MESSAGES = 50_000


class Listener(Protocol):
    def on_message(self, peer: bytes, header: Header, payload: list[bytes]) -> None: ...
    def on_gone(self, peer: bytes) -> None: ...


def router_socket() -> zmq.Socket[bytes]:
    socket = new_socket(zmq.ROUTER)
    socket.router_mandatory = True  # otherwise ZeroMQ drops messages in silence
    socket.sndhwm = _UNREAD_MESSAGES
    return socket


class Peers:
    def __init__(
        self, socket: zmq.Socket[bytes], token: str, build: str, listener: Listener, on_hello: Callable[[bool], None]
    ) -> None:
        """`on_hello` is told whether the new peer runs the same code."""
        self._token = token.encode()
        self._build = build
        self._listener = listener
        self._on_hello = on_hello
        self._known: set[bytes] = set()
        self._channel = Channel(socket, self._on_message)

    def send(self, peer: bytes, header: Header, *payload: bytes) -> None:
        try:
            self._channel.send([peer, frames.encode(header), *(payload or [frames.EMPTY])])
        except zmq.ZMQError as error:
            if peer in self._known:
                self.forget(peer)
                # Later, because the sender may be in the middle of walking its calls.
                asyncio.get_running_loop().call_soon(self._listener.on_gone, peer)
                if isinstance(error, zmq.Again):
                    self._dismiss(peer)

    def _dismiss(self, peer: bytes) -> None:
        """Tell a peer whose queue is full that it was cut off, as soon as the queue has room."""
        error = HearthError("Hearth hung up because its replies were not being read.", Code.SLOW_READER)
        try:
            self._channel.send([peer, frames.encode(Header(Kind.ERROR)), frames.failure(error)])
        except zmq.Again:
            asyncio.get_running_loop().call_later(1.0, self._dismiss, peer)
        except zmq.ZMQError:
            pass

    def probe(self, peers: set[bytes] | None = None) -> None:
        """Find peers that have hung up. A ROUTER learns of that only by sending."""
        for peer in list(self._known if peers is None else peers):
            self.send(peer, Header(Kind.PING))

    def forget(self, peer: bytes) -> None:
        self._known.discard(peer)

    def close(self) -> None:
        self._channel.close(linger_ms=300)

    def _on_message(self, message: list[bytes]) -> None:
        peer, *parts = message
        call_id = 0
        try:
            header: Header = frames.decode(parts[0], Header)
            call_id = header.id
            frames.check_size(parts)
            if len(parts) != (3 if header.kind is Kind.REQUEST else 2):
                raise HearthError("Malformed message: wrong number of frames.", Code.MALFORMED)
            if header.kind is Kind.HELLO:
                self._admit(peer, frames.decode(parts[1], Hello))
            elif peer not in self._known:
                raise HearthError("Say hello with the token first.", Code.UNAUTHORIZED)
            else:
                self._listener.on_message(peer, header, parts[1:])
        except HearthError as error:
            self.send(peer, Header(Kind.ERROR, call_id), frames.failure(error))

    def _admit(self, peer: bytes, hello: Hello) -> None:
        if not hmac.compare_digest(hello.token.encode(), self._token):
            raise HearthError("Wrong token.", Code.UNAUTHORIZED)
        self._on_hello(hello.build == self._build)
        if hello.protocol != frames.PROTOCOL:
            raise HearthError(
                "The running supervisor is of another version of Hearth. Run `hearth down` and try again.", Code.VERSION
            )
        self._known.add(peer)
        self.send(peer, Header(Kind.WELCOME), frames.encode(Welcome(self._build)))
