"""What a request's words stand for in the workspace: its files, its folders, and where its names are defined."""

import itertools
import os
import re
from collections.abc import Iterable

from hearth.bus.messages.retriever import QueryGraph, Search
from hearth.configs.errors import HearthError, nearest
from hearth.services.agent.intent import topic
from hearth.services.agent.answer.retrieval import ask_index, definers
from hearth.services.agent.work.task import Task
from hearth.services.agent.tools import syntax
from hearth.services.agent.tools.finding import walk
from hearth.services.agent.tools.tool_context import ToolContext
from hearth.services.agent.wording import bare_words, masked, names_in, paths_in, verb_kind, without_paths
from hearth.services.agent.work.coding.exact_edits import exact_edit
from hearth.services.agent.work.cues import FOLDER_NAMES, cue, pattern
from hearth.services.agent.task.executor import ToolExecutor
from hearth.services.lib.codeindex.words import STOP_WORDS, stems
from hearth.services.lib.syntax.languages import is_test

_MOST_FILES = 20_000
_MOST_NAMES = 8
_MOST_LIKELY = 3
_MOST_TESTS_READ = 200
_NO_FOLDER = STOP_WORDS.union(
    """new empty fresh git current same own root containing holding inside there here then called named under whose
    folder directory repo repository project python structure parent top level working commit create add write put
    make init initialize initialise holds contains within""".split()
)


