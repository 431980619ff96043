"""What code can tell is wrong with a model's edit before it is saved, whatever was asked."""

import ast
import configparser
import re
from typing import NamedTuple

import yaml

from hearth.services.agent.edit import imports, regions, slips, splice, structure, trim
from hearth.services.agent.edit.attributes import unknown_attributes
from hearth.services.agent.edit.regions import Region
from hearth.services.agent.edit.workspace import Workspace
from hearth.services.agent.tools import syntax
from hearth.services.agent.tools.document import lines_of
from hearth.services.lib.syntax.languages import language_of, suffix_of

_UNWRITTEN = re.compile(r"(?i)(?:#|//) *(?:to ?do|implement|your code|existing code)")
UNCHANGED = "nothing in it is changed"


class Candidate(NamedTuple):
    text: str  # the whole file
    flaw: str = ""  # why it must not be saved


def flaw_of(path: str, old: str, new: str) -> str:
    if problem := syntax.added_problem(path, old, new) or (not _unreadable(path, old) and _unreadable(path, new)):
        return f"it has a syntax error ({problem})"
    if len(_UNWRITTEN.findall(new)) > len(_UNWRITTEN.findall(old)):
        return "it has a placeholder"
    had = syntax.undefined_names(path, old)
    if names := [name for name in syntax.undefined_names(path, new) if name not in had]:
        return f"it uses {names[0]}, which is not defined"
    if made_up := unknown_attributes(path, new) - unknown_attributes(path, old):
        return f"it uses self.{min(made_up)}, which is not defined"
    if path.endswith((".py", *imports.SCRIPTS)):
        for name in sorted(structure.overfilled_calls(path, new) - structure.overfilled_calls(path, old)):
            return f"it gives {name} more arguments than that takes"
    return ""


def unused_parameter(old: str, new: str) -> str:
    """A parameter that a rewritten function has gained and does nothing with."""
    head, _, body = re.sub(r"(?s)\)[^(){}]*?(?::|\{)[ \t]*\n", "\0", new, count=1).partition("\0")
    names = re.findall(r"[(,]\s*\*{0,2}(?:mut )?([A-Za-z_]\w*)", head) if body else []
    for name in (name for name in names if not regions.holds(old, name)):
        giving_a_default = rf"(?m)^\s*(?:if (?:not )?{name}(?: is None)?:|{name} = .*)$"
        if not regions.holds(re.sub(giving_a_default, "", body), name):
            return str(name)
    return ""


def _unreadable(path: str, text: str) -> str:
    try:
        if suffix_of(path) in (".yaml", ".yml"):
            list(yaml.compose_all(text, yaml.SafeLoader))
        elif suffix_of(path) in (".ini", ".cfg"):
            configparser.RawConfigParser().read_string(text)
    except (yaml.YAMLError, configparser.Error, RecursionError) as error:
        return " ".join(str(error).split())[:120] or "it is nested too deeply"
    return ""


def _is_only_laid_out_anew(path: str, old: str, new: str) -> bool:
    if not path.endswith(".py"):
        return bool(language_of(path, "").grammar) and old.split() == new.split()
    before, after = syntax.python_tree(old), syntax.python_tree(new)
    return bool(before and after and ast.dump(before) == ast.dump(after))


def with_imports(workspace: Workspace, path: str, old: str, new: str, preamble: str = "") -> str:
    """With the imports that the new code needs: those that the model wrote above it, and those that it forgot."""
    had = syntax.undefined_names(path, old)
    new = imports.with_missing_imports(path, new, workspace.known, workspace.files, had)
    for name in syntax.undefined_names(path, new):
        if line := re.search(rf"(?m)^(?:from [\w.]+ )?import .*\b{re.escape(name)}\b.*$", preamble):
            new = imports.with_import(path, new, line[0])
    return new


def with_rewrite(
    workspace: Workspace, path: str, text: str, region: Region, code: str, latitude: trim.Latitude, request: str = ""
) -> Candidate:
    """The file with the model's code in place of the region."""
    preamble = ""
    if region.symbol:
        preamble, code = splice.definition_in(code, region.symbol.name)
    new = trim.trimmed(path, text, region, code, latitude) if code.strip() else None
    if new is None:
        return Candidate(text, "it leaves parts of the code out")
    if new == text or (latitude == trim.Latitude() and _is_only_laid_out_anew(path, text, new)):
        return Candidate(text, UNCHANGED)
    if region.symbol and latitude == trim.Latitude():
        lines = lines_of(new)
        now = Region(region.start, region.end + len(lines) - len(lines_of(text)))
        was = "".join(lines_of(text)[region.start : region.end])
        kept = splice.replaced(new, now, [slips.without_slips(was, "".join(lines[now.start : now.end]), request)])
        new = new if syntax.added_problem(path, text, kept) else kept
    if region.symbol and (unused := unused_parameter(trim.bare_code(path, text, region), code)):
        return Candidate(new, f"it does not use its new parameter {unused}")
    if suffix_of(path) == ".json" and flaw_of(path, text, new):
        new = with_right_commas(path, new)
    new = with_imports(workspace, path, text, new, preamble)
    before, after = ([s.qualified for s in syntax.symbols_of(path, one) if s.kind != "variable"] for one in (text, new))
    if lost := set(before) - set(after):
        return Candidate(new, flaw_of(path, text, new) or f"{min(lost)} is missing from it")
    if twice := [name for name in set(before) if after.count(name) > before.count(name)]:
        return Candidate(new, f"it defines {min(twice)} a second time")
    if not region.symbol and (added := set(after) - set(before)) and region.end - region.start < len(lines_of(text)):
        return Candidate(new, f"it adds {min(added)}, where it was to change what is there")
    return Candidate(new, flaw_of(path, text, new))


def with_right_commas(path: str, text: str) -> str:
    """Whether a line of JSON needs a comma depends on the next, which the model may not have seen."""
    if suffix_of(path) != ".json":
        return text
    text = re.sub(r",(?=[ \t]*\n\s*[\]}])", "", text)
    return re.sub(r"""(?<=["\]}\w])(?=[ \t]*\n\s*["{\w])""", ",", text)
