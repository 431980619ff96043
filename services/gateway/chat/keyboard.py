"""The keys that are pressed while Hearth works: Esc and Ctrl-C stop it, and the rest wait for the next prompt."""

import asyncio
import contextlib
from collections.abc import Callable

from prompt_toolkit.input import Input
from prompt_toolkit.input.typeahead import get_typeahead, store_typeahead
from prompt_toolkit.key_binding import KeyPress
from prompt_toolkit.keys import Keys

from hearth.services.gateway import terminal

_ESCAPE_SECONDS = 0.05


class Keyboard:
    def __init__(self, source: Input) -> None:
        self.stop: Callable[[], object] = lambda: None
        self._source = source
        self._waiting: list[KeyPress] = []
        self._held = contextlib.ExitStack()
        self._timer: asyncio.TimerHandle | None = None

    def listen(self) -> None:
        self._held.enter_context(self._source.raw_mode())
        self._held.enter_context(self._source.attach(self._on_input))
        terminal.write("\x1b[?2004h")  # or each line of a paste would be queued as a message
        self._held.callback(terminal.write, "\x1b[?2004l")
        self._waiting += get_typeahead(self._source)

    def release(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._held.close()

    def hand_over(self) -> None:
        store_typeahead(self._source, self._waiting)
        self._waiting = []

    @property
    def typed(self) -> str:
        text = ""
        for press in self._waiting:
            if press.key == Keys.Backspace:
                text = text[:-1]
            elif press.key in (Keys.ControlM, Keys.ControlJ):
                text += " ⏎ "
            elif not isinstance(press.key, Keys) or press.key == Keys.BracketedPaste:
                text += press.data[:200].replace("\r", " ").replace("\n", " ")
        return text

    def _on_input(self) -> None:
        for press in self._source.read_keys():
            if press.key == Keys.ControlC:
                self._stop()
            else:
                self._waiting.append(press)
        if self._source.closed:
            self.stop()
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(_ESCAPE_SECONDS, self._on_pause)

    def _on_pause(self) -> None:
        """Only the silence after it tells the Esc key from the start of an arrow's sequence."""
        if any(press.key == Keys.Escape for press in self._source.flush_keys()):
            self._stop()

    def _stop(self) -> None:
        # Whoever stops an answer does not want the queued message sent, so it comes back for editing.
        self._waiting = [press for press in self._waiting if press.key not in (Keys.ControlM, Keys.ControlJ)]
        self.stop()
