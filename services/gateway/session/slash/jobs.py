"""The commands that run in the background of a conversation."""

import re

from hearth.bus.messages.tools import JobInfo, ListJobs, StopJobs
from hearth.configs.errors import UsageError
from hearth.services.gateway.render import reports
from hearth.services.gateway.render.blocks import Block, Code, Heading, Note, Table
from hearth.services.gateway.render.calls import without_escapes
from hearth.services.gateway.session.slash.registry import command
from hearth.services.gateway.session.state import ChatState

_ARGUMENT = re.compile(r"(?i)(?P<stop>stop|kill)?\s*(?:%?(?P<job>\d{1,9})|all)?")


@command("/jobs [N|stop [N]]", words="stop")
async def jobs(state: ChatState, argument: str) -> list[Block]:
    """List the background commands, or stop them.

    `N` shows the last lines that one has printed. `stop` with no number stops all. They end with the conversation.
    """
    if not (asked := _ARGUMENT.fullmatch(argument)):
        raise UsageError(f"/jobs does not take '{argument[:40]}'. Write /jobs, /jobs 1, /jobs stop 1 or /jobs stop.")
    every = {job.id: job for job in await state.call(ListJobs(state.name))}
    number = int(asked["job"]) if asked["job"] else None
    if number is not None and number not in every:
        raise UsageError(f"This conversation has no job {number}. /jobs lists them.")
    if asked["stop"]:
        return [*reports.stopped(await state.call(StopJobs(state.name, number)))] or [Note("Nothing was running.")]
    if number is not None:
        job = every[number]
        output = without_escapes(job.output).strip("\n")
        heading = Heading(f"Job {job.id}, {_state_of(job)}: {job.command}")
        return [heading, Code(output) if output else Note("It has printed nothing.")]
    if not every:
        return [Note("This conversation has no background commands.")]
    rows = [
        (str(job.id), _state_of(job), _duration(job.seconds), ", ".join(map(str, job.ports)), job.command)
        for job in every.values()
    ]
    blocks: list[Block] = [Table(rows, ("JOB", "STATE", "TIME", "PORTS", "COMMAND"))]
    if any(job.ports and not job.network for job in every.values()):
        blocks.append(Note("The ports of a job that has no network are open only to this conversation's commands."))
    return [*blocks, Note("/jobs N shows what one has printed; /jobs stop N stops it.")]


def _state_of(job: JobInfo) -> str:
    if job.running:
        return "running"
    return "stopped" if job.exit_status is None else f"exit {job.exit_status}"


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"
