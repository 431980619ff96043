"""The `edit` step. The model sees and rewrites only the function or lines in question, and code splices them in."""

import re
import textwrap

from hearth.bus.messages.inference import Message
from hearth.services.agent.fences import fenced
from hearth.services.agent.shipped import WORK
from hearth.services.agent.tools import syntax
from hearth.services.agent.tools.document import lines_of
from hearth.services.agent.wording import masked, paths_in, quotes_in, sentence, verb_kind
from hearth.services.agent.work.coding import imports, regions, splice
from hearth.services.agent.work.coding.coder import (
    AFTER_DEFINITION,
    END_OF_THOUGHT,
    UNCHANGED,
    WARM,
    Files,
    ask_for_code,
    flaw_of,
    head_of,
)
from hearth.services.agent.work.coding.exact_edits import exact_edit
from hearth.services.agent.work.coding.regions import Region
from hearth.services.agent.work.coding.writing import asked_definitions, first_line, signatures_in
from hearth.services.agent.work.cues import cue
from hearth.services.agent.work.desk import Stopped
from hearth.services.lib.syntax.languages import is_test, language_of
from hearth.services.lib.syntax.outline import TYPE_KINDS, Symbol

_WORDS = WORK["edit"]
_TRIES = 4
_DEFINITION_TOKENS = 500


class NoChange(Stopped):
    """The model gives the code back as it was."""


async def edit(files: Files, path: str, clauses: list[str]) -> None:
    before = text = await files.read(path)
    left = []
    for clause in clauses:
        exact = exact_edit(clause, path, text)
        if exact is not None and not flaw_of(path, text, exact):
            text = exact
        else:
            left.append(clause)
    if len(left) < len(clauses) and all(not verb_kind(clause) or len(clause.split()) <= 3 for clause in left):
        left = []  # they only lead up to what is done, or say "fix that"
    for aim in _apart(left, syntax.symbols_of(path, text), files.stage.question):
        text = await _by_the_model(files, path, text, aim)
    if text == before:
        files.stage.say_apart(f"{path} is like that already.")
    else:
        await files.change(path, before, text)


def _apart(clauses: list[str], symbols: list[Symbol], source: str) -> list[str]:
    """Orders about different symbols are carried out one by one."""
    groups: list[list[str]] = []
    for clause in clauses:
        named = [s.scope for s in regions.named_in(clause, symbols)]
        earlier = [s.scope for s in regions.named_in(sentence(groups[-1], source), symbols)] if groups else []
        is_new = cue("adds_a_definition", clause) or (
            named and (named != earlier) and (earlier or (groups and cue("adds_a_definition", groups[-1][0])))
        )
        if not groups or (verb_kind(clause) and is_new and any(map(verb_kind, groups[-1]))):
            groups.append([])
        groups[-1].append(clause)
    return [sentence(group, source) for group in groups]


async def _by_the_model(files: Files, path: str, text: str, aim: str) -> str:
    symbols = syntax.symbols_of(path, text)
    if language_of(path, text).grammar and (adds := cue("adds_a_definition", aim)):
        taken = {symbol.name for symbol in symbols}
        fresh = [
            name
            for name in asked_definitions(aim)
            if name not in taken and (name not in files.known or "test" not in adds[0])
        ]
        if (
            fresh
            or (not asked_definitions(aim) and not re.search(r"(?i)\b(?:every|each|all|to)\b", adds[0]))
            or adds[0].endswith(("test", "tests"))
        ):
            for name in fresh or [""]:
                text = (
                    text
                    if name in {s.name for s in syntax.symbols_of(path, text)}
                    else await _with_definition(files, path, text, aim, name)
                )
            return text
    doomed = cue("removes_a_definition", aim)
    if found := [s for s in symbols if doomed and f".{s.qualified}".endswith(f".{doomed[1]}")]:
        return without(text, found[0])
    calling = [
        s
        for s in regions.functions(symbols)
        if any(f"{name}(" in "".join(lines_of(text)[s.start : s.end]) for name in files.touched_names)
    ]
    chosen = regions.to_change(aim, text, symbols, also_named=calling if path in files.scope.calling else ())
    for region in sorted(chosen, reverse=True, key=lambda region: region.start):
        text = await _rewritten(files, path, text, region, aim, symbols)
    return text


