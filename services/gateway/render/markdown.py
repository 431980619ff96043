"""Markdown as every front reads it. HTML, images and references stay text, so a reply can load nothing."""

import re

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

_CODE_SPAN = re.compile(r"(?<!`)(`+)(?!`).+?(?<!`)\1(?!`)")


def _parser(*without: str) -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": 40}).enable(["table", "strikethrough"])
    return parser.disable(["entity", "reference", "lheading", "image", "autolink", *without])


_WITH_LINKS, _WITHOUT_LINKS = _parser(), _parser("link")


def parse(text: str, *, links: bool = True) -> SyntaxTreeNode:
    """A pipe in backticks stays in its cell, as a model means it to, though the specification would split there."""
    parser, lines = _WITH_LINKS if links else _WITHOUT_LINKS, text.split("\n")
    tokens = parser.parse(text)
    for row in (row for token in tokens if token.type == "table_open" and token.map for row in range(*token.map)):
        if row < len(lines):
            lines[row] = (
                _CODE_SPAN.sub(lambda span: re.sub(r"(?<!\\)\|", r"\\|", span[0]), lines[row][:5000])
                + lines[row][5000:]
            )
    return SyntaxTreeNode(tokens if (escaped := "\n".join(lines)) == text else parser.parse(escaped))
