"""The requests behind `hearth watch`."""

import asyncio
import shutil
import time
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable
from functools import partial

from hearth.bus.call import Call
from hearth.bus.messages.watch import ApplyRepair, NotRepaired, Retest, RetestEvent, Tested, Testing, Warned
from hearth.configs.errors import Code, HearthError
from hearth.configs.paths import Home
from hearth.services.agent.context.relay import relayed
from hearth.services.agent.context.turn_context import StepFailed
from hearth.services.agent.repair.tests import drop_compiled
from hearth.services.agent.safety.audit import digest
from hearth.services.agent.safety.sandbox.backends import unconfined
from hearth.services.agent.safety.sandbox.process import Ran, run_process
from hearth.services.agent.safety.undo.journal import printable
from hearth.services.agent.task import report
from hearth.services.agent.task.executor import Stopped
from hearth.services.agent.tools.document import load
from hearth.services.agent.tools.saving import Edit, save
from hearth.services.agent.tools.tool_context import ToolContext
from hearth.services.agent.tools.toolbox import Toolbox
from hearth.services.agent.watch.narrowing import narrowed, whole
from hearth.services.agent.watch.repair import Repair
from hearth.services.lib.redact import redact

_SHOWN_LINES = 200
_NO_TEST_SELECTED = 5  # the status of pytest, and of unittest
_CANNOT_RUN = (126, 127)
# A run that was cancelled has ended before the next starts.
_RUNNING: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)


def retest(request: Retest, call: Call, home: Home) -> AsyncGenerator[RetestEvent]:
    events: asyncio.Queue[RetestEvent | None] = asyncio.Queue()
    return relayed(events, _retest(request, call, home, events.put_nowait))


async def _retest(request: Retest, call: Call, home: Home, tell: Callable[[RetestEvent], None]) -> None:
    for chosen in (await narrowed(call, request.command, request.folder, request.saved), whole(request.command)):
        async with call.queued(), _RUNNING[call.context.workspace]:
            tell(Testing(chosen.command, request.saved, chosen.tests))
            began = time.monotonic()
            with Toolbox(call, home) as toolbox:
                ran = await toolbox.within("shell", partial(_run, request=request, command=chosen.command))
        # The graph can miss a test, so the affected ones can only show a failure sooner.
        if not chosen.tests or ran.stopped or ran.status not in (0, _NO_TEST_SELECTED):
            break
    seconds = round(time.monotonic() - began, 2)
    output = report.tail(redact(printable(ran.output)), _SHOWN_LINES)
    tell(Tested(not (ran.status or ran.stopped), None if ran.stopped else ran.status, seconds, output))
    if ran.stopped:
        tell(Warned("Look for a test that never ends, or raise watch.timeout_seconds."))
    if ran.status in _CANNOT_RUN:
        tell(Warned("The command could not be run. Check what follows --test."))
    elif (ran.status or ran.stopped) and request.repair:
        try:
            tell(await Repair(request, call, home, tell).run(chosen, seconds))
        except (Stopped, StepFailed, HearthError) as error:
            if isinstance(error, HearthError) and error.code == Code.CANCELLED:
                raise
            tell(NotRepaired(str(error)))


def _run(ctx: ToolContext, request: Retest, command: str) -> Ran:
    """The user typed this command and wrote this code, so it runs as in their shell."""
    root, environment = ctx.paths.workspace, ctx.context.environment
    drop_compiled(root, [path for path in request.saved if path.endswith(".py")])
    shell = shutil.which("bash", path=environment.get("PATH")) or "/bin/sh"
    words, seconds = [*unconfined(), shell, "-c", command], ctx.settings.watch.timeout_seconds
    return run_process(words, root / request.folder, environment, b"", seconds, ctx.check)


async def apply_repair(request: ApplyRepair, call: Call, home: Home) -> None:
    def apply(ctx: ToolContext) -> None:
        edits = []
        for name, before, text in ((file.path, file.before, file.text) for file in request.files):
            path = ctx.paths.for_writing(name)
            now = load(path, name) if path.exists() else None
            if (now and digest(now.data)) != before:
                raise HearthError(f"{name} has changed since the repair was made, so nothing was applied.")
            edits.append(Edit(path, now, text))
        save(ctx, edits)

    with Toolbox(call, home) as toolbox:
        await toolbox.within("edit_file", apply)
