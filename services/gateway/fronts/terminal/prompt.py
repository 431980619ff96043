"""The box that the user types in, with its menu of completions and the status line."""

import asyncio
import re
import sys
from collections.abc import Callable

from prompt_toolkit import Application
from prompt_toolkit.buffer import Buffer, CompletionState
from prompt_toolkit.completion import CompleteEvent, ThreadedCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition, has_completions, has_focus, is_searching
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.input import create_input
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys
from prompt_toolkit.layout import (
    BufferControl,
    CompletionsMenu,
    ConditionalContainer,
    Dimension,
    FormattedTextControl,
    HSplit,
    Layout,
    Window,
)
from prompt_toolkit.layout.processors import AfterInput, ConditionalProcessor, HighlightIncrementalSearchProcessor
from prompt_toolkit.styles import Style
from prompt_toolkit.widgets import SearchToolbar

from hearth.services.gateway.console import terminal
from hearth.services.gateway.console.picker import ACCENT, output_to
from hearth.services.gateway.fronts.terminal.history import History
from hearth.services.gateway.fronts.terminal.status import StatusLine
from hearth.services.gateway.session.completion import ChatCompleter
from hearth.services.gateway.session.state import ChatState

_FOLDED_LINES, _FOLDED_CHARACTERS = 10, 2000  # a longer paste is shown as a label
SHIFT_ENTER = ("\x1b[27;2;13~", "\x1b[27;5;13~")
_STYLE = Style.from_dict(
    {
        "completion-menu": "bg:default fg:default",
        "completion-menu.completion.current": f"noreverse bg:default {ACCENT} bold",
        "completion-menu.meta.completion": "bg:default fg:default dim",
        "completion-menu.meta.completion.current": f"bg:default {ACCENT}",
        "scrollbar.background": "bg:default",
        "scrollbar.button": "bg:default",
    }
)


def echo(message: str) -> None:
    lines = "\n  ".join(terminal.styled(line, "bold") for line in message.strip("\n").split("\n"))
    terminal.write(f"{terminal.styled('>', 'cyan')} {lines}\n")


