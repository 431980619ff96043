"""The lines that have been added since the last commit."""

import sys
from collections.abc import Collection, Sequence

from hearth.configs.errors import HearthError
from hearth.services.agent.tools.git import changed_files, changes_of
from hearth.services.agent.tools.tool_context import ToolContext
from hearth.services.agent.tools.toolbox import Toolbox
from hearth.services.lib.diffs import files_of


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
