"""Tools that change files."""

import difflib
import os
import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise, product
from typing import Literal, NamedTuple

from msgspec import UNSET, UnsetType

from hearth.configs.errors import HearthError, UsageError
from hearth.configs.textfile import plain_ends
from hearth.services.agent.context.tool import Text, tool
from hearth.services.agent.safety.paths import real
from hearth.services.agent.safety.permissions.approvals import EDITS, Wish
from hearth.services.agent.safety.rules import Subject
from hearth.services.agent.safety.survey import survey
from hearth.services.agent.tools import notebooks, syntax
from hearth.services.agent.tools.document import lines_of
from hearth.services.agent.tools.patches import edits_of
from hearth.services.agent.tools.saving import Edit, open_for_edit, save
from hearth.services.agent.tools.tool_context import ToolContext
from hearth.services.lib.syntax.notebook import Cell, cells_of, is_notebook

Operation = Literal["replace", "insert_before", "insert_after", "delete", "append", "prepend"]
_SAME = "The file was like that already, so nothing changed."
_STEPS = (4, 2, 8, 3)  # the usual widths of one level of indentation, likeliest first
_MOST_CANDIDATES = 50
_SHIFTS = sorted(range(-8, 9), key=abs)


class _Restyle(NamedTuple):
    """From the indentation that a call quotes to the file's own."""

    step: int  # the width of one quoted level
    unit: str  # one level in the file
    shift: int  # how many levels deeper the file is

    def indent(self, quoted: str) -> str:
        levels, alignment = divmod(len(quoted.expandtabs(self.step)), self.step)
        return self.unit * (levels + self.shift) + " " * alignment

    def apply(self, text: str, *, from_line_start: bool) -> str:
        indents = r"(?m)^[ \t]*(?=\S)" if from_line_start else r"(?<=\n)[ \t]*(?=\S)"
        return re.sub(indents, lambda found: self.indent(found[0]), text)


@tool("DO", core=True, if_empty=_SAME)
def write_file(ctx: ToolContext, path: Text, content: str, overwrite: bool = False, check_syntax: bool = True) -> str:
    """Create a file, or replace one that has been read."""
    if path.endswith("/"):
        raise UsageError(f"{path} names a folder. Add the file's name, or use make_folder.")
    place = ctx.paths.for_writing(path)
    old = open_for_edit(ctx, path)[1] if os.path.exists(place) else None
    if old and old.text and not overwrite and not ctx.store.hash_when_read(old.name):
        raise HearthError(f"{old.name} exists and has not been read. Read it first, or pass overwrite: true.")
    text = plain_ends(content) if old else content
    changed = save(ctx, [Edit(place, old, text)], check_syntax=check_syntax)
    return changed and f"Wrote {ctx.paths.name(place)}: {len(lines_of(text))} lines."


@tool("DO", core=True, if_empty=_SAME)
def edit_file(
    ctx: ToolContext,
    path: Text,
    old: str = "",
    new: str | UnsetType = UNSET,
    operation: Operation = "replace",
    check_syntax: bool = True,
) -> str:
    """Replace `old`, which must occur once, with `new`. Or delete it, insert lines beside it, append or prepend."""
    if bool(old) == (operation in ("append", "prepend")):
        raise UsageError(f"{operation} takes no `old`." if old else f"{operation} needs `old`, the text to find.")
    if operation == "delete" and new:
        raise UsageError("delete takes no `new`. Leave it out, or use replace.")
    if operation not in ("replace", "delete") and not new:
        raise UsageError(f"{operation} needs `new`, the text to add.")
    if operation == "replace" and new is UNSET:
        raise UsageError("replace needs `new`, the text to put in place of `old`. To remove `old`, use delete.")
    place, document = open_for_edit(ctx, path)
    name, old, new = document.name, plain_ends(old), plain_ends(new or "")
    if old and is_notebook(name) and (cell := _cell_with(name, document.text, old)):
        source = _edited(name, cell.source, old, new, operation)
        if check_syntax and (problem := notebooks.problem_added_to(cell, source)):
            raise syntax.would_break(f"a cell of {name}", problem)
        text = notebooks.with_sources(document.text, {cell: source})
    else:
        text = _edited(name, document.text, old, new, operation)
    return save(ctx, [Edit(place, document, text)], check_syntax=check_syntax)


