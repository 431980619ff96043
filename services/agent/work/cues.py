"""The patterns of cues.toml, by name."""

import functools
import re

from hearth.services.agent.context.shipped import load
from hearth.services.agent.wording import FLAGS

_PATTERNS = load("work/cues.toml")
_WORD = r"""[`'"]?(?:\./)?([\w$](?:[\w$./-]*\w)?)/?(?:\(\))?[`'"]?"""
_VALUE = r"""(?:"[^"\n]*"|'[^'\n]*'|`[^`\n]*`|[^\s"'`]*[^\s"'`.,;])"""
_FOLDER = r"(?:(?:sub)?(?:folders?|director(?:y|ies)|dir)|package|project|repo(?:sitory)?)"
_PARTS = {"WORD": _WORD, "VALUE": _VALUE, "FOLDER": _FOLDER}


def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(re.sub("WORD|VALUE|FOLDER", lambda name: _PARTS[name[0]], pattern), FLAGS | re.MULTILINE)


FOLDER_NAMES = [_compiled(pattern) for pattern in _PATTERNS["folder_names"]]


@functools.cache
def pattern(name: str) -> re.Pattern[str]:
    return _compiled(_PATTERNS[name])


def cue(name: str, text: str) -> re.Match[str] | None:
    return pattern(name).search(text)
