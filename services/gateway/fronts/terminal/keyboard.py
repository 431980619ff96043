"""The keys that are pressed while Hearth works: Esc and Ctrl-C stop it, and the rest write the next message."""

import asyncio
import contextlib
import time
from collections.abc import Callable

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document
from prompt_toolkit.input.typeahead import get_typeahead
from prompt_toolkit.key_binding import KeyPress
from prompt_toolkit.keys import Keys

from hearth.services.gateway.console import terminal
from hearth.services.gateway.fronts.terminal.backlog import Backlog
from hearth.services.gateway.fronts.terminal.prompt import SHIFT_ENTER, Prompt

_ESCAPE_SECONDS = 0.05
_PAUSE_SECONDS = 1.5  # with no key for this long, nobody is in mid-word
_EDITS: dict[str, Callable[[Buffer], object]] = {
    Keys.Backspace: Buffer.delete_before_cursor,
    Keys.Delete: Buffer.delete,
    Keys.Left: Buffer.cursor_left,
    Keys.Right: Buffer.cursor_right,
    Keys.Home: lambda draft: draft.cursor_left(len(draft.text)),
    Keys.End: lambda draft: draft.cursor_right(len(draft.text)),
    Keys.ControlU: lambda draft: draft.delete_before_cursor(draft.cursor_position),
    Keys.ControlW: lambda draft: draft.delete_before_cursor(-(draft.document.find_start_of_previous_word() or 0)),
}
_EDITS |= {Keys.ControlA: _EDITS[Keys.Home], Keys.ControlE: _EDITS[Keys.End]}


class Keyboard:
    def __init__(self, prompt: Prompt, backlog: Backlog) -> None:
        self.stop: Callable[[], object] = lambda: None
        self._prompt, self._source, self._backlog = prompt, prompt.input, backlog
        self._draft = Buffer(multiline=True)
        self._held = contextlib.ExitStack()
        self._timer: asyncio.TimerHandle | None = None
        self._pressed_at = 0.0
        self._after_escape = False

    def listen(self) -> None:
        self._held.enter_context(self._source.raw_mode())
        self._held.enter_context(self._source.attach(self._on_input))
        terminal.write("\x1b[?2004h")  # or each line of a paste would be sent as a message
        self._held.callback(terminal.write, "\x1b[?2004l")
        self._draft.document = self._prompt.draft
        for press in get_typeahead(self._source):
            self._take(press)

    def release(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._held.close()

    async def pause(self) -> None:
        """Wait for a pause in the typing, so that the end of a sentence does not answer a question."""
        while self._draft.text and (left := self._pressed_at + _PAUSE_SECONDS - time.monotonic()) > 0:
            await asyncio.sleep(left)

    @property
    def typed(self) -> str:
        """Up to the cursor, and a little of what follows it."""
        before, after = self._draft.document.text_before_cursor, self._draft.document.text_after_cursor
        return f"{before}▏{after[:20]}" if after else before

    def _on_input(self) -> None:
        for press in self._source.read_keys():
            self._take(press)
        if self._source.closed:
            self.stop()
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(_ESCAPE_SECONDS, self._on_pause)

    def _on_pause(self) -> None:
        """Only the silence after it tells the Esc key from the start of an arrow's sequence."""
        if any(press.key == Keys.Escape for press in self._source.flush_keys()):
            self._take(KeyPress(Keys.ControlC))

    def _take(self, press: KeyPress) -> None:
        draft, with_alt = self._draft, self._after_escape
        self._pressed_at, self._after_escape = time.monotonic(), press.key == Keys.Escape
        if press.key == Keys.ControlC:
            self._edit_again(slice(None))  # whoever stops an answer may no longer want them sent
            self.stop()
        elif press.key in (Keys.ControlM, Keys.ControlJ):
            self._enter(is_new_line=with_alt or press.data in SHIFT_ENTER)
        elif press.key == Keys.Up:
            self._edit_again(slice(-1, None))
        elif press.key == Keys.ControlD and not draft.text:
            self._backlog.add("/exit")
        elif press.key == Keys.BracketedPaste:
            draft.insert_text(self._prompt.folded(press.data), fire_event=False)
        elif press.key in _EDITS:
            _EDITS[press.key](draft)
        elif not isinstance(press.key, Keys) and not with_alt:
            draft.insert_text(press.data, fire_event=False)
        self._prompt.draft = draft.document

    def _enter(self, *, is_new_line: bool) -> None:
        draft = self._draft
        if draft.document.text_before_cursor.endswith("\\"):
            draft.delete_before_cursor()
            is_new_line = True
        if is_new_line:
            draft.insert_text("\n", fire_event=False)
        else:
            self._backlog.add(terminal.valid_text(draft.text))
            draft.document = Document()

    def _edit_again(self, which: slice) -> None:
        if lines := self._backlog.withdraw(which):
            self._draft.document = Document("\n".join(filter(None, [*lines, self._draft.text])))
