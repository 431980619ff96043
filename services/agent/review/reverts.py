"""Edits that put back what a recent commit changed, as a stale copy of a file or a bad merge does."""

from collections.abc import Sequence

from hearth.services.agent.review.diff_review import Finding
from hearth.services.agent.tools.changes import Edit, FileChange
from hearth.services.agent.tools.git import last_changes_to
from hearth.services.agent.tools.tool_context import ToolContext
from hearth.services.lib.diffs import Line, files_of
from hearth.services.lib.syntax.languages import language_of

_COMMITS = 10  # of each file
_MOST_FILES = 20


def reverts_in(ctx: ToolContext, changes: Sequence[FileChange], ref: str) -> list[Finding]:
    """`ref` is the commit that the change starts from. All that a commit did to the file must be undone."""
    found = []
    edited = [one for one in changes if one.diff.state == "changed" and language_of(one.path, "").grammar]
    for change in [one for one in edited if one.diff.hunks][:_MOST_FILES]:
        edits = change.edits()
        removed, added = _texts(change.lines("-")), _texts(change.lines("+"))
        for name, subject, diff in last_changes_to(ctx, ref, change.path, _COMMITS):
            for earlier in (FileChange(file) for file in files_of(diff) if file.state == "changed"):
                went, came = _texts(earlier.lines("-")), _texts(earlier.lines("+"))
                went, came = went - came, came - went
                if came and came <= removed - added and went <= added and (edit := _undoing(edits, came, went)):
                    text = f'This undoes what commit {name} ("{subject[:80]}") did to this file.'
                    found.append(Finding(change.path, edit.line, text, "revert"))
    return found


def _undoing(edits: Sequence[Edit], came: set[str], went: set[str]) -> Edit | None:
    """Lines that are replaced by new ones, or go with much else, are rewritten and not put back."""
    touching = [edit for edit in edits if _texts(edit.removed) & came]
    removed = _texts([line for edit in touching for line in edit.removed])
    added = _texts([line for edit in touching for line in edit.added])
    return touching[0] if added - removed <= went and removed - added <= came else None


def _texts(lines: Sequence[Line]) -> set[str]:
    return {text for line in lines if any(map(str.isalnum, text := line.text.strip()))}
