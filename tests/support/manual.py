"""The examples of the manual, so that what it shows is what is tested."""

import re

from tests.support.hearth_home import CHECKOUT

_NAMED_BLOCK = re.compile(r"^`([^`\n]+)`:\n\n```\w+\n(.*?)^```", re.DOTALL | re.MULTILINE)


def files_of(page):
    return dict(_NAMED_BLOCK.findall((CHECKOUT / "docs" / page).read_text()))


def example(*endings):
    """The files of docs/extending.md whose paths end so."""
    files = files_of("extending.md")
    return {path: files[path] for ending in endings for path in [next(p for p in files if p.endswith(ending))]}
