"""Writing to a terminal or a pipe. Results go to stdout, all else to stderr, and text is never taken as markup."""

import itertools
import os
import re
import sys
import unicodedata
from collections.abc import Sequence
from typing import Any, TextIO

import msgspec

# Control characters could move the cursor or retitle the window, and direction marks could disguise code.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "blue": 34, "magenta": 35, "cyan": 36}
_progress_lines = 0


def visible(text: str) -> str:
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def valid_text(text: str) -> str:
    """An argument that is not in the locale's encoding, read as a file's bytes would be."""
    try:
        text.encode()
    except UnicodeEncodeError:
        from hearth.configs.textfile import decode_text  # which needs POSIX, and this module may not

        return decode_text(os.fsencode(text)) or ""
    return text


def environment() -> dict[str, str]:
    return {valid_text(name): valid_text(text) for name, text in os.environ.items()}


def is_screen(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def styled(text: str, style: str, stream: TextIO = sys.stdout) -> str:
    text = visible(text)
    return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if is_screen(stream) and not os.environ.get("NO_COLOR") else text


def write(text: str) -> None:
    """Put text that is already safe to show on stdout, at once."""
    clear_progress()
    sys.stdout.write(text)
    sys.stdout.flush()


def result(text: str = "") -> None:
    write(visible(text) + "\n")


def result_json(value: Any) -> None:
    clear_progress()
    sys.stdout.flush()
    sys.stdout.buffer.write(msgspec.json.encode(value) + b"\n")
    sys.stdout.buffer.flush()


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]


def table(rows: Sequence[Sequence[str]]) -> None:
    """Aligned columns. The first row is the heading."""
    for number, line in enumerate(aligned(rows)):
        write((visible(line) if number else styled(line, "bold")) + "\n")


def notice(text: str, style: str = "dim") -> None:
    clear_progress()
    print(styled(text, style, sys.stderr), file=sys.stderr, flush=True)


def aside(text: str) -> None:
    """Part of a notice that arrives in pieces."""
    clear_progress()
    print(styled(text, "dim", sys.stderr), end="", file=sys.stderr, flush=True)


def warning(*texts: str) -> None:
    for text in texts:
        notice(text, "yellow")


def error(text: str) -> None:
    notice(f"error: {text}", "red")


def progress(text: str, above: Sequence[str] = ()) -> None:
    """A line, and any `above` it, that the next output replaces. It is left out where stderr is not a screen."""
    global _progress_lines
    if is_screen(sys.stderr):
        size = os.get_terminal_size(sys.stderr.fileno())
        # The cursor cannot go back above the top of the screen, and a wide character would wrap its line.
        lines = [_within(visible(line), (size.columns or 80) - 1) for line in (*above[: (size.lines or 24) - 2], text)]
        drawn = "\n".join(styled(line, "dim", sys.stderr) for line in lines)
        print(_erasure() + drawn, end="", file=sys.stderr, flush=True)
        _progress_lines = len(lines)


def _within(line: str, columns: int) -> str:
    line = line.expandtabs(1).replace("\n", " ")[:columns]
    widths = itertools.accumulate(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in line)
    return line[: sum(width <= columns for width in widths)]


def _erasure() -> str:
    return "\r\x1b[K" + "\x1b[A\x1b[K" * (_progress_lines - 1)


def clear_progress() -> None:
    global _progress_lines
    if _progress_lines:
        print(_erasure(), end="", file=sys.stderr, flush=True)
        _progress_lines = 0


def is_interactive() -> bool:
    return bool(sys.stdin) and sys.stdin.isatty() and sys.stderr.isatty()


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
