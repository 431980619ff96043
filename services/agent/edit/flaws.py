"""What code can tell is wrong with a model's edit, before it is saved."""

import ast
import configparser
import re
from typing import NamedTuple

import yaml

from hearth.services.agent.context.words import code_names, is_file_name, is_spelt, quotes_in
from hearth.services.agent.edit import imports, regions, slips, splice, trim
from hearth.services.agent.edit.attributes import unknown_attributes
from hearth.services.agent.edit.generate import Request
from hearth.services.agent.edit.places import is_settings
from hearth.services.agent.edit.regions import Region
from hearth.services.agent.edit.workspace import Workspace
from hearth.services.agent.tools import syntax
from hearth.services.agent.tools.document import lines_of, shared_ends
from hearth.services.lib.codeindex.words import stems
from hearth.services.lib.syntax.languages import language_of, suffix_of

_EXAMPLE = re.compile(r"""\w\([^()]*[\d"'][^()]*\)""")
_UNWRITTEN = re.compile(r"(?i)(?:#|//) *(?:to ?do|implement|your code|existing code)")
_SWALLOWS = re.compile(r"\bexcept\b.*:|\bcatch\b.*\{")
_ASSIGNED = re.compile(r"(?m)^[ \t]+(?:(?:let|const|var) |self\.|this\.)?([a-z_]\w*) :?= ")
_ERROR_LINE = re.compile(r"(?m)^[\w.]*(?:Error|Exception): .*$")
OF_FAILURE = stems("error exception raise throw catch try fail crash invalid retry handle")
_OF_TYPES = stems("type typing annotation annotate hint mypy pyright signature")
PLACEHOLDER = re.compile(r"<\w[\w ]*>|\{\w*\}")  # in a quoted text, where a value goes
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


def has_example(request: str) -> bool:
    """Whether it shows a call with values. What that gives, or should give, need not be in the code."""
    return bool(_EXAMPLE.search(request))


def _unasked_setting(request: str, old: str, new: str) -> str:
    """The key of a new or changed setting that has no word of the request in its name, its value or its section."""
    before, after = ([line.rstrip(" ,\n") for line in lines_of(text)] for text in (old, new))
    for at, line in enumerate(after):
        if line in before or line.endswith((":", "{", "[")) or not (key := trim.key_of(line)):
            continue
        depth = len(splice.indent_of(line))
        sections = [one for one in after[:at] if one.startswith("[") or len(splice.indent_of(one)) < depth]
        words = "".join([*[one for one in sections if one][-1:], "\n", line])
        if not stems(words) & stems(request) and not any(one in line for one in regions.literals_in(request)):
            return key
    return ""


def hyphenated(request: str) -> list[str]:
    """In a settings file, such a word is a key or a value."""
    return re.findall(r"(?<![\w./-])[a-z]{2,}(?:-[a-z0-9]{2,})+(?![\w/-]|\.\w)", request)


def unmet(request: Request, path: str, old: str, new: str) -> str:
    """How a change plainly differs from what was asked. `old` and `new` are the file, or the part that must show it."""
    if is_settings(path):
        if key := _unasked_setting(request.whole, old, new):
            return f"the request is not about {key}"
        for word in hyphenated(request.subject):
            if word not in new and word.replace("-", "_") not in new:
                return f"it lacks {word}"
    if missing := missing_literal(request.without_preamble, old, new):
        return f"it lacks {missing}"
    if is_settings(path) and (item := _lost_item(request.whole, old, new)):
        return f"it drops {item}"
    if request.keeps_values and (value := _lost_value(request.subject, old, new)):
        return f"it does not use {value}"
    if request.must_use and new.count(request.must_use) <= old.count(request.must_use):
        return f"it does not use {request.must_use}"
    if not is_settings(path) and (name := _set_and_never_read(old, new)) and name not in request.whole:
        return f"it sets {name}, which nothing reads"
    if not _OF_TYPES & stems(request.whole) and _only_annotates(path, old, new):
        return "it changes only an annotation, and not what the code does"
    if _only_repeats(old, new):
        return "it only repeats lines that were there"
    if len(_SWALLOWS.findall(new)) > len(_SWALLOWS.findall(old)) and not OF_FAILURE & stems(request.whole):
        return "it catches errors, which was not asked for"
    return ""