def without(text: str, symbol: Symbol) -> str:
    lines = lines_of(text)
    above, below = "".join(lines[: symbol.lead - 1]), "".join(lines[symbol.end :])
    return above + below.lstrip("\n") if below.strip() else above.rstrip("\n") + "\n" * bool(above.strip())


async def _context(
    files: Files, path: str, text: str, aim: str, symbols: list[Symbol], owner: Symbol | None, besides: Symbol | None
) -> str:
    """Short code that the change builds on: what the request names, and how the object is made."""
    mentioned = [
        name
        for name in [*files.known, *files.touched_names * (path in files.scope.calling)]
        if name in aim or name in files.touched_names
    ]
    blocks = [fenced(home, code) for home, code in await files.definitions(list(dict.fromkeys(mentioned)), path, 8)]
    near = [
        s
        for s in symbols
        if owner
        and s.qualified
        in (f"{owner.qualified}.__init__", f"{owner.qualified}.constructor", f"{owner.qualified}.initialize")
    ]
    for symbol in [*near, *regions.named_in(aim, regions.functions(symbols))]:
        if symbol != besides and symbol.end - symbol.start < 12:
            blocks.append(fenced(path, splice.shown(text, regions.of_symbol(symbol, lines_of(text)))))
    return _WORDS["context"].format(code="\n".join(dict.fromkeys(blocks))) if blocks else ""


def _without_paths(aim: str, path: str) -> str:
    """A model that reads a file's name writes that file anew, or code that opens it."""
    for written in paths_in(aim):
        if path.endswith(written):
            aim = re.sub(
                rf"(?i)(?:^in | (?:in|of|to|from) )(?:the )?(?:file )?\W?{re.escape(written)}[`'\"]?(?: file)?(?:, )?",
                "",
                aim,
            )
    return aim[:1].upper() + aim[1:]


def _unmet(aim: str, old: str, new: str) -> str:
    """A number, name or quote of the request that is in neither version."""
    words = " ".join(word for word in masked(aim).split() if not paths_in(word))
    wanted = [*quotes_in(aim), *re.findall(r"\b[A-Z]\w+(?:Error|Exception)\b|(?<![\w.])\d[\d.]*\d(?![\w%])", words)]
    return next((f"it does not have {one}" for one in wanted if one.strip() not in old + new and not paths_in(one)), "")


async def _rewritten(files: Files, path: str, text: str, region: Region, aim: str, symbols: list[Symbol]) -> str:
    stage, symbol, code = files.stage, region.symbol, splice.shown(text, region)
    owner = symbols[symbol.parent] if symbol and symbol.parent >= 0 else None
    context = (
        await _context(files, path, text, aim, symbols, owner, symbol)
        if symbol or len(code) < len(text) or path not in files.known.values()
        else ""
    )
    parts = {
        "context": context,
        "code": fenced(path, code),
        "aim": _without_paths(aim, path),
        "thing": symbol.kind if symbol else "file" if region.end - region.start == len(lines_of(text)) else "excerpt",
    }
    start = head_of(code, symbol.name) if symbol and not cue("changes_the_head", aim) else ""
    stop = AFTER_DEFINITION if start and path.endswith(".py") else ()
    tokens = len(code) // 2 + 200
    fallback, flaw = "", ""
    for attempt in range(2 if files.in_bulk else _TRIES):
        prompt, before = _WORDS["rewrite"].format(**parts), []
        if attempt % 2:  # saying what to do first gets a model out of copying
            question = _WORDS["think"].format(**parts)
            thought = await stage.complete(question, 70, stop=END_OF_THOUGHT, temperature=WARM * (attempt > 1))
            prompt, before = (
                _WORDS["then"].format(**parts),
                [Message("user", question), Message("assistant", thought.text.strip())],
            )
        reply = await ask_for_code(
            stage,
            path,
            prompt,
            tokens,
            start=start,
            stop=stop,
            before=before,
            temperature=WARM * (attempt > 1),
            like=code,
        )
        new, flaw = files.with_rewrite(
            path,
            text,
            region,
            reply.text,
            may_delete=bool(cue("may_remove", aim)),
            may_comment=bool(cue("about_comments", aim)),
        )
        flaw = "it is too long" if reply.cut else flaw
        if not flaw:
            files.touched.setdefault(path, []).extend([symbol.name] if symbol else [])
            if fallback or not (flaw := _unmet(aim, text, new)):
                return fallback if _unmet(aim, text, new) else new
            fallback = new
    if not fallback:
        stop_with = NoChange if flaw == UNCHANGED else Stopped
        raise stop_with(f"The model's tries at {symbol.name if symbol else path} were no use. In the last, {flaw}.")
    return fallback


