"""A second reading of a shell line, for the small part of the language that has only one.

tree-sitter reads all of bash, but not always as bash does: it takes `\\ #` for a comment, and misses the command in
`ls ==` and a new line. So a rule allows a line only if it is this plain, and both readings find the same words.
"""

import re
from typing import NamedTuple

_VARIABLE = r"\$\w++|\$\{\w++\}"
_WORD = rf"""(?:[^ \t\n;&|<>()'"\\$`]|\\[^\n]|'[^']*+'|"(?:[^"\\$`]|\\[^\n]|{_VARIABLE}|\$(?=[ "]))*+"|{_VARIABLE})++"""
# `{NAME}>` sets a variable, so it is not harmless.
_TOKEN = re.compile(
    rf"""(?:[ \t]++(?:\\\n)*+|\#[^\n]*+)
    | (?<!\}})(?P<harmless>(?:[12]?>&[12-]|[12&]?>>?[ ]*+/dev/null)(?=[ \t\n;&|)]|\Z)|(?:<<<|<)[ ]*+(?!\#){_WORD})
    | (?P<writes>[\d&]?>[>|&]?[ ]*+(?!\#){_WORD})
    | (?P<ends>[\n;&|)]|\((?!\())
    | (?P<word>{_WORD})""",
    re.VERBOSE,
)


class PlainLine(NamedTuple):
    commands: list[list[str]]  # each word as it is written
    writes: bool


def read(source: str) -> PlainLine | None:
    """None if it has more than words, quotes, variables, redirections and the operators between commands."""
    commands: list[list[str]] = [[]]
    at, writes = 0, False
    while at < len(source):
        if not (token := _TOKEN.match(source, at)):
            return None
        at, writes = token.end(), writes or bool(token["writes"])
        if token["word"]:
            commands[-1].append(token["word"])
        elif token["ends"]:
            commands.append([])
    return PlainLine([words for words in commands if words], writes)
