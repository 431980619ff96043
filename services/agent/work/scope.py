"""What a request's words stand for in the workspace: its files, its folders, and where its names are defined."""

import itertools
import os
import re
from collections.abc import Iterable
from pathlib import Path

from hearth.bus.messages.indexer import Index
from hearth.bus.messages.retriever import QueryGraph, Search
from hearth.configs.errors import HearthError, nearest
from hearth.services.agent.retrieval import definers
from hearth.services.agent.task import Task
from hearth.services.agent.tools import syntax
from hearth.services.agent.tools.finding import walk
from hearth.services.agent.tools.job import Job
from hearth.services.agent.wording import bare_words, masked, names_in, paths_in, verb_kind
from hearth.services.agent.work.desk import Desk
from hearth.services.lib.codeindex.words import STOP_WORDS
from hearth.services.lib.syntax.languages import is_test

_MOST_FILES = 20_000
_MOST_NAMES = 8
_MOST_LIKELY = 3
_NAME = r"""[`'"]?(?:\./)?(?P<name>[\w][\w./-]*?|(?<=[`'"])[\w][\w ./-]*(?=[`'"]))/?[`'"]?(?=[\s,;:)]|\.(?:\s|$)|$)"""
_FOLDER = r"(?:sub)?(?:folder|directory|dir|package|project|repo(?:sitory)?)"
_FOLDER_FORMS = (
    rf"\b{_FOLDER},? (?:called|named|with the name|at) {_NAME}",
    rf"\bmkdir (?:-p )?{_NAME}",
    rf"(?<!\S)(?=[`'\"]?(?:\./\w|[\w./-]+/[`'\"]?(?:[\s,;.]|$))){_NAME}",
    rf"\b(?:sub)?(?:folder|directory|dir|package):? {_NAME}",
    rf"\b(?:an?|new|empty|fresh|the) {_NAME} (?:sub)?(?:folder|directory|dir)\b",
    rf"\b(?:project|repo(?:sitory)?) (?:in(?:side)? |under )?{_NAME}",
    rf"\b(?:call|name) it {_NAME}",
)
_NO_FOLDER = STOP_WORDS | set(
    "new empty fresh git current same own root containing holding inside there here then called named under whose "
    "folder directory repo repository project python structure parent top level working commit create add write put make "
    "init initialize initialise holds contains within".split()
)


