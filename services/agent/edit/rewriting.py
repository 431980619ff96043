"""The model rewrites one region of a file, or writes one new definition, and code splices it in."""

import re

from hearth.services.agent.context.fences import fenced
from hearth.services.agent.context.shipped import WORK
from hearth.services.agent.tools import syntax
from hearth.services.agent.tools.document import lines_of
from hearth.services.agent.wording import masked, paths_in, quotes_in, without_paths
from hearth.services.agent.edit import definitions
from hearth.services.agent.edit import imports
from hearth.services.agent.edit import regions
from hearth.services.agent.edit import splice
from hearth.services.agent.edit.generate import UNCHANGED, WARM, Files, ask_for_code, flaw_of, head_of, thought_on
from hearth.services.agent.edit.regions import Region
from hearth.services.agent.work.cues import cue
from hearth.services.agent.task.executor import Stopped
from hearth.services.lib.syntax.languages import is_test
from hearth.services.lib.syntax.outline import TYPE_KINDS, Symbol

_WORDS = WORK["edit"]
_TRIES = 4
_DEFINITION_TOKENS = 500
_SHORT_LINES = 10
_MAKERS = ("__init__", "constructor", "initialize")


class NoChange(Stopped):
    """The model gives the code back as it was."""


async def rewritten(files: Files, path: str, text: str, region: Region, aim: str) -> str:
    turn, symbol, symbols = files.turn, region.symbol, syntax.symbols_of(path, text)
    is_whole = region.end - region.start == len(lines_of(text)) and not symbol
    used = _names_from_elsewhere(files, path, aim)
    if is_whole:  # a model that is shown another file's function copies it, unless it sees the import
        for name in used:
            line = imports.import_line(path, text, name, files.known[name], files.scope.files)
            text = imports.with_import(path, text, line) if line and name not in text else text
        region = Region(0, len(lines_of(text)))
    owner = symbols[symbol.parent] if symbol and symbol.parent >= 0 else None
    code = splice.shown(text, region)
    parts = {
        "context": await _context(files, path, "" if is_whole else text, aim, owner, symbol),
        "code": fenced(path, code),
        "aim": _without_its_path(aim, path),
        "thing": symbol.kind if symbol else "file" if is_whole else "excerpt",
    }
    start = head_of(code, symbol.name) if symbol and not cue("changes_the_head", aim) else ""
    rules = {"may_delete": bool(cue("may_remove", aim)), "may_comment": bool(cue("about_comments", aim))}
    fallback = flaw = ""
    for attempt in range(2 if files.in_bulk else _TRIES):
        warmth = WARM * (attempt > 1)
        before = await thought_on(turn, _WORDS["think"].format(**parts), warmth) if attempt % 2 else []
        prompt, tokens = _WORDS["then" if before else "rewrite"].format(**parts), len(code) // 2 + 200
        reply = await ask_for_code(turn, path, prompt, tokens, start, before, warmth, like=code, one=bool(start))
        new, flaw = files.with_rewrite(path, text, region, reply.text, **rules)
        if not (flaw := "it is too long" if reply.cut else flaw):
            files.touched.setdefault(path, []).extend([symbol.name] if symbol else [])
            if _has_what_is_named(aim, text + new):
                return new
            if fallback:
                break
            fallback = new
    if not fallback:
        stop_with = NoChange if flaw == UNCHANGED else Stopped
        raise stop_with(f"The model's tries at {symbol.name if symbol else path} were no use. In the last, {flaw}.")
    return fallback


