"""AGENTS.md and CLAUDE.md: which of them hold for a path, and their text."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from hearth.services.agent.context.shipped import PROMPTS
from hearth.services.agent.safety.discovery import INSTRUCTIONS_FILES, BrokenError, Discovery, Item
from hearth.services.lib.files.folders import SKIPPED

_COMMENT = re.compile(r"<!--(?:(?!<!--).){0,4000}?-->", re.DOTALL)
_IMPORT = re.compile(r"(?m)^@(?:\./)?AGENTS\.md[ \t]*$")  # in a CLAUDE.md, of a file that is read anyway
# Other people's packages, and the folders whose files hold for the whole workspace.
_PASSED_OVER = SKIPPED | {"vendor", ".agents"}
_LONGEST_PATH = 4096


def in_subfolders(discovery: Discovery, paths: Sequence[str]) -> list[Item]:
    """The files in each subfolder on the way to these paths, the outermost first."""
    root = discovery.workspace
    places = [Path(os.path.normpath(root / path)) for path in paths if "\0" not in path and len(path) < _LONGEST_PATH]
    folders = [one for place in places for one in (*reversed(place.parents), place) if root in one.parents]
    files = [folder / name for folder in dict.fromkeys(folders) for name in INSTRUCTIONS_FILES]
    return [
        Item("instructions", file.name, file, "workspace", str(file.relative_to(root)))
        for file in files
        if os.path.isfile(file)
        and _PASSED_OVER.isdisjoint(file.relative_to(root).parts)
        and not discovery.is_off("instructions", file.name)
    ]


def texts_of(discovery: Discovery, items: Sequence[Item], warn: Callable[[str], None]) -> list[tuple[Item, str]]:
    """Each text once, since CLAUDE.md is often a link to AGENTS.md or a copy of it."""
    texts: dict[str, Item] = {}
    for item in items:
        try:
            text = _IMPORT.sub("", _COMMENT.sub("", discovery.read(item)))
            texts.setdefault(re.sub(r"\n\s*\n", "\n", text).strip(), item)
        except BrokenError as error:
            warn(f"{error} It is skipped.")
    return [(item, text) for text, item in texts.items() if text]


def for_its_folder(item: Item, text: str) -> str:
    return str(PROMPTS["instructions"].format(folder=os.path.dirname(item.shown), file=item.shown, text=text))
