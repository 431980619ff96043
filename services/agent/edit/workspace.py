"""The files that edits read and change, and the names that they are known to define."""

import itertools
import os
import re
import shlex
from collections.abc import Iterable
from functools import partial
from typing import Any, Protocol

from hearth.bus.messages.tools import Receipt
from hearth.configs.errors import HearthError, nearest
from hearth.services.agent.context.index import definitions_of
from hearth.services.agent.context.turn_context import StepFailed, TurnContext
from hearth.services.agent.context.words import LONGEST_READ, is_file_name, path_words
from hearth.services.agent.edit import splice
from hearth.services.agent.tools import syntax
from hearth.services.agent.tools.document import lines_of, shared_ends
from hearth.services.agent.tools.finding import matching_lines, walk
from hearth.services.agent.tools.tool_context import ToolContext
from hearth.services.agent.tools.toolbox import Toolbox
from hearth.services.lib.masking.placeholders import unmask
from hearth.services.lib.syntax.languages import language_of, suffix_of

_MOST_FILES = 20_000
_MOST_MATCHES = 5000


class Executor(Protocol):
    """Runs tools for a turn, within its budgets."""

    turn: TurnContext
    toolbox: Toolbox

    def next_step(self) -> None: ...

    async def run(self, name: str, /, **arguments: Any) -> Receipt: ...

    async def peek(self, path: str) -> str | None: ...


# The file that a packaging tool's name stands for.
_MANIFESTS = {
    "npm": "package.json",
    "crate": "Cargo.toml",
    "maven": "pom.xml",
    "pip": "pyproject.toml",
    "tsc": "tsconfig.json",
}


