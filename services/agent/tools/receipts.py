"""Classing a call's result, with a hint for the next step."""

import re

from hearth.bus.messages.tools import Receipt, ResultClass
from hearth.configs.errors import Code, HearthError
from hearth.services.agent.context.tool import Tool
from hearth.services.agent.safety.permissions.approvals import Declined
from hearth.services.agent.safety.undo.journal import printable
from hearth.services.agent.tools.tool_context import ToolContext
from hearth.services.lib.masking.placeholders import mask_output

_MOST_DIFF_CHARACTERS = 2**16
_FIX_IT = "Read the file and line that the error names, fix the cause, and run it again."
_DO_AS_TOLD = "Do what the error says, not the same call."
GENERAL_HINTS = (_FIX_IT, _DO_AS_TOLD)  # which say nothing that the failure does not
_BY_CODE: dict[str, str] = {
    Code.USAGE: "Correct the call and make it again.",
    Code.BLOCKED: "This is never allowed. Do not try it another way.",
    Code.DECLINED: "The user did not approve this. Do not try it another way.",
    Code.OFFLINE: "Do without the network.",
    Code.DEADLINE: "Run a smaller part, and nothing that waits for input. Start a server with background: true.",
}
_BY_OUTPUT = (
    (r"command not found|: not found", "That program is not installed. Use another, or tell the user."),
    (r"No module named|Cannot find module", "A module is missing. Check its name and the folder that this ran in."),
    (
        r"(?i:connection refused|couldn.t connect)|ECONNREFUSED",
        "Nothing answers there. Start the server with background: true; one outside the sandbox needs network: true.",
    ),
    (r"not a git repository", "This folder has no repository yet. git_init makes one."),
    (r"Please tell me who you are", "Git has no identity. The user must set user.name and user.email."),
    (r"nothing (?:added )?to commit|no changes added", "Nothing is staged. Use git_add first."),
    (r"Traceback|\bFAILED\b|\berror\b", _FIX_IT),
)


def _cut(diff: str) -> str:
    if len(diff) <= _MOST_DIFF_CHARACTERS:
        return diff
    kept = diff[: diff.rfind("\n", 0, _MOST_DIFF_CHARACTERS) + 1]
    lines = diff.count("\n", len(kept))
    return f"{kept}[{lines:,} more lines]\n"


def receipt_of(ctx: ToolContext, tool: Tool | None, output: str, error: HearthError | None, seconds: float) -> Receipt:
    limit = ctx.settings.tools.output_characters
    output = mask_output(printable(output))
    is_long = len(output) > limit
    if is_long:  # the end of a command's output is where it says what went wrong
        output = f"{output[: limit // 2]}\n[{len(output) - limit:,} characters left out]\n{output[-limit // 2 :]}"
    result: ResultClass = "success"
    hint = ""
    reason = mask_output(printable(error.reason)) if isinstance(error, Declined) else ""
    if reason:
        result, hint = "failure", "Go on as the user said."
    elif error or not tool:
        by_output = (advice for pattern, advice in _BY_OUTPUT if re.search(pattern, output))
        result = "failure"
        hint = _BY_CODE.get(error.code if error else "") or next(by_output, _DO_AS_TOLD)
    elif is_long or ctx.more:
        result, hint = "long", ctx.more or tool.if_long
    elif not output.strip() and not ctx.changes:
        result, hint = "empty", tool.if_empty
    return Receipt(
        id=ctx.id,
        tool=ctx.tool,
        trunk=tool.trunk if tool else None,
        ok=error is None,
        result=result,
        output=output,
        error=mask_output(printable(str(error)))[:limit] if error else "",
        code=error.code if error else "",
        hint=hint,
        changes=ctx.changes,
        exit_status=ctx.exit_status,
        sandbox=ctx.sandbox,
        notices=[printable(notice) for notice in ctx.notices],
        seconds=round(seconds, 3),
        reason=reason,
        diff=_cut(printable(ctx.diff)),
        asked=ctx.verdict is not None,
        read_only=ctx.read_only,
        job=ctx.job,
    )
