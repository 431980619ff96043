"""A shell command that the user asked to be given. It is parsed, and tried where it can change nothing."""

import os
from typing import NamedTuple

from hearth.bus.messages.tools import Receipt
from hearth.services.agent.context.fences import fenced
from hearth.services.agent.context.turn_context import StepFailed
from hearth.services.agent.edit.workspace import Workspace
from hearth.services.agent.task import report
from hearth.services.agent.task.executor import ToolExecutor
from hearth.services.agent.task.order import Order
from hearth.services.agent.task.policies.guided.commands import RUN_TESTS, Commands, loses_work, simple_commands
from hearth.services.agent.task.verifier import Verifier
from hearth.services.agent.tools.running import runner_for
from hearth.services.agent.tools.shell_syntax import syntax_flaw
from hearth.services.agent.tools.tool_context import ToolContext

_TRIES = 3
_TRIAL_SECONDS = 10
_SHOWN_LINES = 10
_READ_ONLY = ("Read-only file system", "Operation not permitted", "Permission denied")


class Trial(NamedTuple):
    command: str
    note: str
    failure: str = ""  # what the model is told, if another try may do better
    output: str = ""


async def offer(executor: ToolExecutor, request: str) -> None:
    workspace, verifier = Workspace(executor), Verifier(executor)
    await workspace.list_files()
    commands, trials = Commands(executor, workspace, verifier, Order(request)), list[Trial]()
    for _ in range(_TRIES):
        command = await commands.write(request, trials[-1].failure if trials else "", "")
        if command.split()[0] == RUN_TESTS and not (command := await verifier.whole_suite(workspace.files)):
            raise StepFailed("Hearth found no tests here, and so no command that runs them.")
        if any(command == trial.command for trial in trials):
            break
        trials.append(await _tried(executor, workspace, command))
        if not trials[-1].failure:
            break
    parsed = [trial for trial in trials if trial.note]
    if not parsed:
        raise StepFailed(f"The model wrote no command that parses. {trials[-1].failure.strip()}")
    # A later try that fails too has been bent to this folder's error, and is no nearer to the request.
    best = parsed[0] if parsed[-1].failure else parsed[-1]
    shown = [fenced("command.sh", best.command), best.note, report.excerpt(best.output, _SHOWN_LINES)]
    executor.turn.say_apart("\n".join(filter(None, shown)))


def _can_forbid_writing(ctx: ToolContext) -> bool:
    runner = runner_for(ctx)
    return runner.backend.hides_within_workspace and not runner.weakness


async def _tried(executor: ToolExecutor, workspace: Workspace, command: str) -> Trial:
    if flaw := syntax_flaw(executor.turn.call.context, command):
        return Trial(command, "", f"`{command}` does not parse: {flaw}\n")
    if any(loses_work(words, workspace.files) for words in simple_commands(command)):
        return Trial(command, "It parses. It was not tried, because it deletes or overwrites.")
    if not await executor.toolbox.within("shell", _can_forbid_writing):
        return Trial(command, "It parses. It was not tried, because no sandbox here can keep it from writing.")
    session = executor.toolbox.session
    session.read_only = True
    try:
        receipt = await executor.run("shell", command=command, timeout=_TRIAL_SECONDS)
    finally:
        session.read_only = False
    return _judged(command, receipt)


def _judged(command: str, receipt: Receipt) -> Trial:
    if receipt.refused:
        return Trial(command, f"It parses. It was not tried: {receipt.error}")
    if any(text in receipt.output for text in _READ_ONLY):
        return Trial(command, "It parses. The trial could not finish, because the sandbox lets it write nothing.")
    # A pipeline has the status of its last command, but the others sign their complaints.
    programs = {"bash", *(os.path.basename(words[0]) for words in simple_commands(command))}
    starts = ("fatal: ", *(f"{program}: " for program in programs))
    complaint = next((line for line in receipt.output.split("\n") if line.startswith(starts)), "")
    is_quiet = not receipt.output.strip() and receipt.exit_status in (0, 1)  # as grep is, where nothing matches
    if not complaint and is_quiet:
        return Trial(command, "Tried here in the read-only sandbox, it printed nothing.")
    if not complaint and receipt.ok:
        return Trial(command, "Tried here in the read-only sandbox, it printed:", output=receipt.output)
    said = complaint or report.tail(receipt.output, 1) or receipt.error
    note = f"Tried here in the read-only sandbox, it failed. {receipt.error}".strip()
    return Trial(command, note, f"`{command}` failed: {said[:200]}\n", receipt.output)
