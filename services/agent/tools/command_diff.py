"""The diff of what a command changed, from undo's copies."""

from hearth.configs.errors import HearthError
from hearth.configs.textfile import decode_text
from hearth.services.agent.safety.undo.contents import SMALL_BYTES
from hearth.services.agent.tools.saving import diff_of
from hearth.services.agent.tools.tool_context import ToolContext
from hearth.services.lib.masking.placeholders import mask

_MOST_FILES = 20  # more are a build or an install, of which the receipt's list says enough


def diff_of_changes(ctx: ToolContext) -> str:
    """Of the small text files that were there before. What a command creates is mostly its by-products."""
    changes = [change for change in ctx.changes if change.before]
    diffs = []
    for change in changes if len(changes) <= _MOST_FILES else ():
        old, new = _text(ctx, change.before), "" if change.kind == "deleted" else _text(ctx, change.after)
        if old is not None and new is not None:
            diffs.append(diff_of(change.path, mask(old), mask(new)))
    return "".join(diffs)


def _text(ctx: ToolContext, digest: str | None) -> str | None:
    try:
        with ctx.journal.contents.open(digest or "none") as file:
            data = file.read(SMALL_BYTES + 1)
    except HearthError:
        return None
    return decode_text(data) if len(data) <= SMALL_BYTES else None
