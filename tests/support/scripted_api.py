"""A loopback server that plays a script, for paid APIs and for failures that a real one cannot be made to have."""

import contextlib
import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Failure(NamedTuple):
    status: int
    message: str
    retry_after: str = ""
    param: str | None = None


class Api(ThreadingHTTPServer):
    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.key = "the-right-one"
        self.pages = {}  # the JSON at each path
        self.script = []  # the next replies
        self.requests = []  # the bodies of the requests for a reply
        self.paths = []

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # a cancelled turn hangs up
            super().handle_error(request, client_address)


class Handler(BaseHTTPRequestHandler):
    """Plays each reply, a list of JSON objects, as Ollama's lines or as server-sent events."""

    reply_paths = ("/chat", "/chat/completions")

    def refusal(self, body):
        """What the real server would answer to this request in place of a reply, if anything."""

    def do_HEAD(self):
        self.server.paths.append(self.path)
        self.begin(404)

    def do_GET(self):
        self.serve(None)

    def do_POST(self):
        self.serve(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    def serve(self, body):
        self.server.paths.append(self.path)
        if self.path in self.server.pages:
            return self.send_json(200, self.server.pages[self.path])
        if not self.path.endswith(self.reply_paths):
            return self.fail(Failure(404, "not found"))
        self.server.requests.append(body)
        reply = self.refusal(body) or self.server.script.pop(0)
        if isinstance(reply, Failure):
            return self.fail(reply)
        self.begin(200, "text/event-stream")
        shape = "{}\n" if self.path == "/api/chat" else "data: {}\n\n"
        return self.wfile.write("".join(shape.format(json.dumps(chunk)) for chunk in reply).encode())

    def begin(self, status, kind="application/json", retry_after=""):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        if retry_after:
            self.send_header("Retry-After", retry_after)
        self.end_headers()

    def send_json(self, status, value, retry_after=""):
        self.begin(status, retry_after=retry_after)
        self.wfile.write(json.dumps(value).encode())

    def fail(self, failure):
        error = {"message": failure.message, "param": failure.param}
        self.send_json(failure.status, {"type": "error", "error": error}, failure.retry_after)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def running_api(handler=Handler):
    with Api(handler) as api:
        threading.Thread(target=api.serve_forever, args=(0.01,), daemon=True).start()
        yield api
        api.shutdown()
