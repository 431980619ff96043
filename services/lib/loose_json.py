"""JSON as models write it."""

import json
import math
import re
from typing import Any

_LONGEST_REPAIRED = 200_000
_MOST_SYNTAX = 3000  # characters outside strings, and strings; the library's time grows with their square
_DEEPEST = 50
# The last form is a string that never ends. Without it, each later quote would be read to the end again.
_STRING = re.compile(r"""(?s)"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|(["']).*""")
_SET_ASIDE = re.compile(r'"\\u0000(\d+)"')


def loosely(text: str) -> Any:
    """The value, with slips such as a trailing comma mended. None if there is none, or if it was cut off.

    Closing a string that was cut off would write half a file, or run half a command.
    """
    try:
        return sendable(json.loads(text, strict=False))
    except (ValueError, RecursionError):
        return sendable(_repaired(text)) if len(text) <= _LONGEST_REPAIRED else None


def sendable(value: Any) -> Any:
    """JSON can hold what the bus cannot: half a character, and a number of any size. None if it is too deep."""
    try:
        return _sendable(value, _DEEPEST)
    except RecursionError:
        return None


def _sendable(value: Any, depth: int) -> Any:
    if depth < 0:
        raise RecursionError
    if isinstance(value, dict):
        return {_sendable(str(key), depth): _sendable(inner, depth - 1) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_sendable(inner, depth - 1) for inner in value]
    if isinstance(value, str):
        return value if value.isascii() else value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    fits = abs(value) < 2**63 if isinstance(value, int) else not isinstance(value, float) or math.isfinite(value)
    return value if fits else str(value)


def _repaired(text: str) -> Any:
    bare, count = _STRING.subn(r"\1", text)
    bare = " ".join(bare.split())
    if "'" in bare or '"' in bare or not bare.endswith("}") or bare.count("{") + bare.count("[") > _DEEPEST:
        return None
    if len(bare) + count > _MOST_SYNTAX or re.search(r":\s*[,}]", _STRING.sub("x", text)):
        return None  # a missing value would become an empty one, and an edit a deletion
    import json_repair

    strings: list[str] = []

    def set_aside(match: re.Match[str]) -> str:  # the library trims strings, and a file's last line end matters
        strings.append(_decoded(match[0]))
        return f'"\\u0000{len(strings) - 1}"'

    try:
        repaired = json_repair.repair_json(_STRING.sub(set_aside, text))
        if sorted(map(int, _SET_ASIDE.findall(repaired))) != list(range(len(strings))):
            return None  # a string was dropped or merged, as happens around a quote that is not escaped
        return json.loads(_SET_ASIDE.sub(lambda match: json.dumps(strings[int(match[1])]), repaired)) or None
    except (ValueError, IndexError, RecursionError):
        return None


def _decoded(string: str) -> str:
    """A backslash that starts no escape stands for itself."""
    known = {"n": "\n", "t": "\t", "r": "\r", '"': '"', "'": "'", "\\": "\\", "/": "/"}
    try:
        return str(json.loads(string, strict=False))
    except ValueError:
        return re.sub(r"(?s)\\(.)", lambda match: known.get(match[1], match[0]), string[1:-1])