async def with_definition(files: Files, path: str, text: str, aim: str, name: str) -> str:
    symbols = syntax.symbols_of(path, text)
    is_class = definitions.is_said_to_be_a_class(name, aim)
    owner = None if is_class else _owner(path, aim, symbols)
    parameters = definitions.signatures_in(aim).get(name)
    if owner and parameters is not None and not parameters.startswith("self"):
        parameters = f"self, {parameters}".rstrip(", ")
    start = definitions.first_line(path, name or "test" * is_test(path), parameters, is_class=is_class)
    start = "" if not path.endswith(".py") and (owner or not name) else start
    context = await _context(files, path, text, aim, owner, None)
    alike = [s for s in regions.functions(symbols) if s.end - s.start < _SHORT_LINES and (s.parent >= 0) == bool(owner)]
    if alike and (is_test(path) or not start):
        context += _WORDS["sibling"].format(code=_code_of(path, text, alike[-1]))
    prompt, flaw = _WORDS["add"].format(context=context, aim=_without_its_path(aim, path)), ""
    for attempt in range(_TRIES - 1):
        warmth = WARM * bool(attempt)
        reply = await ask_for_code(files.turn, path, prompt, _DEFINITION_TOKENS, start, (), warmth, one=bool(start))
        preamble, code = splice.definition_in(reply.text, name)
        new = files.completed(path, text, definitions.inserted(path, text, code, symbols, owner), preamble)
        had = {symbol.qualified for symbol in symbols}
        added = [symbol.name for symbol in syntax.symbols_of(path, new) if symbol.qualified not in had]
        flaw = "it is too long" if reply.cut else flaw_of(path, text, new) or "it defines nothing new" * (not added)
        if not flaw:
            files.touched.setdefault(path, []).append(added[0])
            return imports.with_export(path, new, added[0]) if not owner and "export" in text else new
    raise Stopped(f"The model could not write {name or 'the new code'} for {path}: {flaw}.")


def _owner(path: str, aim: str, symbols: list[Symbol]) -> Symbol | None:
    """The class that a new method goes into. Go and Rust write theirs outside it."""
    types = [] if path.endswith((".go", ".rs")) else [symbol for symbol in symbols if symbol.kind in TYPE_KINDS]
    is_method = re.search(r"(?i)\b(?:method|property)\b", aim) or path.endswith(".java")
    if not is_method and not re.search(r"(?i)\bto (?:the )?(?:class )?`?[A-Z]", aim):
        return None
    return next(iter(regions.named_in(aim, types) or types[: bool(is_method)]), None)


def _names_from_elsewhere(files: Files, path: str, aim: str) -> list[str]:
    follows = path in files.scope.calling or cue("builds_on", aim)
    named = [name for name in files.known if re.search(rf"\b{re.escape(name)}\b", without_paths(aim))]
    named = named or [name for name in files.touched_names if follows and name in files.known]
    return [name for name in named if files.known[name] != path]


def _code_of(path: str, text: str, symbol: Symbol) -> str:
    return fenced(path, splice.shown(text, regions.of_symbol(symbol, lines_of(text))))


async def _context(files: Files, path: str, text: str, aim: str, owner: Symbol | None, besides: Symbol | None) -> str:
    """What the change builds on: the heads of other files' functions, and short code of this one."""
    elsewhere = await files.definitions(_names_from_elsewhere(files, path, aim), path)
    whole = is_test(path)  # a test must know what the code does
    blocks = [fenced(home, code) if whole else f"`{code.partition(chr(10))[0]}` in {home}" for home, code in elsewhere]
    functions = regions.functions(syntax.symbols_of(path, text))
    makers = [s for s in functions if owner and s.name in _MAKERS and s.qualified.startswith(f"{owner.qualified}.")]
    for symbol in [*makers, *regions.named_in(aim, functions)]:
        if symbol != besides and symbol.end - symbol.start <= _SHORT_LINES:
            blocks.append(_code_of(path, text, symbol))
    return _WORDS["context"].format(code="\n".join(dict.fromkeys(blocks))) if blocks else ""


def _without_its_path(aim: str, path: str) -> str:
    """A model that reads a file's name writes that file anew, or code that opens it."""
    for written in filter(path.endswith, paths_in(aim)):
        named = rf"(?:the )?(?:file )?[`'\"]?{re.escape(written)}[`'\"]?(?: file)?"
        aim = re.sub(rf"(?i)^in {named},? | (?:in|of|to|from) {named}", "", aim)
    return aim


def _has_what_is_named(aim: str, text: str) -> bool:
    """Whether the numbers, errors and quotes of a request are all there."""
    spelt = re.findall(r"\b[A-Z]\w+(?:Error|Exception)\b|(?<![\w.])\d[\d.]*\d(?![\w%])", without_paths(masked(aim)))
    return all(one.strip() in text or paths_in(one) for one in [*quotes_in(aim), *spelt])
