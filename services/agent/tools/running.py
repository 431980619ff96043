"""Tools that run commands."""

import contextlib
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

from msgspec import Meta

from hearth.configs.errors import Code, HearthError
from hearth.services.agent.context.tool import Text, tool
from hearth.services.agent.safety.audit import digest
from hearth.services.agent.safety.paths import blocked, real
from hearth.services.agent.safety.permissions.approvals import Declined, Wish
from hearth.services.agent.safety.permissions.commands import examine
from hearth.services.agent.safety.permissions.readers import folders_of, literal_commands
from hearth.services.agent.safety.permissions.shell_words import has_background_part
from hearth.services.agent.safety.rules import Subject
from hearth.services.agent.safety.sandbox.denials import Denial
from hearth.services.agent.safety.sandbox.job import Job
from hearth.services.agent.safety.sandbox.live import Live
from hearth.services.agent.safety.sandbox.registry import registry
from hearth.services.agent.safety.sandbox.runner import Command, Result, Runner
from hearth.services.agent.safety.undo.journal import listed
from hearth.services.agent.tools import jobs
from hearth.services.agent.tools.command_diff import diff_of_changes
from hearth.services.agent.tools.streaming import OutputStream
from hearth.services.agent.tools.tool_context import MOST_SECONDS, ToolContext
from hearth.services.agent.tools.unasked import only_reads, prefixes_for
from hearth.services.lib.redact import redact

Timeout = Annotated[float, Meta(ge=0)]
_SILENT = "It succeeded, and printed nothing."
_LONG = "The middle was cut. Send the output to a file, and grep that."


def runner_for(ctx: ToolContext, folder: Path | None = None) -> Runner:
    ctx.paths.require_project()
    runner = Runner(ctx.context, ctx.session.home, ctx.paths, ctx.check, folder)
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


class Manner(NamedTuple):
    """How a command is asked about and run, where that is not as for git."""

    shown_live: bool = False  # its output streams, and what it leaves running is told of
    free: bool = False
    prefixes: Sequence[str] = ()  # that "always" offers
    waits_for_shell: bool = False  # it is a job only from when its shell has ended


def execute(
    ctx: ToolContext,
    runner: Runner,
    command: Command,
    shown: str,
    subjects: Sequence[Subject],
    logged: str,
    manner: Manner,
) -> str:
    """Ask, run and record. `logged` is the command as the audit log may hold it."""
    if command.network and ctx.settings.offline:
        raise HearthError("Hearth is offline, so a command gets no network. Do without it.", Code.OFFLINE)
    if command.lingers:
        registry.require_room(ctx.session.owner)
    wish = wish_for(ctx, runner, command, shown, subjects, manner)
    if wish.warning:
        ctx.notices.append(wish.warning)
    about = {"command": redact(logged), "folder": ctx.paths.name(command.folder), "network": command.network}
    if not command.read_only:
        ctx.journal.warn_of(ctx.journal.snapshot.uncopied(runner.entries))
    ctx.permit(wish, **about)
    if manner.shown_live and not manner.free:
        command = jobs.joined(ctx, runner, command)
    ctx.read_only = command.read_only
    result, advice = _observed(ctx, runner, command, shown, manner), ""
    if isinstance(result, Result) and (denial := result.denial) and not (denial.final or ctx.settings.offline):
        advice = "Pass network: true." if denial.network else ""
        if not command.read_only:
            again, refusal = _rerun(ctx, command, denial, wish, about)
            advice = refusal or advice
            if again:
                result, advice = _observed(ctx, runner, again, shown, manner), ""
    if isinstance(result, Job):
        return jobs.started(ctx, runner, result)
    _require_success(ctx, result, command, advice)
    return result.ran.output


def wish_for(
    ctx: ToolContext, runner: Runner, command: Command, shown: str, subjects: Sequence[Subject], manner: Manner
) -> Wish:
    place = ctx.paths.name(command.folder)
    where = "" if place == "." else f" in {place}"
    if command.network:  # a rule that allows a command does not thereby allow it the network
        subjects = [*subjects, Subject("host", "network")]
        where += " with the network"
    brief = shown.strip().partition("\n")[0][:80]
    if brief != shown.strip():
        brief += "…"
    warning, how = runner.weakness, ""
    if command.lingers and not manner.waits_for_shell:
        how = " in the background"
        if not runner.backend.hides_within_workspace:
            warning = warning or "Without user namespaces, Landlock cannot keep a job from changing .git and .hearth."
    needs_person = bool(warning) and ctx.settings.tools.sandbox == "auto" and not manner.free
    scope, key = f"{ctx.tool}{where}: {brief}", f"{where}\0{shown}"
    return Wish(
        f"Run this{how}{where}?",
        shown,
        subjects,
        scope,
        key,
        free=manner.free,
        warning=warning,
        needs_person=needs_person,
        covers=manner.prefixes,
    )


