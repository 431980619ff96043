"""`hearth entropy`."""

import argparse

from hearth.bus.messages.retriever import MeasureEntropy
from hearth.services.gateway.cli.commands.index import run_indexed
from hearth.services.gateway.cli.results import report
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.render import reports
from hearth.services.gateway.render.blocks import Line, warnings


def entropy(arguments: argparse.Namespace) -> None:
    found = run_indexed(Invocation(arguments), lambda bus: bus.call(MeasureEntropy()))
    score = Line(f"Entropy score: {found.score} of 100, where 0 is clean.")
    report(arguments, found, [*warnings(found.notices), score, *reports.entropy_findings(found)])
