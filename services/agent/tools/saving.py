"""The one way that a tool changes files: check, show, ask, then write all of them or none."""

import os
import stat
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from hearth.configs.errors import HearthError
from hearth.services.agent.safety.audit import digest
from hearth.services.agent.safety.paths import real
from hearth.services.agent.safety.permissions.approvals import EDITS, Wish
from hearth.services.agent.safety.rules import Subject
from hearth.services.agent.safety.undo.journal import printable
from hearth.services.agent.tools import notebooks, syntax
from hearth.services.agent.tools.comparing import LineMatcher
from hearth.services.agent.tools.document import Document, lines_of, load
from hearth.services.agent.tools.placeholders import refuse_lost_secrets
from hearth.services.agent.tools.tool_context import ToolContext
from hearth.services.agent.tools.transaction import Write, write_all
from hearth.services.lib.diffs import NO_FILE, quoted
from hearth.services.lib.masking.placeholders import mask
from hearth.services.lib.syntax.notebook import is_notebook


class Edit(NamedTuple):
    path: Path
    old: Document | None  # None makes the file
    new: str | None  # None deletes it
    source: Path | None = None  # where `old` is, if it is moved or copied to `path`
    copies: bool = False
    executable: bool | None = None  # None leaves it as it is

    @property
    def before(self) -> str:
        return self.old.text if self.old else ""

    @property
    def takes(self) -> Path | None:
        """The existing file that it changes, moves or deletes."""
        return (self.source or self.path) if self.old and not self.copies else None

    @property
    def changes_mode(self) -> bool:
        was = self.old is not None and bool((self.source or self.path).stat().st_mode & stat.S_IXUSR)
        return self.executable not in (None, was)


def open_for_edit(ctx: ToolContext, written: str, *, opaque: bool = False) -> tuple[Path, Document]:
    path = ctx.paths.for_writing(written)
    if not os.path.exists(path):
        raise ctx.not_found(path)
    document = load(path, ctx.paths.name(path), opaque=opaque)
    if ctx.store.hash_when_read(document.name) not in (None, digest(document.data)):
        raise HearthError(f"{document.name} has changed since it was read. Read it again, then redo the edit.")
    if not path.stat().st_mode & stat.S_IWUSR:
        raise HearthError(f"{document.name} is read-only. Make it writable first.")
    return path, document


def diff_of(name: str, old: str, new: str) -> str:
    hunks = _hunks(old, new)
    return hunks and f"--- {quoted(f'a/{name}')}\n+++ {quoted(f'b/{name}')}\n{hunks}"


def _hunks(old: str, new: str) -> str:
    before, after, lines = lines_of(old), lines_of(new), list[str]()
    for group in LineMatcher(before, after).get_grouped_opcodes():
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = group[0], group[-1]
        spans = [(old_start, old_end - old_start), (new_start, new_end - new_start)]
        lines.append("@@ -{} +{} @@\n".format(*(f"{at + 1 if size else at},{size}" for at, size in spans)))
        for kind, a, a_end, b, b_end in group:
            lines += [f"{' ' if kind == 'equal' else '-'}{line}" for line in before[a:a_end]]
            lines += [f"+{line}" for line in after[b:b_end] if kind != "equal"]
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


def _diff(name: str, edit: Edit, old: str, new: str) -> str:
    """With git's lines for what changes besides the text."""
    was = edit.old.name if edit.old and edit.source else name
    source, target, hunks = quoted(f"a/{was}"), quoted(f"b/{name}"), _hunks(old, new)
    mode, other_mode = ("100755", "100644") if edit.executable else ("100644", "100755")
    details = []
    if edit.new is None:
        details.append("deleted file mode 100644")
    elif not edit.old and (edit.executable or not hunks):
        details.append(f"new file mode {mode}")
    elif edit.changes_mode:
        details += [f"old mode {other_mode}", f"new mode {mode}"]
    if edit.source:
        verb = "copy" if edit.copies else "rename"
        details += [f"{verb} from {quoted(was)}", f"{verb} to {quoted(name)}"]
    header = [f"diff --git {source} {target}", *details] if details else []
    if hunks:
        header += [f"--- {source if edit.old else NO_FILE}", f"+++ {NO_FILE if edit.new is None else target}"]
    return "".join(f"{line}\n" for line in header) + hunks


