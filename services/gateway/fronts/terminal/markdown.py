"""Markdown as lines of a terminal, also while it is still being written.

rich's own Markdown is not used because it drops what answers about code are full of: `List<T>`, the underscores of
`__init__`, single line breaks, and the end of a long table cell.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from markdown_it.tree import SyntaxTreeNode
from rich import box
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text

from hearth.services.gateway.console import terminal
from hearth.services.gateway.fronts.terminal.screen import Screen, text_of
from hearth.services.gateway.render.markdown import parse

_INLINE_STYLES = {"strong": "bold", "em": "italic", "s": "strike", "link": "underline"}
_LISTS = ("bullet_list", "ordered_list")
_RULE_WIDTH = 40
_MOST_HIGHLIGHTED = 50_000  # characters of one block
_STALLS_A_LEXER = re.compile(r"(?m)^.{1000}|(?<!\s)\s{300}")
_DEEPEST = re.compile(r"(?m)^(?:[ \t]*(?:>|[-*+] |\d+[.)] )){12}|^[ \t]{36}")  # past this, the parser drops text


def highlighted(code: str, language: str) -> list[Text]:
    """One line for each of the code's, unwrapped and with no margin, so that it can be copied."""
    code = terminal.visible(code).expandtabs(4)
    if not language or len(code) > _MOST_HIGHLIGHTED or _STALLS_A_LEXER.search(code):
        return [Text(line) for line in code.split("\n")]
    text = Syntax("", language, theme="ansi_dark", background_color="default").highlight(code)
    return list(text.split("\n", allow_blank=True))[: code.count("\n") + 1]


def table_of(heading: Sequence[Text], rows: Sequence[Sequence[Text]], aligns: Sequence[Any] = ()) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True, border_style="dim")
    for number, cell in enumerate(heading):
        table.add_column(cell, justify=aligns[number] if aligns else "left", overflow="fold")
    for row in rows:
        table.add_row(*row)
    return table


class _Unit(NamedTuple):
    """A top-level block, or one item of a top-level list."""

    node: SyntaxTreeNode
    start: int


class MarkdownStream:
    """A unit is settled once the next has begun. So are the finished lines of a code block."""

    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._rest = ""  # from the start of the first unit that is not settled
        self._given = 0  # how many of that unit's lines have been handed out as settled
        self._gap = False  # an empty line goes before it

    def add(self, text: str) -> None:
        self._rest += terminal.visible(text.replace("\r\n", "\n").removesuffix("\r"))  # a line end may come in halves

    def advance(self) -> tuple[list[Text], list[Text]]:
        """The lines that have become final, and how the rest looks for now."""
        # An unfinished line may yet turn into anything, so it settles nothing.
        whole = self._rest[: self._rest.rfind("\n") + 1]
        units, source = _units(whole), self._rest.split("\n")
        settled: list[Text] = []
        if len(units) > 1:
            settled = self._lines(units[:-1], source)[self._given :]
            start = units[-1].start
            self._rest, self._given, self._gap = "\n".join(source[start:]), 0, _is_apart(units[-1], source)
        lines = self._lines(_units(self._rest), self._rest.split("\n"))
        if units and (last := units[-1].node).type == "fence":
            final = self._gap + 1 + last.content.rstrip("\n").count("\n") + bool(last.content.strip("\n"))
            settled += lines[self._given : final]
            self._given = max(self._given, final)
        return settled, lines[self._given :]

    def finish(self) -> list[Text]:
        lines = self._lines(_units(self._rest), self._rest.split("\n"))[self._given :]
        self._rest, self._given, self._gap = "", 0, False
        return lines

    def _lines(self, units: Sequence[_Unit], source: Sequence[str]) -> list[Text]:
        lines: list[Text] = []
        for number, unit in enumerate(units):
            if _is_apart(unit, source) if number else self._gap:
                lines.append(Text())
            lines += _Layout(self._screen, source).block(unit.node, 0)
        return lines


def rendered(text: str, screen: Screen) -> list[Text]:
    stream = MarkdownStream(screen)
    stream.add(text)
    return stream.finish()


def _units(text: str) -> list[_Unit]:
    blocks = parse(text).children
    nodes = [node for block in blocks for node in (block.children if block.type in _LISTS else [block])]
    return [_Unit(node, node.map[0]) for node in nodes if node.map]


def _is_apart(unit: _Unit, source: Sequence[str]) -> bool:
    return unit.node.type in ("heading", "table") or not source[unit.start - 1].strip()


