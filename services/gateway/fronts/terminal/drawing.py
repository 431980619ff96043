"""A command's blocks as lines of a terminal."""

from collections.abc import Iterable

from rich.syntax import Syntax
from rich.table import Table as Grid
from rich.text import Text

from hearth.services.gateway.fronts.terminal import markdown
from hearth.services.gateway.fronts.terminal.screen import Screen, text_of
from hearth.services.gateway.render import diffs
from hearth.services.gateway.render.blocks import Block, Code, Diff, Gauge, Heading, Line, Markdown, Note, Table
from hearth.services.gateway.render.stats import CROWDED

_TONES = {"quiet": "dim", "warning": "yellow", "error": "red"}


def drawn_rows(rows: Iterable[diffs.Row]) -> list[Text]:
    return [Text.assemble((row.margin, "dim"), text_of(row.text, row.style)) for row in rows]


def cut_rows(rows: Iterable[diffs.Row], screen: Screen) -> list[Text]:
    """Each on one line of the screen."""
    lines = drawn_rows(rows)
    for line in lines:
        line.truncate(screen.width, overflow="ellipsis")
    return lines


def drawn(block: Block, screen: Screen) -> list[Text]:
    match block:
        case Note():
            return screen.wrapped(
                text_of(("error: " if block.tone == "error" else "") + block.text, _TONES[block.tone])
            )
        case Line():
            return screen.wrapped(text_of(block.text))
        case Heading():
            return [*screen.gap(), *screen.wrapped(text_of(block.text, "bold"))]
        case Markdown():
            return markdown.rendered(block.text, screen)
        case Code():
            return markdown.highlighted(block.text, Syntax.guess_lexer(block.path) if block.path else "")
        case Diff():
            return drawn_rows(diffs.rows(block.text))
        case Table(heading=[_, *_]):
            heading, rows = list(map(text_of, block.heading)), [list(map(text_of, row)) for row in block.rows]
            return [*screen.gap(), *screen.lines_of(markdown.table_of(heading, rows))]
        case Table(rows=[first, *_]):
            grid = Grid.grid(padding=(0, 2, 0, 0))
            for number in range(len(first)):
                grid.add_column(style="" if number else "cyan", overflow="fold", no_wrap=not number)
            for row in block.rows:
                grid.add_row(*map(text_of, row))
            return screen.lines_of(grid)
        case Gauge():
            filled, empty = block.bar()
            colour = "yellow" if block.label == "Context" and block.share >= CROWDED else "green"
            label = text_of(f"{block.label:<13}  ", "cyan")
            return screen.wrapped(Text.assemble(label, (filled, colour), (empty, "dim"), text_of(f"  {block.detail}")))
    return []
