"""`hearth entropy`."""

import argparse

from hearth.bus.client import Client
from hearth.bus.messages.retriever import EntropyReport, MeasureEntropy
from hearth.services.gateway.cli.commands.index import ensure_index
from hearth.services.gateway.console import terminal
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.render import reports
from hearth.services.gateway.render.blocks import Heading, as_text


def entropy(arguments: argparse.Namespace) -> None:
    invocation = Invocation(arguments)

    async def work(bus: Client) -> EntropyReport:
        await ensure_index(invocation, bus)
        return await bus.call(MeasureEntropy())

    report = invocation.run(work)
    for text in report.notices:
        terminal.warning(text)
    if arguments.json:
        terminal.result_json(report)
        return
    terminal.result(f"Entropy score: {report.score} of 100, where 0 is clean.")
    for block in reports.entropy_findings(report):
        terminal.result(("\n" if isinstance(block, Heading) else "") + as_text([block]))