class Prompt:
    def __init__(self, state: ChatState, status: StatusLine, hush: Callable[[], bool]) -> None:
        self.input = create_input()
        self._state, self._status, self._hush = state, status, hush
        self.draft = Document()  # what was typed before the prompt came
        self._output = output_to(sys.stdout)
        self._pastes: dict[str, str] = {}
        self._hint = ""

    async def read(self) -> str | None:
        """A message, or None if the user leaves. If it is cancelled, what was typed is there the next time."""
        # Read afresh, so that what was forgotten is gone and what another chat added is there.
        history, self._hint = History(self._state.invocation.home), ""
        buffer = Buffer(
            document=self.draft,
            history=history,
            completer=ThreadedCompleter(ChatCompleter(self._state)),
            complete_while_typing=True,
            multiline=True,
            tempfile_suffix=".md",
            on_text_changed=lambda _: self._say(""),
        )
        application: Application[str] = Application(
            self._layout(buffer),
            _STYLE,
            key_bindings=self._bindings(buffer),
            erase_when_done=True,
            input=self.input,
            output=self._output,
        )
        application.ttimeoutlen, application.timeoutlen = 0.05, 0.3
        self._status.on_change = application.invalidate
        self.draft = Document()
        try:
            shown = terminal.valid_text(await application.run_async())
        except asyncio.CancelledError:
            self.draft = buffer.document
            raise
        except EOFError:
            return None
        return self.sent(shown)

    def sent(self, shown: str) -> str:
        """Leave a message on the screen and in the history, and return its text."""
        if shown.strip():
            self.remember(shown)
            echo(shown)
        return self.expanded(shown)

    def remember(self, shown: str) -> None:
        history, text = History(self._state.invocation.home), self.expanded(shown)
        if text != next(iter(history.load_history_strings()), None):
            history.store_string(text)

    def folded(self, pasted: str) -> str:
        """The text of a paste, or a label that stands for it."""
        text = terminal.valid_text(pasted).replace("\r\n", "\n").replace("\r", "\n")
        lines = len(text.rstrip("\n").split("\n"))
        if lines <= _FOLDED_LINES and len(text) <= _FOLDED_CHARACTERS:
            return text
        size = terminal.counted(lines, "line") if lines > 1 else f"{len(text):,} characters"
        label = f"[Pasted #{len(self._pastes) + 1}: {size}]"
        self._pastes[label] = text
        return label

    def expanded(self, shown: str) -> str:
        return re.sub(r"\[Pasted #\d+: [^]]+\]", lambda label: self._pastes.get(label[0], label[0]), shown)

    def _say(self, hint: str) -> None:
        self._hint = hint

    def _layout(self, buffer: Buffer) -> Layout:
        search = SearchToolbar(backward_search_prompt="  search history: ", ignore_case=True)
        invitation = AfterInput([("dim", "Ask about the code, or give a task")])
        control = BufferControl(
            buffer,
            [
                HighlightIncrementalSearchProcessor(),
                ConditionalProcessor(invitation, Condition(lambda: not buffer.text)),
            ],
            search_buffer_control=search.control,
            preview_search=True,
        )
        box = Window(
            control,
            height=Dimension(min=1),
            dont_extend_height=True,
            wrap_lines=True,
            get_line_prefix=lambda line, wrapped: [(f"{ACCENT} bold", "  " if line or wrapped else "> ")],
        )
        status = Window(FormattedTextControl(self._status_text), height=1)
        # None above the box: a terminal that is made narrower would fold it, and leave a piece behind.
        rule = Window(char="─", height=1, style="dim")
        footer = ConditionalContainer(status, ~has_completions & ~is_searching)
        return Layout(HSplit([box, rule, search, CompletionsMenu(max_height=8), footer, Window()]), box)

    def _status_text(self) -> StyleAndTextTuples:
        if self._hint:
            return [("ansiyellow", f"  {self._hint}")]
        pieces: StyleAndTextTuples = []
        for text, urgent in self._status.fields(self._output.get_size().columns):
            pieces += [("dim", " · " if pieces else "  "), ("ansiyellow bold" if urgent else "dim", text)]
        return pieces

    def _bindings(self, buffer: Buffer) -> KeyBindings:
        keys, typing = KeyBindings(), has_focus(buffer)

        @keys.add("c-m", filter=typing)
        @keys.add("c-j", filter=typing)
        def _enter(event: KeyPressEvent) -> None:
            picked = buffer.complete_state and buffer.complete_state.current_completion
            if event.data in SHIFT_ENTER:
                buffer.newline(copy_margin=False)
            elif buffer.document.text_before_cursor.endswith("\\"):
                buffer.delete_before_cursor()
                buffer.newline(copy_margin=False)
            elif picked and not buffer.text.startswith("/"):  # a mention is seldom the end of a message
                buffer.insert_text("" if picked.text.endswith("/") else " ")
                buffer.complete_state = None
            else:
                event.app.exit(result=buffer.text)

        @keys.add("escape", "c-m", filter=typing)
        @keys.add("escape", "c-j", filter=typing)
        def _new_line(_event: KeyPressEvent) -> None:
            buffer.newline(copy_margin=False)

        @keys.add("tab", filter=typing)
        def _complete(_event: KeyPressEvent) -> None:
            if buffer.complete_state and len(buffer.complete_state.completions) > 1:
                buffer.complete_next()
                return
            # At once, not in the thread, since the next key may be there already.
            buffer.complete_state = None
            offers = list(ChatCompleter(self._state).get_completions(buffer.document, CompleteEvent(False, True)))
            if len(offers) == 1:
                buffer.apply_completion(offers[0])
            elif offers:
                buffer.complete_state = CompletionState(buffer.document, offers)
                buffer.complete_next()

        @keys.add("escape", filter=has_completions)
        def _close_menu(_event: KeyPressEvent) -> None:
            buffer.cancel_completion()

        @keys.add(Keys.BracketedPaste, filter=typing)
        def _paste(event: KeyPressEvent) -> None:
            buffer.insert_text(self.folded(event.data), fire_event=False)

        @keys.add("c-c", filter=typing)
        @keys.add(Keys.SIGINT)
        def _discard(event: KeyPressEvent) -> None:
            if self._hush():
                return
            if buffer.text:
                buffer.document = Document()
            elif self._hint:
                event.app.exit(exception=EOFError)
            else:
                self._say("To leave, press Ctrl-C again or Ctrl-D, or type /exit.")

        @keys.add("c-d", filter=typing & Condition(lambda: not buffer.text))
        def _leave(event: KeyPressEvent) -> None:
            event.app.exit(exception=EOFError)

        @keys.add("escape", filter=typing & ~has_completions)
        def _stop_speech(_event: KeyPressEvent) -> None:
            self._hush()

        keys.add("c-x", "c-e", filter=typing)(lambda _: buffer.open_in_editor())
        keys.add("c-z")(lambda event: event.app.suspend_to_background())
        return keys
