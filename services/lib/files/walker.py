"""Which files and folders belong to a tree, for the index and the tools alike.

In a repository git decides, and elsewhere the .gitignore files do. `.hearthignore` then leaves out more.
"""

import os
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from hearth.services.lib.files import folders
from hearth.services.lib.files.git import Git, Listing
from hearth.services.lib.files.patterns import Patterns, compile_patterns, is_ignored, read_patterns

MAX_DEPTH = 64
# These decide what else in their folder belongs.
DECIDING_NAMES = folders.MARKERS | {".gitignore", ".hearthignore", ".git"}
_NEVER_LISTED = folders.CACHES | {".git"}


class _Rules(NamedTuple):
    """What is in force in one folder. Patterns are innermost first."""

    own: tuple[Patterns, ...] = ()  # of .hearthignore
    plain: tuple[Patterns, ...] = ()  # of .gitignore, outside a repository
    listing: Listing | None = None
    top: str = ""  # of the repository


class Walker:
    """One look at a tree. Make a new one for each look, since it remembers what it has read and asked.

    Paths are from the root, whose own is empty. Any other folder's ends in a slash. No link is followed.
    """

    def __init__(
        self,
        root: str,
        git: Git | None,
        within: Collection[str] = ("",),
        exclude: Iterable[str] = (),
        on_folder: Callable[[str], object] = lambda _: None,
        on_repository: Callable[[str], object] = lambda _: None,
    ) -> None:
        """Only the paths `within` will be looked at.

        `on_folder` is called before a folder is read, and `on_repository` with a repository's top before git is asked.
        """
        self.root = root.rstrip("/") + "/"
        self._git = git
        self._within = within
        self._excluded = compile_patterns("", exclude)
        self._on_folder = on_folder
        self._on_repository = on_repository
        self._rules: dict[str, _Rules | None] = {}
        self._allowed: set[str] = set()  # folders that were among their parents' entries

    def entries(self, folder: str) -> list[os.DirEntry[str]]:
        """What belongs in a folder, or nothing if it is not entered. Raises OSError if it cannot be read."""
        if not self._may_enter(folder):
            return []
        self._on_folder(folder)
        with os.scandir(self.root + folder) as listing:
            found = {entry.name: entry for entry in listing}
        rules = self._rules_in(folder, found)
        if rules is None:
            return []
        by_path = {folder + name + ("/" if e.is_dir(follow_symlinks=False) else ""): e for name, e in found.items()}
        kept = self._kept(rules, by_path)
        self._allowed.update(path for path in kept if path.endswith("/"))
        return [by_path[path] for path in kept]

    def has(self, path: str) -> bool:
        """Whether a file or folder is among its parent's entries."""
        rules = self._entered(_parent(path))
        return rules is not None and bool(self._kept(rules, [path]))

    def is_hidden(self, path: str) -> bool:
        """Whether a .hearthignore leaves out this file or folder, or a folder above it."""
        patterns: tuple[Patterns, ...] = ()
        folder = ""
        while folder != path:
            patterns = read_patterns(folder, f"{self.root}{folder}.hearthignore") + patterns
            name, slash, _ = path[len(folder) :].partition("/")
            folder += name + slash
            if is_ignored(patterns, folder):
                return True
        return False

    def admit(self, folder: str) -> None:
        """Enter a folder that someone asked for by name, though git ignores it or it is usually skipped."""
        if self._entered(folder) is None:
            own: tuple[Patterns, ...] = ()
            for end in (0, *(at + 1 for at, character in enumerate(folder) if character == "/")):
                own = read_patterns(folder[:end], f"{self.root}{folder[:end]}.hearthignore") + own
            self._rules[folder] = _Rules(own)

    def _may_enter(self, folder: str) -> bool:
        if not folder or folder in self._rules:
            return not folder or self._rules[folder] is not None
        if folders.is_skipped(folder[:-1].rpartition("/")[2]) or folder.count("/") > MAX_DEPTH:
            return False
        return folder in self._allowed or (not os.path.islink(self.root + folder[:-1]) and self.has(folder))

    def _entered(self, folder: str) -> _Rules | None:
        if folder in self._rules:
            return self._rules[folder]
        if not self._may_enter(folder):
            return None
        return self._rules_in(folder, [name for name in DECIDING_NAMES if os.path.lexists(self.root + folder + name)])

    def _rules_in(self, folder: str, names: Collection[str]) -> _Rules | None:
        if folder not in self._rules:
            is_marked = folder and not folders.MARKERS.isdisjoint(names)
            self._rules[folder] = None if is_marked else self._read_rules(folder, names)
        return self._rules[folder]

    def _read_rules(self, folder: str, names: Collection[str]) -> _Rules:
        place = self.root + folder
        rules = (self._rules[_parent(folder)] if folder else None) or _Rules()
        if ".git" in names:
            self._on_repository(place)
            within = [path[len(folder) :] for path in self._within if path.startswith(folder)]
            is_whole = any(not path or folder.startswith(f"{path}/") for path in self._within)
            listing = self._git.listing(place, [""] if is_whole else within) if self._git else None
            plain = () if listing else read_patterns(folder, place + ".git/info/exclude")
            rules = _Rules(rules.own, plain, listing, folder)
        if ".gitignore" in names and not rules.listing:
            rules = rules._replace(plain=read_patterns(folder, place + ".gitignore") + rules.plain)
        if ".hearthignore" in names:
            rules = rules._replace(own=read_patterns(folder, place + ".hearthignore") + rules.own)
        return rules

    def _kept(self, rules: _Rules, paths: Iterable[str]) -> list[str]:
        patterns = self._excluded + rules.own
        kept = [
            path
            for path in paths
            if path.rstrip("/").rpartition("/")[2] not in _NEVER_LISTED
            and not (is_ignored(patterns, path) or is_ignored(rules.plain, path))
        ]
        if not rules.listing:
            return kept
        inner = {path: path[len(rules.top) :].rstrip("/") for path in kept}
        ignored = rules.listing.ignored(list(inner.values()))
        return [path for path in kept if inner[path] not in ignored]


def _parent(path: str) -> str:
    return path[: path.rfind("/", 0, -1) + 1]