class _Layout:
    def __init__(self, screen: Screen, source: Sequence[str]) -> None:
        self._screen, self._source = screen, source

    def block(self, node: SyntaxTreeNode, indent: int) -> list[Text]:
        screen = self._screen
        match node.type:
            case "paragraph":
                return screen.wrapped(_inline(node), indent)
            case "heading":
                text = _inline(node)
                text.stylize_before("bold underline" if node.tag == "h1" else "bold")
                return screen.wrapped(text, indent)
            case "fence":
                return self._fence(node, indent)
            case "code_block":
                return [text_of(f"    {line}") for line in node.content.rstrip("\n").split("\n")]
            case "hr":
                return [Text("─" * max(3, screen.width - indent), "dim")]
            case "table":
                return self._table(node, indent)
            case "blockquote" | "list_item" if not indent and _DEEPEST.search("\n".join(self._written(node))):
                return list(map(text_of, self._written(node)))
            case "blockquote":
                return [Text.assemble(("│ ", "dim"), line) for line in self._inside(node, indent + 2)]
            case "list_item":
                mark = f"{node.info}{node.markup} " if node.info else "• "
                first, *others = self._inside(node, indent + len(mark)) or [Text()]
                hanging = [Text.assemble(" " * len(mark) if line else "", line) for line in others]
                return [Text.assemble((mark, "cyan"), first), *hanging]
        return self._inside(node, indent)

    def _written(self, node: SyntaxTreeNode) -> list[str]:
        return "\n".join(self._source[slice(*node.map or (0, 0))]).rstrip().split("\n")

    def _inside(self, node: SyntaxTreeNode, indent: int) -> list[Text]:
        lines: list[Text] = []
        for child in node.children:
            apart = bool(lines and child.map and not self._source[child.map[0] - 1].strip(" >"))
            lines += [*([Text()] if apart else []), *self.block(child, indent)]
        return lines

    def _fence(self, node: SyntaxTreeNode, indent: int) -> list[Text]:
        width = min(_RULE_WIDTH, self._screen.width - indent)
        top = text_of(f"── {node.info.strip()} " if node.info.strip() else "", "dim")
        top.pad_right(max(0, width - len(top)), "─")
        code = node.content.rstrip("\n")
        language = re.split(r"[\s:{,]", node.info.strip())[0]
        return [top, *(highlighted(code, language) if code else ()), Text("─" * width, "dim")]

    def _table(self, node: SyntaxTreeNode, indent: int) -> list[Text]:
        head, *body = (row.children for part in node.children for row in part.children)
        written = self._written(node)
        # The parser drops the cells that a row has too many, as when one holds `a | b`.
        overfull = any(len(re.findall(r"(?<!\\)\|", line.strip(" >").strip("|"))) >= len(head) for line in written)
        if overfull or len(head) * 6 > self._screen.width - indent:
            return [text_of(line.strip()) for line in written]
        aligns = [str(cell.attrs.get("style", ":left")).partition(":")[2] for cell in head]
        table = table_of(list(map(_inline, head)), [list(map(_inline, row)) for row in body], aligns)
        return self._screen.lines_of(table, indent)


def _inline(node: SyntaxTreeNode) -> Text:
    return Text.assemble(*_pieces(node))


def _pieces(node: SyntaxTreeNode) -> Iterator[Text]:
    for child in node.children:
        if child.type in ("text", "code_inline"):
            yield text_of(child.content, "cyan" if child.type == "code_inline" else "")
        elif child.type in ("softbreak", "hardbreak"):
            yield Text("\n")
        elif child.type in ("strong", "em") and _is_code(child):
            yield Text.assemble(child.markup, _inline(child), child.markup)
        else:
            inner = _inline(child)
            inner.stylize_before(_INLINE_STYLES.get(child.type, ""))
            yield inner
            if child.type == "link" and (address := str(child.attrs["href"])) != inner.plain:
                yield text_of(f" ({address})", "dim")


def _is_code(node: SyntaxTreeNode) -> bool:
    """Whether these marks are part of a name or a product, as in __init__ and 2*x*y."""
    if node.markup[0] == "_":
        return bool(re.fullmatch(r"[\w.]+", _inline(node).plain))
    before, after = node.previous_sibling, node.next_sibling
    return bool(before and after and re.search(r"[a-zA-Z0-9]\Z", before.content) and after.content[:1].isalnum())
