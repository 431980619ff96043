"""JSON as models write it."""

import json
import re
from typing import Any

_LONGEST_REPAIRED = 200_000
_DEEPEST = 50
_STRING = re.compile(r"""(?s)"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'""")


def loosely(text: str) -> Any:
    """The value, with slips such as a trailing comma mended. None if there is none, or if it was cut off.

    Closing a string that was cut off would write half a file, or run half a command.
    """
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        if len(text) > _LONGEST_REPAIRED:
            return None
    bare = _STRING.sub("", text)
    if "'" in bare or '"' in bare or not bare.rstrip().endswith("}") or bare.count("{") + bare.count("[") > _DEEPEST:
        return None
    import json_repair

    strings: list[str] = []

    def set_aside(match: re.Match[str]) -> str:  # the library trims strings, and a file's last line end matters
        strings.append(_decoded(match[0]))
        return f'"\\u0000{len(strings) - 1}"'

    try:
        repaired = json_repair.repair_json(_STRING.sub(set_aside, text))
        return json.loads(re.sub(r'"\\u0000(\d+)"', lambda match: json.dumps(strings[int(match[1])]), repaired)) or None
    except (ValueError, IndexError, RecursionError):
        return None


def _decoded(string: str) -> str:
    """A backslash that starts no escape stands for itself."""
    known = {"n": "\n", "t": "\t", "r": "\r", '"': '"', "'": "'", "\\": "\\", "/": "/"}
    try:
        return str(json.loads(string, strict=False))
    except ValueError:
        return re.sub(r"(?s)\\(.)", lambda match: known.get(match[1], match[0]), string[1:-1])
