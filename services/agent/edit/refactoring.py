"""Changes across files that code makes alone: rename, merge copies, move a definition, move a module."""

import ast
import os
import re
from collections import defaultdict

from hearth.bus.messages.retriever import QueryGraph
from hearth.services.agent.answer.retrieval import ask_index
from hearth.services.agent.tools import syntax
from hearth.services.agent.tools.document import lines_of
from hearth.services.agent.edit import imports
from hearth.services.agent.edit.generate import Files
from hearth.services.agent.edit.definitions import inserted, without
from hearth.services.agent.task.executor import Stopped
from hearth.services.agent.work.planning.steps import EACH
from hearth.services.lib.syntax.languages import is_test, language_of
from hearth.services.lib.syntax.outline import Symbol

_MOST_SCANNED = 300


async def _mentioning(files: Files, word: str) -> list[str]:
    receipt = await files.executor.run("grep", pattern=rf"\b{re.escape(word)}\b")
    return list(dict.fromkeys(re.findall(r"(?m)^(.+?):\d+: ", receipt.output)))


async def _change(files: Files, path: str, old: str, new: str) -> None:
    if new != old:
        files.executor.next_step()
        await files.read(path) if old else None
        await files.change(path, old, new)


async def rename(files: Files, old: str, new: str, named: list[str], *, namesakes: bool) -> None:
    """With `namesakes`, a name that is defined several times is changed in each place."""
    if await files.scope.definers(old, named):
        found = await ask_index(files.turn.call, QueryGraph("callers", old)) if namesakes else None
        # Members last: a function may not take a name that its file already uses, and a method may.
        places = sorted(found.candidates if found else [], key=lambda node: node.kind in ("method", "property"))
        for symbol in [f"{node.path}:{node.start}" for node in places] or [old]:
            receipt = await files.executor.run("rename_symbol", symbol=symbol, new_name=new)
            if not receipt.ok:
                raise Stopped(receipt.error)
        if left := receipt.output.partition("\nStill says")[2]:
            files.turn.say_apart(f"Still says{left}")
        return
    # The graph has no variables or keys, so the word itself is replaced: in the files named, or in all code.
    paths = [
        path for path in await _mentioning(files, old) if path in named or (not named and language_of(path, "").grammar)
    ]
    if not paths:
        raise Stopped(f"Nothing here is named {old}. Check the name.")
    for path in paths:
        text = await files.executor.peek(path) or ""
        await _change(files, path, text, re.sub(rf"(?<![\w$]){re.escape(old)}(?![\w$])", new, text))


def _top(path: str, text: str, name: str) -> list[Symbol]:
    return [symbol for symbol in syntax.symbols_of(path, text) if symbol.qualified == name]


def _code(text: str, symbol: Symbol) -> str:
    return "".join(lines_of(text)[symbol.lead - 1 : symbol.end]).rstrip("\n") + "\n"


def _meaning(code: str) -> str:
    """The same for two copies that differ only in layout, comments and docstring."""
    if (tree := imports.parsed(code)) and isinstance(node := tree.body[0], ast.FunctionDef | ast.ClassDef):
        node.body = node.body[ast.get_docstring(node) is not None :]
        return ast.dump(node)
    return re.sub(r"\s+|//.*|^export ", "", code)


async def _duplicated(files: Files) -> str:
    places: defaultdict[tuple[str, str], int] = defaultdict(int)
    for path in [path for path in files.scope.files if language_of(path, "").grammar and not is_test(path)][
        :_MOST_SCANNED
    ]:
        text = await files.executor.peek(path) or ""
        for symbol in syntax.symbols_of(path, text):
            places[symbol.name, _meaning(_code(text, symbol))] += symbol.parent < 0 and symbol.kind == "function"
    names = sorted({name for (name, _), count in places.items() if count > 1})
    if len(names) != 1:
        raise Stopped(
            f"Several functions have copies: {', '.join(names[:10])}. Name one."
            if names
            else "No function has an exact copy."
        )
    return names[0]


