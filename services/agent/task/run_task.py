"""One turn's work, from opening the toolbox to the report."""

import re
from collections.abc import Sequence

from hearth.configs.errors import Code, HearthError
from hearth.services.agent.answer.answering import Answering
from hearth.services.agent.task.roles.table import Handover
from hearth.services.agent.task.roles.team import Team, delegate
from hearth.services.agent.context.turn_context import TurnContext
from hearth.services.agent.work.task import Task, Work
from hearth.services.agent.tools import catalog
from hearth.services.agent.tools.toolbox import Toolbox
from hearth.services.agent.task import report
from hearth.services.agent.task.checks import Checks
from hearth.services.agent.task.executor import ToolExecutor, Stopped
from hearth.services.agent.task.policies.native import NativeLoop
from hearth.services.agent.work.planned import PlannedWork

_FOCUS_PATHS = 3
_ROOM_FOR_ROLES = 8192  # tokens of context; with fewer, `delegate` is loaded on demand like any other tool


async def work_on(
    turn: TurnContext, task: Task, answering: Answering, handovers: Sequence[Handover], *, native: bool
) -> Work | None:
    """The task, and then what is to be handed to roles. None if the request turns out to need no tool."""
    extra = [*await turn.plugins.tools(), *[delegate] * bool(turn.call.context.settings.roles.depth)]
    tools = {
        tool.name: tool
        for tool in catalog.available(turn.call.context, {tool.name: tool for tool in extra} | catalog.all_tools())
    }
    wanted = [name for name in (*task.services, *turn.briefing.tools) if name in tools]
    # A built-in tool that is merely suggested is no reason to leave the quick way to an answer.
    called_for = [name for name in wanted if name in task.services or name not in catalog.all_tools()]
    # A local model pays for each token of its tools' descriptions, so it is shown them only for work.
    has_own_work = task.is_work or called_for or (native and turn.model.provider != "local" and task.text)
    if not (has_own_work or handovers):
        return None
    if ordered := [name for name in called_for if _is_ordered(name, task.asked)]:
        task = task._replace(services=(*task.services, *ordered))
        if len(task.clauses) == 1:  # a file that it names is the tool's argument, and not one to edit
            task = task._replace(is_work=False, changes=False)
    with Toolbox(turn.call, turn.home, extra) as toolbox:
        toolbox.session.loaded += [delegate.name] * (turn.model.context >= _ROOM_FOR_ROLES) + wanted
        executor = ToolExecutor(turn, toolbox)
        checks, team = Checks(executor, task), Team(executor, handovers)
        planned = PlannedWork(executor, task, checks, [tools[name] for name in called_for], team)
        failure = ""
        try:
            if has_own_work and native:
                await NativeLoop(executor, task, checks, answering, team).run()
            elif not (has_own_work and await planned.run()):
                if not handovers:
                    return None
                if task.text:
                    await answering.by_the_model()
            if handovers:
                turn.states.enter("executing")
                await team.hand_over()
        except Stopped as stop:
            failure = str(stop)
        except HearthError as error:
            if not executor.entries and error.code == Code.DECLINED:  # a middleware has answered in the model's place
                turn.say_apart(str(error))
                return Work()
            if not executor.entries:
                raise
            failure = str(error)  # what was changed before it must still be told
    _conclude(executor, task, checks, failure)
    paths = report.written_paths(executor.entries)[:_FOCUS_PATHS]
    if paths:  # a follow-up's "it" is the one function that was written, or else the file
        names = planned.files.touched_names
        turn.record(focus=names * (len(names) == 1) + paths)
    return Work(not failure, planned.carried_out, executor.receipts, checks.passed)


def _is_ordered(tool: str, request: str) -> bool:
    name = rf"`?(?:{re.escape(tool)}|{re.escape(tool.rpartition('__')[2])})\b`?"
    return bool(re.search(rf"(?im)^(?:please )?(?:use|call|run) (?:the |my )?(?:tool )?{name}(?!\.\w)", request))


def _conclude(executor: ToolExecutor, task: Task, checks: Checks, failure: str) -> None:
    turn, changes = executor.turn, report.net_changes(executor.entries)
    lines = [report.of_receipts(executor.entries)]
    if failure:
        lines += [f"Not done: {failure}", checks.evidence]
    if changes and failure:
        lines.append("`hearth undo` puts the files back.")
    elif not changes and (failure or (task.changes and not lines[0])):
        lines.append("No file was changed.")
    turn.say_apart("\n".join(filter(None, lines)))
    if executor.entries or failure or turn.roles:
        turn.record(reply=turn.answer)
