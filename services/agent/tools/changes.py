"""A change as whole files, before and after, from git or from a diff. Reviews and commit messages start from it."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from hearth.configs.errors import Code, HearthError
from hearth.configs.textfile import decode_text
from hearth.services.agent.safety.paths import real
from hearth.services.agent.safety.sandbox.git.query import ask_git
from hearth.services.agent.tools import syntax
from hearth.services.agent.tools.document import lines_of
from hearth.services.agent.tools.git import RawChange, changed_files, raw_changes
from hearth.services.agent.tools.running import folder_in_workspace
from hearth.services.agent.tools.saving import diff_of
from hearth.services.agent.tools.tool_context import ToolContext
from hearth.services.lib.diffs import FileDiff, Hunk, Line, State, files_of
from hearth.services.lib.files import admission
from hearth.services.lib.files.folders import is_skipped
from hearth.services.lib.syntax.languages import language_of
from hearth.services.lib.syntax.outline import Symbol

IMPORT_LINE = re.compile(
    r"""\s*(?:import\b|from \S+ import|(?:pub )?use |#include|.*\brequire\(|(?:\w+ )?"[\w./-]+"$)"""
)
_LARGEST_BYTES = 2**20
_MOST_READ = 500  # files
_STATES: dict[str, State] = {"A": "added", "D": "deleted", "R": "renamed"}
_KINDS = {"120000": "link", "160000": "submodule"}
_CREDENTIALS = "credentials"


class Edit(NamedTuple):
    """Lines that were changed together."""

    removed: list[Line]
    added: list[Line]
    line: int  # in the new file: the first that was added, or the one after those that were removed


class FileChange(NamedTuple):
    diff: FileDiff
    # Empty where there is no file. Both are None where only the hunks are known.
    old: str | None = None
    new: str | None = None
    unread: str = ""  # why it has no hunks, if it was not read

    @property
    def path(self) -> str:
        return self.diff.path

    @property
    def holds_credentials(self) -> bool:
        return self.unread == _CREDENTIALS

    def lines(self, sign: str) -> list[Line]:
        return [line for hunk in self.diff.hunks for line in hunk.lines if line.sign == sign]

    def edits(self) -> list[Edit]:
        return [edit for hunk in self.diff.hunks for edit in edits_in(hunk)]


class SymbolChange(NamedTuple):
    old: Symbol | None
    new: Symbol | None

    @property
    def symbol(self) -> Symbol:
        found = self.new or self.old
        assert found
        return found


def edits_in(hunk: Hunk) -> Iterator[Edit]:
    number = hunk.new_start if hunk.after else hunk.new_start + 1
    for is_same, run in groupby(hunk.lines, lambda line: line.sign == " "):
        lines = list(run)
        kept = [line for line in lines if line.sign != "-"]
        if not is_same:
            yield Edit([line for line in lines if line.sign == "-"], kept, number)
        number += len(kept)


def changed_symbols(change: FileChange) -> list[SymbolChange]:
    """The definitions that were added or removed, without those inside them, and the innermost that were edited."""
    if change.old is None or change.new is None or not language_of(change.path, change.new).grammar:
        return []
    old, new = (syntax.symbols_of(change.path, text) for text in (change.old, change.new))
    before, after = ({symbol.scope: symbol for symbol in symbols} for symbols in (old, new))
    found = [SymbolChange(None, s) for s in new if s.scope not in before and _is_outermost(s, new, before)]
    found += [SymbolChange(s, None) for s in old if s.scope not in after and _is_outermost(s, old, after)]
    edited = {}
    for sign, symbols in (("+", new), ("-", old)):
        holders = {number: symbol for symbol in symbols for number in range(symbol.lead, symbol.end + 1)}
        for line in change.lines(sign):
            if line.text.strip() and (holder := holders.get(line.number)):
                edited[holder.scope] = holder
    return found + [SymbolChange(before[name], after[name]) for name in edited if name in before and name in after]


def _is_outermost(symbol: Symbol, symbols: Sequence[Symbol], other_side: dict[str, Symbol]) -> bool:
    return symbol.parent < 0 or symbols[symbol.parent].scope in other_side


def of_texts(path: str, old: str, new: str, state: State = "changed", source: str = "") -> FileChange:
    hunks = [hunk for file in files_of(diff_of("file", old, new)) for hunk in file.hunks]
    return FileChange(FileDiff(path, state, hunks, source), old, new)


def staged(ctx: ToolContext, folder: str = ".") -> list[FileChange]:
    return _read_all(ctx, folder, raw_changes(ctx, folder, "", True))


def since(ctx: ToolContext, ref: str, folder: str = ".", paths: Sequence[str] = ()) -> list[FileChange]:
    """A range, or the working tree against a commit. New files count, unless git ignores them."""
    place = folder_in_workspace(ctx, folder)
    if ref == "HEAD" and not ask_git(ctx.context, place, "rev-parse", "--verify", "--quiet", "HEAD"):
        ref = (ask_git(ctx.context, place, "hash-object", "-t", "tree", "--stdin") or "HEAD").strip()  # no commit yet
    rows = raw_changes(ctx, folder, ref, False, paths)
    if not is_range(ref):
        new = [path for code, path in changed_files(ctx, folder) if code == "??" and (not paths or path in paths)]
        new = [path for path in new if not any(map(is_skipped, path.split("/")[:-1]))]
        for path in new:
            mode = "120000" if (place / path).is_symlink() else "160000" if path.endswith("/") else "100644"
            rows.append(RawChange(path, path, "A", "", mode, "", ""))
    return _read_all(ctx, folder, rows)


