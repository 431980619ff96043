"""What has been edited since the last commit, which is the likeliest place for a test to have been broken."""

from typing import NamedTuple

from hearth.configs.errors import Code, HearthError
from hearth.services.agent.tools.git import changes_of
from hearth.services.agent.tools.tool_context import ToolContext
from hearth.services.lib.diffs import files_of
from hearth.services.lib.syntax.languages import is_test, language_of


class RecentEdit(NamedTuple):
    path: str
    line: int  # from 0: the first that was added, or the one after those that were removed
    before: list[str]
    after: list[str]


def recent_edits(ctx: ToolContext) -> list[RecentEdit]:
    """Those to code other than tests. None outside git."""
    if not (ctx.paths.workspace / ".git").exists():
        return []
    try:
        files = files_of(changes_of(ctx.for_tool("git_diff"), "HEAD", False, "", ".", "--unified=0"))
    except HearthError as error:
        if error.code == Code.CANCELLED:
            raise
        return []
    edits = []
    for file in files:
        if file.state == "changed" and not is_test(file.path) and language_of(file.path, "").grammar:
            for hunk in file.hunks:
                before, after = ([line.rstrip("\r\n") for line in side] for side in (hunk.before, hunk.after))
                edits.append(RecentEdit(file.path, hunk.new_start - 1 if after else hunk.new_start, before, after))
    return edits