async def _with_definition(files: Files, path: str, text: str, aim: str, name: str) -> str:
    symbols, lines = syntax.symbols_of(path, text), lines_of(text)
    types = [symbol for symbol in symbols if symbol.kind in TYPE_KINDS]
    is_class = bool(re.search(rf"\bclass (?:called |named )?`?{name}\b|\b{name}`? class\b", aim)) and bool(name)
    is_method = re.search(r"(?i)\b(?:method|property)\b", aim) or path.endswith(".java")
    owner = (
        next(iter(regions.named_in(aim, types) or (types[:1] if is_method else [])), None)
        if not is_class and not path.endswith((".go", ".rs"))
        else None
    )
    parameters = signatures_in(aim).get(name)
    if owner and path.endswith(".py") and parameters is not None:
        parameters = (
            parameters
            if parameters and parameters.startswith("self")
            else ", ".join(filter(None, ["self", parameters]))
        )
    start = (
        ""
        if owner and not path.endswith((".py", ".rb"))
        else first_line(path, name or "test" * is_test(path), parameters, is_class=is_class)
    )
    context = await _context(files, path, text, aim, symbols, owner, None)
    sibling = next(
        (s for s in reversed(regions.functions(symbols)) if s.end - s.start < 8 and (s.parent < 0) == (owner is None)),
        None,
    )
    if sibling and (is_test(path) or not start):
        context += _WORDS["sibling"].format(code=fenced(path, splice.shown(text, regions.of_symbol(sibling, lines))))
    prompt = _WORDS["add"].format(
        context=context, aim=_without_paths(aim, path), thing="class" if is_class else "method" if owner else "function"
    )
    stop = AFTER_DEFINITION if start and path.endswith(".py") else ()
    flaw = ""
    for attempt in range(_TRIES - 1):
        reply = await ask_for_code(
            files.stage, path, prompt, _DEFINITION_TOKENS, start=start, stop=stop, temperature=WARM * bool(attempt)
        )
        preamble, code = splice.definition_in(reply.text, name)
        new = files.completed(path, text, inserted(path, text, code, symbols, owner), preamble)
        added = [s for s in syntax.symbols_of(path, new) if s.scope not in {old.scope for old in symbols}]
        flaw = (
            "it is too long"
            if reply.cut
            else flaw_of(path, text, new) or ("" if added and "#" not in added[0].scope else "it defines nothing new")
        )
        if not flaw:
            files.touched.setdefault(path, []).append(added[0].name)
            return imports.with_export(path, new, added[0].name) if not owner and "export" in text else new
    raise Stopped(f"The model could not write {name or 'the new code'} for {path}: {flaw}.")


def inserted(path: str, text: str, code: str, symbols: list[Symbol], owner: Symbol | None = None) -> str:
    """With a definition after the last one of the file, or of the class."""
    lines, is_python = lines_of(text.rstrip("\n") + "\n" * bool(text.strip())), path.endswith(".py")
    if owner:
        member = next((s for s in symbols if s.parent >= 0 and symbols[s.parent] == owner), None)
        indent = (
            splice.indent_of(lines[member.start - 1]) if member else splice.indent_of(lines[owner.start - 1]) + "    "
        )
        at = owner.end - (not is_python)
        return "".join([*lines[:at], "\n", textwrap.indent(code, indent), *lines[at:]])
    tops = [
        s
        for s in symbols
        if s.parent < 0 and s.name not in ("main", "tests") and s.kind in ("function", "method", *TYPE_KINDS)
    ]
    ending = next(
        (
            n
            for n, line in enumerate(lines)
            if re.match(r"if __name__|module\.exports|#\[cfg\(test|(?:def|fn|func|int) main\b", line)
        ),
        len(lines),
    )
    at = min(ending, len(lines)) if not tops or path.endswith(".rs") else tops[-1].end
    gap = "\n\n" if is_python else "\n"
    above, below = "".join(lines[:at]).rstrip("\n"), "".join(lines[at:]).lstrip("\n")
    return (f"{above}\n{gap}" if above else "") + code + (gap + below if below else "")
