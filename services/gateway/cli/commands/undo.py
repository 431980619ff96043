"""`hearth undo` and `hearth redo`."""

import argparse

from hearth.bus.client import Client
from hearth.bus.contract import Confirm
from hearth.bus.messages.tools import ClearUndo, ListUndo, Redo, Undo
from hearth.configs.errors import Code, HearthError
from hearth.services.gateway.cli.results import report
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.render import reports
from hearth.services.gateway.render.blocks import warnings


def undo(arguments: argparse.Namespace) -> None:
    if arguments.list:
        history = Invocation(arguments).call(ListUndo())
        report(arguments, history, [*warnings(history.notices), *reports.undo_history(history)])
    elif arguments.clear:
        _clear(arguments)
    else:
        _replay(arguments, Undo(arguments.force))


def redo(arguments: argparse.Namespace) -> None:
    _replay(arguments, Redo(arguments.force))


def _replay(arguments: argparse.Namespace, request: Undo | Redo) -> None:
    undone = Invocation(arguments).call(request)
    said = reports.undone(undone, "hearth redo" if isinstance(request, Undo) else "")
    report(arguments, undone, [*warnings(undone.notices), *said])
    if undone.failed:
        raise HearthError("Some paths could not be written. Check their owners, or copy what was set aside.")


def _clear(arguments: argparse.Namespace) -> None:
    invocation = Invocation(arguments)

    async def work(bus: Client) -> None:
        if not await invocation.answer(Confirm("Erase this workspace's turns, and the files that undo has set aside?")):
            raise HearthError("Nothing was erased.", Code.DECLINED)
        await bus.call(ClearUndo())

    invocation.run(work)
    report(arguments, {"cleared": True}, "Erased undo's turns and copies for this workspace.")
