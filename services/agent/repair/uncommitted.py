"""What has been edited since the last commit, which is the likeliest place for a test to have been broken."""

import sys
from collections.abc import Collection, Sequence
from typing import NamedTuple

from hearth.configs.errors import HearthError
from hearth.services.agent.tools.document import lines_of
from hearth.services.agent.tools.git import changed_files, changes_of
from hearth.services.agent.tools.tool_context import ToolContext
from hearth.services.agent.tools.toolbox import Toolbox
from hearth.services.lib.diffs import files_of
from hearth.services.lib.redact import MARK
from hearth.services.lib.syntax.languages import is_test, language_of

# More edits than this are work in progress, and single out nothing.
_MOST_EDITS = 4


class RecentEdit(NamedTuple):
    path: str
    line: int  # from 0: the first that was added, or the one after those that were removed
    before: list[str]
    after: list[str]

    def undone(self, text: str) -> str:
        """`text` as it is, unless this change is of a single line and is still there."""
        lines = lines_of(text)
        there = [line.rstrip("\r\n") for line in lines[self.line : self.line + 1]]
        if len(self.before) != 1 or not there or there != self.after or MARK in self.before[0]:
            return text
        lines[self.line] = self.before[0] + lines[self.line].removeprefix(there[0])
        return "".join(lines)


async def uncommitted(toolbox: Toolbox) -> list[RecentEdit]:
    """Those to code other than tests. None outside git, or where there are many."""

    def diff(ctx: ToolContext) -> str:
        return changes_of(ctx, "HEAD", False, "", ".", "--unified=0") if (ctx.paths.workspace / ".git").exists() else ""

    try:
        files = files_of(await toolbox.within("git_diff", diff))
    except HearthError:
        return []
    changes = []
    for file in files:
        if file.state == "changed" and not is_test(file.path) and language_of(file.path, "").grammar:
            for hunk in file.hunks:
                before, after = ([line.rstrip("\r\n") for line in side] for side in (hunk.before, hunk.after))
                changes.append(RecentEdit(file.path, hunk.new_start - 1 if after else hunk.new_start, before, after))
    return changes if len(changes) <= _MOST_EDITS else []


async def added_lines(toolbox: Toolbox, paths: Sequence[str]) -> dict[str, Collection[int]]:
    """The lines of these files, from 0, that the last commit lacks. Empty where there is no commit."""

    def read(ctx: ToolContext) -> tuple[str, list[tuple[str, str]]]:
        return changes_of(ctx, "HEAD", False, "", ".", "--unified=0"), changed_files(ctx, ".")

    try:
        diff, status = await toolbox.within("git_diff", read)
    except HearthError:
        return {}
    added: dict[str, Collection[int]] = {path: range(sys.maxsize) for code, path in status if code == "??"}
    for file in files_of(diff):
        added[file.path] = {line.number - 1 for hunk in file.hunks for line in hunk.lines if line.sign == "+"}
    return {path: added[path] for path in paths if path in added}
