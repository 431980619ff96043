"""What changes between steps while a background job runs.

Nothing tells the job's changes from the user's, so undo takes back neither. The versions that they replaced are kept.
"""

from collections.abc import Mapping
from datetime import datetime
from pathlib import Path

from hearth.services.agent.safety.undo.aside import Aside
from hearth.services.agent.safety.undo.contents import Contents
from hearth.services.agent.safety.undo.snapshot import Seen
from hearth.services.agent.safety.undo.store import WorkspaceStore

_BLOCK_BYTES = 2**20


def marker(store: WorkspaceStore) -> Path:
    """It exists from a job's start until the first look at the whole workspace after the last job's end."""
    return store.folder / "job"


def folder_of(store: WorkspaceStore) -> Path:
    return store.folder / "expired" / f"{datetime.now().date()}-jobs"


def set_aside_replaced(
    store: WorkspaceStore, contents: Contents, known: Mapping[str, Seen], now: Mapping[str, Seen]
) -> list[str]:
    """Returns their names. A file that has only grown, as a log does, has lost nothing."""
    aside, names = Aside(folder_of(store), contents), []
    for name, (_, old) in sorted(known.items()):
        new = now[name].state if name in now else None
        if old.kind != "file" or not contents.has(old.value) or (new and new.value == old.value):
            continue
        if not (new and new.kind == "file" and _begins_with(contents, new.value, old.value)):
            aside.export(name, old)
            names.append(name)
    return names


def _begins_with(contents: Contents, new: str, old: str) -> bool:
    with contents.open(new) as longer, contents.open(old) as shorter:
        while block := shorter.read(_BLOCK_BYTES):
            if longer.read(len(block)) != block:
                return False
    return True
