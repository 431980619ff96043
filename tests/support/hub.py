"""A stand-in for the model hub on loopback, to force refusals and broken downloads."""

import contextlib
import hashlib
import socket
import socketserver
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {}  # by "owner/repo/name"; other files of a known repository are missing, and the rest refused
        self.serve_until = None  # the connection is cut at this offset
        self.pause_at = 0  # after this many bytes, a download waits for `go_on`
        self.go_on = threading.Event()
        self.claimed_size = None
        self.corrupt = False
        self.ranges = []


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.answer()

    def do_GET(self):
        self.server.ranges.append(self.headers.get("Range"))
        start, data = self.answer()
        data = data[start : self.server.serve_until]
        if self.server.pause_at and not self.server.go_on.is_set():
            self.wfile.write(data[: self.server.pause_at])
            self.server.go_on.wait(120)
            data = data[self.server.pause_at :]
        with contextlib.suppress(OSError):  # the reader may have left
            self.wfile.write(data[::-1] if self.server.corrupt else data)

    def answer(self):
        repo, _, name = self.path[1:].partition("/resolve/main/")
        data = self.server.files.get(f"{repo}/{name}")
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        if data is None:
            self.send_response(404 if any(known.startswith(repo + "/") for known in self.server.files) else 403)
            self.send_header("Content-Length", "0")
        else:
            self.send_response(206 if start else 200)
            self.send_header("Content-Length", str((self.server.claimed_size or len(data)) - start))
            self.send_header("ETag", f'"{hashlib.sha256(data).hexdigest()}"')
        self.end_headers()
        return start, data or b""

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def running_hub():
    with Hub() as hub:
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        yield hub
        hub.shutdown()


class Socks(socketserver.StreamRequestHandler):
    """A SOCKS5 proxy that takes every name for this machine."""

    def handle(self):
        self.rfile.read(self.rfile.read(2)[1])
        self.wfile.write(b"\5\0")
        assert self.rfile.read(4) == b"\5\1\0\3"
        self.server.names.append(self.rfile.read(self.rfile.read(1)[0]).decode())
        with socket.create_connection(("127.0.0.1", int.from_bytes(self.rfile.read(2)))) as server:
            self.wfile.write(b"\5\0\0\1" + bytes(6))
            server.sendall(self.rfile.read1())
            while block := server.recv(65536):
                self.wfile.write(block)


@contextlib.contextmanager
def running_socks():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Socks) as proxy:
        proxy.names, proxy.address = [], f"127.0.0.1:{proxy.server_address[1]}"
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        yield proxy
        proxy.shutdown()
