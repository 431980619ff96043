"""Asking at a terminal: a list to pick from with the arrow keys, and a line of text. Both are drawn on stderr."""

import os
import sys
from collections.abc import Sequence
from typing import NamedTuple, TextIO

from prompt_toolkit import Application, PromptSession
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys
from prompt_toolkit.layout import FormattedTextControl, HSplit, Layout, Window
from prompt_toolkit.output import ColorDepth, Output, create_output
from prompt_toolkit.output.vt100 import Vt100_Output

from hearth.services.gateway import terminal

ACCENT = "ansicyan"
_ROWS = 10
_ESCAPE_SECONDS = 0.05  # an Esc that nothing follows for this long is the key, not the start of a sequence


class Item(NamedTuple):
    label: str
    detail: str = ""
    keys: Sequence[str] = ()  # typing the start of one selects the item; without any, a part of the label does


def output_to(stream: TextIO) -> Output:
    output = create_output(stream)
    if isinstance(output, Vt100_Output):
        output.enable_cpr = False  # nothing here needs the cursor's row, and some terminals never tell it
        output.default_color_depth = ColorDepth.DEPTH_1_BIT if os.environ.get("NO_COLOR") else None
    return output


async def pick(title: str, items: Sequence[Item], default: int = 0, hint: str = "") -> int | None:
    """The index of the item that Enter took; None for Esc, Ctrl-C or Ctrl-D. Text that fits none selects `default`."""
    menu = _Menu(items, default)
    if not terminal.is_screen(sys.stderr):
        for number, item in enumerate(items, 1):
            terminal.notice(f"  {number}  {item.label}  {item.detail}".rstrip())
        if (typed := await read_line(f"{title} {hint or f'[{default + 1}]'} ")) is None:
            return None
        menu.type(typed.strip())
        return menu.selected
    # Printed, not drawn, since a question that is longer than the screen must be seen whole.
    terminal.notice(title, "bold")
    footer = hint or "↑↓ or type to choose · Enter takes it · Esc goes back"
    rows = Window(FormattedTextControl(menu.lines), height=min(len(items), _ROWS), always_hide_cursor=True)
    below = FormattedTextControl(lambda: [("dim", f"  {menu.position()}{footer}  "), ("", menu.typed)])
    application: Application[int | None] = Application(
        Layout(HSplit([rows, Window(below, height=1)])),
        key_bindings=menu.bindings(),
        erase_when_done=True,
        output=output_to(sys.stderr),
    )
    application.ttimeoutlen = _ESCAPE_SECONDS
    try:
        chosen = await application.run_async()
    except (EOFError, KeyboardInterrupt):
        chosen = None
    terminal.notice(f"❯ {'(no answer)' if chosen is None else items[chosen].label}")
    return chosen


async def read_line(prompt: str, placeholder: str = "") -> str | None:
    session: PromptSession[str] = PromptSession(interrupt_exception=EOFError, output=output_to(sys.stderr))
    try:
        line = await session.prompt_async([("bold", terminal.visible(prompt))], placeholder=[("dim", placeholder)])
    except EOFError:
        return None
    return terminal.valid_text(line)


class _Menu:
    def __init__(self, items: Sequence[Item], default: int) -> None:
        self._items, self._default = items, default
        self.selected, self.typed = default, ""

    def type(self, typed: str) -> None:
        self.typed, wanted = typed, typed.lower()
        labels = {number: item.label.lower() for number, item in enumerate(self._items) if not item.keys}
        fitting = [
            *(number for number in range(len(self._items)) if wanted == str(number + 1)),
            *(number for number, item in enumerate(self._items) if any(key.startswith(wanted) for key in item.keys)),
            *(number for number, label in labels.items() if label.startswith(wanted)),
            *(number for number, label in labels.items() if wanted in label),
        ]
        self.selected = fitting[0] if fitting and typed else self._default

    def position(self) -> str:
        return f"{self.selected + 1} of {len(self._items)} · " * (len(self._items) > _ROWS)

    def lines(self) -> StyleAndTextTuples:
        width = max((len(item.label) for item in self._items if item.detail), default=0)
        lines: StyleAndTextTuples = []
        for number, item in enumerate(self._items):
            label = terminal.visible(item.label).replace("\n", " ").ljust(width)
            if number == self.selected:
                lines += [("[SetCursorPosition]", ""), (f"{ACCENT} bold", f"❯ {label}")]
            else:
                lines.append(("", f"  {label}"))
            lines += [("dim", f"  {terminal.visible(item.detail)}"), ("", "\n")]
        return lines[:-1]

    def bindings(self) -> KeyBindings:
        keys = KeyBindings()

        def move(step: int) -> None:
            self.selected, self.typed = (self.selected + step) % len(self._items), ""

        for name, step in {"up": -1, "c-p": -1, "s-tab": -1, "down": 1, "c-n": 1, "tab": 1}.items():
            keys.add(name)(lambda _, step=step: move(step))
        for name in ("escape", "c-c", "c-d", Keys.SIGINT):
            keys.add(name, eager=True)(lambda event: event.app.exit(result=None))
        for name in ("c-m", "c-j"):
            keys.add(name)(lambda event: event.app.exit(result=self.selected))
        keys.add("backspace")(lambda _: self.type(self.typed[:-1]))

        @keys.add(Keys.Any)
        def _typed(event: KeyPressEvent) -> None:
            if event.data.isprintable():
                self.type(self.typed + event.data)

        return keys
