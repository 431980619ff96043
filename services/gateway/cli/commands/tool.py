"""`hearth tool` and `hearth permissions`."""

import argparse
import json
import sys
from typing import Any

import msgspec

from hearth.bus.messages.tools import MAX_ARGUMENT_BYTES, ListTools, Receipt, RunTool, ShowPermissions
from hearth.configs.errors import HearthError, UsageError
from hearth.configs.textfile import decode_text
from hearth.services.gateway.console import terminal
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.render import reports
from hearth.services.gateway.render.blocks import as_text


def tool(arguments: argparse.Namespace) -> None:
    invocation = Invocation(arguments)
    invocation.share_environment()
    if arguments.name is None:
        _list_tools(invocation, arguments.json)
        return
    request = RunTool(arguments.name, _parsed(arguments.arguments))
    receipt = invocation.run(lambda bus: bus.call(request, answerer=invocation.answer))
    for text in receipt.notices:
        terminal.warning(text)
    if arguments.json:
        terminal.result_json(receipt)
    else:
        _show(receipt)
    if not receipt.ok:
        raise HearthError(receipt.error, receipt.code)


def _parsed(text: str) -> dict[str, Any]:
    if text == "-":
        data = sys.stdin.buffer.read(MAX_ARGUMENT_BYTES + 1)
        if len(data) > MAX_ARGUMENT_BYTES:
            raise UsageError(f"A call's arguments may be {MAX_ARGUMENT_BYTES >> 20} MB at most. Send less.")
        text = decode_text(data) or ""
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
    tools = invocation.run(lambda bus: bus.call(ListTools()))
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
    report = invocation.run(lambda bus: bus.call(ShowPermissions(arguments.reset)))
    if arguments.json:
        terminal.result_json(report)
        return
    terminal.result(as_text(reports.permissions(report)))
