"""Asking at a terminal: a list to pick from with the arrow keys, and a line of text. Both are drawn on stderr."""

import os
import sys
from collections.abc import Sequence
from typing import NamedTuple, TextIO

from prompt_toolkit import Application, PromptSession
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.keys import Keys
from prompt_toolkit.layout import BufferControl, Dimension, FormattedTextControl, HSplit, Layout, Window
from prompt_toolkit.layout.processors import AfterInput, ConditionalProcessor
from prompt_toolkit.output import ColorDepth, Output, create_output
from prompt_toolkit.output.vt100 import Vt100_Output

from hearth.services.gateway.console import terminal

ACCENT = "ansicyan"
_ROWS, _FEW = 10, 3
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
        if (typed := await _ask_plainly(title, items, hint or f"[{default + 1}]")) is None:
            return None
        menu.type(typed.strip())
        return menu.selected
    footer = hint or "↑↓ or type to choose · Enter takes it · Esc goes back"
    below = FormattedTextControl(lambda: [("dim", f"  {menu.position()}{footer}  "), ("", menu.typed)])
    keys = menu.bindings()
    keys.add("backspace")(lambda _: menu.type(menu.typed[:-1]))
    keys.add(Keys.Any)(lambda event: menu.type(menu.typed + event.data) if event.data.isprintable() else None)
    chosen = await _ask(title, menu, Window(below, height=1), keys)
    terminal.notice(f"❯ {'(no answer)' if chosen is None else items[chosen].label}")
    return chosen


async def pick_or_say(title: str, items: Sequence[Item], hint: str) -> int | str | None:
    """As `pick`, with the last item as the default. Only a whole key or number picks; any other text is returned."""
    menu = _Menu(items, len(items) - 1)
    if not terminal.is_screen(sys.stderr):
        if (typed := await _ask_plainly(title, items, f"{hint}:")) is None:
            return None
        menu.say(typed)
        return menu.words or menu.selected
    buffer = Buffer(multiline=True, on_text_changed=lambda changed: menu.say(changed.text))
    invitation = ConditionalProcessor(AfterInput([("dim", hint)]), Condition(lambda: not buffer.text))
    box = Window(
        BufferControl(buffer, [invitation]),
        dont_extend_height=True,
        wrap_lines=True,
        get_line_prefix=lambda line, wrapped: [(ACCENT, "    " if line or wrapped else "  › ")],
    )
    if (chosen := await _ask(title, menu, box, menu.bindings())) is None:
        terminal.notice("❯ (no answer)")
        return None
    terminal.notice(f"❯ {menu.words or '  '.join(items[chosen][:2]).rstrip()}")
    return menu.words or chosen


async def _ask_plainly(title: str, items: Sequence[Item], hint: str) -> str | None:
    for number, item in enumerate(items, 1):
        terminal.notice(f"  {number}  {item.label}  {item.detail}".rstrip())
    return await read_line(f"{title} {hint} ")


async def _ask(title: str, menu: "_Menu", below: Window, keys: KeyBindings) -> int | None:
    # Printed, not drawn, since a question that is longer than the screen must be seen whole.
    terminal.notice(title, "bold")
    rows = Window(
        FormattedTextControl(menu.lines),
        height=Dimension(max=_ROWS),
        dont_extend_height=True,
        wrap_lines=menu.is_short,  # all that an "always" covers must be in sight
        always_hide_cursor=True,
    )
    application: Application[int | None] = Application(
        Layout(HSplit([rows, below, Window()])),
        key_bindings=keys,
        erase_when_done=True,
        output=output_to(sys.stderr),
    )
    application.ttimeoutlen = _ESCAPE_SECONDS
    try:
        return await application.run_async()
    except (EOFError, KeyboardInterrupt):
        return None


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
        self.words = ""  # what was typed in place of a choice
        self.is_short = len(items) <= _FEW

    def say(self, typed: str) -> None:
        wanted = typed.strip().lower().rstrip(".!")
        named = [number for number, item in enumerate(self._items) if wanted in (str(number + 1), *item.keys)]
        self.selected, self.words = (named[0], "") if named else (self._default, terminal.valid_text(typed).strip())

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
        return f"{self.selected + 1} of {len(self._items)} · " if len(self._items) > _ROWS else ""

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
            if not self.words:
                self.selected, self.typed = (self.selected + step) % len(self._items), ""

        for name, step in {"up": -1, "c-p": -1, "s-tab": -1, "down": 1, "c-n": 1, "tab": 1}.items():
            keys.add(name)(lambda _, step=step: move(step))
        for name in ("escape", "c-c", "c-d", Keys.SIGINT):
            keys.add(name, eager=True)(lambda event: event.app.exit(result=None))
        for name in ("c-m", "c-j"):
            keys.add(name)(lambda event: event.app.exit(result=self.selected))
        return keys
