"""Tests that spell out a text which the user asked to change. They get the new text, as a programmer would give it."""

import re

from hearth.services.agent.context.words import quotes_in
from hearth.services.agent.edit.workspace import Workspace
from hearth.services.agent.tools.document import lines_of, shared_ends
from hearth.services.lib.syntax.languages import is_test

_FIELD = re.compile(r"%[-+ #\d.]*[a-z]|\$?\{[^{}]*\}|\\n")
_MOST_LINES = 12


def _texts(lines: list[str]) -> list[str]:
    return [part.strip() for quote in quotes_in("".join(lines)) for part in _FIELD.split(quote) if part.strip()]


def _replaced_text(old: str, new: str, request: str) -> tuple[str, str] | None:
    """The one text that a change replaced, if the request gives what took its place."""
    before, after = lines_of(old), lines_of(new)
    first, last = shared_ends(before, after)
    had, has = _texts(before[first : len(before) - last]), _texts(after[first : len(after) - last])
    gone, come = [one for one in had if one not in has], [one for one in has if one not in had]
    if len(gone) == len(come) == 1 and come[0].strip(".:") in request:
        return gone[0], come[0]
    return None


async def update(workspace: Workspace, request: str) -> list[str]:
    """Returns the test files that were changed."""
    pairs = [_replaced_text(old or "", new, request) for path, old, new in workspace.history if not is_test(path)]
    changed = []
    for old, new in filter(None, pairs):
        pattern = rf"(?<!\w){re.escape(old)}(?!\w)"
        if " " not in old:  # a single word counts only as the whole of a string
            pattern = rf"""(?<=["'`]){re.escape(old)}(?=["'`])"""
        found = [path for path, _ in await workspace.grep(pattern) if is_test(path)]
        for path in dict.fromkeys(found) if len(found) <= _MOST_LINES else ():
            text = await workspace.read(path)
            await workspace.change(path, text, re.sub(pattern, new.replace("\\", "\\\\"), text))
            changed.append(path)
    return changed
