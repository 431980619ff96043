"""Changes across files that code makes alone: rename, merge copies, move a definition, move a module."""

import ast
import os
import re
import textwrap
from functools import partial

from hearth.bus.messages.retriever import QueryGraph
from hearth.services.agent.context.index import ask_index
from hearth.services.agent.context.turn_context import StepFailed
from hearth.services.agent.edit import imports
from hearth.services.agent.edit.definitions import inserted, without
from hearth.services.agent.edit.regions import comment_lines
from hearth.services.agent.edit.workspace import Workspace, done
from hearth.services.agent.tools import syntax
from hearth.services.agent.tools.document import lines_of
from hearth.services.agent.tools.tool_context import ToolContext
from hearth.services.lib.syntax.languages import language_of
from hearth.services.lib.syntax.outline import Symbol


async def _change(workspace: Workspace, path: str, old: str, new: str) -> None:
    if new != old:
        await workspace.change(path, old, new)


async def rename(workspace: Workspace, old: str, new: str, named: list[str]) -> None:
    """A name that is defined several times is changed in each place, or in those of the `named` workspace."""
    found = await ask_index(workspace.turn.call, QueryGraph("callers", old))
    if found and (found.candidates or (found.target and found.target.kind != "module")):
        nodes = [node for node in found.candidates if node.path in named] or found.candidates
        # The tool refuses a file that has changed since an earlier turn read it, and it reads each afresh itself.
        for path in await workspace.mentioning(old.rpartition(".")[2]):
            await workspace.executor.toolbox.within("read_file", partial(_forget_read, path=path))
        # Members last: a function may not take a name that its file already uses, and a method may.
        nodes = sorted(nodes, key=lambda node: node.kind in ("method", "property"))
        for symbol in [f"{node.path}:{node.start}" for node in nodes] or [old]:
            receipt = done(await workspace.executor.run("rename_symbol", symbol=symbol, new_name=new))
        if left := receipt.output.partition("\nStill says")[2]:
            workspace.turn.say_apart(f"Still says{left}")
        return
    # The graph has no variables or keys, so the word itself is replaced: in the files named, or in all code.
    paths = await workspace.mentioning(old)
    paths = [path for path in paths if path in named or (not named and language_of(path, "").grammar)]
    if not paths:
        raise StepFailed(f"Nothing here is named {old}. Check the name.")
    word = rf"(?<![\w$]){re.escape(old)}(?![\w$])"
    if old.isalpha() and old.islower() and (homes := await workspace.declarers(old)):
        # So common a word is also some other object's method, and some other file's variable.
        importers = [path for path, _ in await workspace.grep(rf"\b(?:import|use)\b.*{word}|{word}.*require\(")]
        paths, word = [path for path in paths if path in (*homes, *importers)], rf"(?<!\.){word}"
    for path in paths:
        text = await workspace.read(path)
        await _change(workspace, path, text, re.sub(word, new, text))


async def rename_local(workspace: Workspace, old: str, new: str, function: str) -> None:
    """A parameter or variable of one function, in its stubs too, and where a Python call passes it by name."""
    word = re.compile(rf"(?<![\w$.]){re.escape(old)}(?![\w$])")
    call = re.compile(rf"\b{re.escape(function)}\((?:[^()]|\([^()]*\))*\)")
    keyword = re.compile(rf"([(,]\s*){re.escape(old)}(?= ?=[^=])")
    changes = {}
    for path in await workspace.mentioning(function):
        text = await workspace.text(path)
        lines = lines_of(text)
        for symbol in [s for s in syntax.symbols_of(path, text) if s.name == function]:
            own = lines[symbol.start - 1 : symbol.end]
            if word.search("".join(own)) and re.search(
                rf"(?<![\w$.]){re.escape(new)}(?: ?[:=,)(]|\.\w)", _bare(path, own)
            ):
                raise StepFailed(f"{function} in {path} already uses the name {new}. Choose another.")
            lines[symbol.start - 1 : symbol.end] = [word.sub(new, line) for line in own]
        renamed = "".join(lines)
        if path.endswith(".py"):
            renamed = call.sub(lambda found: keyword.sub(rf"\g<1>{new}", found[0]), renamed)
        changes[path] = text, renamed
    for path, (text, renamed) in changes.items():
        await _change(workspace, path, text, renamed)


def _bare(path: str, lines: list[str]) -> str:
    """A definition without its comments and docstring."""
    remarks = comment_lines(path, textwrap.dedent("".join(lines)))
    return "".join(line for at, line in enumerate(lines) if at not in remarks)


def _forget_read(ctx: ToolContext, path: str) -> None:
    ctx.store.forget_read(path)


def _top(path: str, text: str, name: str) -> list[Symbol]:
    return [symbol for symbol in syntax.symbols_of(path, text) if symbol.qualified == name]