async def merge(files: Files, name: str, home: str = "") -> None:
    """Keep one definition, in `home` if that is given, and import it wherever another was."""
    name = await _duplicated(files) if name == EACH else name
    texts = {path: await files.executor.peek(path) or "" for path in await _mentioning(files, name)}
    copies = [(path, symbol) for path, text in texts.items() for symbol in _top(path, text, name)]
    if not copies or (len(copies) == 1 and home in ("", copies[0][0])):
        raise Stopped(f"{name} is defined {'only once' if copies else 'nowhere'} at the top of a file. Check the name.")
    if len({_meaning(_code(texts[path], symbol)) for path, symbol in copies}) > 1 and home not in dict(copies):
        places = " and ".join(f"{path}:{symbol.start}" for path, symbol in copies)
        raise Stopped(
            f"The copies of {name} differ ({places}). Say which to keep, as in: keep the one in {copies[0][0]}."
        )
    holders = list(dict(copies))
    # The file that the others import already is the one that can be imported without a cycle.
    home = home or max(
        holders,
        key=lambda path: (
            sum(_imports(texts[other], path) for other in holders),
            bool(re.search("util|common|helper|shared", path)),
        ),
    )
    if any(path != home and not imports.import_line(path, "", name, home, ()) for path in holders):
        raise Stopped("Hearth can move a definition between files only in Python, JavaScript and TypeScript.")
    await _settle(files, name, home, texts, copies[0])
    for path in holders:
        if path != home:
            await _change(files, path, texts[path], _importing(files, path, texts[path], name, home))
    for path, text in texts.items():
        if path not in holders and path != home and path.endswith(".py"):
            await _change(
                files, path, text, _redirected(files, path, text, name, [h for h in holders if h != home], home)
            )


def _imports(text: str, path: str) -> bool:
    module = re.escape(os.path.splitext(os.path.basename(path))[0])
    return bool(re.search(rf"(?m)(?:import|require|^from).*\b{module}\b", text))


async def _settle(files: Files, name: str, home: str, texts: dict[str, str], first: tuple[str, Symbol]) -> None:
    """Leave `home` with exactly one definition, and what that needs."""
    old = new = await files.executor.peek(home) or ""
    while len(there := _top(home, new, name)) > 1:
        new = without(new, there[0])
    if not there:
        source = texts[first[0]]
        new = inserted(
            home,
            re.sub(rf"(?m)^from \S+ import {re.escape(name)}\n", "", new),
            _code(source, first[1]),
            syntax.symbols_of(home, new),
        )
        for needed in set(imports.undefined_names(home, new)) - set(imports.undefined_names(home, old)):
            line = re.search(rf"(?m)^(?:from [\w.]+ )?import .*\b{re.escape(needed)}\b.*$", source)
            if not line:
                raise Stopped(f"{name} uses {needed} of {first[0]}. Move that to {home} first.")
            new = imports.with_import(home, new, line[0])
    await _change(files, home, old, imports.with_export(home, new, name))


def _importing(files: Files, path: str, text: str, name: str, home: str) -> str:
    line = imports.import_line(path, text, name, home, files.scope.files)
    while there := _top(path, text, name):
        text = without(text, there[0])
    return imports.with_import(path, text, line)


def _redirected(files: Files, path: str, text: str, name: str, sources: list[str], home: str) -> str:
    for source in sources:
        module = imports.python_module(path, source, files.scope.files)
        if found := re.search(rf"(?m)^from {re.escape(module)} import ([\w, ]+)\n", text):
            names = [one.strip() for one in found[1].split(",")]
            if name in names:
                rest = f"from {module} import {', '.join(n for n in names if n != name)}\n" * (len(names) > 1)
                line = imports.import_line(path, text, name, home, files.scope.files)
                text = f"{text[: found.start()]}{rest}{line}\n{text[found.end() :]}"
    return text


async def move(files: Files, source: str, destination: str) -> None:
    """Move a file or folder. Python files that import it follow."""
    receipt = await files.executor.run("move", source=source, destination=destination)
    if not receipt.ok:
        raise Stopped(receipt.error)
    scope = files.scope
    goal = next(
        (change.path for change in receipt.changes if change.kind == "created" and change.path.endswith(".py")), ""
    )
    if not source.endswith(".py") or not goal:
        return
    for path in await _mentioning(files, os.path.basename(source)[:-3]):
        text = await files.executor.peek(path) or ""
        old, new = (imports.python_module(path, place, scope.files) for place in (source, goal))
        changed = re.sub(rf"(?m)^(\s*from ){re.escape(old)}(?= import)", rf"\g<1>{new}", text)
        if re.search(rf"(?m)^\s*import {re.escape(old)}\b", text):
            changed = re.sub(
                rf"(?m)(?<=import ){re.escape(old)}\b|(?<![\w./'\"]){re.escape(old)}(?=\.\w)", new, changed
            )
        if path.endswith(".py"):
            await _change(files, path, text, changed)
