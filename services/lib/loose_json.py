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

    try:
        return json_repair.loads(text) or None
    except (ValueError, RecursionError):
        return None
