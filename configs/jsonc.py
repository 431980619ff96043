"""JSON with comments and trailing commas, in linear time. json-with-comments takes minutes on an unclosed string."""

import json
import re
from typing import Any

_STRING = r'("(?:[^"\\\n]|\\.)*+"?)'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)")
_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*+[}}\]])")


def loads(text: str) -> Any:
    for pattern in (_COMMENT, _LAST_COMMA):  # blanked, so that an error still gives the right line and column
        text = pattern.sub(lambda found: found[1] or re.sub(r"[^\n]", " ", found[0]), text)
    return json.loads(text)
