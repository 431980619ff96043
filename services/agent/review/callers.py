"""What a change breaks in the code that uses it: calls that no longer fit, and uses of what is gone."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import PurePosixPath

from hearth.bus.call import Call
from hearth.bus.messages.retriever import Node, QueryGraph
from hearth.services.agent.context.index import definitions_of
from hearth.services.agent.review.diff_review import Finding
from hearth.services.agent.review.names import uses_of
from hearth.services.agent.review.signatures import calls_of, misfit, parameters_of, shifted
from hearth.services.agent.tools import syntax
from hearth.services.agent.tools.changes import FileChange, changed_symbols, text_if_any
from hearth.services.agent.tools.git import files_with_words
from hearth.services.agent.tools.tool_context import ToolContext
from hearth.services.agent.tools.toolbox import Toolbox
from hearth.services.lib.syntax.languages import language_of
from hearth.services.lib.syntax.outline import Symbol

_CONSTRUCTORS = ("__init__", "constructor")
_IMPORTS = (
    r"from [\w.]*\bMODULE import (?:\([^)]*\)|[^#\n]*)"
    r"""|\{[^{}]*\} *(?:from |= *require\()["'][^"']*/MODULE(?:\.\w+)?["']"""
    r"|use [\w:]*\bMODULE::\{[^}]*\}"
)
_MOST_SYMBOLS = 50
_MOST_FOR_ONE = 5  # findings about one symbol


async def broken_uses(call: Call, toolbox: Toolbox, changes: Sequence[FileChange]) -> list[Finding]:
    """The workspace must hold the change, and be indexed."""
    added = {(change.path, line.number) for change in changes for line in change.lines("+")}
    changed = [(change, *one) for change in changes for one in changed_symbols(change)]
    resigned = [(change, old, new) for change, old, new in changed if old and new and old.signature != new.signature]
    found = []
    for change, old, new in resigned[:_MOST_SYMBOLS]:
        callers = (await call.bus.call(QueryGraph("callers", f"{change.path}:{new.start}"))).hits
        check = partial(_misfits, change=change, old=old, new=new, callers=callers, added=added)
        found += (await toolbox.within("read_file", check))[:_MOST_FOR_ONE]
    removed = [(change, old) for change, old, new in changed if old and not new]
    for change in (one for one in changes if one.diff.state == "renamed" and one.path.endswith(".py")):
        if _module_of(change.diff.source) != _module_of(change.path):
            before = FileChange(change.diff._replace(path=change.diff.source), change.old, "")
            removed += [(before, one.old) for one in changed_symbols(before) if one.old]
    if removed := removed[:_MOST_SYMBOLS]:
        names = list(dict.fromkeys(symbol.name for _, symbol in removed))
        defined = {name for name in names if await definitions_of(call, name)}
        found += await toolbox.within("grep", lambda ctx: _uses_of_removed(ctx, removed, defined))
    return list(dict.fromkeys(found))


def _misfits(
    ctx: ToolContext, change: FileChange, old: Symbol, new: Symbol, callers: Sequence[Node], added: set[tuple[str, int]]
) -> list[Finding]:
    before, after = parameters_of(change.path, change.old or "", old), parameters_of(change.path, change.new or "", new)
    if not before or not after or before == after:
        return []
    name, found = new.qualified.split(".")[-2:][0] if new.name in _CONSTRUCTORS else new.name, []
    for caller in (one for one in callers if one.certain):
        for given in calls_of(caller.path, text_if_any(ctx, caller.path), name, range(caller.start, caller.end + 1)):
            is_new = (caller.path, given.line) in added
            if misfit(given, before) and not is_new:  # it calls something else of that name
                continue
            if problem := misfit(given, after) or ("" if is_new else shifted(given, before, after)):
                text = f"This call no longer fits `{new.qualified}` ({change.path}:{new.start}): {problem}."
                found.append(Finding(caller.path, given.line, text, "caller"))
    return found


def _uses_of_removed(
    ctx: ToolContext, removed: Sequence[tuple[FileChange, Symbol]], defined: set[str]
) -> list[Finding]:
    """`defined` are the names among them that the workspace still has somewhere."""
    paths = files_with_words(ctx, [symbol.name for _, symbol in removed])
    texts = {path: text_if_any(ctx, path) for path in paths if language_of(path, "").grammar}
    found = []
    for change, symbol in removed:
        family, text = language_of(change.path, "").family, f"`{symbol.qualified}` is no longer in {change.path}."
        uses = [
            Finding(path, line, text, "caller")
            for path, code in texts.items()
            if language_of(path, code).family == family and symbol.name in code
            for line in list(_uses(change, symbol, path, code, is_defined=symbol.name in defined))[:1]
        ]
        found += uses[:_MOST_FOR_ONE]
    return found


def _module_of(path: str) -> str:
    file = PurePosixPath(path)
    return file.parent.name if file.stem in ("__init__", "index", "mod") else file.stem


def _uses(change: FileChange, symbol: Symbol, path: str, code: str, *, is_defined: bool) -> Iterator[int]:
    name, module, family = symbol.name, re.escape(_module_of(change.path)), language_of(path, code).family
    if "." in symbol.qualified:
        owner = symbol.qualified.split(".")[-2]
        holder = next((s for s in syntax.symbols_of(change.path, change.new or "") if s.name == owner), None)
        may_inherit = not holder or re.search(r"\(\w|extends|<| : ", holder.signature)
        is_given = re.search(rf"\.{re.escape(name)} *=[^=]", change.new or "")
        if symbol.kind == "method" and not (is_defined or may_inherit or is_given) and owner in code:
            yield from uses_of(path, code, name, as_member=True)
    elif family in ("go", "c"):  # where a name is shared without an import
        is_near = family == "c" or os.path.dirname(path) == os.path.dirname(change.path)
        if is_near and not is_defined and symbol.kind != "variable":
            yield from uses_of(path, code, name, as_member=False)
    elif path != change.path and not _is_handed_on(change, name):
        lines, qualified = code.split("\n"), re.compile(rf"\b{module}(?:\.|::){re.escape(name)}\b")
        yield from (line for line in uses_of(path, code, name, as_member=True) if qualified.search(lines[line - 1]))
        for statement in re.finditer(_IMPORTS.replace("MODULE", module), code):
            if word := re.search(rf"(?<=[\s,({{]){re.escape(name)}\b(?! import)", statement[0]):
                yield code.count("\n", 0, statement.start() + word.start()) + 1


def _is_handed_on(change: FileChange, name: str) -> bool:
    """Its file may now import it from where it went."""
    text = change.new or ""
    if re.search(r"import \*|export \*|::\*;|def __getattr__", text):
        return True
    return bool(uses_of(change.path, text, name, as_member=False)) and name not in syntax.undefined_names(
        change.path, text
    )
