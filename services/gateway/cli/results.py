"""A command's result: as JSON for a script, or else in words."""

import argparse
from collections.abc import Iterable

from hearth.services.gateway.console import terminal
from hearth.services.gateway.render import blocks
from hearth.services.gateway.render.blocks import Block, Note


def report(arguments: argparse.Namespace, as_json: object, shown: str | Iterable[Block]) -> None:
    """Warnings go to stderr either way."""
    if arguments.json:
        if not isinstance(shown, str):
            blocks.show(block for block in shown if isinstance(block, Note) and block.tone == "warning")
        terminal.result_json(as_json)
    elif isinstance(shown, str):
        terminal.result(shown)
    else:
        blocks.show(shown)
