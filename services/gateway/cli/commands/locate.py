"""`hearth locate`."""

import argparse
import asyncio
import os
import time

from hearth.bus.client import Client
from hearth.bus.messages.indexer import FIRST_VECTORS_SECONDS
from hearth.bus.messages.locate import Locate, Located
from hearth.bus.messages.retriever import MAX_HITS
from hearth.configs.errors import UsageError
from hearth.services.gateway.cli.commands.index import run_indexed
from hearth.services.gateway.console import piped, terminal
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.setup import provision

_WIDTH = 160


async def _piped() -> str:
    return "\n".join([line async for line in piped.lines()])


def locate(arguments: argparse.Namespace) -> None:
    text = asyncio.run(_piped()) if arguments.text == ["-"] else " ".join(arguments.text)
    if not text.strip() and not arguments.test.strip():
        raise UsageError('Describe the fault, or name a command that fails: hearth locate --test "pytest -q".')
    if not 1 <= arguments.k <= MAX_HITS:
        raise UsageError(f"-k takes a number from 1 to {MAX_HITS}.")
    invocation = Invocation(arguments)
    invocation.share_environment()
    provision.ensure_embedder(invocation)
    request = Locate(text, arguments.test, os.path.relpath(".", invocation.workspace), arguments.k)

    async def work(bus: Client) -> tuple[Located, float]:
        began = time.perf_counter()
        found = await bus.call(request, answerer=invocation.answer)
        return found, round((time.perf_counter() - began) * 1000, 2)

    found, elapsed = run_indexed(invocation, work, 0.0 if request.command else FIRST_VECTORS_SECONDS)
    terminal.warning(*found.notices)
    if arguments.json:
        terminal.result_json({"strategy": "hybrid", "ms": elapsed, "hits": found.hits, "failing": found.failing})
        return
    if not found.hits:
        terminal.notice("No results.")
    for hit in found.hits:
        place = terminal.styled(f"{hit.path}:{hit.start}-{hit.end}", "cyan")
        terminal.write(f"{place}  {terminal.styled(hit.symbol or '', 'bold')}  {hit.score:.0%}\n")
        terminal.result(f"    Why: {'; '.join(hit.reasons)}.")
        lines = hit.text.split("\n")
        for number in sorted(hit.lines):
            terminal.result(f"    {number:>5}  {lines[number - hit.start].strip()[:_WIDTH]}")
