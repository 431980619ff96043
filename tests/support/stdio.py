"""A client that writes JSON-RPC by hand, for what no SDK would send."""

import contextlib
import itertools
import json
import subprocess


class RawClient:
    def __init__(self, process):
        self.process = process
        self.heard = []  # all but the replies that were waited for
        self._ids = itertools.count(1000)

    def write(self, message):
        self.process.stdin.write((message if isinstance(message, bytes) else json.dumps(message).encode()) + b"\n")
        self.process.stdin.flush()

    def send(self, method, **params):
        self.write({"jsonrpc": "2.0", "id": (number := next(self._ids)), "method": method, "params": params})
        return number

    def notify(self, method, **params):
        self.write({"jsonrpc": "2.0", "method": method, "params": params})

    def read(self):
        line = self.process.stdout.readline()
        assert line, self.process.stderr.read().decode()
        return json.loads(line)

    def until(self, wanted):
        while not wanted(message := self.read()):
            self.heard.append(message)
        return message

    def reply_to(self, number):
        return self.until(lambda message: message.get("id") == number and "method" not in message)

    def call(self, method, **params):
        return self.reply_to(self.send(method, **params))

    def refusal_of(self, message):
        self.write(message)
        reply = self.read()
        return reply["id"], reply["error"]["code"]


@contextlib.contextmanager
def raw_client(hearth, *arguments, **options):
    with hearth.start(*arguments, stdin=subprocess.PIPE, text=False, **options) as process:
        try:
            yield RawClient(process)
        finally:
            process.kill()


MALFORMED = [
    (b"{not json", (None, -32700)),
    (b'{"jsonrpc": "2.0", "id": 1, "method": "caf\xe9"}', (None, -32700)),
    (b"[" * 100_000, (None, -32700)),
    (b'"' + b"x" * 2**25 + b'"', (None, -32600)),
    (b"42", (None, -32600)),
    (b"[]", (None, -32600)),
    ({"jsonrpc": "2.0", "id": 2}, (2, -32600)),
    ({"id": "a", "method": "ping"}, ("a", -32600)),
    ({"jsonrpc": "2.0", "id": [3], "method": "ping"}, (None, -32600)),
    ({"jsonrpc": "2.0", "id": 4, "method": "ping", "params": 5}, (4, -32600)),
    (b'\xef\xbb\xbf{"jsonrpc": "2.0", "id": 5, "method": "no/such"}\r', (5, -32601)),
]
