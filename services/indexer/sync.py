"""Makes the index match the disk, for the whole workspace or for the paths that changed."""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from typing import Literal

from hearth.configs.errors import Code, HearthError
from hearth.configs.settings import Index
from hearth.services.indexer.helpers import Helpers
from hearth.services.indexer.linker import Linker, LinkJob, link_files
from hearth.services.indexer.reading import Job, Parsed, read_files, unread
from hearth.services.indexer.store import Store
from hearth.services.lib.files.admission import most_bytes
from hearth.services.lib.files.scan import Found, Scanner, shown_name
from hearth.services.lib.masking.placeholders import current_key

# Called with a stage and its progress. It may raise to stop the work, which is then resumed by the next sync.
Report = Callable[[Literal["words", "graph"], int, int], None]
# Up to this much is parsed at once in this process: starting a helper would take longer.
_INLINE_FILES = 24
_INLINE_LINKS = 64
_INLINE_BYTES = 400_000
_BATCH_FILES = 64
_BATCH_BYTES = 300_000


def sync(
    store: Store, root: str, settings: Index, paths: Collection[str], report: Report, scanner: Scanner | None = None
) -> int:
    """Look at `paths` and everything below them; the empty path is the root. Returns how many files changed."""
    scanner = scanner or Scanner(root, settings, None)
    to_read: list[tuple[Found, bytes | None]] = []
    skipped: list[Parsed] = []
    removed: list[str] = []
    for path in _outermost(paths):
        known = store.known_under(shown_name(path))
        for count, found in enumerate(scanner.under(path), 1):
            if count > settings.max_files:
                raise HearthError(
                    f"{root} has more than {settings.max_files} files. "
                    "Leave some out with .gitignore or index.exclude, or raise index.max_files.",
                    Code.TOO_LARGE,
                )
            before = known.pop(found.path, None)
            if found.skipped:
                if before is None or (before.skipped, before.stamp) != (found.skipped, found.stamp):
                    skipped.append(unread(found))
            elif before is None or not found.stamp or before.stamp != found.stamp:
                to_read.append((found, before.hash if before else None))
        removed += known
    changed = store.write(skipped, removed) if skipped or removed else 0

    done = 0
    with closing(Helpers()) as helpers:
        for batch in _read(sorted(to_read), settings, helpers):
            changed += store.write(batch)
            done += len(batch)
            report("words", done, len(to_read))
        if changed or "" in paths:
            store.name_modules()
        _link(store, report, helpers)
    return changed


def _link(store: Store, report: Report, helpers: Helpers) -> None:
    """Bring up to date the edges of each file that changed, or that looked at something which did."""
    files = store.unlinked()
    if len(files) > _INLINE_LINKS:
        report("graph", 0, len(files))
        starts = range(0, len(files), _BATCH_FILES)
        jobs = [LinkJob(str(store.folder), store.root_name, files[at : at + _BATCH_FILES]) for at in starts]
        for start, linked in zip(starts, helpers.map(link_files, jobs), strict=True):
            store.write_links(linked)
            report("graph", start + len(linked), len(files))
    elif files:
        linker = Linker(store.db, store.root_name)
        store.write_links([linker.link(*file) for file in files])


def _outermost(paths: Collection[str]) -> list[str]:
    if "" in paths:
        return [""]
    return [p for p in paths if not any(p[:at] in paths for at, character in enumerate(p) if character == "/")]


def _read(files: list[tuple[Found, bytes | None]], settings: Index, helpers: Helpers) -> Iterator[list[Parsed]]:
    batches: list[list[Job]] = []
    size = 0
    for found, known_hash in files:
        if not batches or len(batches[-1]) >= _BATCH_FILES or size >= _BATCH_BYTES:
            batches.append([])
            size = 0
        limit = most_bytes(found.path, settings)
        batches[-1].append(Job(found.path, os.fsencode(found.location), found.stamp, limit, known_hash, current_key()))
        size += found.size
    if len(files) <= _INLINE_FILES and sum(found.size for found, _ in files) <= _INLINE_BYTES:
        yield from map(read_files, batches)
    else:
        yield from helpers.map(read_files, batches, _without_the_culprit)


def _without_the_culprit(batch: list[Job]) -> list[Parsed]:
    """A batch crashed the parser. Read its files one by one, and skip the one that does it."""

    def unparsable(jobs: list[Job]) -> list[Parsed]:
        return [Parsed(jobs[0].path, jobs[0].stamp, skipped="unparsable")]

    with closing(Helpers()) as helpers:
        return [parsed for result in helpers.map(read_files, [[job] for job in batch], unparsable) for parsed in result]
