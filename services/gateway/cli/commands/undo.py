"""`hearth undo` and `hearth redo`."""

import argparse

from hearth.bus.client import Client
from hearth.bus.contract import Confirm
from hearth.bus.messages.tools import ClearUndo, ListUndo, Redo, Undo
from hearth.configs.errors import Code, HearthError
from hearth.services.gateway.console import terminal
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.render import reports
from hearth.services.gateway.render.blocks import as_text


def undo(arguments: argparse.Namespace) -> None:
    if arguments.list:
        _list(arguments)
    elif arguments.clear:
        _clear(arguments)
    else:
        _replay(arguments, Undo(arguments.force))


def redo(arguments: argparse.Namespace) -> None:
    _replay(arguments, Redo(arguments.force))


def _replay(arguments: argparse.Namespace, request: Undo | Redo) -> None:
    undone = Invocation(arguments).run(lambda bus: bus.call(request))
    for text in undone.notices:
        terminal.warning(text)
    if arguments.json:
        terminal.result_json(undone)
    else:
        terminal.result(as_text(reports.undone(undone, "hearth redo" if isinstance(request, Undo) else "")))
    if undone.failed:
        raise HearthError("Some paths could not be written. Check their owners, or copy what was set aside.")


def _list(arguments: argparse.Namespace) -> None:
    history = Invocation(arguments).run(lambda bus: bus.call(ListUndo()))
    for text in history.notices:
        terminal.warning(text)
    if arguments.json:
        terminal.result_json(history)
    else:
        terminal.result(as_text(reports.undo_history(history)))


def _clear(arguments: argparse.Namespace) -> None:
    invocation = Invocation(arguments)

    async def work(bus: Client) -> None:
        if not await invocation.answer(Confirm("Erase this workspace's turns, and the files that undo has set aside?")):
            raise HearthError("Nothing was erased.", Code.DECLINED)
        await bus.call(ClearUndo())

    invocation.run(work)
    if arguments.json:
        terminal.result_json({"cleared": True})
    else:
        terminal.result("Erased undo's turns and copies for this workspace.")
