"""Puts secrets back in place of their placeholders, in what is written to a file and nowhere else."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from hearth.configs.errors import HearthError
from hearth.configs.textfile import decode_text
from hearth.services.agent.context.tool import Tool
from hearth.services.agent.tools.document import MAX_FILE_BYTES
from hearth.services.agent.tools.finding import walk
from hearth.services.agent.tools.tool_context import ToolContext
from hearth.services.lib.masking.placeholders import PLACEHOLDER, secrets_in, unmask
from hearth.services.lib.redact import MARK, redact

# The arguments that are a file's text.
_TEXTS = {
    "write_file": ("content",),
    "edit_file": ("old", "new"),
    "replace_symbol": ("code",),
    "apply_patch": ("patch",),
}
_RUNS = {"shell": "command", "python": "code"}
_BARE_MARK = re.compile(rf"\b{MARK}\b")
_PROBE = "q7Zk2" * 6  # would be taken for a secret wherever one can stand
_READ_AGAIN = "Read the file that has the value, and copy its placeholder whole: REDACTED_ and 8 characters."


def put_back(ctx: ToolContext, tool: Tool, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that the tool runs with. One that would act on a placeholder as if it were the value is refused."""
    texts = _TEXTS.get(tool.name, ())
    if tool.asks_for_itself and tool.name != "remember":
        others = " ".join(str(value) for name, value in arguments.items() if name not in texts)
        is_marked = tool.name in _RUNS and _stands_for_a_secret(ctx, "", arguments[_RUNS[tool.name]])
        if is_marked or PLACEHOLDER.search(others):
            raise HearthError(
                f"{MARK} stands for a secret, which only the text of write_file and edit_file gets back. "
                "Write the file with one of those, or have the command read the value from where it is."
            )
    return {name: _restored(ctx, value) if name in texts and value else value for name, value in arguments.items()}


def _restored(ctx: ToolContext, text: str) -> str:
    text = unmask(text)
    if not (unknown := set(PLACEHOLDER.findall(text))):
        return text
    # It came from the index, or from before this process started.
    for other in _texts(ctx):
        values = secrets_in(other)
        text = unmask(text, values)
        unknown -= {*values, *PLACEHOLDER.findall(other)}  # one that a file spells out is only text
        if not unknown:
            return text
    raise HearthError(f"{min(unknown)} stands for no secret of this workspace, so nothing was changed. {_READ_AGAIN}")


def refuse_lost_secrets(ctx: ToolContext, name: str, before: str, after: str) -> None:
    """The bare word may be written, as code that hides things has it, but never in the place of a secret."""
    if len(_BARE_MARK.findall(after)) <= len(_BARE_MARK.findall(before)) or _is_asked_for(ctx):
        return
    is_lost = any(value not in after for value in secrets_in(before).values())
    if is_lost or _stands_for_a_secret(ctx, before, after) or _copies_a_masked_line(ctx, before, after):
        raise HearthError(f"{name} would get {MARK} in place of a secret, so nothing was changed. {_READ_AGAIN}")


def _is_asked_for(ctx: ToolContext) -> bool:
    return bool(_BARE_MARK.search(ctx.session.request))


def _stands_for_a_secret(ctx: ToolContext, before: str, after: str) -> bool:
    def count(text: str) -> int:
        probed = _BARE_MARK.sub(_PROBE, text)
        return probed.count(_PROBE) - redact(probed).count(_PROBE)

    return MARK in after and count(after) > count(before) and not _is_asked_for(ctx)


def _copies_a_masked_line(ctx: ToolContext, before: str, after: str) -> bool:
    def lines_of(text: str) -> set[str]:
        return {line.strip() for line in text.split("\n") if _BARE_MARK.search(line)}

    added = lines_of(after) - lines_of(before)
    return any(added & (lines_of(redact(other)) - lines_of(other)) for other in _texts(ctx))


def _texts(ctx: ToolContext) -> Iterator[str]:
    """Those of the files that a tool may read."""
    for entry in walk(ctx, ctx.paths.workspace):
        path = ctx.paths.workspace / entry.name
        if entry.kind == "file" and entry.status.st_size <= MAX_FILE_BYTES and os.access(path, os.R_OK):
            yield decode_text(path.read_bytes()) or ""