def is_range(ref: str) -> bool:
    return ".." in ref or "^!" in ref or "^-" in ref


def _read_all(ctx: ToolContext, folder: str, rows: Sequence[RawChange]) -> list[FileChange]:
    place, found, room = folder_in_workspace(ctx, folder), [], _MOST_READ
    blobs = "".join(f"{blob}\n" for row in rows for blob in (row.old_blob, row.new_blob) if blob)
    listed = ask_git(ctx.context, place, "cat-file", "--batch-check=%(objectname) %(objectsize)", stdin=blobs) or ""
    sizes = {name: int(size) for name, size in map(str.split, listed.splitlines()) if size.isdigit()}
    for row in rows:
        ctx.check()
        source = row.source if row.source != row.path else ""
        bare = FileDiff(row.path, _STATES.get(row.status, "changed"), [], source)
        names = [ctx.paths.name(place / name) for name in (row.path, row.source)]
        reason = _KINDS.get(row.new_mode) or _KINDS.get(row.old_mode) or _reason_by_name(ctx, names)
        if not reason and room <= 0:
            reason = f"over the limit of {_MOST_READ} files"
        try:
            if reason:
                raise HearthError(reason)
            room -= 1
            old = _blob(ctx, place, row.old_blob, sizes) if row.old_blob else ""
            if row.new_blob:
                new = _blob(ctx, place, row.new_blob, sizes)
            else:
                new = "" if row.status == "D" else text_on_disk(ctx, names[0])
            role = admission.role_of(row.path, language_of(row.path, new))
            if reason := admission.skipped_by_content(new, role) or "":
                raise HearthError(_CREDENTIALS if reason == "secret" else reason)
        except HearthError as error:
            found.append(FileChange(bare, unread=str(error)))
        else:
            change = of_texts(row.path, old, new, bare.state, source)
            if bare.state == "changed" and row.old_mode != row.new_mode:
                change = change._replace(diff=change.diff._replace(mode=row.new_mode))
            found.append(change)
    return found


def _reason_by_name(ctx: ToolContext, names: Sequence[str]) -> str:
    if any(map(ctx.paths.is_secret, names)):
        return _CREDENTIALS
    reason = admission.skipped_by_name(names[0]) or ""
    return "" if reason == "secret" else reason  # the rules have had their say, and let a template through


def _blob(ctx: ToolContext, place: Path, name: str, sizes: dict[str, int]) -> str:
    if sizes.get(name, 0) > _LARGEST_BYTES:
        raise HearthError("over 1 MB", Code.TOO_LARGE)
    if (content := ask_git(ctx.context, place, "cat-file", "blob", name)) is None:
        raise HearthError("git does not have its content")
    return _decoded(os.fsencode(content))


def _decoded(data: bytes) -> str:
    if (text := decode_text(data)) is None:
        raise HearthError("binary")
    return text


def text_on_disk(ctx: ToolContext, name: str) -> str:
    """Raises with the reason in a few words."""
    path = real(ctx.paths.locate(name))
    if not ctx.paths.inside(path) or ctx.paths.private(path):
        raise HearthError("not a file that Hearth may read")
    try:
        if not path.is_file():
            raise HearthError("not a file")
        if path.stat().st_size > _LARGEST_BYTES:
            raise HearthError("over 1 MB", Code.TOO_LARGE)
        return _decoded(path.read_bytes())
    except OSError as error:
        raise HearthError(str(error.strerror).lower()) from None


def text_if_any(ctx: ToolContext, name: str) -> str:
    try:
        return text_on_disk(ctx, name)
    except HearthError:
        return ""


def of_diff(ctx: ToolContext, files: Iterable[FileDiff]) -> list[FileChange]:
    """The whole texts are known where the workspace has either side of the diff."""
    found = []
    for file in files:
        reason = _reason_by_name(ctx, [file.path, file.source or file.path])
        if reason or file.kind != "text":
            found.append(FileChange(file._replace(hunks=[]), unread=reason or file.kind))
            continue
        new = "" if file.state == "deleted" else text_if_any(ctx, file.path)
        if (old := patched(new, file.hunks, reverse=True)) is not None and (new or file.state != "changed"):
            found.append(FileChange(file, old, new))
            continue
        old = "" if file.state == "added" else text_if_any(ctx, file.source or file.path)
        applied = patched(old, file.hunks) if old or file.state == "added" else None
        found.append(FileChange(file) if applied is None else FileChange(file, old, applied))
    return found


def patched(text: str, hunks: Sequence[Hunk], *, reverse: bool = False) -> str | None:
    """None unless each hunk fits at the line that it gives."""
    lines = lines_of(text)
    for hunk in reversed(hunks):
        there, wanted = (hunk.after, hunk.before) if reverse else (hunk.before, hunk.after)
        start = hunk.new_start if reverse else hunk.old_start
        if there:
            start -= 1
        if not 0 <= start <= len(lines) or _comparable(lines[start : start + len(there)]) != _comparable(there):
            return None
        lines[start : start + len(there)] = wanted
    return "".join(lines).lstrip("\ufeff")


def _comparable(lines: Sequence[str]) -> list[bytes]:
    """A diff holds a file's bytes, which may not have been decoded as the file is."""
    return [line.rstrip("\n").encode("ascii", "ignore") for line in lines]
