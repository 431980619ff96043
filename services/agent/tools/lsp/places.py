"""The protocol's addresses and columns, in Hearth's terms."""

from pathlib import Path
from urllib.parse import unquote, urlsplit


def path_of(uri: str) -> Path | None:
    parts = urlsplit(uri)
    return Path(unquote(parts.path, errors="surrogateescape")) if parts.scheme == "file" else None


def units_in(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def characters_in(line: str, units: int) -> int:
    return len(line.encode("utf-16-le")[: units * 2].decode("utf-16-le", "ignore"))
