"""Renaming a symbol: everywhere that it is meant, or nowhere."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from hearth.bus.messages.retriever import Node, QueryGraph
from hearth.configs.errors import HearthError, UsageError
from hearth.services.agent.context.tool import Text, tool
from hearth.services.agent.tools import notebooks
from hearth.services.agent.tools.code import refresh_index
from hearth.services.agent.tools.finding import matching_lines
from hearth.services.agent.tools.occurrences import Occurrence, Source, Survey, survey
from hearth.services.agent.tools.saving import Edit, open_for_edit, save
from hearth.services.agent.tools.tool_context import ToolContext
from hearth.services.lib.syntax.languages import grammar_of, language_of
from hearth.services.lib.syntax.mentions import pattern_for
from hearth.services.lib.syntax.outline import TYPE_KINDS

_MOST_LISTED = 30
# As in `getattr(self, f"visit_{kind}")`.
_COMPUTED_NAME = re.compile(r"""["'`](\w{2,80}_)(?:\{|%s|[$#]\{|["'] ?\+)""")
_REFLECTS = re.compile(r"getattr\(|globals\(\)|send\(|this\[")


@tool("DO", if_empty="It has that name already.")
def rename_symbol(
    ctx: ToolContext, symbol: Text, new_name: Text, uncertain: Literal["refuse", "rename", "keep"] = "refuse"
) -> str:
    """Rename a function, method or class, with its overrides, calls and imports in every file."""
    if not re.fullmatch(r"(?!\d)[\w$]{1,200}[?!]?", new_name):
        raise UsageError(f"'{new_name[:200]}' is not a name. Give the new name alone, without dots.")
    refresh_index(ctx)
    targets = [_definition(ctx, written) for written in symbol.split(", ")]
    name, *others = {target.symbol.rpartition(".")[2] for target in targets}
    if others:
        raise UsageError("Symbols that are renamed together must have one name. Rename each by itself.")
    if name == new_name:
        return ""
    found = survey(ctx, targets, name, new_name)
    _refuse_what_cannot_work(found, targets, name, new_name)
    if uncertain == "refuse":
        _refuse_doubts(found, name)
    meant = ("same", "likely", "unsure") if uncertain == "rename" else ("same", "likely")
    edits = [_edit(ctx, source, meant, name, new_name) for source in found.sources if source.with_verdict(*meant)]
    if all(target.kind in TYPE_KINDS for target in targets):
        edits = [_with_its_file(edit, found, targets, name, new_name) for edit in edits]
    diff = save(ctx, edits)
    if by_name := _places(found, "likely"):
        ctx.notices.append(f"These have a receiver of unknown type, and nothing else is named {name}: {by_name}.")
    left = list(matching_lines(ctx, ctx.paths.workspace, pattern_for(name).pattern, most=_MOST_LISTED + 1))
    left[_MOST_LISTED:] = ["There are more. Use grep."] if len(left) > _MOST_LISTED else []
    return diff + ("\nStill says the old name, and was left as it is:\n" + "\n".join(left) if left else "")


def _definition(ctx: ToolContext, symbol: str) -> Node:
    found = ctx.request(QueryGraph("callees", symbol))
    if not found.target:
        choices = ", ".join([f"{node.path}:{node.start}" for node in found.candidates] or found.suggestions)
        if found.candidates:
            raise HearthError(f"'{symbol}' is ambiguous. Name one of {choices}, or several as they are listed here.")
        advice = f"Name one of {choices}." if choices else "Use search."
        raise HearthError(f"'{symbol}' is not defined here. {advice} {found.unparsed}".strip())
    target = found.target
    if target.kind == "module" and not target.signature:
        raise HearthError(f"{target.symbol} is a module. Use move, then edit its imports.")
    *_, owner, name = ["", *target.symbol.split(".")]
    constructor = grammar_of(language_of(target.path, "")).constructor if language_of(target.path, "").grammar else None
    is_special = name == (owner if constructor == "" else constructor) or re.fullmatch(r"__\w+__", name)
    if target.kind == "method" and is_special:
        raise HearthError(f"The language calls {target.symbol} by that name, so it cannot have another.")
    return target


def _refuse_what_cannot_work(found: Survey, targets: Sequence[Node], name: str, new_name: str) -> None:
    defining = {source.path for source in found.sources if any(one.defines for one in source.with_verdict("same"))}
    for target in targets:
        if target.path not in defining:
            raise HearthError(f"{target.path} is not as the index has it. Run `hearth index`, and try again.")
    if found.taken_in:
        raise HearthError(f"{found.taken_in} already uses the name {new_name}. Choose another.")
    if targets[0].path.endswith(".go") and name[0].isupper() and not new_name[0].isupper():
        home = Path(targets[0].path).parent
        for source in found.sources:
            if Path(source.path).parent != home and source.with_verdict("same", "likely"):
                raise HearthError(
                    f"{source.path} is in another package, which could not see {new_name}. Capitalize it."
                )


def _refuse_doubts(found: Survey, name: str) -> None:
    definitions = [one for source in found.sources for one in source.with_verdict("same") if one.defines]
    if found.is_called_from_outside or all(one.overrides for one in definitions):
        raise HearthError(
            f"{name} looks like an override of a library's method, which would no longer be called, so nothing was "
            'changed. If it is not, call rename_symbol with uncertain: "keep".'
        )
    for source in found.sources:
        for start in _COMPUTED_NAME.finditer(source.text) if source.with_verdict("same") else ():
            if name.startswith(start[1]) and _REFLECTS.search(source.text):
                line = source.text.count("\n", 0, start.start()) + 1
                raise HearthError(
                    f"Nothing was changed, since {source.path}:{line} builds names that start as {name} does. "
                    'If it never builds this one, call rename_symbol with uncertain: "keep".'
                )
    if unsure := _places(found, "unsure"):
        raise HearthError(
            f"Nothing was changed, since {name} may or may not mean this symbol at {unsure}. Look at those, then call "
            'rename_symbol with uncertain: "rename" to change them too, or "keep" to leave them.'
        )


def _places(found: Survey, verdict: str) -> str:
    places = list(dict.fromkeys(f"{s.path}:{one.line}" for s in found.sources for one in s.with_verdict(verdict)))
    more = f" and {len(places) - _MOST_LISTED:,} more" if len(places) > _MOST_LISTED else ""
    return ", ".join(places[:_MOST_LISTED]) + more


def _edit(ctx: ToolContext, source: Source, meant: Sequence[str], old: str, new: str) -> Edit:
    place, document = open_for_edit(ctx, source.path)
    if notebooks.editable(source.path, document.text) != source.text:
        raise HearthError(f"{source.path} changed meanwhile. Try again.")
    text = "".join(_pieces(source.text, source.occurrences, meant, old, new))
    return Edit(place, document, notebooks.from_editable(source.path, document.text, text))


def _pieces(text: str, occurrences: Sequence[Occurrence], meant: Sequence[str], old: str, new: str) -> Iterator[str]:
    done = 0
    for one in occurrences:
        value = new if one.verdict in meant else old
        key = value if one.key_verdict is None else new if one.key_verdict in meant else old
        yield text[done : one.offset] + (value if key == value else f"{key}: {value}")
        done = one.offset + len(old)
    yield text[done:]


def _with_its_file(edit: Edit, found: Survey, targets: Sequence[Node], old: str, new: str) -> Edit:
    """Java's compiler and PHP's autoloader look for a class in the file of its name."""
    is_home = edit.old is not None and any(target.path == edit.old.name for target in targets)
    if not is_home or edit.path.name not in (f"{old}.java", f"{old}.php"):
        return edit
    if edit.path.suffix == ".php" and any(edit.path.name in source.text for source in found.sources):
        return edit  # it is required by its path
    return edit._replace(path=edit.path.with_stem(new), source=edit.path)
