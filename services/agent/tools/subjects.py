"""What a call is about, in one line."""

from collections.abc import Mapping
from typing import Any

from hearth.services.lib.redact import redact

_LONGEST_SUMMARY = 160
_TELLING = (
    "command",
    "path",
    "source",
    "symbol",
    "pattern",
    "query",
    "message",
    "name",
    "url",
    "code",
    "folder",
    "role",
)


def summary_of(arguments: Mapping[str, Any]) -> str:
    told = next((arguments[key] for key in _TELLING if arguments.get(key)), next(iter(arguments.values()), ""))
    if arguments.get("path") and (sought := arguments.get("pattern") or arguments.get("query")):
        told = f"{sought} in {told}"
    line = " ".join(redact(str(told)[:10_000]).split()).encode(errors="replace").decode()
    return line if len(line) <= _LONGEST_SUMMARY else f"{line[:_LONGEST_SUMMARY]}…"