def _require_success(ctx: ToolContext, result: Result, command: Command, advice: str) -> None:
    if result.put_back:
        names = ", ".join(map(ctx.paths.name, result.put_back))
        raise blocked(f"the command changed {names}, which is protected and has been put back.")
    cause = ""
    if result.denial:
        cause = f"{result.denial.cause} {advice}"
    elif result.tried_network and not command.loopback:  # or it may be a job that did
        cause = "It had tried to reach the network, which the sandbox keeps closed; that may or may not be why."
    if result.ran.stopped:
        raise HearthError(f"The command {result.ran.stopped}. {cause}".strip(), Code.DEADLINE)
    if result.ran.status:
        raise HearthError(f"The command exited with status {result.ran.status}. {cause}".strip())


def _observed(ctx: ToolContext, runner: Runner, command: Command, shown: str, manner: Manner) -> Result | Job:
    unchanging = command.read_only and runner.backend.hides_within_workspace
    unwritable = (".hearth", ".agents") if command.confined and runner.backend.hides_within_workspace else ()
    with contextlib.nullcontext() if unchanging else ctx.recording(left_out=unwritable):
        result: Result | Job
        if command.lingers:
            result = jobs.start(ctx, runner, command, shown, waits_for_shell=manner.waits_for_shell)
        else:
            result = _streamed(ctx, runner, command) if manner.shown_live else runner.run(command)
        if isinstance(result, Job):
            ctx.journal.note_job()
            ctx.job, ctx.exit_status = result.id, None
            ctx.sandbox = runner.backend.name if command.confined else "none"
        else:
            ctx.notices += result.notices
            ctx.journal.rescued = [ctx.paths.name(git) for git in result.rescued]
            ctx.output, ctx.exit_status, ctx.sandbox = result.ran.output, result.ran.status, result.sandbox
    if manner.shown_live:
        ctx.diff = diff_of_changes(ctx)
    return result


def _streamed(ctx: ToolContext, runner: Runner, command: Command) -> Result:
    live = Live()
    stream = OutputStream(ctx, live)
    result = runner.checked_by(stream.check).run(command, live)
    stream.flush(ended=True)
    if (ended := live.exit()) and ended.left:
        ctx.notices.append(
            f"What the command left running ({listed(ended.left)}) was ended with it. "
            "To keep a program running, start it with background: true."
        )
    return result


def _rerun(
    ctx: ToolContext, command: Command, denial: Denial, wish: Wish, about: dict[str, object]
) -> tuple[Command | None, str]:
    """The command to run again, or else what to say of that."""
    # Outside the sandbox there is network too.
    again = command._replace(network=True) if denial.network else command._replace(confined=False)
    how = "with the network" if denial.network else "outside the sandbox, where it can do all that you can"
    try:
        asking = wish._replace(title=f"{denial.cause} Run it again {how}?", needs_person=True)
        ctx.permit(asking, **about | {"network": True, "confined": again.confined})
    except Declined as declined:
        if declined.reason:
            raise
        if ctx.verdict == "no":
            return None, f"A rerun {how.partition(',')[0]} was not approved."
        return None, "" if denial.network else "At a terminal, you can approve a rerun."
    return again, ""


@tool("DO", core=True, if_empty=_SILENT, if_long=_LONG)
def shell(
    ctx: ToolContext,
    command: Text,
    folder: Text = ".",
    timeout: Timeout = 0,
    network: bool = False,
    background: bool = False,
) -> str:
    """Run a shell command in a sandbox. It can write only in the workspace. Start a server with background."""
    place = folder_in_workspace(ctx, folder)
    subjects = examine(command, ctx.paths, place)
    commands = (literal_commands(command) if all(subject.certain for subject in subjects) else None) or []
    folders = folders_of(commands, place)
    runner = runner_for(ctx, folders[-1] if ctx.paths.inside(folders[-1]) else place)
    program = "bash" if shutil.which("bash", path=runner.environment["PATH"]) else "/bin/sh"
    line = Command(
        [program, "-c", command], place, _seconds(ctx, timeout), network=network, read_only=ctx.session.read_only
    )
    if not background and only_reads(ctx, runner, line, commands, folders):
        return execute(ctx, runner, line._replace(read_only=True), command, subjects, command, Manner(True, free=True))
    # A job cannot write to .git, and not every sandbox can see to that.
    may_linger = runner.backend.hides_within_workspace and not (line.names_git or line.read_only)
    forks = not background and may_linger and has_background_part(command)
    manner = Manner(True, prefixes=prefixes_for(ctx, runner, line, commands, folders), waits_for_shell=forks)
    return execute(ctx, runner, line._replace(lingers=background or forks), command, subjects, command, manner)


@tool("DO", if_empty=_SILENT, if_long=_LONG)
def python(ctx: ToolContext, code: Text, folder: Text = ".", timeout: Timeout = 0, network: bool = False) -> str:
    """Run Python code with the project's interpreter, in the sandbox. Print what you want to see."""
    place = folder_in_workspace(ctx, folder)
    runner = runner_for(ctx, place)
    program = "python3" if shutil.which("python3", path=runner.environment["PATH"]) else "python"
    command = Command([program, "-u", "-"], place, _seconds(ctx, timeout), code.encode(), network)
    logged = f"{program} <{digest(code.encode())}>"
    return execute(ctx, runner, command, code, [Subject("command", program)], logged, Manner(shown_live=True))
