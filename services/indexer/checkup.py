"""The indexer's part in `hearth doctor` and `hearth repair`: the indexes, and whether file events can be had."""

import collections
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

from hearth.configs.errors import HearthError
from hearth.configs.workspace import is_too_broad
from hearth.services.indexer import shelving
from hearth.services.lib import disk
from hearth.services.lib.checkups import Finding, Order, failure, serve
from hearth.services.lib.files.git import Git
from hearth.services.lib.files.scan import Scanner
from hearth.services.lib.files.watcher import Watcher, is_on_windows_drive
from hearth.services.lib.salvage import damage_in
from hearth.services.lib.storage import delete_database

_LIMITS = Path("/proc/sys/fs/inotify")
_MOST_COUNTED = 200_000


def examine(order: Order) -> Iterator[Finding]:
    folders = shelving.index_folders(order.home)
    problems = [found for path in (*folders, *order.home.indexes.glob("*.db")) for found in _damage(path, order)]
    yield from problems or [Finding("indexes", "ok", f"{len(folders)} intact." if folders else "None is built yet.")]
    if not order.repair:
        yield watching(order, _LIMITS)


def _damage(place: Path, order: Order) -> Iterator[Finding]:
    """`place` is a workspace's folder of files, or the cache of vectors."""
    label = shelving.label_of(place)
    what = f"The index of {label.workspace}" if label else str(place)
    try:
        if not any(map(damage_in, place.glob("*.db") if place.is_dir() else [place])):
            return
        if order.repair:
            (disk.remove_folder if place.is_dir() else delete_database)(place)
    except FileNotFoundError:
        return  # the indexer is rebuilding it
    except (HearthError, OSError) as error:
        yield failure("indexes", error)
        return
    if not order.repair:
        yield Finding("indexes", "failed", f"{what} is damaged.", "Run `hearth repair`, which has it built again.")
    elif place.exists():
        yield Finding("indexes", "failed", f"{what} is damaged, and could not be deleted.", f"Delete {place}.")
    else:
        yield Finding("indexes", "repaired", f"{what} was damaged. It is built again when it is next used.")


def watching(order: Order, limits: Path) -> Finding:
    root = order.context.workspace
    if order.context.settings.index.watch == "poll":
        return Finding("watching", "ok", "Changes are found by polling, as index.watch asks.")
    if is_on_windows_drive(root):
        detail = f"{root} is on a Windows drive, where changes are found by polling."
        return Finding("watching", "warning", detail, "Keep the project in WSL2's own file system, as under ~.")
    try:
        Watcher(os.path.dirname(__file__), lambda _: None).close()
    except OSError as error:
        detail = f"No file events can be had ({error.strerror}), so changes are found by polling."
        return Finding("watching", "warning", detail, _raising(max_user_instances=1024, max_user_watches=524_288))
    if not (limits / "max_user_watches").exists() or is_too_broad(Path(root), Path(order.context.user_home)):
        return Finding("watching", "ok", "File events work.")
    limit = int((limits / "max_user_watches").read_text())
    entered: list[str] = []
    scanner = Scanner(root, order.context.settings.index, Git(order.context), on_folder=entered.append)
    collections.deque(itertools.islice(scanner.under(""), _MOST_COUNTED), 0)
    folders = len(entered)
    detail = f"This workspace takes {folders:,} of the {limit:,} watches that all your programs share."
    if folders > limit // 2:  # an editor takes as many again
        fix = _raising(max_user_watches=max(524_288, 4 * folders))
        return Finding("watching", "warning", f"{detail} When they run out, changes are found by polling.", fix)
    return Finding("watching", "ok", detail)


def _raising(**values: int) -> str:
    settings = " ".join(f"fs.inotify.{name}={value}" for name, value in values.items())
    return f"Run `sudo sysctl {settings}`, and put the same in a file in /etc/sysctl.d."


if __name__ == "__main__":
    serve("indexer", examine)
