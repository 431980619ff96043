"""Where extensions lie, and which may be used. Finding them opens no file, so it costs next to nothing."""

import fnmatch
import functools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from hearth.bus.contract import Context
from hearth.bus.messages.extensions import Extension, Kind, Origin, State
from hearth.configs.errors import HearthError
from hearth.configs.paths import Home
from hearth.configs.textfile import decode_text
from hearth.configs.workspace import HOOKS_FILE, ROOT_SERVERS_FILE, SERVERS_FILE, extension_folders

if TYPE_CHECKING:
    from hearth.configs.trust import Trust

MAX_FILE_BYTES = 256 * 1024
MAX_OF_A_KIND = 200
INSTRUCTIONS_FILES = ("AGENTS.md", "CLAUDE.md")
SERVERS_VARIABLE = "HEARTH_MCP_SERVERS"  # holds what mcp.json would, for the servers that an editor brings
CODE: tuple[Kind, ...] = ("hook", "middleware", "tool", "mcp")
_PATTERNS: dict[Kind, tuple[str, ...]] = {
    "instructions": INSTRUCTIONS_FILES,
    "persona": ("personas/*.md",),
    "command": ("commands/*.md", "commands/*/*.md"),
    "skill": ("skills/*/SKILL.md",),
    "middleware": ("middleware/*.py",),
    "tool": ("tools/*.py",),
    "hook": (HOOKS_FILE,),
    "mcp": (SERVERS_FILE,),
}
_AT_THE_ROOT: dict[Kind, tuple[str, ...]] = {"instructions": INSTRUCTIONS_FILES, "mcp": (ROOT_SERVERS_FILE,)}


class BrokenError(HearthError):
    """An extension cannot be used. The message names it."""


class Item(NamedTuple):
    """One file."""

    kind: Kind
    name: str
    path: Path
    origin: Origin
    shown: str  # its path, for a person

    def listed(
        self, description: str = "", state: State = "ready", problem: str = "", *, name: str = "", detail: str = ""
    ) -> Extension:
        about = " ".join(description.split())
        return Extension(self.kind, name or self.name, about, self.origin, self.shown, state, problem, detail)


class Discovery:
    def __init__(self, context: Context, home: Home) -> None:
        self.context, self.home = context, home
        self.workspace = Path(context.workspace)
        self.settings = context.settings.extensions
        self._folders = extension_folders(home, self.workspace)
        self._items: dict[Kind, list[Item]] = {}

    def items(self, kind: Kind) -> list[Item]:
        """Strongest first: the user's own come before a repository's, which so cannot take over one of their names."""
        if kind not in self._items:
            self._items[kind] = list(self._find(kind))
        return self._items[kind]

    def _find(self, kind: Kind) -> Iterator[Item]:
        if kind == "mcp" and self.context.environment.get(SERVERS_VARIABLE):
            yield Item(kind, SERVERS_VARIABLE, self.workspace / SERVERS_VARIABLE, "user", SERVERS_VARIABLE)
        yield from self._in(Path(self.home.config), kind, "user")
        for folder in self._folders:
            yield from self._in(folder, kind, "workspace")
        for name in _AT_THE_ROOT.get(kind, ()):
            if os.path.isfile(self.workspace / name) and self.workspace != Path(self.home.config):
                yield Item(kind, name, self.workspace / name, "workspace", name)
        if kind == "persona":
            yield from self._in(Path(__file__).parents[1] / "extensions", kind, "shipped")

    def _in(self, folder: Path, kind: Kind, origin: Origin) -> Iterator[Item]:
        if not any(os.path.exists(folder / pattern.partition("/")[0]) for pattern in _PATTERNS[kind]):
            return
        for path in sorted(path for pattern in _PATTERNS[kind] for path in folder.glob(_any_case(pattern))):
            below = [_printable(part) for part in path.relative_to(folder).parts]
            if os.path.isfile(path) and not any(part.startswith((".", "_")) for part in below):
                name = below[1] if kind == "skill" else os.path.splitext(":".join(below[1:]))[0] or below[0]
                shown = path.relative_to(self.workspace) if origin == "workspace" else path
                yield Item(kind, "-".join(name.split()), path, origin, _printable(str(shown)))

    @functools.cached_property
    def trust(self) -> "Trust":
        return self.trust_now()

    def trust_now(self) -> "Trust":
        from hearth.configs import trust

        return trust.check(self.home, self.workspace, self.context.settings.trusted_workspaces)

    def is_held(self, item: Item) -> bool:
        """Whether it waits for the user to trust the workspace."""
        return item.origin == "workspace" and item.kind in CODE and not self.trust.trusted

    def held(self) -> list[Item]:
        return [item for kind in CODE for item in self.items(kind) if self.is_held(item)]

    def lapsed_guards(self, kind: Literal["hook", "middleware"]) -> dict[str, tuple[str, ...]]:
        """The files whose guards were trusted until something changed, with the tools that they guard."""
        from hearth.configs import exposure, trust

        if not trust.trusted_parts(self.home, self.workspace):
            return {}
        return {
            name: tools
            for name, tools in self.trust.lapsed_guards.items()
            if exposure.is_middleware(name) == (kind == "middleware")
            and not self.is_off(kind, Path(name).stem if kind == "middleware" else "before_tool")
        }

    def is_off(self, kind: Kind, name: str) -> bool:
        return any(fnmatch.fnmatchcase(f"{kind}:{name}", pattern) for pattern in self.settings.disabled)

    def usable(self, kind: Kind) -> list[Item]:
        return [item for item in self.items(kind) if not self.is_held(item) and not self.is_off(kind, item.name)]

    def require_unchanged(self, item: Item) -> None:
        """For the moment before a workspace's code runs, since a tool of this very turn may have edited it."""
        if item.origin == "workspace" and not (now := self.trust_now()).trusted:
            raise BrokenError(now.reason)

    def read(self, item: Item) -> str:
        if item.kind == "mcp" and item.shown == SERVERS_VARIABLE:
            return self.context.environment[SERVERS_VARIABLE]
        # Text needs no trust, so a link must not be able to put the user's other files in a prompt.
        real = Path(os.path.realpath(item.path))
        is_own = real.is_relative_to(self.workspace) and real.suffix.lower() == ".md"
        if item.origin == "workspace" and item.kind not in CODE and not is_own:
            raise BrokenError(f"{item.shown} is a link to other than the workspace's Markdown. Copy the text in.")
        return read_text(real, item.shown)


def read_text(path: Path, shown: str) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise BrokenError(f"{shown} cannot be read: {error.strerror}. Check its permissions.") from None
    if len(data) > MAX_FILE_BYTES:
        raise BrokenError(f"{shown} is over {MAX_FILE_BYTES // 1024} KB. Shorten it.")
    if (text := decode_text(data)) is None:
        raise BrokenError(f"{shown} is not a text file. Save it as UTF-8.")
    return text


def _printable(name: str) -> str:
    return os.fsencode(name).decode(errors="replace")


def _any_case(pattern: str) -> str:
    """For the file's own name below a kind's folder, as in `skill.md` or `Fix.MD`."""
    folder, slash, name = pattern.rpartition("/")
    return folder + slash + "".join(f"[{c.lower()}{c.upper()}]" if slash and c.isalpha() else c for c in name)
