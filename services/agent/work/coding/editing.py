"""The `edit` step: by code where the request spells the change out, and otherwise by the model, a piece at a time."""

import re

from hearth.services.agent.tools import syntax
from hearth.services.agent.tools.document import lines_of
from hearth.services.agent.wording import sentence, verb_kind
from hearth.services.agent.edit import regions
from hearth.services.agent.edit.generate import Files, flaw_of
from hearth.services.agent.edit.definitions import asked_definitions, without
from hearth.services.agent.work.coding.exact_edits import exact_edit
from hearth.services.agent.edit.rewriting import NoChange, rewritten, with_definition
from hearth.services.agent.work.cues import cue
from hearth.services.lib.syntax.languages import language_of
from hearth.services.lib.syntax.outline import Symbol


async def edit(files: Files, path: str, clauses: list[str]) -> None:
    before = text = await files.read(path)
    left = []
    for clause in clauses:
        exact = exact_edit(clause, path, text)
        if exact is not None and not flaw_of(path, text, exact := files.completed(path, text, exact)):
            text = exact
        else:
            left.append(clause)
    if len(left) < len(clauses) and all(not verb_kind(clause) or len(clause.split()) <= 2 for clause in left):
        left = []  # they only lead up to what is done, or say "fix that"
    for aim in _apart(left, syntax.symbols_of(path, text), files.turn.question):
        text = await _by_the_model(files, path, text, aim)
    if text == before:
        files.turn.say_apart(f"{path} is like that already.")
    else:
        await files.change(path, before, text)


def _apart(clauses: list[str], symbols: list[Symbol], source: str) -> list[str]:
    """Orders about different symbols are carried out one by one."""
    groups: list[list[str]] = [[]]
    for clause in clauses:
        so_far = sentence(groups[-1], source)
        named, earlier = regions.named_in(clause, symbols), regions.named_in(so_far, symbols)
        is_other = named and named != earlier and (earlier or cue("adds_a_definition", so_far))
        if verb_kind(clause) and any(map(verb_kind, groups[-1])) and (is_other or cue("adds_a_definition", clause)):
            groups.append([])
        groups[-1].append(clause)
    return [sentence(group, source) for group in groups if group]


async def _by_the_model(files: Files, path: str, text: str, aim: str) -> str:
    symbols = syntax.symbols_of(path, text)
    if (names := _to_add(files, path, aim, symbols)) and language_of(path, text).grammar:
        for name in names:
            if not any(symbol.name == name for symbol in syntax.symbols_of(path, text)):
                text = await with_definition(files, path, text, aim, name)
        return text
    doomed = cue("removes_a_definition", aim)
    if found := [symbol for symbol in symbols if doomed and f".{symbol.qualified}".endswith(f".{doomed[1]}")]:
        return without(text, found[0])
    calls = [f"{name}(" for name in files.touched_names] if path in files.scope.calling else []
    lines = lines_of(text)
    calling = [s for s in regions.functions(symbols) if any(c in "".join(lines[s.start : s.end]) for c in calls)]
    if not (chosen := regions.to_change(aim, text, symbols, also_named=calling)):
        raise NoChange(f"Hearth cannot tell which part of {path} is meant. Name a function, or quote a few words.")
    for region in sorted(chosen, key=lambda one: -one.start):
        text = await rewritten(files, path, text, region, aim)
    return text


def _to_add(files: Files, path: str, aim: str, symbols: list[Symbol]) -> list[str]:
    """The new definitions that are asked for. An empty name stands for one that the model is to name."""
    if not (adds := cue("adds_a_definition", aim)):
        return []
    if re.search(r"tests?$", adds[0]):
        return [name for name in asked_definitions(aim) if name.startswith("test")] or [""]
    asked, taken = asked_definitions(aim), {symbol.name for symbol in symbols}
    is_a_call = adds[0].endswith("(")
    fresh = [name for name in asked if name not in taken and not (is_a_call and name in files.known)]
    return fresh or [""] * (not asked and not is_a_call and not cue("every_function", aim))
