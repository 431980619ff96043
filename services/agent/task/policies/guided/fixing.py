"""The `fix` step: find the command that shows the fault, and repair until it passes."""

import time

from hearth.bus.messages.agent import ToolFinished, ToolStarted
from hearth.bus.messages.tools import Receipt, ResultClass, ToolOutput
from hearth.configs.errors import Code
from hearth.services.agent.context.fences import fenced
from hearth.services.agent.context.reading import read
from hearth.services.agent.context.turn_context import StepFailed
from hearth.services.agent.context.words import code_names, commands_in, quotes_in
from hearth.services.agent.edit import regions
from hearth.services.agent.edit.generate import Request
from hearth.services.agent.edit.places import Place
from hearth.services.agent.edit.rewriting import Rewriter
from hearth.services.agent.edit.trim import Latitude
from hearth.services.agent.edit.workspace import Workspace
from hearth.services.agent.repair import summary
from hearth.services.agent.repair.search import Fix, Job, Search
from hearth.services.agent.repair.tests import run_command
from hearth.services.agent.task.order import Order
from hearth.services.agent.task.verifier import Verifier
from hearth.services.agent.tools.locate.failures import read_failure
from hearth.services.lib.syntax.languages import is_test

_LONGEST_AIM = 400
_REPAIR = "repair"
_FIRST_SECONDS = 15.0  # a command that takes longer is left to the copy, where a hang is told from a slow test


async def fix(workspace: Workspace, verifier: Verifier, order: Order) -> bool:
    """False if nothing that can be run shows the fault, so that the user's words must do."""
    reported, named = read_failure(order.pasted, workspace.files), workspace.files_named(order.text)
    traced = [frame.path for frame in reported.frames]
    if not (traced or commands_in(order.text) or any(map(is_test, named))) and (
        code_names(order.text) or quotes_in(order.text)
    ):
        return False  # it says what is wrong, and tests that happen to fail may have nothing to do with that
    command = next(iter(commands_in(order.text)), "") or await _showing(workspace, verifier, named, traced)
    receipt = await verifier.run(command, _FIRST_SECONDS) if command else None
    if receipt and receipt.refused:
        raise StepFailed(receipt.error, refused=True)
    # A script that wants arguments or a server fails here for another reason than the one reported.
    kind = reported.message.partition(":")[0] if reported.frames and "Error:" in reported.message else ""
    if receipt and not receipt.ok and (kind in receipt.output or receipt.code == Code.DEADLINE):
        seen = None if receipt.code == Code.DEADLINE else receipt.output
        job = Job(verifier.command_of(receipt), ".", order.text[:_LONGEST_AIM], seen)
        if commands_in(order.text) or named or traced:  # and so it may be only some of the tests
            job = job._replace(affected=lambda path: verifier.affected(path, job.command))
        found = await _search(workspace, job)
        for path, (old, new) in found.texts.items():
            await workspace.change(path, old, new)
        workspace.turn.say_apart(f"{fenced('fix.diff', summary.diff(found))}\n{summary.account(found, job.command)}")
        verifier.command = job.command
        return True
    if not (traced or named) and (await read(workspace.turn, order.english or order.text)).of("fix") >= 0.5:
        state = f"`{command}` passes already" if receipt else "Hearth found no test or script that shows the fault"
        raise StepFailed(f"{state}. Name a command, a file or a function.")
    if receipt and (traced or named):
        workspace.turn.notice(f"`{command}` did not show the fault, so it cannot show that it is gone.")
    if traced:
        text = await workspace.read(traced[0])
        region = regions.around(traced[0], text, min(reported.frames[0].line, text.count("\n") - 1))
        request = Request(f"{order.text}\n{reported.message}")
        await Rewriter(workspace, request, Latitude()).rewrite_one_of(
            [Place(traced[0], text, region, region.symbol, 1)]
        )
    return bool(traced)


async def _search(workspace: Workspace, job: Job) -> Fix:
    """Every front shows it as it shows a running command."""
    turn, began, error = workspace.turn, time.monotonic(), "no fix"
    turn.emit(ToolStarted(_REPAIR, "LOOK", job.command))
    try:
        found, error = await Search(workspace, job, lambda text: turn.emit(ToolOutput(f"{text}\n"))).run(), ""
    finally:
        result: ResultClass = "failure" if error else "success"
        seconds = time.monotonic() - began
        receipt = Receipt(_REPAIR, _REPAIR, "LOOK", not error, result, "", error, "", "", [], None, None, [], seconds)
        turn.emit(ToolFinished(job.command, receipt))
    return found


async def _showing(workspace: Workspace, verifier: Verifier, named: list[str], traced: list[str]) -> str:
    tests = [path for path in named + traced if is_test(path)]
    if traced and not tests and run_command(traced[-1]):
        return run_command(traced[-1])
    suite = await verifier.whole_suite(tests or workspace.files, only=bool(tests))
    return suite or (run_command(named[0]) if named else "")