def _cell_with(name: str, notebook: str, old: str) -> Cell | None:
    """The one cell that has `old`, or failing that has it with other spaces."""
    cells = list(enumerate(cells_of(notebook), 1))
    found = [(number, cell) for number, cell in cells if old in cell.source]
    found = found or [(number, cell) for number, cell in cells if "".join(old.split()) in "".join(cell.source.split())]
    if len(found) > 1:
        raise HearthError(f"`old` occurs in cells {found[0][0]} and {found[1][0]} of {name}. Quote more around it.")
    return found[0][1] if found else None


def _edited(name: str, text: str, old: str, new: str, operation: Operation) -> str:
    start, end, restyle = _find_once(name, text, old, new) if old else (0, len(text), None)
    if restyle:
        new = restyle.apply(new, from_line_start=operation != "replace" or start == 0 or text[start - 1] == "\n")
    line_start = text.rfind("\n", 0, start) + 1
    line_end = text.find("\n", max(end - 1, 0)) + 1 or len(text)
    if operation == "delete" and not (text[line_start:start] + text[end:line_end]).strip():
        start, end = line_start, line_end
    elif operation not in ("replace", "delete"):
        start = end = line_start if operation in ("insert_before", "prepend") else line_end
        new = new.removesuffix("\n") + "\n"
        if start > 0 and text[start - 1] != "\n":
            new = f"\n{new}"
    return text[:start] + new + text[end:]


def _find_once(name: str, text: str, old: str, new: str) -> tuple[int, int, _Restyle | None]:
    exact = re.escape(old)
    # Spaces at the ends of lines cannot be seen, and so cannot be quoted.
    loose = r"[ \t]*\n".join(re.escape(line.rstrip(" \t")) for line in old.split("\n"))
    for pattern in map(re.compile, (exact, loose) if old.strip() else (exact,)):
        if first := pattern.search(text):
            if second := pattern.search(text, first.start() + 1):
                raise _not_unique(name, text, first.start(), second.start())
            return *first.span(), None
    if old.strip() and (found := _find_reindented(name, text, old, new)):
        return found
    lines_there = [line[:200] for line in text.split("\n")[:20_000]]
    close = difflib.get_close_matches(old.strip().partition("\n")[0][:200], lines_there, 1)
    where = f" The closest is line {lines_there.index(close[0]) + 1}." if close else ""
    raise HearthError(f"`old` does not occur in {name}.{where} Read the file, and quote it exactly.")


def _not_unique(name: str, text: str, *starts: int) -> HearthError:
    lines = " and ".join(str(text.count("\n", 0, start) + 1) for start in starts)
    return HearthError(f"`old` occurs more than once in {name}, at lines {lines}. Quote more around it.")


