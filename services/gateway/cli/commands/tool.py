"""`hearth tool` and `hearth permissions`."""

import argparse
import json
from typing import Any

import msgspec

from hearth.bus.messages.tools import MAX_ARGUMENT_BYTES, ListTools, Receipt, RunTool, ShowPermissions
from hearth.configs.errors import HearthError, UsageError
from hearth.services.gateway.cli.results import report
from hearth.services.gateway.console import piped, terminal
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.render import reports


def tool(arguments: argparse.Namespace) -> None:
    invocation = Invocation(arguments)
    invocation.share_environment()
    if arguments.name is None:
        _list_tools(invocation, arguments.json)
        return
    request = RunTool(arguments.name, _parsed(arguments.arguments))
    receipt = invocation.call(request)
    terminal.warning(*receipt.notices)
    if arguments.json:
        terminal.result_json(receipt)
    else:
        _show(receipt)
    if not receipt.ok:
        raise HearthError(receipt.error, receipt.code)


def _parsed(text: str) -> dict[str, Any]:
    if text == "-":
        too_long = UsageError(f"A call's arguments may be {MAX_ARGUMENT_BYTES >> 20} MB at most. Send less.")
        text = piped.text(MAX_ARGUMENT_BYTES, too_long)
    example = """Write one object in single quotes, like '{"path": "README.md"}'."""
    try:
        parsed = json.loads(text, strict=False)  # which lets a string have real line breaks
        msgspec.msgpack.encode(parsed)
    except (ValueError, OverflowError, RecursionError) as error:
        raise UsageError(f"The arguments are not usable JSON ({error}). {example}") from None
    if not isinstance(parsed, dict):
        raise UsageError(f"The arguments are not a JSON object. {example}")
    return parsed


def _show(receipt: Receipt) -> None:
    if receipt.output:
        terminal.result(receipt.output.replace("\r\n", "\n").removesuffix("\n"))
    if receipt.sandbox:  # the other tools say themselves what they changed
        for kind in ("created", "changed", "deleted"):
            if names := [change.path for change in receipt.changes if change.kind == kind]:
                terminal.notice(f"{kind.capitalize()} {reports.some(names)}.")
    if receipt.ok and receipt.hint:
        terminal.notice(receipt.hint)


def _list_tools(invocation: Invocation, as_json: bool) -> None:
    tools = invocation.call(ListTools())
    if as_json:
        terminal.result_json({"tools": tools})
        return
    for found in tools:
        names = [name + ("?" if name not in found.schema["required"] else "") for name in found.schema["properties"]]
        marks = ", ".join([found.trunk, *(["core"] if found.core else []), *(["network"] if found.network else [])])
        terminal.write(f"{terminal.styled(found.name, 'bold')}({', '.join(names)})  {terminal.styled(marks, 'dim')}\n")
        terminal.result(f"    {found.unavailable or found.description}")


def permissions(arguments: argparse.Namespace) -> None:
    invocation = Invocation(arguments)
    invocation.share_environment()
    found = invocation.call(ShowPermissions(arguments.reset))
    report(arguments, found, reports.permissions(found))
