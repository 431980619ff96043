"""A command's result: as JSON for a script, or else in words."""

import argparse
from collections.abc import Iterable

from hearth.services.gateway.console import terminal
from hearth.services.gateway.render import blocks
from hearth.services.gateway.render.blocks import Block, Line, Note


def report(arguments: argparse.Namespace, as_json: object, shown: str | Iterable[Block]) -> None:
    """Warnings go to stderr either way."""
    shown = [Line(shown)] if isinstance(shown, str) else shown
    if arguments.json:
        blocks.show(block for block in shown if isinstance(block, Note) and block.tone == "warning")
        terminal.result_json(as_json)
    else:
        blocks.show(shown)
