"""What the broker does with frames that no well-behaved client sends."""

import asyncio
import contextlib
import random
import socket
import stat

import pytest
import zmq

from hearth.bus import frames
from hearth.bus.client import Client
from hearth.bus.connection import Connection
from hearth.bus.frames import Failure, Header, Hello, Kind
from hearth.bus.messages.supervisor import GetStatus, Restart
from hearth.bus.rendezvous import read_endpoint
from hearth.configs.errors import Code
from tests.support.faulty import Do
from tests.support.faulty_bus import fails_with, faulty_bus, until_marked


@contextlib.contextmanager
def raw_peer(hearth):
    """Yields a function that sends frames and returns the code of the error that comes back, if one does."""
    with zmq.Context() as context, context.socket(zmq.DEALER) as dealer:
        dealer.rcvtimeo, dealer.linger = 20_000, 0
        dealer.connect(read_endpoint(hearth.home).address)

        def exchange(*parts):
            dealer.send_multipart([part if isinstance(part, bytes) else frames.encode(part) for part in parts])
            while (header := frames.decode((reply := dealer.recv_multipart())[0], Header)).kind is Kind.PING:
                pass
            return frames.decode(reply[1], Failure).code if header.kind is Kind.ERROR else None

        yield exchange


async def test_nothing_is_served_without_the_token_and_the_protocol(hearth):
    async with faulty_bus(hearth):
        token = read_endpoint(hearth.home).token
        with raw_peer(hearth) as send:
            request = (Header(Kind.REQUEST, 1, "faulty.Do"), Do("pid"), hearth.context())
            assert send(*request) == Code.UNAUTHORIZED
            assert send(Header(Kind.HELLO), Hello("guess", frames.PROTOCOL, "")) == Code.UNAUTHORIZED
            assert send(Header(Kind.HELLO), Hello(token, frames.PROTOCOL + 1, "")) == Code.VERSION
            assert send(*request) == Code.UNAUTHORIZED
        assert stat.S_IMODE(hearth.home.run.stat().st_mode) == 0o700


async def test_malformed_and_oversized_messages_get_typed_errors_and_all_goes_on(hearth):
    async with faulty_bus(hearth) as bus:
        pid, context, noise = await bus.call(Do("pid")), hearth.context(), random.Random(1)
        with raw_peer(hearth) as send:
            assert send(Header(Kind.HELLO), Hello(read_endpoint(hearth.home).token, frames.PROTOCOL, "")) is None
            for _ in range(200):
                assert (
                    send(*(noise.randbytes(noise.randrange(40)) for _ in range(noise.randint(1, 4)))) == Code.MALFORMED
                )
            assert send(Header(Kind.REQUEST, 1, "faulty.Do"), {"action": 5}, context) == Code.MALFORMED
            assert send(Header(Kind.REQUEST, 2, "faulty.Do"), Do("pid"), b"\xc1") == Code.MALFORMED
            assert send(Header(Kind.REQUEST, 3, "faulty.Nope"), Do("pid"), context) == Code.UNKNOWN_METHOD
            assert send(Header(Kind.REQUEST, 4, "nobody.Do"), Do("pid"), context) == Code.UNKNOWN_METHOD
            assert send(Header(Kind.REQUEST, 5, "supervisor.Restart"), 7, context) == Code.MALFORMED
            assert send(Header(Kind.REQUEST, 6, "faulty.Do"), bytes(17 * 2**20), context) == Code.TOO_LARGE
            assert send(Header(Kind.END, 1), None) == Code.MALFORMED
        for request in (Do("echo", "x" * 17 * 2**20), Do("huge")):
            with fails_with(Code.TOO_LARGE):
                await bus.call(request)
        assert await bus.call(Do("pid")) == pid


@pytest.mark.parametrize("transport", ["ipc", "tcp"])
async def test_bytes_that_are_not_zeromq_disturb_nobody(hearth, transport):
    async with faulty_bus(hearth, transport=transport) as bus:
        pid, noise = await bus.call(Do("pid")), random.Random(2)
        place = read_endpoint(hearth.home).address.partition("://")[2]
        family, address = socket.AF_UNIX, place
        if transport == "tcp":
            family, address = socket.AF_INET, ("127.0.0.1", int(place.rpartition(":")[2]))
        greeting = b"\xff" + bytes(8) + b"\x7f\x03\x01NULL" + bytes(48)
        openings = [b"", b"GET / HTTP/1.1\r\n\r\n", greeting, greeting + b"\x06" + b"\x7f" * 8, b"\x01\x00"]
        with contextlib.ExitStack() as left_open:
            for number in range(100):
                peer = left_open.enter_context(socket.socket(family))
                peer.connect(address)
                with contextlib.suppress(ConnectionError):
                    peer.sendall(openings[number % 5] + noise.randbytes(noise.choice([0, 5, 300, 20_000])))
                if number % 2:
                    peer.close()
            assert await bus.call(Do("pid")) == pid
        async with hearth.bus() as newcomer:
            assert await newcomer.call(Do("pid")) == pid


async def test_frames_from_an_old_instance_are_dropped(hearth, tmp_path):
    async with faulty_bus(hearth) as bus:
        old_identity = await bus.call(Do("identity"))
        await bus.call(Restart("faulty"))
        assert await bus.call(Do("identity")) != old_identity
        call = asyncio.ensure_future(bus.call(Do("hang", str(tmp_path / "m"))))
        await until_marked(tmp_path / "m", "started")

        endpoint = read_endpoint(hearth.home)
        with contextlib.closing(Connection(endpoint.address, old_identity)) as ghost:
            await ghost.handshake(endpoint.token, "")
            for call_id in range(1, 20):
                ghost.send(Header(Kind.END, call_id), frames.encode("stale"))
            unheard = asyncio.ensure_future(Client(ghost).call(GetStatus()))
            done, _ = await asyncio.wait([call, unheard], timeout=1)
            assert not done
            unheard.cancel()
        call.cancel()
