"""Rows as text for a person or a small model: a line each, with long values cut and secrets left out."""

import re

from hearth.services.agent.tools.db.link import Rows
from hearth.services.lib.redact import MARK, redact

_NARROWEST, _WIDEST = 200, 8000
_PADDED = 32
_SECRET_COLUMN = re.compile(
    r"(?i)(?:passw(?:or)?d|passphrase|secret|token|(?:api|private|secret|access)_?key|authentication_string|(?:^|_)pwd)"
    r"(?:_?(?:hash|digest))?$"
)


def _cell(value: object, is_secret: bool, width: int) -> str:
    if value is None:
        return "NULL"
    if is_secret and not str(value).isdigit():  # a count or an id
        return MARK
    text = f"x'{value.hex()}'" if isinstance(value, bytes) else redact(str(value))
    text = text.replace("\r", "\\r").replace("\n", "\\n")
    return text if len(text) <= width else f"{text[:width]}…"


def as_lines(found: Rows, characters: int) -> list[str]:
    """The heading, then as many rows as fit in about `characters`. The fewer values, the longer each may be."""
    secret = [bool(_SECRET_COLUMN.search(name)) for name in found.columns]
    width = min(_WIDEST, max(_NARROWEST, characters // 2 // max(1, len(found.rows) * len(found.columns))))
    table = [
        list(found.columns),
        *([_cell(v, s, width) for v, s in zip(row, secret, strict=True)] for row in found.rows),
    ]
    widths = [min(_PADDED, max(map(len, column))) for column in zip(*table, strict=True)]
    lines: list[str] = []
    for row in table:
        line = " | ".join(cell.ljust(size) for cell, size in zip(row, widths, strict=True)).rstrip()
        if (characters := characters - len(line) - 1) < 0 and len(lines) > 1:
            break
        lines.append(line)
    return lines