def _code(text: str, symbol: Symbol) -> str:
    return "".join(lines_of(text)[symbol.lead - 1 : symbol.end]).rstrip("\n") + "\n"


def _meaning(code: str) -> str:
    """The same for two copies that differ only in layout, comments and docstring."""
    if (tree := syntax.python_tree(code)) and isinstance(node := tree.body[0], ast.FunctionDef | ast.ClassDef):
        node.body = node.body[ast.get_docstring(node) is not None :]
        return ast.dump(node)
    return re.sub(r"\s+|//.*|^export ", "", code)


async def merge(workspace: Workspace, name: str, home: str = "") -> None:
    """Keep one definition, in `home` if that is given, and import it wherever another was."""
    texts = {path: await workspace.text(path) for path in await workspace.mentioning(name)}
    copies = [(path, symbol) for path, text in texts.items() for symbol in _top(path, text, name)]
    if not copies or (len(copies) == 1 and home in ("", copies[0][0])):
        raise StepFailed(
            f"{name} is defined {'only once' if copies else 'nowhere'} at the top of a file. Check the name."
        )
    if len({_meaning(_code(texts[path], symbol)) for path, symbol in copies}) > 1 and home not in dict(copies):
        places = " and ".join(f"{path}:{symbol.start}" for path, symbol in copies)
        raise StepFailed(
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
        raise StepFailed("Hearth can move a definition between files only in Python, JavaScript and TypeScript.")
    await _settle(workspace, name, home, texts, copies[0])
    for path in holders:
        if path != home:
            await _change(workspace, path, texts[path], _importing(workspace, path, texts[path], name, home))
    for path, text in texts.items():
        if path not in holders and path != home and path.endswith(".py"):
            await _change(
                workspace, path, text, _redirected(workspace, path, text, name, [h for h in holders if h != home], home)
            )


def _imports(text: str, path: str) -> bool:
    module = re.escape(os.path.splitext(os.path.basename(path))[0])
    return bool(re.search(rf"(?m)(?:import|require|^from).*\b{module}\b", text))


async def _settle(workspace: Workspace, name: str, home: str, texts: dict[str, str], first: tuple[str, Symbol]) -> None:
    """Leave `home` with exactly one definition, and what that needs."""
    old = new = await workspace.text(home)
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
        for needed in set(syntax.undefined_names(home, new)) - set(syntax.undefined_names(home, old)):
            line = re.search(rf"(?m)^(?:from [\w.]+ )?import .*\b{re.escape(needed)}\b.*$", source)
            if not line:
                raise StepFailed(f"{name} uses {needed} of {first[0]}. Move that to {home} first.")
            new = imports.with_import(home, new, line[0])
    await _change(workspace, home, old, imports.with_export(home, new, name))


def _importing(workspace: Workspace, path: str, text: str, name: str, home: str) -> str:
    line = imports.import_line(path, text, name, home, workspace.files)
    while there := _top(path, text, name):
        text = without(text, there[0])
    return imports.with_import(path, text, line)


def _redirected(workspace: Workspace, path: str, text: str, name: str, sources: list[str], home: str) -> str:
    for source in sources:
        module = imports.python_module(path, source, workspace.files)
        if found := re.search(rf"(?m)^from {re.escape(module)} import ([\w, ]+)\n", text):
            names = [one.strip() for one in found[1].split(",")]
            if name in names:
                others = ", ".join(one for one in names if one != name)
                rest = f"from {module} import {others}\n" if others else ""
                line = imports.import_line(path, text, name, home, workspace.files)
                text = f"{text[: found.start()]}{rest}{line}\n{text[found.end() :]}"
    return text


async def move(workspace: Workspace, source: str, destination: str) -> None:
    """Move a file or folder. Python files that import it follow."""
    receipt = done(await workspace.executor.run("move", source=source, destination=destination))
    await workspace.list_files()
    goal = next(
        (change.path for change in receipt.changes if change.kind == "created" and change.path.endswith(".py")), ""
    )
    if not source.endswith(".py") or not goal:
        return
    for path in await workspace.mentioning(os.path.basename(source)[:-3]):
        text = await workspace.text(path)
        old, new = (imports.python_module(path, place, workspace.files) for place in (source, goal))
        changed = re.sub(rf"(?m)^(\s*from ){re.escape(old)}(?= import)", rf"\g<1>{new}", text)
        if re.search(rf"(?m)^\s*import {re.escape(old)}\b", text):
            changed = re.sub(
                rf"(?m)(?<=import ){re.escape(old)}\b|(?<![\w./'\"]){re.escape(old)}(?=\.\w)", new, changed
            )
        if path.endswith(".py"):
            await _change(workspace, path, text, changed)
