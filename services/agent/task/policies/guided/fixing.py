"""The `fix` step: find the command that shows the fault, and repair until it passes."""

from hearth.services.agent.context.reading import read
from hearth.services.agent.context.turn_context import StepFailed
from hearth.services.agent.context.words import code_names, commands_in, quotes_in
from hearth.services.agent.edit import regions
from hearth.services.agent.edit.generate import Request
from hearth.services.agent.edit.places import Place
from hearth.services.agent.edit.rewriting import Rewriter
from hearth.services.agent.edit.trim import Latitude
from hearth.services.agent.edit.workspace import Workspace
from hearth.services.agent.repair.failures import read_failure
from hearth.services.agent.repair.repairer import Repairer
from hearth.services.agent.repair.tests import run_command
from hearth.services.agent.repair.uncommitted import uncommitted
from hearth.services.agent.task.order import Order
from hearth.services.agent.task.verifier import Verifier
from hearth.services.lib.syntax.languages import is_test

_LONGEST_AIM = 400


async def fix(workspace: Workspace, verifier: Verifier, order: Order) -> bool:
    """False if nothing that can be run shows the fault, so that the user's words must do."""
    reported, named = read_failure(order.pasted, workspace.files), workspace.files_named(order.text)
    traced = [frame.path for frame in reported.frames]
    if not (traced or commands_in(order.text) or any(map(is_test, named))) and (
        code_names(order.text) or quotes_in(order.text)
    ):
        return False  # it says what is wrong, and tests that happen to fail may have nothing to do with that
    command = next(iter(commands_in(order.text)), "") or await _showing(workspace, verifier, named, traced)
    receipt = await verifier.run(command) if command else None
    if receipt and receipt.refused:
        raise StepFailed(receipt.error, refused=True)
    # A script that wants arguments or a server fails here for another reason than the one reported.
    kind = reported.message.partition(":")[0] if reported.frames and "Error:" in reported.message else ""
    if receipt and not receipt.ok and kind in receipt.output:
        recent = [] if workspace.history else await uncommitted(workspace.executor.toolbox)
        await Repairer(workspace, verifier.run, order.text[:_LONGEST_AIM], recent=recent).repair(command, receipt)
        verifier.command = command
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


async def _showing(workspace: Workspace, verifier: Verifier, named: list[str], traced: list[str]) -> str:
    tests = [path for path in named + traced if is_test(path)]
    if traced and not tests and run_command(traced[-1]):
        return run_command(traced[-1])
    suite = await verifier.whole_suite(tests or workspace.files, only=bool(tests))
    return suite or (run_command(named[0]) if named else "")
