"""Running the tests that show a fault: in a copy, under the rules for `shell`."""

import re
import sys
from pathlib import Path

from rapidfuzz import fuzz

from hearth.services.agent.safety.paths import blocked
from hearth.services.agent.safety.permissions.commands import examine
from hearth.services.agent.safety.sandbox.runner import Command
from hearth.services.agent.tools.running import Manner, folder_in_workspace, wish_for
from hearth.services.agent.tools.tool_context import ToolContext
from hearth.services.agent.trials.copy import Copy
from hearth.services.agent.trials.results import read_results
from hearth.services.agent.trials.suite import Recording, Suite
from hearth.services.lib.redact import redact

HANG_SECONDS = 10.0
_CANNOT_START = (126, 127)
_MISSING = re.compile(r"No module named '?(\w+)'?$|Cannot find (?:module|package) '([^./'][^']*)'", re.MULTILINE)


def open_suite(ctx: ToolContext, scratch: Path, command: str, folder: str, *, is_approved: bool = False) -> Suite:
    """`is_approved` says that the user has let this very command run in the workspace."""
    session = ctx.session
    if "shell" not in session.tools or "shell" in ctx.settings.tools.disabled:
        raise blocked("shell is not among the tools for this work, so no test can be run.")
    ctx.paths.require_project()
    place = folder_in_workspace(ctx, folder)
    copy, folder = Copy(scratch, ctx.context, ctx.paths, ctx.check), ctx.paths.name(place)
    copy.open(command, folder, session.home, session.rules, ctx.check, session.variables)
    return approved_suite(ctx, copy, command, folder, is_approved=is_approved)


def approved_suite(ctx: ToolContext, copy: Copy, command: str, folder: str, *, is_approved: bool = False) -> Suite:
    ctx, place = ctx.for_tool("shell"), ctx.paths.workspace / folder
    # Without a sandbox, code that nobody has read needs a yes of its own.
    manner = Manner(free=is_approved and not copy.runner.weakness)
    wish = wish_for(ctx, copy.runner, Command([], place, 0), command, examine(command, ctx.paths, place), manner)
    ctx.permit(wish._replace(title="Run this in a copy of the workspace?"), command=redact(command), folder=folder)
    return Suite(copy, command, folder)


def files_of(suite: Suite) -> list[str]:
    return [entry.name for entry in suite.copy.runner.entries if entry.kind == "file"]


def cannot_run(suite: Suite, recording: Recording) -> str:
    """Why the failure is no bug in the code, if it is none."""
    output = recording.ran.output
    last = next((line for line in reversed(output.strip().split("\n")) if "rror" in line or "not found" in line), "")
    if recording.ran.status in _CANNOT_START and not recording.failing:
        return f"it could not be started: {last.strip()[:200].rstrip('.')}. Check the command."
    results = read_results(output)
    if not recording.failing and (results.passed == 0 or "ERROR: usage: " in output or "ERROR: file or" in output):
        return f"it ran no test. {last.strip()[:200]} Check the command.".replace("  ", " ")
    if found := _MISSING.search(output):
        name = found[1] or found[2]
        known = {*sys.stdlib_module_names, *(word for path in files_of(suite) for word in re.split(r"[/.]", path))}
        is_misspelt = name not in known and any(fuzz.ratio(name, other) >= 80 for other in known)
        is_all = all(results.failures.values()) and len(_MISSING.findall(output)) >= len(results.failures)
        if is_all and not is_misspelt:
            advice = "Put it on the import path" if name in known else "Install it"
            return f"it needs {name}, which cannot be imported. {advice}, or activate the project's environment."
    return ""
