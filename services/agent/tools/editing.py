"""Tools that change files."""

import difflib
import os
import re
from pathlib import Path
from typing import Literal

from hearth.configs.errors import HearthError, UsageError
from hearth.services.agent.safety.permissions.approvals import Wish
from hearth.services.agent.safety.paths import real
from hearth.services.agent.safety.rules import Subject
from hearth.services.agent.safety.survey import survey
from hearth.services.agent.tools import syntax
from hearth.services.agent.tools.document import lines_of, plain_ends
from hearth.services.agent.tools.tool_context import ToolContext
from hearth.services.agent.tools.patches import parse_patch, patched
from hearth.services.agent.tools.saving import Edit, open_for_edit, save
from hearth.services.agent.context.tool import Text, tool

Operation = Literal["replace", "insert_before", "insert_after", "delete", "append", "prepend"]
_SAME = "The file was like that already, so nothing changed."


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
    ctx: ToolContext, path: Text, old: str = "", new: str = "", operation: Operation = "replace", check_syntax: bool = True
) -> str:
    """Replace `old`, which must occur once, with `new`. Or delete it, insert lines beside it, append or prepend."""
    if bool(old) == (operation in ("append", "prepend")):
        raise UsageError(f"{operation} takes no `old`." if old else f"{operation} needs `old`, the text to find.")
    if operation == "delete" and new:
        raise UsageError("delete takes no `new`. Leave it out, or use replace.")
    if operation not in ("replace", "delete") and not new:
        raise UsageError(f"{operation} needs `new`, the text to add.")
    place, document = open_for_edit(ctx, path)
    text, old, new = document.text, plain_ends(old), plain_ends(new)
    start, end = _find_once(document.name, text, old) if old else (0, len(text))
    line_start = text.rfind("\n", 0, start) + 1
    line_end = text.find("\n", max(end - 1, 0)) + 1 or len(text)
    if operation == "delete" and not (text[line_start:start] + text[end:line_end]).strip():
        start, end = line_start, line_end
    elif operation not in ("replace", "delete"):
        start = end = line_start if operation in ("insert_before", "prepend") else line_end
        new = "\n" * (start > 0 and text[start - 1] != "\n") + new.removesuffix("\n") + "\n"
    return save(ctx, [Edit(place, document, text[:start] + new + text[end:])], check_syntax=check_syntax)


def _find_once(name: str, text: str, old: str) -> tuple[int, int]:
    exact = re.escape(old)
    # Spaces at the ends of lines cannot be seen, and so cannot be quoted.
    loose = r"[ \t]*\n".join(re.escape(line.rstrip(" \t")) for line in old.split("\n"))
    for pattern in map(re.compile, (exact, loose) if old.strip() else (exact,)):
        if first := pattern.search(text):
            if second := pattern.search(text, first.start() + 1):
                lines = " and ".join(str(text.count("\n", 0, match.start()) + 1) for match in (first, second))
                raise HearthError(f"`old` occurs more than once in {name}, at lines {lines}. Quote more around it.")
            return first.span()
    lines_there = [line[:200] for line in text.split("\n")[:20_000]]
    close = difflib.get_close_matches(old.strip().partition("\n")[0][:200], lines_there, 1)
    where = f" The closest is line {lines_there.index(close[0]) + 1}." if close else ""
    raise HearthError(f"`old` does not occur in {name}.{where} Read the file, and quote it exactly.")


@tool("DO", if_empty=_SAME)
def replace_symbol(ctx: ToolContext, path: Text, symbol: Text, code: str, check_syntax: bool = True) -> str:
    """Replace a whole function, method or class with `code`, which is indented to fit. Empty code deletes it."""
    place, document = open_for_edit(ctx, path)
    found, lines = syntax.symbol_named(document.name, document.text, symbol), lines_of(document.text)
    for other in syntax.symbols_of(document.name, document.text):
        related = any(f"{a.qualified}.".startswith(f"{b.qualified}.") for a, b in ((found, other), (other, found)))
        same_line = other.start == found.start or other.end == found.end
        if same_line and (not related or (other.start == found.start and len(other.qualified) < len(found.qualified))):
            raise HearthError(f"{found.qualified} shares a line with {other.qualified}. Use edit_file.")
    start = found.start - 1
    if code.strip() and not code.lstrip().startswith(("@", "#[")):  # decorators stay unless new ones are given
        head = re.compile(rf"(?!\s*(?:@|#\[)).*\b{re.escape(found.name)}\b")
        if found.decorators:
            start = next((at for at in range(start, found.end) if head.match(lines[at])), start)
    fitted = _indented(document.name, plain_ends(code).strip("\n"), _indent_of(lines[start])) if code.strip() else ""
    text = "".join([*lines[:start], fitted, *lines[found.end :]])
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
    edits: dict[Path, Edit] = {}
    for file in parse_patch(patch):
        place = ctx.paths.for_writing(file.path)
        if file.creates and os.path.exists(place):
            raise HearthError(f"The patch creates {file.path}, which exists. Patch the file that is there.")
        if place not in edits:
            old = None if file.creates else open_for_edit(ctx, file.path)[1]
            edits[place] = Edit(place, old, old.text if old else "")
        text = patched(file.path, edits[place].new or "", file.hunks)
        if file.deletes and text.strip():
            raise HearthError(f"The patch deletes {file.path}, which has lines that the patch lacks. Read it.")
        edits[place] = edits[place]._replace(new=None if file.deletes else text)
    return save(ctx, list(edits.values()), check_syntax=check_syntax)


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
    ctx.permit(Wish("Move this?", " -> ".join(names), subjects, "move within this workspace"))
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
    ctx.permit(Wish("Create this folder?", name, [Subject("path", f"{name}/")], "make_folder in this workspace"))
    with ctx.recording([place]):
        ctx.paths.for_writing(path).mkdir(parents=True)
    return f"Created {name}/."
