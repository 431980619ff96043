"""The one way that a tool changes files: check, show, ask, then write all of them or none."""

import difflib
import os
import stat
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from hearth.configs.errors import HearthError
from hearth.configs.textfile import write_atomically
from hearth.services.agent.safety.audit import digest
from hearth.services.agent.safety.paths import real
from hearth.services.agent.safety.permissions.approvals import Wish
from hearth.services.agent.safety.rules import Subject
from hearth.services.agent.safety.undo.journal import printable
from hearth.services.agent.tools import syntax
from hearth.services.agent.tools.document import Document, lines_of, load, shared_ends
from hearth.services.agent.tools.tool_context import ToolContext
from hearth.services.lib.redact import MARK, redact

_CONTEXT_LINES = 3
_MOST_COMPARED_LINES = 20_000


class Edit(NamedTuple):
    path: Path
    old: Document | None  # None makes the file
    new: str | None  # None deletes it


def open_for_edit(ctx: ToolContext, written: str) -> tuple[Path, Document]:
    path = ctx.paths.for_writing(written)
    if not os.path.exists(path):
        raise ctx.not_found(path)
    document = load(path, ctx.paths.name(path))
    if ctx.store.hash_when_read(document.name) not in (None, digest(document.data)):
        raise HearthError(f"{document.name} has changed since it was read. Read it again, then redo the edit.")
    if not path.stat().st_mode & stat.S_IWUSR:
        raise HearthError(f"{document.name} is read-only. Make it writable first.")
    return path, document


def diff_of(name: str, old: str, new: str) -> str:
    before, after = lines_of(old), lines_of(new)
    first, last = (max(0, count - _CONTEXT_LINES) for count in shared_ends(before, after))
    before, after = before[first : len(before) - last], after[first : len(after) - last]
    groups = [[("replace", 0, len(before), 0, len(after))]]
    if len(before) + len(after) <= _MOST_COMPARED_LINES:
        groups = [list(group) for group in difflib.SequenceMatcher(None, before, after).get_grouped_opcodes()]
    lines = [f"--- a/{name}\n", f"+++ b/{name}\n"]
    for group in groups:
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = group[0], group[-1]
        spans = [(old_start, old_end - old_start), (new_start, new_end - new_start)]
        lines.append("@@ -{} +{} @@\n".format(*(f"{first + at + bool(size)},{size}" for at, size in spans)))
        for kind, a, a_end, b, b_end in group:
            lines += [f"{' ' if kind == 'equal' else '-'}{line}" for line in before[a:a_end]]
            lines += [f"+{line}" for line in after[b:b_end] if kind != "equal"]
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


def save(ctx: ToolContext, edits: Sequence[Edit], *, check_syntax: bool = True) -> str:
    """Returns the diff."""
    edits = [edit for edit in edits if not edit.old or edit.old.text != edit.new]
    if not edits:
        return ""
    names, contents, diffs, shown = [ctx.paths.name(edit.path) for edit in edits], [], [], []
    for name, (_, old, new) in zip(names, edits, strict=True):
        before = old.text if old else ""
        if new and new.count(MARK) > before.count(MARK) and redact(before) != before:
            raise HearthError(f"{name} holds a secret that was shown as {MARK}. Use edit_file on the lines around it.")
        if new is not None and check_syntax and (problem := syntax.added_problem(name, before, new)):
            raise HearthError(
                f"That would break the syntax of {name} ({problem}), so nothing was changed. "
                "Correct it, or pass check_syntax: false if the parser is wrong."
            )
        contents.append(None if new is None else (old or Document(name)).encoded(new))
        diffs.append(diff_of(name, before, new or ""))
        shown.append(diff_of(name, redact(before), redact(new or "")))
    subjects = [Subject("path", name) for name in names]
    scope = f"{ctx.tool} on any file of this workspace"
    ctx.permit(Wish("Make this change?", printable("".join(diffs)), subjects, scope, is_diff=True))
    with ctx.recording([edit.path for edit in edits]):
        for name, (path, old, _) in zip(names, edits, strict=True):
            now = path.read_bytes() if path.is_file() else None
            if real(path) != path or now != (old.data if old else None):
                raise HearthError(f"{name} changed while the edit was waiting. Read it again, then redo the edit.")
        _write_all(edits, contents)
    for name, data in zip(names, contents, strict=True):
        if data is None:
            ctx.store.forget_read(name)
        elif ctx.store.hash_when_read(name) or not edits[names.index(name)].old:
            ctx.store.note_read(name, data)
    return "".join(shown)


def _write_all(edits: Sequence[Edit], contents: Sequence[bytes | None]) -> None:
    done: list[tuple[Edit, os.stat_result | None]] = []
    try:
        for edit, data in zip(edits, contents, strict=True):
            status = edit.path.stat() if edit.old else None
            _put(edit.path, data, status)
            done.append((edit, status))
    except OSError:
        for edit, status in done:
            _put(edit.path, edit.old.data if edit.old else None, status)
        raise


def _put(path: Path, data: bytes | None, like: os.stat_result | None) -> None:
    if data is None:
        path.unlink()
    else:
        write_atomically(path, data, 0o666, like=like)