def _find_reindented(name: str, text: str, old: str, new: str) -> tuple[int, int, _Restyle] | None:
    """Where `old` stands with tabs for spaces, with another width, or at another depth. Its shape must be the same."""
    lines = old.split("\n")
    parts = [rf"([ \t]*){re.escape(words)}" if (words := line.strip(" \t")) else "" for line in lines]
    # Unless it is indented, the first line may be the end of a line, and then says nothing of the file's indentation.
    is_bare = bool(parts[0]) and not _indent_of(old)
    if is_bare:
        parts[0] = f"(){re.escape(lines[0].rstrip())}"
    body = r"[ \t]*\n".join(parts)
    pattern = re.compile(f"(?m)^{body}" if parts[0] and not is_bare else body)
    quoted = [_indent_of(line) for line in lines if line.strip(" \t")]
    widths = [len(indent) for indent in re.findall(r"(?m)^ +(?=\S)", f"{old}\n{new}")]
    steps = sorted(_STEPS, key=lambda step: any(width % step for width in widths))
    found: list[tuple[int, int, _Restyle]] = []
    misshapen, position = None, 0
    for _ in range(_MOST_CANDIDATES):
        if len(found) > 1 or not (match := pattern.search(text, position)):
            break
        pairs, position = list(zip(quoted, match.groups(), strict=True)), match.start() + 1
        line_start = text.rfind("\n", 0, match.start()) + 1
        first = ("", _indent_of(text[line_start : match.end()])) if is_bare else None
        units = _units(text, "".join(match.groups()))
        if restyle := _restyle_for(pairs[1:] if is_bare else pairs, first, steps, units):
            found.append((*match.span(), restyle))
        else:
            misshapen = misshapen or text.count("\n", 0, match.start()) + 1
        if not parts[0]:  # or spaces at the end of the line above would each begin a match
            position = text.find("\n", match.start()) + 1
    else:
        raise HearthError(f"`old` is not indented as in {name}, and is like many places there. Quote it exactly.")
    if len(found) > 1:
        raise _not_unique(name, text, found[0][0], found[1][0])
    if misshapen and not found:
        raise HearthError(f"`old` is at line {misshapen} of {name}, but indented differently. Read it, and quote that.")
    return found[0] if found else None


def _units(text: str, matched: str) -> list[str]:
    """What one level of indentation may be in a file, likeliest first. `matched` is that of the lines in question."""
    if "\t" in matched or (not matched and "\n\t" in text):
        return ["\t"]
    widths = [len(indent) for indent in re.findall(r"(?m)^ *(?=\S)", text[:100_000])]
    rises = Counter(after - before for before, after in pairwise(widths))
    return [" " * step for step in sorted(_STEPS, key=lambda step: -rises[step])]


