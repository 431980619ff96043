"""Sixteen clients at once, with and without one that never reads. Each terminal message is counted on the wire.

python -m benchmarks.device.crowd
"""

import collections
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import zmq

from benchmarks.harness import Hearth, fresh_hearth, package, percentile, print_machine
from hearth.bus import frames
from hearth.bus.build import installed_build
from hearth.bus.contract import method_name
from hearth.bus.frames import Header, Hello, Kind
from hearth.bus.messages.agent import Turn
from hearth.bus.messages.memory import Add, Recall
from hearth.bus.messages.retriever import ListEdges, QueryGraph, Search
from hearth.bus.rendezvous import read_endpoint

CLIENTS = 15
REQUESTS_EACH = 60


class Wire:
    """A client with nothing between it and the socket, so that a second ending could not go unseen."""

    def __init__(self, hearth: Hearth, folder) -> None:
        endpoint = read_endpoint(hearth.home)
        self.socket = zmq.Context.instance().socket(zmq.DEALER)
        self.socket.linger, self.socket.rcvhwm, self.socket.rcvtimeo = 0, 1, 120_000
        self.socket.connect(endpoint.address)
        hello = Hello(endpoint.token, frames.PROTOCOL, installed_build())
        self.socket.send_multipart([frames.encode(Header(Kind.HELLO)), frames.encode(hello)])
        self.sent = self.errors = 0
        self.endings: collections.Counter[int] = collections.Counter()
        self._context = frames.encode(hearth.context(folder))

    def send(self, request) -> None:
        self.sent += 1
        header = Header(Kind.REQUEST, self.sent, method_name(type(request)))
        self.socket.send_multipart([frames.encode(header), frames.encode(request), self._context])

    def read(self) -> None:
        header = frames.decode(self.socket.recv_multipart()[0], Header)
        if header.kind in (Kind.END, Kind.ERROR):
            self.endings[header.id] += 1
            self.errors += header.kind is Kind.ERROR

    def finish(self) -> None:
        while len(self.endings) < self.sent:
            self.read()

    def ended_once(self) -> bool:
        while self.socket.poll(200):
            self.read()
        return self.endings == dict.fromkeys(range(1, self.sent + 1), 1)


def work(wire: Wire, client: int) -> list[float]:
    """The times of the searches among a mix of requests."""
    times = []
    for number in range(REQUESTS_EACH):
        mix = (
            Search(f"how is the session cookie saved {client} {number}"),
            QueryGraph("callers", "url_for"),
            Add(f"Client {client} made note {number}."),
            Recall(f"note {number}"),
        )
        request = Turn(f"Say a word about {client}.") if number == client * 4 + 1 else mix[number % 4]
        began = time.perf_counter()
        wire.send(request)
        wire.finish()
        times += [(time.perf_counter() - began) * 1000] if isinstance(request, Search) else []
    return times


def crowd(hearth: Hearth, folder, *, with_deaf: bool) -> None:
    wires = [Wire(hearth, folder) for _ in range(CLIENTS + with_deaf)]
    if with_deaf:
        for request in [ListEdges(), Search("session", 200), Turn("Say a word about silence.")] * 4:
            wires[-1].send(request)
    began = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as threads:
        times = [ms for one in threads.map(work, wires, range(CLIENTS)) for ms in one]
    seconds = time.perf_counter() - began
    wires[-1].finish()
    print(
        f"{len(wires)} clients: {sum(wire.sent for wire in wires)} requests in {seconds:.1f} s, "
        f"{sum(wire.errors for wire in wires)} errors, each ended once: {all(wire.ended_once() for wire in wires)}; "
        f"search p50 {statistics.median(times):.0f} ms, p95 {percentile(times, 95):.0f} ms"
    )


def main() -> None:
    print_machine()
    folder = package("flask==3.1.3")
    with fresh_hearth(HEARTH_MODEL="smollm2-135m", HEARTH_INFERENCE_MAX_OUTPUT="8") as hearth:
        hearth.run("index", folder)
        hearth.run("-C", folder, "-p", "Where is the session saved?")
        for with_deaf in (False, True):
            crowd(hearth, folder, with_deaf=with_deaf)


if __name__ == "__main__":
    main()