class Scope:
    def __init__(self, executor: ToolExecutor, task: Task) -> None:
        self._executor, self._task = executor, task
        self.root = executor.toolbox.session.paths.workspace
        here = os.path.normpath(executor.turn.request.folder or ".")
        self.here = "" if here == "." or here.startswith(("..", "/")) else here
        self.files: list[str] = []
        self.folders: list[str] = []
        self.defined: dict[str, list[str]] = {}  # for names in the request, the files that define them
        self.likely: list[str] = []  # where no file is named, those that it may be about
        self.calling: list[str] = []  # where the request speaks of callers, the files that call its names
        self.testing: list[str] = []  # where it asks for tests, the test files that are most about its names
        self.referent = ""  # the symbol of the last turn that an "it" stands for
        self.new_folders: list[str] = []

    async def list_files(self) -> None:
        try:
            entries = await self._executor.toolbox.within("tree", _listing)
        except HearthError:
            entries = []
        self.files = [name for name, kind in entries if kind == "file"]
        self.folders = [name for name, kind in entries if kind == "folder"]

    async def look(self) -> None:
        """Take stock, as the workspace now is."""
        await self.list_files()
        self.new_folders = self.new_folders or [f for f in self._folders_named() if not self.exists(f)]
        asked = self._task.asked
        named = [path for path in self.paths(asked) if self.exists(path)]
        self.defined = {
            name: paths for name in names_in(asked)[:_MOST_NAMES] if (paths := await self.definers(name, named))
        }
        for word in bare_words(self._unplaced())[:_MOST_NAMES]:
            self.defined |= {word: paths} if (paths := await self.definers(word)) else {}
        if not named and not self.defined and self.files and self._task.changes:
            await self._guess(asked)
        if "callers" in self._task.wants and self.defined:
            self.calling = await self._callers(next(iter(self.defined)))
        if cue("asks_for_tests", asked) and self.defined:
            self.testing = await self._tests_of(next(iter(self.defined)))

    def _unplaced(self) -> str:
        """The clauses that can say what they are about only by a plain word."""
        task = self._task
        if not self.defined:
            first = itertools.takewhile(lambda clause: "move" in task.wants or not self.paths(clause), task.clauses)
            return "\n".join(first)
        further = (clause for clause in task.clauses[1:] if cue("further_work", clause))
        return "\n".join(clause for clause in further if not (self.paths(clause) or self.speaks_of_code(clause)))

    def exists(self, path: str) -> bool:
        return os.path.lexists(self.root / path)

    def paths(self, text: str) -> list[str]:
        """The files that the text names, in its order, as the workspace has them or would."""
        words = dict.fromkeys(re.findall(r"(?<![\w./-])[\w./-]*\w", masked(text)))
        odd = [word for word in words if not re.fullmatch("[a-z]+", word) and word in self.files]
        if re.search(r"(?i)\breadme\b(?!\.\w)", text):
            odd.append(next((f for f in self.files if re.fullmatch(r"(?i)readme(\.\w+)?", f)), "README.md"))
        if re.search(r"(?i)\b(?:the|our) change ?log\b(?!\.\w)", text):
            odd += [f for f in self.files if re.fullmatch(r"(?i)(?:changelog|changes|history|news)(\.\w+)?", f)][:1]
        for stem in pattern("file_by_its_stem").findall(text) if not paths_in(text) else ():
            alike = [path for path in self.files if os.path.basename(path).lower().partition(".")[0] == stem.lower()]
            odd += alike * (len(alike) == 1 and stem not in self.folders and not is_test(alike[0]))
        odd += [".gitignore"] * bool(cue("git_ignores", text))
        return list(dict.fromkeys(map(self._resolve, [*paths_in(text), *odd])))

    def _resolve(self, written: str) -> str:
        if written.startswith(("/", "~")):
            return written.removeprefix(f"{self.root}/")
        local, text, name = os.path.normpath(os.path.join(self.here, written)), self._task.text, re.escape(written)
        is_source = self._task.wants & {"move", "shell"} and self.exists(local)
        if self.new_folders and "/" not in written and not is_source:
            return f"{self.new_folders[0]}/{written}"
        after = re.search(rf"{name}\W? (?:file )?((?:in|inside|under) (?:the )?\S+)", text)
        before = re.search(rf"(?i)\b((?:in|inside|under) (?:the )?\S++).*{name}", text)
        if "/" not in written and (near := after or before):
            for folder in self.folders_in(near[1]):
                if not self.exists(local) or self.exists(f"{folder}/{written}"):
                    return f"{folder}/{written}"
        for path in (local, os.path.normpath(written)):
            if self.exists(path):
                return path
        alike = [path for path in self.files if f"/{path}".lower().endswith(f"/{written.lower()}")]
        is_new = re.search(rf"(?i)\b(?:create|new|make an?)(?: \S+){{0,3}}? \W?{name}", text)
        return min(alike, key=lambda path: (path.count("/"), path)) if alike and not is_new else local

    def _folders_named(self) -> list[str]:
        """The folders that the request asks for, or asks to put something in."""
        text = self._task.asked
        if not cue("makes_a_folder", text) and "init" not in self._task.wants:
            return []
        if listed := cue("more_folders", text):
            return [os.path.join(self.here, name.rstrip("/")) for name in re.split(r",? and |, ", listed[1])]
        for form in FOLDER_NAMES:
            names = [name for match in form.finditer(text) for name in match.groups() if name]
            if names := [name for name in names if name.lower() not in _NO_FOLDER and not paths_in(name)]:
                return [os.path.normpath(os.path.join(self.here, name)) for name in dict.fromkeys(names)]
        tops = [path.partition("/")[0] for path in paths_in(text) if re.match(r"\w.*/", path)]
        return [os.path.join(self.here, top) for top in tops[:1]]

    def folders_in(self, text: str) -> list[str]:
        """The existing folders that the text names."""
        words = [word for pair in pattern("names_a_folder").findall(text) for word in pair if word]
        return [path for word in words for path in (os.path.join(self.here, word), word) if path in self.folders]

    def speaks_of_code(self, text: str) -> bool:
        """As "count the refunds in total()" does, which is no ctx for a shell."""
        return any(re.search(rf"\b{re.escape(name)}\b", without_paths(text)) for name in self.defined)

    def missing(self, path: str) -> str:
        meant = nearest(path, self.files, 0.75)
        return f"{path} does not exist. " + (f"Did you mean {meant}?" if meant else "Check the path.")

    async def definers(self, name: str, first: Iterable[str] = ()) -> list[str]:
        """The files that define a name: those among `first` if any does, else what the graph knows."""
        found = []
        for path in first:
            symbols = syntax.symbols_of(path, await self._executor.peek(path) or "")
            found += [path] * any(f".{symbol.qualified}".endswith(f".{name}") for symbol in symbols)
        return found or (await definers(self._executor.turn.call, name) if self.files else [])

    async def _callers(self, name: str) -> list[str]:
        result = await ask_index(self._executor.turn.call, QueryGraph("callers", name))
        return list(dict.fromkeys(node.path for node in result.hits)) if result else []

    async def _tests_of(self, name: str) -> list[str]:
        word, owner = name.rpartition(".")[2], name.partition(".")[0]
        uses = {}
        for path in list(filter(is_test, self.files))[:_MOST_TESTS_READ]:
            text = await self._executor.peek(path) or ""
            if count := len(re.findall(rf"\b(?:{re.escape(word)}|{re.escape(owner)})\b", text)):
                uses[path] = (len(stems(os.path.basename(path)) & stems(name)), count)
        return sorted(uses, key=uses.__getitem__, reverse=True)

    async def _guess(self, asked: str) -> None:
        past = self._executor.turn.exchange.focus
        if past and cue("points_back", asked):
            self.referent = "" if past[0] in self.files else past[0]
            for thing in past[:1]:
                self.likely += [thing] if thing in self.files else (await self.definers(thing))[:1]
            self.defined |= {self.referent: self.likely} if self.referent and self.likely else {}
        if self.likely or not (
            found := await ask_index(self._executor.turn.call, Search(asked, 12, "semantic", for_answer=True))
        ):
            return
        hits = found.hits
        words = set(re.findall(r"\w+", asked)[bool(verb_kind(asked)) :])
        for hit in hits:
            if (
                hit.symbol
                and hit.kind != "module"
                and (name := hit.title.rpartition(".")[2]) in words - STOP_WORDS
                and hit.role == "code"
            ):
                self.defined.setdefault(name, [hit.path])
        about = topic(asked.partition(" ")[2])
        hits = [hit for hit in hits if about & stems(f"{hit.path} {hit.text}")]
        paths = list(dict.fromkeys(hit.path for hit in hits if "tests" in self._task.wants or not is_test(hit.path)))
        # A file in which the change can be made by rule is the one that was meant.
        exact = [p for p in paths if exact_edit(self._task.clauses[0], p, await self._executor.peek(p) or "") is not None]
        self.likely = exact[:1] or paths[:_MOST_LIKELY]

    def is_protected(self, path: str) -> bool:
        """Whether the request says to leave this file alone."""
        forbidden = self._task.forbidden
        if not forbidden:
            return False
        if is_test(path) and cue("spares_tests", forbidden):
            return True
        return path in self.paths(forbidden) or any(
            path.startswith(f"{f}/") for f in self.folders_in(f"in {forbidden}")
        )


def _listing(ctx: ToolContext) -> list[tuple[str, str]]:
    ctx.paths.require_project()
    return [(entry.name, entry.kind) for entry in itertools.islice(walk(ctx, ctx.paths.workspace), _MOST_FILES)]
