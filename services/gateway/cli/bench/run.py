"""Measures the model's speed, and gives it the tasks as a user would."""

import asyncio
import contextlib
import secrets
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from hearth.bus import launcher
from hearth.bus.client import Client
from hearth.bus.connection import Connection
from hearth.bus.contract import Context, Question
from hearth.bus.messages.agent import Finished, ToolStarted, Turn
from hearth.bus.messages.indexer import Index
from hearth.bus.messages.inference import ChooseModel, Generate, LoadModel, Message, Notice, Policy, Usage
from hearth.bus.messages.tools import Approve, ListTools, ShowPermissions, Verdict
from hearth.configs.errors import Code, HearthError
from hearth.services.gateway.cli.bench.report import STRATEGIES, Report, Result, Speed
from hearth.services.gateway.cli.bench.scratch_home import ScratchHome
from hearth.services.gateway.cli.bench.tasks import Task, run_python
from hearth.services.gateway.console import terminal

_TASK_SECONDS = 180
_TIMED_TOKENS = 48
# A task that ends in one of these has failed. Any other error says nothing of the model, and ends the run.
_MODEL_FAULTS = (Code.CONTEXT_FULL, Code.SERVER_FAILED, Code.FAILED)


async def run(
    scratch: ScratchHome, tasks: Sequence[Task], policies: Sequence[Policy], seconds: float, report: Report
) -> None:
    """`report` is filled as the run goes on, so that it holds what was done if the run is broken off."""
    with contextlib.closing(await launcher.connect(scratch.launch)) as connection:
        context = await _confined(connection, scratch.context)
        await _measure_speed(Client(connection, context), tasks[0], report)
        deadline = time.monotonic() + seconds
        for number, task in enumerate(tasks):
            if number and time.monotonic() > deadline:
                break
            results = []
            for policy in policies:
                results.append(await _attempt(connection, context, task, policy, f"{number + 1} of {len(tasks)}"))
            # Only together, or a run that is broken off would favour the first policy.
            report.results += results
            report.not_run.remove(task.name)


async def _approve(question: Question[Any]) -> bool | Verdict:
    """As --yes does: all but what would lift the sandbox."""
    if isinstance(question, Approve):
        return "no" if question.needs_person else "once"
    return True


async def _confined(connection: Connection, context: Context) -> Context:
    """The context without network tools. It fails unless commands can run, and only in a sandbox."""
    bus = Client(connection, context)
    if (await bus.call(ShowPermissions())).sandbox == "none":
        raise HearthError(
            "The tasks run the model's commands unasked, so they need a sandbox, and there is none. "
            "See `hearth doctor`, and the setting tools.sandbox."
        )
    network = tuple(tool.name for tool in await bus.call(ListTools()) if tool.network)
    tools = replace(context.settings.tools, disabled=network, sandbox_writable=())
    context = replace(context, settings=replace(context.settings, tools=tools))
    if not (receipt := await run_python("pass", Client(connection, context), _approve)).ok:
        raise HearthError(f"The tasks need python3 on PATH, and it did not run in the sandbox. {receipt.error}")
    return context


async def _measure_speed(bus: Client, task: Task, report: Report) -> None:
    terminal.progress(f"Loading {report.model}")
    began = time.perf_counter()
    model = (await bus.call(ChooseModel())).model
    await bus.call(LoadModel())
    load_s = time.perf_counter() - began
    report.model, report.default_policy, report.context = model.name, model.policy, model.context
    terminal.progress("Measuring its speed")
    # No server has a prompt that starts like this in its cache.
    prompt = f"{secrets.token_hex(4)}\n{''.join(task.files.values())}\nExplain each of these functions at length."
    # The first reply pays for what starts only on use, such as a connection.
    for request in (Generate([Message("user", "Hello.")], 1), Generate([Message("user", prompt)], _TIMED_TOKENS)):
        async for event in bus.stream(request):
            if isinstance(event, Notice):
                terminal.warning(event.text)
    assert isinstance(event, Usage)
    read = (event.prompt_tokens - event.cached_tokens) / event.read_s if event.read_s else 0.0
    written = event.output_tokens / event.write_s if event.write_s else 0.0
    report.speed = Speed(round(load_s, 1), round(read, 1), round(written, 1))


async def _attempt(connection: Connection, context: Context, task: Task, policy: Policy, place: str) -> Result:
    workspace, label = Path(context.workspace, f"{task.name}-{policy}", "depot"), f"[{place}] {task.name}, {policy}"
    task.write(workspace)
    settings = replace(context.settings, agent=replace(context.settings.agent, strategy=STRATEGIES[policy]))
    bus = Client(connection, replace(context, workspace=str(workspace), settings=settings))
    terminal.progress(label)
    async for _ in bus.stream(Index("all")):
        pass
    began, reply, reason = time.perf_counter(), "", ""
    try:
        async with asyncio.timeout(_TASK_SECONDS):
            async for event in bus.stream(Turn(task.request), answerer=_approve):
                if isinstance(event, ToolStarted):
                    terminal.progress(f"{label}: {event.tool} {event.summary}")
                elif isinstance(event, Finished):
                    reply = event.answer
    except TimeoutError:
        reason = f"it took over {_TASK_SECONDS} s"
    except HearthError as error:
        if error.code not in _MODEL_FAULTS:
            raise
        reason = str(error)
    seconds = round(time.perf_counter() - began, 1)
    reason = reason or await task.fault(reply, workspace, bus, _approve)
    terminal.notice(
        f"{label}: {'failed' if reason else 'passed'} in {seconds:.0f} s" + (f": {reason}" if reason else "")
    )
    return Result(task.name, policy, not reason, reason, seconds)
