"""The patterns of cues.toml, by name."""

import functools
import re

from hearth.services.agent.shipped import load
from hearth.services.agent.wording import FLAGS

_PATTERNS = load("work/planning/cues.toml")
_WORD = r"""[`'"]?(?:\./)?([\w$](?:[\w$./-]*\w)?)/?(?:\(\))?[`'"]?"""
_FOLDER = r"(?:(?:sub)?(?:folders?|director(?:y|ies)|dir)|package|project|repo(?:sitory)?)"


def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern.replace("WORD", _WORD).replace("FOLDER", _FOLDER), FLAGS | re.MULTILINE)


FOLDER_NAMES = [_compiled(pattern) for pattern in _PATTERNS["folder_names"]]


@functools.cache
def pattern(name: str) -> re.Pattern[str]:
    return _compiled(_PATTERNS[name])


def cue(name: str, text: str) -> re.Match[str] | None:
    return pattern(name).search(text)
