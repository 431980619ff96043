"""Starting, reading and stopping commands that run in the background."""

import contextlib
import time
from typing import Annotated

import psutil
from msgspec import Meta

from hearth.services.agent.context.tool import Positive, tool
from hearth.services.agent.safety.permissions.approvals import Wish
from hearth.services.agent.safety.sandbox.job import Job
from hearth.services.agent.safety.sandbox.process import Ran, timed_out
from hearth.services.agent.safety.sandbox.registry import registry
from hearth.services.agent.safety.sandbox.runner import Command, Result, Runner
from hearth.services.agent.tools.streaming import OutputStream
from hearth.services.agent.tools.tool_context import MOST_SECONDS, ToolContext

_MOST_STARTING_SECONDS = 10.0
_IDLE_SECONDS = 1.0
_STEP_SECONDS = 0.1


def joined(ctx: ToolContext, runner: Runner, command: Command) -> Command:
    """The command, on the loopback of the conversation's jobs."""
    _look_after(ctx, runner)
    private = [job for job in registry.of(ctx.session.owner) if job.running and not job.has_network]
    loopback = next(filter(None, (job.command.loopback for job in private)), None)
    return command._replace(loopback=loopback, job_ports=[port for job in private for port in job.ports()])


def _look_after(ctx: ToolContext, runner: Runner) -> None:
    """Stop the jobs that a file of credentials is no longer hidden from, and tell once of each that has ended."""
    for job in registry.running(ctx.paths.workspace):
        if job.stop_if_exposed(runner):
            _wait_for_end(ctx, job)
    for job in registry.of(ctx.session.owner):
        if not job.running and not job.end_told:
            job.end_told = True
            ctx.notices.append(f"{_state(job)} It ran: {job.brief}")


def start(ctx: ToolContext, runner: Runner, command: Command, shown: str, *, waits_for_shell: bool) -> Result | Job:
    """The job once it has got going, or the result if it has ended by then."""
    if not (command.network or command.loopback):
        command = command._replace(loopback=runner.new_loopback())
    folder, endless = ctx.paths.name(command.folder), command._replace(seconds=float("inf"))
    job = Job(runner, endless, shown, folder, ctx.session.front, registry.on_change)
    stream, deadline = OutputStream(ctx, job.live), time.monotonic() + command.seconds
    try:
        while waits_for_shell and not job.live.exit() and not job.ended.wait(_STEP_SECONDS):
            stream.check()
            if time.monotonic() > deadline:
                job.stop()
                job.ended.wait()
                ran = Ran(-1, _unread(ctx, job), timed_out(command.seconds))
                return Result(ran, runner.backend.name, None, [], [], [], False)
        _wait_until_started(job, stream)
    except BaseException:
        job.stop()
        job.ended.wait()
        raise
    stream.flush()
    if job.running:
        registry.add(ctx.session.owner, job)
        ctx.session.load_job_tools()
        return job
    if job.error:
        raise job.error
    assert job.result
    return job.result


def _wait_until_started(job: Job, stream: OutputStream) -> None:
    """Until it listens on a port, or has neither printed nor computed for a while."""
    began = busy_at = time.monotonic()
    printed = job.live.printed
    while not job.ended.wait(_STEP_SECONDS) and time.monotonic() < began + _MOST_STARTING_SECONDS:
        stream.check()
        if job.ports():
            job.ended.wait(2 * _STEP_SECONDS)  # for the line that says so
            return
        if job.live.printed != printed or _is_busy(job):
            printed, busy_at = job.live.printed, time.monotonic()
        elif time.monotonic() > busy_at + _IDLE_SECONDS:
            return


def _is_busy(job: Job) -> bool:
    """Also before its first process has started."""
    states = set()
    for process in job.live.processes():
        with contextlib.suppress(psutil.Error):
            states.add(process.status())
    return not states or not states.isdisjoint((psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP))


def started(ctx: ToolContext, runner: Runner, job: Job) -> str:
    """What the model is told of a job that it has just started."""
    reach = " No command can connect to it, unless both have network: true."
    if runner.backend.name == "none":
        reach = ""
    elif job.has_network:
        reach = " It is on the machine's network, so a command needs network: true to reach it."
    elif runner.backend.reaches_jobs:
        reach = " Your commands reach it on localhost. The user's browser does not, unless it has network: true."
    return f"{_unread(ctx, job)}\n[{_state(job)}{reach} Use job_output and job_stop.]".lstrip("\n")


def _unread(ctx: ToolContext, job: Job) -> str:
    room = ctx.settings.tools.output_characters * 3 // 4
    lines, skipped, job.read_to = job.live.read(job.read_to, room, unfinished=job.is_quiet)
    return "\n".join([f"[{skipped:,} earlier lines left out]", *lines] if skipped else lines)


def _state(job: Job) -> str:
    if job.running:
        ports = ", ".join(map(str, job.ports()))
        return f"Job {job.id} is running in the background" + (f", and listens on port {ports}." if ports else ".")
    if job.stopping or not job.result:
        return f"Job {job.id} was stopped. {job.reason if job.stopping else job.error}".strip()
    ran, denial = job.result.ran, job.result.denial
    if ran.stopped:
        return f"Job {job.id} {ran.stopped}."
    return f"Job {job.id} exited with status {ran.status}. {denial.cause if denial else ''}".strip()


def _wait_for_end(ctx: ToolContext, job: Job) -> None:
    while not job.ended.wait(_STEP_SECONDS):
        ctx.check()


def _report(ctx: ToolContext, job: Job) -> str:
    state, has_ended = _state(job), not job.running
    if has_ended:
        job.end_told = True
        ctx.notices += job.result.notices if job.result else []
        ctx.catch_up_with_jobs()
    return f"{_unread(ctx, job) or '[Nothing new was printed.]'}\n[{state}]"


@tool("LOOK", if_empty="This conversation has no background job.")
def job_output(ctx: ToolContext, job: Annotated[int, Meta(ge=0)] = 0, wait: Annotated[float, Meta(ge=0)] = 0) -> str:
    """Read a background job's new output, after up to `wait` seconds for its end or a new port. Or list the jobs."""
    if not job:
        return "\n".join(f"{_state(one)} {one.brief}" for one in registry.of(ctx.session.owner))
    found = registry.numbered(ctx.session.owner, job)
    stream, ports = OutputStream(ctx, found.live, found.read_to), found.ports()
    deadline = time.monotonic() + min(wait, MOST_SECONDS)
    found.stop_if_exposed(Runner(ctx.context, ctx.session.home, ctx.paths, ctx.check))
    while time.monotonic() < deadline and not found.ended.wait(2 * _STEP_SECONDS) and found.ports() == ports:
        stream.check()
    if found.stopping:
        _wait_for_end(ctx, found)
    return _report(ctx, found)


@tool("DO")
def job_stop(ctx: ToolContext, job: Positive) -> str:
    """Stop a background job, with all that it started."""
    found = registry.numbered(ctx.session.owner, job)
    ctx.permit(Wish("Stop this job?", found.shown, free=True))
    found.stop_if_exposed(Runner(ctx.context, ctx.session.home, ctx.paths, ctx.check))
    found.stop()
    _wait_for_end(ctx, found)
    return _report(ctx, found)
