"""Sending a running command's output to the user."""

import time

from hearth.bus.messages.tools import ToolOutput
from hearth.services.agent.safety.sandbox.live import Live, Position
from hearth.services.agent.tools.tool_context import ToolContext

_INTERVAL_SECONDS = 0.2
_MOST_BYTES, _MOST_LINES, _LONGEST_LINE = 8000, 50, 400  # of one event


class OutputStream:
    def __init__(self, ctx: ToolContext, live: Live, since: Position | None = None) -> None:
        self._ctx, self._live, self._sent = ctx, live, since or Position()
        self._due = 0.0

    def check(self) -> None:
        """To be called often while the command runs. It raises if the call was cancelled."""
        self._ctx.check()
        if time.monotonic() >= self._due:
            self.flush()

    def flush(self, *, ended: bool = False) -> None:
        session = self._ctx.session
        if not session.on_output or session.is_copy:
            return
        lines, skipped, self._sent = self._live.read(self._sent, _MOST_BYTES, unfinished=ended)
        self._due = time.monotonic() + _INTERVAL_SECONDS
        if lines:
            text = "".join(f"{line[:_LONGEST_LINE]}\n" for line in lines[-_MOST_LINES:])
            event = ToolOutput(text, skipped + len(lines[:-_MOST_LINES]))
            session.loop.call_soon_threadsafe(session.on_output, event)
