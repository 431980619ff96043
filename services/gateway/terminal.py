"""Writing to a terminal or a pipe. Results go to stdout, all else to stderr, and text is never taken as markup."""

import os
import re
import sys
from collections.abc import Sequence
from typing import Any, TextIO

import msgspec

# Control characters could move the cursor or retitle the window, and direction marks could disguise code.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "blue": 34, "magenta": 35, "cyan": 36}
_progress_shown = False


def visible(text: str) -> str:
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def valid_text(text: str) -> str:
    """An argument that was not UTF-8, read as a file's bytes would be."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return os.fsencode(text).decode("cp1252", "replace")
    return text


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


def table(rows: list[list[str]]) -> None:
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


def warning(text: str) -> None:
    notice(text, "yellow")


def error(text: str) -> None:
    notice(f"error: {text}", "red")


def progress(text: str) -> None:
    """A line that the next output replaces. It is left out where stderr is not a screen."""
    global _progress_shown
    if is_screen(sys.stderr):
        width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
        print(f"\r\x1b[K{styled(text[: width - 1], 'dim', sys.stderr)}", end="", file=sys.stderr, flush=True)
        _progress_shown = True


def clear_progress() -> None:
    global _progress_shown
    if _progress_shown:
        print("\r\x1b[K", end="", file=sys.stderr, flush=True)
        _progress_shown = False


def is_interactive() -> bool:
    return bool(sys.stdin) and sys.stdin.isatty() and sys.stderr.isatty()


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
