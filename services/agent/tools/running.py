"""Tools that run commands."""

import contextlib
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from hearth.configs.errors import Code, HearthError
from hearth.services.agent.context.tool import Text, tool
from hearth.services.agent.safety.audit import digest
from hearth.services.agent.safety.paths import blocked, real
from hearth.services.agent.safety.permissions.approvals import Wish
from hearth.services.agent.safety.permissions.commands import examine
from hearth.services.agent.safety.rules import Subject
from hearth.services.agent.safety.sandbox.denials import Denial
from hearth.services.agent.safety.sandbox.runner import Command, Result, Runner
from hearth.services.agent.tools.tool_context import MOST_SECONDS, ToolContext
from hearth.services.lib.redact import redact

Timeout = Annotated[float, Meta(ge=0)]
_SILENT = "It succeeded, and printed nothing."
_LONG = "The middle was cut. Send the output to a file, and grep that."


def runner_for(ctx: ToolContext) -> Runner:
    ctx.paths.require_project()
    runner = Runner(ctx.context, ctx.session.home, ctx.paths, ctx.check)
    runner.environment |= ctx.session.variables
    return runner


def _seconds(ctx: ToolContext, timeout: float) -> float:
    return min(timeout, MOST_SECONDS) or ctx.settings.tools.timeout_seconds


def folder_in_workspace(ctx: ToolContext, written: str) -> Path:
    folder = real(ctx.paths.locate(written))
    if not ctx.paths.inside(folder) or ctx.paths.private(folder):
        raise blocked(f"{written} is not a folder of the workspace, where commands run.")
    if not folder.is_dir():
        raise HearthError(f"There is no folder {written}. Make it with make_folder, or name another.")
    return folder


def execute(
    ctx: ToolContext, runner: Runner, command: Command, shown: str, subjects: Sequence[Subject], logged: str
) -> str:
    """Ask, run and record. `logged` is the command as the audit log may hold it."""
    if command.network and ctx.settings.offline:
        raise HearthError("Hearth is offline, so a command gets no network. Do without it.", Code.OFFLINE)
    place = ctx.paths.name(command.folder)
    where = "" if place == "." else f" in {place}"
    if command.network:  # a rule that allows a command does not thereby allow it the network
        subjects = [*subjects, Subject("host", "network")]
        where += " with the network"
    brief = shown.strip().partition("\n")[0][:80]
    if brief != shown.strip():
        brief += "…"
    scope = f"{ctx.tool}{where}: {brief}"
    wish = Wish(
        f"Run this{where}?",
        shown,
        subjects,
        scope,
        f"{where}\0{shown}",
        free=command.read_only and not ctx.session.read_only,
    )
    if runner.weakness:
        ctx.notices.append(runner.weakness)
    about = {"command": redact(logged), "folder": place, "network": command.network}
    if not command.read_only:
        ctx.journal.warn_of(ctx.journal.snapshot.uncopied(runner.entries))
    ctx.permit(wish._replace(warning=runner.weakness, needs_person=runner.needs_person and not wish.free), **about)
    result = _observed(ctx, runner, command)
    if result.denial and not command.read_only and (again := _rerun(ctx, command, result.denial, wish, about)):
        result = _observed(ctx, runner, again)
    if result.put_back:
        names = ", ".join(map(ctx.paths.name, result.put_back))
        raise blocked(f"the command changed {names}, which is protected and has been put back.")
    if result.ran.stopped:
        raise HearthError(f"The command {result.ran.stopped}.", Code.DEADLINE)
    if result.ran.status:
        cause = ""
        if result.denial:
            advice = "Pass network: true." if result.denial.network else "At a terminal, you can approve a rerun."
            offline = result.denial.network and ctx.settings.offline
            cause = f" {result.denial.cause}" + ("" if result.denial.final or offline else f" {advice}")
        raise HearthError(f"The command exited with status {result.ran.status}.{cause}")
    return result.ran.output


def _observed(ctx: ToolContext, runner: Runner, command: Command) -> Result:
    unchanging = command.read_only and runner.backend.hides_within_workspace
    unwritable = (".hearth", ".agents") if command.confined and runner.backend.hides_within_workspace else ()
    with contextlib.nullcontext() if unchanging else ctx.recording(left_out=unwritable):
        result = runner.run(command)
        ctx.notices += result.notices
        ctx.journal.rescued = [ctx.paths.name(git) for git in result.rescued]
        ctx.output, ctx.exit_status, ctx.sandbox = result.ran.output, result.ran.status, result.sandbox
    return result


def _rerun(ctx: ToolContext, command: Command, denial: Denial, wish: Wish, about: dict[str, object]) -> Command | None:
    # Outside the sandbox there is network too.
    if denial.final or ctx.settings.offline:
        return None
    again = command._replace(network=True) if denial.network else command._replace(confined=False)
    how = "with the network" if denial.network else "outside the sandbox, where it can do all that you can"
    try:
        asking = wish._replace(title=f"{denial.cause} Run it again {how}?", needs_person=True)
        ctx.permit(asking, **about | {"network": True, "confined": again.confined})
    except HearthError as error:
        if error.code != Code.DECLINED:
            raise
        return None
    return again


@tool("DO", core=True, if_empty=_SILENT, if_long=_LONG)
def shell(ctx: ToolContext, command: Text, folder: Text = ".", timeout: Timeout = 0, network: bool = False) -> str:
    """Run a shell command in a sandbox. It can write only in the workspace."""
    place = folder_in_workspace(ctx, folder)
    subjects = examine(command, ctx.paths, place)
    runner = runner_for(ctx)
    program = "bash" if shutil.which("bash", path=runner.environment["PATH"]) else "/bin/sh"
    seconds = _seconds(ctx, timeout)
    return execute(
        ctx,
        runner,
        Command([program, "-c", command], place, seconds, network=network, read_only=ctx.session.read_only),
        command,
        subjects,
        command,
    )


@tool("DO", if_empty=_SILENT, if_long=_LONG)
def python(ctx: ToolContext, code: Text, folder: Text = ".", timeout: Timeout = 0, network: bool = False) -> str:
    """Run Python code with the project's interpreter, in the sandbox. Print what you want to see."""
    place, runner = folder_in_workspace(ctx, folder), runner_for(ctx)
    program = "python3" if shutil.which("python3", path=runner.environment["PATH"]) else "python"
    seconds = _seconds(ctx, timeout)
    command = Command([program, "-u", "-"], place, seconds, code.encode(), network)
    return execute(ctx, runner, command, code, [Subject("command", program)], f"{program} <{digest(code.encode())}>")
