"""What a command gives back. Each front draws these in its own way; all their text is data, never markup."""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal

from msgspec import Struct

from hearth.services.gateway.console import terminal

_TONES: dict[str, Callable[[str], None]] = {
    "quiet": terminal.notice,
    "warning": terminal.warning,
    "error": terminal.error,
}


class Note(Struct, frozen=True, tag=True):
    """A remark about the chat, as opposed to a result."""

    text: str
    tone: Literal["quiet", "warning", "error"] = "quiet"


class Line(Struct, frozen=True, tag=True):
    text: str


class Heading(Struct, frozen=True, tag=True):
    text: str


class Markdown(Struct, frozen=True, tag=True):
    text: str


class Code(Struct, frozen=True, tag=True):
    text: str
    path: str = ""  # tells the language


class Diff(Struct, frozen=True, tag=True):
    text: str


class Table(Struct, frozen=True, tag=True):
    rows: Sequence[Sequence[str]]
    heading: Sequence[str] = ()  # without one, the first cell of each row is its label


class Gauge(Struct, frozen=True, tag=True):
    label: str
    share: float  # from 0 to 1
    detail: str

    def bar(self, width: int = 20) -> tuple[str, str]:
        filled = min(width, max(round(self.share * width), self.share > 0))
        return "█" * filled, "░" * (width - filled)


class Send(Struct, frozen=True, tag=True):
    """Have the front run a turn, from `messages.turn_for`."""

    text: str
    plan: bool = False
    role: str = ""


class Leave(Struct, frozen=True, tag=True):
    """End the chat."""


Shown = Note | Line | Heading | Markdown | Code | Diff | Table | Gauge
Block = Shown | Send | Leave


def warnings(texts: Iterable[str]) -> list[Block]:
    return [Note(text, "warning") for text in texts]


def as_text(blocks: Iterable[Block]) -> str:
    """For a front that has only plain text."""
    return "\n".join(_plain(block) for block in blocks if not isinstance(block, Send | Leave))


def _plain(block: Shown) -> str:
    if isinstance(block, Table):
        return "\n".join(terminal.aligned([block.heading, *block.rows] if block.heading else block.rows))
    if isinstance(block, Gauge):
        return f"{block.label}  {''.join(block.bar())}  {block.detail}"
    return block.text.rstrip("\n")


def show(blocks: Iterable[Block]) -> None:
    """As plain lines: notes on stderr, and results on stdout."""
    for number, block in enumerate(blocks):
        if isinstance(block, Note):
            _TONES[block.tone](block.text)
        elif isinstance(block, Heading) and number:
            terminal.result(f"\n{block.text}")
        elif isinstance(block, Table) and block.heading:
            terminal.table([block.heading, *block.rows])
        elif text := as_text([block]):
            terminal.result(text)
