"""A loopback port in front of a test's own server. It records what is sent, and can be cut or frozen."""

import contextlib
import select
import socket
import threading
from urllib.parse import urlsplit


class Relay:
    def __init__(self, url):
        self._port, self.sent, self._state = urlsplit(url).port, bytearray(), "open"
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = url.replace(f":{self._port}", f":{self._listener.getsockname()[1]}")
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._pass_on, args=(self._listener.accept()[0],), daemon=True).start()

    def _pass_on(self, client):
        with contextlib.suppress(OSError), client, socket.create_connection(("127.0.0.1", self._port)) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while ready := select.select([client, server], [], [])[0]:
                if not (data := ready[0].recv(2**16)) or self._state == "cut":
                    return
                if self._state == "open":
                    self.sent += data if ready[0] is client else b""
                    (server if ready[0] is client else client).sendall(data)

    @contextlib.contextmanager
    def being(self, state):
        """`cut` hangs up on every caller, and `frozen` never answers."""
        self._state = state
        try:
            yield
        finally:
            self._state = "open"

    def close(self):
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
