"""The requests that stream a tool's output, and that list and stop background jobs."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Coroutine
from typing import Any

from msgspec.structs import replace

from hearth.bus.call import Call
from hearth.bus.messages.tools import JobInfo, ListJobs, StopJobs, StreamTool, ToolDone, ToolOutput
from hearth.bus.worker import Worker
from hearth.configs.paths import Home
from hearth.services.agent.safety.paths import real
from hearth.services.agent.safety.sandbox.registry import Owner, registry
from hearth.services.agent.safety.undo.store import BY_HAND

_STOP_SECONDS = 3.0


def serve_jobs(worker: Worker) -> Callable[[], Coroutine[Any, Any, None]]:
    """Returns the worker's background task, which keeps it up while a job runs and stops the jobs at its end."""

    def stream_tool(request: StreamTool, call: Call) -> AsyncGenerator[ToolOutput | ToolDone]:
        from hearth.services.agent.handlers import tools  # an agent that only answers never loads them

        return tools.stream_tool(request, call, worker.home)

    async def attend() -> None:
        loop = asyncio.get_running_loop()
        registry.on_change = lambda: loop.call_soon_threadsafe(lambda: worker.stay_resident(bool(registry.running())))
        try:
            await loop.create_future()
        finally:
            await asyncio.to_thread(registry.stop, registry.running(), _STOP_SECONDS)

    worker.handle_stream(StreamTool, stream_tool)
    worker.handle(ListJobs, _list)
    worker.handle(StopJobs, lambda request, call: _stop(request, call, worker.home))
    return attend


def _owner(session: str, call: Call) -> Owner:
    return Owner(real(call.context.workspace), session or BY_HAND)


async def _list(request: ListJobs, call: Call) -> list[JobInfo]:
    jobs = registry.of(_owner(request.session, call))
    return await asyncio.to_thread(lambda: [job.info() for job in jobs])


async def _stop(request: StopJobs, call: Call, home: Home) -> list[JobInfo]:
    owner = _owner(request.session, call)
    named = registry.of(owner) if request.job is None else [registry.numbered(owner, request.job)]
    if not (jobs := [job for job in named if job.running]):
        return []
    from hearth.services.agent.tools.tool_context import ToolContext
    from hearth.services.agent.tools.toolbox import Toolbox

    def work(ctx: ToolContext) -> list[JobInfo]:
        registry.stop(jobs, _STOP_SECONDS)
        ctx.catch_up_with_jobs()
        return [replace(job.info(), notices=ctx.notices if job is jobs[-1] else []) for job in jobs]

    with Toolbox(call, home) as toolbox:
        return await toolbox.within("job_stop", work)