class Scope:
    def __init__(self, desk: Desk, task: Task) -> None:
        self._desk, self._task = desk, task
        self.root = Path(desk.stage.call.context.workspace)
        here = os.path.normpath(desk.stage.request.folder or ".")
        self.here = "" if here == "." or here.startswith(("..", "/")) else here
        self.files: list[str] = []
        self.folders: list[str] = []
        self.defined: dict[str, list[str]] = {}  # for names in the request, the files that define them
        self.likely: list[str] = []  # where no file is named, those that it may be about
        self.calling: list[str] = []  # where the request speaks of callers, the files that call its names
        self.new_folders: list[str] = []
        self._indexed = False

    async def look(self) -> None:
        """Take stock, as the workspace now is."""
        self._indexed = False
        try:
            entries = await self._desk.toolbox.within("tree", _listing)
        except HearthError:
            entries = []
        self.files = [name for name, kind in entries if kind == "file"]
        self.folders = [name for name, kind in entries if kind == "folder"]
        self.new_folders = self.new_folders or [f for f in self._folders_named() if not (self.root / f).exists()]
        asked = self._task.asked
        named = [path for path in self.paths(asked) if self.exists(path)]
        self.defined = {
            name: paths for name in names_in(asked)[:_MOST_NAMES] if (paths := await self.definers(name, named))
        }
        for word in bare_words(asked)[:_MOST_NAMES] if not (self.defined or self.paths(asked)) else ():
            self.defined |= {word: paths} if (paths := await self.definers(word)) else {}
        if not named and not self.defined and self.files and self._task.changes:
            await self._guess(asked)
        if "callers" in self._task.wants and self.defined:
            self.calling = await self._callers(next(iter(self.defined)))

    def exists(self, path: str) -> bool:
        return os.path.lexists(self.root / path)

    def paths(self, text: str) -> list[str]:
        """The files that the text names, in its order, as the workspace has them or would."""
        bare = re.findall(r"[\w./-]*\w", masked(text))
        written = paths_in(text)
        odd = [
            word
            for word in bare
            if word not in written and ("." in word or "/" in word or not word.islower()) and word in self.files
        ]
        if re.search(r"(?i)\breadme\b(?!\.\w)", text):
            odd.append(next((f for f in self.files if re.fullmatch(r"(?i)readme(\.\w+)?", f)), "README.md"))
        if re.search(r"(?i)(?<!\.)\bgit ?ignore\b|\bignor\w+ .{0,60}\b(?:by|in|from) git\b", text):
            odd.append(".gitignore")
        return list(dict.fromkeys(map(self.resolve, [*written, *odd])))

    def resolve(self, written: str) -> str:
        if written.startswith(f"{self.root}/"):
            return os.path.relpath(written, self.root)
        if written.startswith(("/", "~")):
            return written
        local = os.path.normpath(os.path.join(self.here, written))
        if self.new_folders and not any(local.startswith(f"{folder}/") for folder in self.new_folders):
            is_source = "move" in self._task.wants or "shell" in self._task.wants
            if not (is_source and self.exists(local)) and "/" not in written:
                return f"{self.new_folders[0]}/{written}"
        for path in (local, os.path.normpath(written)):
            if self.exists(path):
                return path
        beside = re.search(
            rf"{re.escape(written)}\W? (?:file )?(?:in|inside|under) (?:the )?([\w./-]*\w)|\b(?i:in|inside|under) (?:the )?([\w./-]*\w)/?(?: folder| directory)?,? .*{re.escape(written)}",
            self._task.text,
        )
        if beside and (folder := beside[1] or beside[2]) in self.folders and not written.startswith(f"{folder}/"):
            return f"{folder}/{written}"
        makes_it = re.search(
            rf"(?i)\b(?:create|new|make an?|to)\b(?: \S+){{0,3}}? \W?{re.escape(written)}", self._task.text
        )
        alike = [path for path in self.files if f"/{path}".lower().endswith(f"/{written.lower()}")]
        is_new = makes_it and (not makes_it[0].lower().startswith("to") or "move" in self._task.wants)
        return min(alike, key=lambda path: (path.count("/"), path)) if alike and not is_new else local

    def _folders_named(self) -> list[str]:
        """The folder that the request asks for, or asks to put something in."""
        text, wants = self._task.asked, self._task.wants
        if not wants & {"create", "init", "move"} and not re.search(r"(?i)\bmkdir|\bmake\b", text):
            return []
        if not re.search(
            rf"(?i)\b(?:mkdir|(?:create|make|new|fresh|set ?up|start|into|need|init\w*)\b(?: \S+){{0,5}}? {_FOLDER}|(?:folder|directory) (?:called|named))|\b(?:create|make) [\w./-]+/(?:\s|,)",
            text,
        ):
            return []
        for form in _FOLDER_FORMS:
            names = [match["name"] for match in re.finditer(form, text, re.IGNORECASE)]
            names = [name for name in names if name.lower() not in _NO_FOLDER and not paths_in(name)]
            if names:
                return [os.path.normpath(os.path.join(self.here, name)) for name in dict.fromkeys(names)]
        tops = [path.partition("/")[0] for path in paths_in(text) if re.match(r"\w.*/", path)]
        return [os.path.join(self.here, top) for top in tops[:1]]

    def folders_in(self, text: str) -> list[str]:
        """The existing folders that the text names."""
        words = re.findall(
            r"""(?i)\b(?:in|under|inside|from|of|to|into|the) (?:the )?[`'"]?(?:\./)?([\w./-]*\w)|([\w.-]+)/(?![\w.*])""",
            text,
        )
        return [
            path
            for pair in words
            for word in pair
            if word
            for path in {word, os.path.join(self.here, word)}
            if path in self.folders
        ]

    def missing(self, path: str) -> str:
        meant = nearest(path, self.files, 0.75)
        return f"{path} does not exist. " + (f"Did you mean {meant}?" if meant else "Check the path.")

    async def definers(self, name: str, first: Iterable[str] = ()) -> list[str]:
        """The files that define a name: those among `first` if any does, else what the graph knows."""
        found = []
        for path in first:
            symbols = syntax.symbols_of(path, await self._desk.peek(path) or "")
            found += [path] * any(f".{symbol.qualified}".endswith(f".{name}") for symbol in symbols)
        return found or (await definers(self._desk.stage.call, name) if self.files else [])

    async def _callers(self, name: str) -> list[str]:
        try:
            result = await self._desk.stage.call.bus.call(QueryGraph("callers", name)) if await self._index() else None
        except HearthError:
            return []
        return list(dict.fromkeys(node.path for node in result.hits)) if result else []

    async def _guess(self, asked: str) -> None:
        past = self._desk.stage.exchange.focus
        if past and re.search(r"(?i)\b(?:it|its|that|this|them|there|also|now|too)\b", asked):
            for thing in past:
                self.likely += [thing] if thing in self.files else (await self.definers(thing))[:1]
        if self.likely or not await self._index():
            return
        try:
            hits = (await self._desk.stage.call.bus.call(Search(asked, 12, "semantic", for_answer=True))).hits
        except HearthError:
            return
        words = set(re.findall(r"\w+", asked)[bool(verb_kind(asked)) :])
        for hit in hits:
            if (
                hit.symbol
                and hit.kind != "module"
                and (name := hit.title.rpartition(".")[2]) in words - STOP_WORDS
                and hit.role == "code"
            ):
                self.defined.setdefault(name, [hit.path])
        paths = dict.fromkeys(hit.path for hit in hits if "tests" in self._task.wants or not is_test(hit.path))
        self.likely = list(paths)[:_MOST_LIKELY]

    async def _index(self) -> bool:
        if self.files and not self._indexed:
            try:
                async for _ in self._desk.stage.call.bus.stream(Index()):
                    pass
            except HearthError:
                return False
            self._indexed = True
        return self._indexed

    def is_protected(self, path: str) -> bool:
        """Whether the request says to leave this file alone."""
        forbidden = self._task.forbidden
        return path in self.paths(forbidden) or (
            is_test(path) and bool(re.search(r"(?i)\b(?:touch|chang|edit|modif|leave)\w* .{0,20}\btests?\b", forbidden))
        )


def _listing(job: Job) -> list[tuple[str, str]]:
    job.paths.require_project()
    return [(entry.name, entry.kind) for entry in itertools.islice(walk(job, job.paths.workspace), _MOST_FILES)]
