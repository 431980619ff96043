"""Tools that run commands."""

import contextlib
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from hearth.configs.errors import Code, HearthError
from hearth.services.agent.safety.approvals import Wish
from hearth.services.agent.safety.audit import digest
from hearth.services.agent.safety.commands import examine
from hearth.services.agent.safety.paths import blocked, real
from hearth.services.agent.safety.rules import Subject
from hearth.services.agent.sandbox.denials import Denial
from hearth.services.agent.sandbox.runner import Command, Result, Runner
from hearth.services.agent.tools.job import Job
from hearth.services.agent.tools.tool import Text, tool
from hearth.services.lib.redact import redact

Timeout = Annotated[float, Meta(ge=0)]
_SILENT = "It succeeded, and printed nothing."
_LONG = "The middle was cut. Send the output to a file, and grep that."


def runner_for(job: Job) -> Runner:
    job.paths.require_project()
    runner = Runner(job.context, job.bench.home, job.paths, job.check)
    runner.environment |= job.bench.variables
    return runner


def _seconds(job: Job, timeout: float) -> float:
    return min(timeout, job.most_seconds) or job.settings.tools.timeout_seconds


def folder_in_workspace(job: Job, written: str) -> Path:
    folder = real(job.paths.locate(written))
    if not job.paths.inside(folder) or job.paths.private(folder):
        raise blocked(f"{written} is not a folder of the workspace, where commands run.")
    if not folder.is_dir():
        raise HearthError(f"There is no folder {written}. Make it with make_folder, or name another.")
    return folder


def execute(job: Job, runner: Runner, command: Command, shown: str, subjects: Sequence[Subject], logged: str) -> str:
    """Ask, run and record. `logged` is the command as the audit log may hold it."""
    if command.network and job.settings.offline:
        raise HearthError("Hearth is offline, so a command gets no network. Do without it.", Code.OFFLINE)
    place = job.paths.name(command.folder)
    where = ("" if place == "." else f" in {place}") + " with the network" * command.network
    if command.network:  # a rule that allows a command does not thereby allow it the network
        subjects = [*subjects, Subject("host", "network")]
    first_line = shown.strip().partition("\n")[0]
    brief = first_line[:80] + "…" * (first_line[:80] != shown.strip())
    scope = f"{job.tool}{where}: {brief}"
    wish = Wish(f"Run this{where}?", shown, subjects, scope, f"{where}\0{shown}", free=command.read_only)
    job.notices += [runner.weakness] * bool(runner.weakness)
    about = {"command": redact(logged), "folder": place, "network": command.network}
    job.permit(wish._replace(warning=runner.weakness), **about)
    result = _observed(job, runner, command)
    if result.denial and not command.read_only and (again := _rerun(job, command, result.denial, wish, about)):
        result = _observed(job, runner, again)
    if result.put_back:
        names = ", ".join(map(job.paths.name, result.put_back))
        raise blocked(f"the command changed {names}, which is protected and has been put back.")
    if result.ran.stopped:
        raise HearthError(f"The command {result.ran.stopped}.", Code.DEADLINE)
    if result.ran.status:
        cause = ""
        if result.denial:
            advice = "Pass network: true." if result.denial.network else "At a terminal, you can approve a rerun."
            offline = result.denial.network and job.settings.offline
            cause = f" {result.denial.cause}" + ("" if result.denial.final or offline else f" {advice}")
        raise HearthError(f"The command exited with status {result.ran.status}.{cause}")
    return result.ran.output


def _observed(job: Job, runner: Runner, command: Command) -> Result:
    unchanging = command.read_only and runner.backend.hides_within_workspace
    with contextlib.nullcontext() if unchanging else job.recording():
        result = runner.run(command)
        job.output, job.exit_status, job.sandbox = result.ran.output, result.ran.status, result.sandbox
    return result


def _rerun(job: Job, command: Command, denial: Denial, wish: Wish, about: dict[str, object]) -> Command | None:
    # Outside the sandbox there is network too.
    if denial.final or job.settings.offline:
        return None
    again = command._replace(network=True) if denial.network else command._replace(confined=False)
    how = "with the network" if denial.network else "outside the sandbox, where it can do all that you can"
    try:
        asking = wish._replace(title=f"{denial.cause} Run it again {how}?", needs_person=True)
        job.permit(asking, **about | {"network": True, "confined": again.confined})
    except HearthError as error:
        if error.code != Code.DECLINED:
            raise
        return None
    return again


@tool("DO", core=True, if_empty=_SILENT, if_long=_LONG)
def shell(job: Job, command: Text, folder: Text = ".", timeout: Timeout = 0, network: bool = False) -> str:
    """Run a shell command in a sandbox. It can write only in the workspace."""
    place = folder_in_workspace(job, folder)
    subjects = examine(command, job.paths, place)
    runner = runner_for(job)
    program = "bash" if shutil.which("bash", path=runner.environment["PATH"]) else "/bin/sh"
    seconds = _seconds(job, timeout)
    return execute(
        job, runner, Command([program, "-c", command], place, seconds, network=network), command, subjects, command
    )


@tool("DO", if_empty=_SILENT, if_long=_LONG)
def python(job: Job, code: Text, folder: Text = ".", timeout: Timeout = 0, network: bool = False) -> str:
    """Run Python code with the project's interpreter, in the sandbox. Print what you want to see."""
    place, runner = folder_in_workspace(job, folder), runner_for(job)
    program = "python3" if shutil.which("python3", path=runner.environment["PATH"]) else "python"
    seconds = _seconds(job, timeout)
    command = Command([program, "-u", "-"], place, seconds, code.encode(), network)
    return execute(job, runner, command, code, [Subject("command", program)], f"{program} <{digest(code.encode())}>")
