"""A host's line to the agent, kept away from whatever the extension reads and prints."""

import contextlib
import os
import queue
import threading
from typing import Any

import msgspec

from hearth.configs import posix
from hearth.services.agent.extensions.host.protocol import Order, Reply

_GRACE_SECONDS = 1.0


class Channel:
    def __init__(self) -> None:
        self._in, self._out = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self.lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        """The end of input means that the agent has let go, or died. Nothing that was started here outlives that."""
        try:
            for line in self._in:
                self.lines.put(line)
            import psutil

            started = psutil.Process().children(recursive=True)
            for end in (psutil.Process.terminate, psutil.Process.kill):
                for process in started:
                    with contextlib.suppress(psutil.Error):
                        end(process)
                started = psutil.wait_procs(started, _GRACE_SECONDS)[1]
        finally:
            posix.kill_group(os.getpid())
            os._exit(1)

    def order(self) -> Order:
        return msgspec.json.decode(self.lines.get(), type=Order)

    def give(self, value: Any) -> None:
        self.reply(Reply(msgspec.Raw(msgspec.json.encode(value))))

    def fail(self, error: str, *, usage: bool = False, fatal: bool = False) -> None:
        self.reply(Reply(error=error[:2000].encode(errors="replace").decode(), usage=usage, fatal=fatal))

    def reply(self, reply: Reply) -> None:
        self._out.write(msgspec.json.encode(reply) + b"\n")
        self._out.flush()