class Workspace:
    def __init__(self, executor: Executor) -> None:
        self.executor, self.turn = executor, executor.turn
        self.root = executor.toolbox.session.paths.workspace
        here = os.path.normpath(self.turn.request.folder or ".")
        self.here = "" if here == "." or here.startswith(("..", "/")) else here
        self.files: list[str] = []
        self.folders: list[str] = []
        self.known: dict[str, str] = {}  # the file that defines each name
        self.written: dict[str, list[str]] = {}  # the symbols that the model wrote, by file
        self.history: list[tuple[str, str | None, str]] = []  # each change: the path, its text before and after
        self.taken_back: set[str] = set()  # the texts that were tried, and failed their check

    async def list_files(self) -> None:
        try:
            entries = await self.executor.toolbox.within("tree", _listing)
        except HearthError:
            entries = []
        self.files = [name for name, kind in entries if kind == "file"]
        self.folders = [name for name, kind in entries if kind == "folder"]

    def exists(self, path: str) -> bool:
        return os.path.lexists(self.root / path)

    def resolve(self, written: str) -> list[str]:
        """The files or folder that a written path stands for, nearest the top first."""
        written = written.removeprefix(f"{self.root}/").rstrip("/")
        for path in (os.path.normpath(os.path.join(self.here, written)), os.path.normpath(written)):
            if path in self.files or path in self.folders:
                return [path]
        alike = [path for path in self.files if f"/{path}".lower().endswith(f"/{written.lower()}")]
        return sorted(alike, key=lambda path: (path.count("/"), path))

    def files_named(self, text: str) -> list[str]:
        """A plain word is no file's name, though "test" or "License" may be one too."""
        words = [word for word in path_words(text) if not word.isalpha() or word.isupper() or is_file_name(word)]
        found = (path for word in words for path in self.resolve(word)[:1])
        return [path for path in dict.fromkeys(found) if path in self.files]

    def files_hinted(self, text: str) -> list[str]:
        """The files whose name, less its ending, is a word of the text: "the readme", "read the docs"."""
        said = re.findall(r"[\w-]+", text[:LONGEST_READ].lower())
        words = {"".join(said[at : at + size]) for at in range(len(said)) for size in (1, 2, 3)}
        stems = {path: os.path.basename(path).lstrip(".").partition(".")[0].lower() for path in self.files}
        found = [path for path, stem in stems.items() if stem in words or stem.replace("_", "") in words]
        found += [path for tool, path in _MANIFESTS.items() if tool in said and path in self.files and not found]
        return sorted(found, key=lambda path: (path.count("/"), not suffix_of(path)))

    def folders_named(self, text: str) -> list[str]:
        return [path for word in path_words(text) for path in self.resolve(word) if path in self.folders]

    def missing(self, path: str) -> str:
        if self.exists(path):
            return f"{path} is ignored or may hold secrets, so Hearth leaves it to you."
        meant = nearest(path, self.files, 0.75)
        return f"{path} does not exist. " + (f"Did you mean {meant}?" if meant else "Check the path.")

    async def text(self, path: str) -> str:
        """Empty if the file cannot be read."""
        return await self.executor.peek(path) or ""

    async def read(self, path: str) -> str:
        if (text := await self.executor.peek(path)) is None:
            raise StepFailed((await self.executor.run("read_file", path=path)).error or f"{path} could not be read.")
        return text

    async def grep(self, pattern: str) -> list[tuple[str, int]]:
        """The file and the line, from 0, of every match."""
        try:
            rows = await self.executor.toolbox.within("grep", partial(_matches, pattern=pattern))
        except HearthError as error:
            raise StepFailed(str(error)) from None
        return [(found[1], int(found[2]) - 1) for row in rows if (found := re.match(r"(.+?):(\d+): ", row))]

    async def mentioning(self, word: str) -> list[str]:
        found = await self.grep(rf"(?<![\w$]){re.escape(word)}(?![\w$])")
        if len(found) >= _MOST_MATCHES:
            raise StepFailed(f"{word} occurs on over {_MOST_MATCHES:,} lines, too many to go through.")
        return list(dict.fromkeys(path for path, _ in found))

    async def definers(self, name: str, first: Iterable[str] = ()) -> list[str]:
        """The files that define a name: those among `first` if any does, else what the graph knows."""
        found = []
        for path in first:
            symbols = syntax.symbols_of(path, await self.text(path))
            if any(f".{symbol.qualified}".endswith(f".{name}") for symbol in symbols):
                found.append(path)
        if found or not self.files:
            return found
        return list(dict.fromkeys(node.path for node in await definitions_of(self.turn.call, name)))

    async def declarers(self, name: str) -> list[str]:
        """The source files that have a variable or constant of this name at their top level."""
        word = re.escape(name)
        found = await self.grep(rf"^(?:(?:export |pub )?(?:var|let|const|static) {word}\b|{word} = )")
        return list(dict.fromkeys(path for path, _ in found if language_of(path, "").grammar))

    async def change(self, path: str, old: str, new: str) -> None:
        old, new = unmask(old), unmask(new)
        if await self.text(path) != old:
            raise StepFailed(f"{path} changed while the edit was being written. Ask again.")
        existed = self.exists(path)
        if existed:  # an edit is refused if the file has changed since a tool last read it
            line = shared_ends(lines_of(old), lines_of(new))[0] or 1
            await self.executor.run("read_file", path=path, start=line, end=line)
        quoted, put = splice.smallest_edit(old, new)
        if quoted:
            done(await self.executor.run("edit_file", path=path, old=quoted, new=put))
        else:
            done(await self.executor.run("write_file", path=path, content=new))
        self.history.append((path, old if existed else None, await self.text(path)))
        before = {symbol.name for symbol in syntax.symbols_of(path, old)}
        self.known |= {s.name: path for s in syntax.symbols_of(path, new) if s.parent < 0 and s.name not in before}
        if path not in self.files:
            self.files.append(path)

    async def save_written(self, path: str, old: str, new: str, *symbols: str) -> None:
        """A change that the model wrote or chose, to these symbols. A reviewer may have it reworked."""
        await self.change(path, old, new)
        self.written.setdefault(path, []).extend(symbols)

    async def take_back(self, since: int) -> None:
        """Undo the changes that `history` has from this place on."""
        for path, old, new in reversed(self.history[since:]):
            if old is None:
                await self.delete(path)
            else:
                await self.change(path, new, old)
            self.written.pop(path, None)
            self.taken_back.add(new)
        del self.history[since:]

    async def delete(self, *paths: str) -> None:
        options = ["-r"] if any(path in self.folders for path in paths) else []
        done(await self.executor.run("shell", command=shlex.join(["rm", *options, "--", *paths])))
        await self.list_files()


def done(receipt: Receipt) -> Receipt:
    """For a call without which the step cannot go on."""
    if not receipt.ok:
        said = " ".join(receipt.output.strip().split("\n")[-3:])[:400]
        hint = receipt.hint if "identity" in receipt.hint else ""
        raise StepFailed(" ".join(filter(None, [receipt.error, said, hint])), refused=receipt.refused)
    return receipt


def _listing(ctx: ToolContext) -> list[tuple[str, str]]:
    ctx.paths.require_project()
    return [(entry.name, entry.kind) for entry in itertools.islice(walk(ctx, ctx.paths.workspace), _MOST_FILES)]


def _matches(ctx: ToolContext, pattern: str) -> list[str]:
    return list(matching_lines(ctx, ctx.paths.workspace, pattern, most=_MOST_MATCHES))