def save(ctx: ToolContext, edits: Sequence[Edit], *, check_syntax: bool = True) -> str:
    """Returns the diff."""
    edits = [edit for edit in edits if not edit.old or edit.before != edit.new or edit.source or edit.changes_mode]
    if not edits:
        return ""
    _check_places(ctx, edits)
    writes, diffs, shown = [], [], []
    for edit in edits:
        name, before, new = ctx.paths.name(edit.path), edit.before, edit.new
        refuse_lost_secrets(ctx, name, before, new or "")
        _check_form(name, edit, check_syntax=check_syntax)
        writes.append(_write_of(name, edit))
        diffs.append(_diff(name, edit, before, new or ""))
        shown.append(_diff(name, edit, mask(before), mask(new or "")))
    paths = list(dict.fromkeys(path for edit in edits for path in (edit.takes, edit.path) if path))
    subjects = [Subject("path", ctx.paths.name(path)) for path in paths]
    scope = f"{ctx.tool} on any file of this workspace"
    ctx.permit(Wish("Make this change?", printable("".join(diffs)), subjects, scope, is_diff=True, covers=[EDITS]))
    with ctx.recording(paths):
        if stale := next(_changed_meanwhile(edits), None):
            name = ctx.paths.name(stale)
            raise HearthError(f"{name} changed while the edit was waiting. Read it again, then redo the edit.")
        write_all(writes)
    _note_reads(ctx, edits, writes)
    for edit in edits:
        if edit.new not in (None, edit.before) and (links := edit.path.stat().st_nlink) > 1:
            ctx.notices.append(f"{ctx.paths.name(edit.path)} has {links} hard links, and has changed under each name.")
    ctx.diff = "".join(shown)
    return ctx.diff


def _check_places(ctx: ToolContext, edits: Sequence[Edit]) -> None:
    """No edit may undo another, or replace a file that it has not seen."""
    taken = Counter(edit.takes for edit in edits if edit.takes)
    rewritten: dict[tuple[int, int], Edit] = {}
    for edit in edits:
        name = ctx.paths.name(edit.takes or edit.path)
        if edit.takes and taken[edit.takes] > 1:
            raise HearthError(f"{name} is moved or deleted, and also changed. Do one after the other.")
        if edit.path not in taken and os.path.lexists(edit.path):
            raise HearthError(f"{ctx.paths.name(edit.path)} exists already. Change that file, or name another.")
        if edit.takes and edit.new not in (None, edit.before):
            status = edit.takes.stat()
            if (first := rewritten.setdefault((status.st_dev, status.st_ino), edit)).new != edit.new:
                raise HearthError(f"{name} and {ctx.paths.name(first.path)} are one file. Change it under one name.")


def _check_form(name: str, edit: Edit, *, check_syntax: bool) -> None:
    if edit.new is None or (edit.old and edit.new == edit.before):
        return
    if is_notebook(name) and (problem := notebooks.added_problem(edit.before, edit.new)):
        raise HearthError(
            f"{name} would be no valid notebook ({problem}), so nothing was changed. "
            "To change a cell, give edit_file its code as plain text, without JSON's quotes and escapes."
        )
    if check_syntax and (problem := syntax.added_problem(name, edit.before, edit.new)):
        raise syntax.would_break(name, problem)


def _write_of(name: str, edit: Edit) -> Write:
    data = None if edit.new is None else (edit.old or Document(name)).encoded(edit.new)
    write = Write(edit.path, data, executable=edit.executable if edit.changes_mode else None)
    if edit.source and edit.copies:
        return write._replace(mode=edit.source.stat().st_mode & 0o777)
    return write._replace(moved_from=edit.source)


def _changed_meanwhile(edits: Sequence[Edit]) -> Iterator[Path]:
    expected: dict[Path, bytes | None] = {edit.path: None for edit in edits}
    expected |= {edit.source or edit.path: edit.old.data for edit in edits if edit.old}
    for path, data in expected.items():
        if real(path) != path or (path.read_bytes() if path.is_file() else None) != data:
            yield path


def _note_reads(ctx: ToolContext, edits: Sequence[Edit], writes: Sequence[Write]) -> None:
    """Whoever had read a file, or has made it, knows what it is now."""
    known = [not edit.old or bool(ctx.store.hash_when_read(edit.old.name)) for edit in edits]
    for path in {path for edit in edits for path in (edit.takes, edit.path) if path}:
        ctx.store.forget_read(ctx.paths.name(path))
    for write, is_known in zip(writes, known, strict=True):
        if is_known and write.data is not None:
            ctx.store.note_read(ctx.paths.name(write.path), write.data)