def _lost_value(request: str, old: str, new: str) -> str:
    """A variable that a message no longer shows, unless the request gives its whole new text."""
    if any(len(quote.split()) > 1 and quote in new and quote not in old for quote in quotes_in(request)):
        return ""
    before, after = lines_of(old), lines_of(new)
    first, last = shared_ends(before, after)
    was, now = ("".join(lines[first : len(lines) - last]) for lines in (before, after))
    shown = re.findall(r"(?:\{|\.format\(|% \(?|\+ |[\"`], )([a-z_]\w*)\b(?!=)", was)
    return next((name for name in shown if not regions.holds(now, name)), "")


def _lost_item(request: str, old: str, new: str) -> str:
    """Asked to change one item of a list, a small model often writes a list of one."""
    items = [item for listed in re.findall(r"\[[^\[\]]*,[^\[\]]*\]", old) for item in quotes_in(listed)]
    lost = [item for item in dict.fromkeys(items) if new.count(item) < old.count(item) and not is_spelt(item, request)]
    return lost[0] if len(lost) > 1 else ""


def _set_and_never_read(old: str, new: str) -> str:
    """A new variable or attribute inside a definition. Setting one looks like a change, and makes none."""
    names = set(_ASSIGNED.findall(new)) - set(re.findall(r"\w+", old))
    return next((name for name in sorted(names) if len(re.findall(rf"\b{name}\b", new)) == 1), "")


def _is_only_laid_out_anew(path: str, old: str, new: str) -> bool:
    if not path.endswith(".py"):
        return bool(language_of(path, "").grammar) and old.split() == new.split()
    before, after = syntax.python_tree(old), syntax.python_tree(new)
    return bool(before and after and ast.dump(before) == ast.dump(after))


def _only_annotates(path: str, old: str, new: str) -> bool:
    if not path.endswith(".py") or not (syntax.python_tree(old) and syntax.python_tree(new)):
        return False
    (old_code, old_annotations), (new_code, new_annotations) = _apart(old), _apart(new)
    return old_code == new_code and old_annotations != new_annotations


def _apart(text: str) -> tuple[str, list[str]]:
    """What a Python file does, and its annotations. Its `from` imports count as neither, since those may serve both."""
    tree, annotations = ast.parse(text), []
    for node in ast.walk(tree):
        for field in ("annotation", "returns"):
            if annotation := getattr(node, field, None):
                annotations.append(ast.dump(annotation))
                setattr(node, field, None)
    tree.body = [node for node in tree.body if not isinstance(node, ast.ImportFrom)]
    return ast.dump(tree), annotations


def _only_repeats(old: str, new: str) -> bool:
    before, after = lines_of(old), lines_of(new)
    first, last = shared_ends(before, after)
    added = [line.strip() for line in after[first : len(after) - last] if re.search(r"\w", line)]
    near = {line.strip() for line in before[max(0, first - 2 * len(added)) : first + 2 * len(added)]}
    return first + last >= len(before) and bool(added) and near.issuperset(added)


def missing_literal(request: str, old: str, new: str) -> str:
    """A quote, number, flag or new name of the request that the code has neither before nor after the change."""
    seen, request = f"{old}\n{new}".lower(), _ERROR_LINE.sub("", request)
    quotes = [quote for quote in quotes_in(request) if len(quote) > 1 and not re.search(r"[(\[{<>=]", quote)]
    quotes = [quote for quote in quotes if " " not in quote or f"`{quote}`" not in request]  # a command or its output
    if has_example(request):
        return ""
    bare = request
    for quote in quotes_in(bare):
        bare = bare.replace(quote, " ")
    numbers = [one for one in dict.fromkeys(regions.literals_in(bare)) if one[0].isdigit() and len(one) > 1]
    if len(numbers) == 2 and any(regions.holds(new, one) and not regions.holds(old, one) for one in numbers):
        numbers = []  # the other is the old value, which the code may spell another way
    names = [name for name in code_names(bare) if "." not in name and re.search(r"_|^[a-z]+[A-Z]", name)]
    for literal in [*quotes, *numbers, *names, *re.findall(r"(?<!\S)(?:--?[A-Za-z][\w-]*|[a-z_]+=\w+)", bare)]:
        if not regions.holds(seen, literal.lower().strip(" .") or literal) and not is_file_name(literal):
            return literal
    return ""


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