def _restyle_for(
    pairs: Sequence[tuple[str, str]], first: tuple[str, str] | None, steps: Sequence[int], units: Sequence[str]
) -> _Restyle | None:
    """A pair is a line's indentation as quoted and in the file. `first` is one whose quote may have left it out."""
    for step, unit in product(steps, units):
        for restyle in (_Restyle(step, unit, shift) for shift in _SHIFTS):
            if all(restyle.indent(quoted) == actual for quoted, actual in pairs):
                is_flattened = any(len(quoted.expandtabs(step)) // step + restyle.shift < 0 for quoted, _ in pairs)
                if not is_flattened and (not first or not restyle.shift or restyle.indent("") == first[1]):
                    return restyle
    return None


@tool("DO", if_empty=_SAME)
def replace_symbol(ctx: ToolContext, path: Text, symbol: Text, code: str, check_syntax: bool = True) -> str:
    """Replace a whole function, method or class with `code`, which is indented to fit. Empty code deletes it."""
    place, document = open_for_edit(ctx, path)
    source = notebooks.editable(document.name, document.text)
    found, lines = syntax.symbol_named(document.name, source, symbol), lines_of(source)
    for other in syntax.symbols_of(document.name, source):
        related = any(f"{a.qualified}.".startswith(f"{b.qualified}.") for a, b in ((found, other), (other, found)))
        same_line = other.start == found.start or other.end == found.end
        if same_line and (not related or (other.start == found.start and len(other.qualified) < len(found.qualified))):
            raise HearthError(f"{found.qualified} shares a line with {other.qualified}. Use edit_file.")
    if syntax.shares_a_line_with_markup(document.name, source, found):
        raise HearthError(f"{found.qualified} shares a line with a tag. Use edit_file.")
    start = found.start - 1
    if code.strip() and not code.lstrip().startswith(("@", "#[", "[")):  # decorators stay unless new ones are given
        head = re.compile(rf"(?!\s*(?:@|#?\[)).*\b{re.escape(found.name)}\b")
        if found.decorators:
            start = next((at for at in range(start, found.end) if head.match(lines[at])), start)
    fitted = _indented(document.name, plain_ends(code).strip("\n"), _indent_of(lines[start])) if code.strip() else ""
    text = "".join([*lines[:start], fitted, *lines[found.end :]])
    text = notebooks.from_editable(document.name, document.text, text, check_syntax=check_syntax)
    return save(ctx, [Edit(place, document, text)], check_syntax=check_syntax)


def _indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _indented(name: str, code: str, indent: str) -> str:
    """Lines inside a string are left alone, since moving them would change its value."""
    had, inside_strings = _indent_of(code), set[int]()
    root = syntax.parse(name, code)
    stack = [root] if root else []
    while stack:
        node = stack.pop()
        is_doc = node.parent is not None and node.parent.type == "expression_statement"
        if ("string" in node.type or "heredoc" in node.type) and not is_doc:
            inside_strings.update(range(node.start_point[0] + 1, node.end_point[0] + 1))
        elif "string" not in node.type:
            stack += node.children
    lines = enumerate(code.split("\n"))
    return "".join(
        f"{line if at in inside_strings or not line.strip() else indent + line.removeprefix(had)}\n"
        for at, line in lines
    )


@tool("DO", if_empty=_SAME)
def apply_patch(ctx: ToolContext, patch: Text, check_syntax: bool = True) -> str:
    """Apply a unified diff to one or more files: all of it, or none."""
    return save(ctx, edits_of(ctx, patch), check_syntax=check_syntax)


@tool("DO")
def move(ctx: ToolContext, source: Text, destination: Text) -> str:
    """Move or rename a file or folder. It never replaces one."""
    paths = ctx.paths
    origin, target = paths.for_writing(source, follow=False), paths.for_writing(destination, follow=False)
    if not os.path.lexists(origin):
        raise ctx.not_found(origin)
    if target.is_dir() or destination.endswith("/"):
        target = paths.for_writing(f"{destination}/{origin.name}", follow=False)
    names = [paths.name(origin), paths.name(target)]
    if target.is_relative_to(origin):
        raise HearthError(f"{names[0]} cannot be moved into itself. Name another destination.")
    subjects = [Subject("path", name) for name in names]
    if origin.is_dir() and not origin.is_symlink():
        for entry in survey(paths, ctx.check, names[0]):
            renamed = names[1] + entry.name.removeprefix(names[0])
            subjects += [Subject("path", entry.name), Subject("path", renamed)]
            if entry.kind == "secret" and not paths.is_secret(renamed):
                paths.for_writing(entry.name)  # a move must not bring it out from under its rule
    ctx.permit(Wish("Move this?", " -> ".join(names), subjects, "move within this workspace", covers=[EDITS]))
    with ctx.recording([origin, target]):
        if os.path.lexists(target) or any(real(path.parent) != path.parent for path in (origin, target)):
            raise HearthError(f"{names[1]} exists already. Name another destination.")
        target.parent.mkdir(parents=True, exist_ok=True)
        origin.rename(target)
    ctx.store.forget_read(names[1])
    return f"Moved {names[0]} to {names[1]}."


@tool("DO", if_empty="The folder exists already.")
def make_folder(ctx: ToolContext, path: Text) -> str:
    """Create a folder, and those above it."""
    place = ctx.paths.for_writing(path)
    if place.is_dir():
        return ""
    name = ctx.paths.name(place)
    subjects = [Subject("path", f"{name}/")]
    ctx.permit(Wish("Create this folder?", name, subjects, "make_folder in this workspace", covers=[EDITS]))
    with ctx.recording([place]):
        ctx.paths.for_writing(path).mkdir(parents=True)
    return f"Created {name}/."
