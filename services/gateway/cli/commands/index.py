"""`hearth index`."""

import argparse
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

import msgspec

from hearth.bus.client import Client
from hearth.bus.messages.indexer import Forget, Index, IndexProgress
from hearth.services.gateway.cli.results import report
from hearth.services.gateway.console import terminal
from hearth.services.gateway.console.terminal import counted
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.operations import index as indexing
from hearth.services.gateway.render import events
from hearth.services.gateway.setup import provision

T = TypeVar("T")


def _show_progress(update: IndexProgress) -> None:
    terminal.progress(str(events.doing(update)))


def run_indexed(
    invocation: Invocation, work: Callable[[Client], Awaitable[T]], vectors_seconds: float = 0.0, *, graph: bool = True
) -> T:
    """Once the index is up to date."""
    request = Index("words" if graph else "text", first_vectors_seconds=vectors_seconds)

    async def indexed(bus: Client) -> T:
        terminal.warning(*await indexing.refresh(bus, request, _show_progress, invocation.answer))
        return await work(bus)

    return invocation.run(indexed)


def index(arguments: argparse.Namespace) -> None:
    invocation = Invocation(arguments, arguments.path)
    if arguments.forget:
        existed = invocation.call(Forget())
        said = f"Forgot {invocation.workspace}." if existed else f"{invocation.workspace} has no index."
        report(arguments, {"workspace": str(invocation.workspace), "forgotten": existed}, said)
        return
    provision.ensure_embedder(invocation)
    began, request = time.perf_counter(), Index(arguments.wait, explicit=True)
    summary = invocation.run(lambda bus: indexing.run(bus, request, _show_progress, invocation.answer))
    terminal.warning(*indexing.notices_of(summary))
    seconds = round(time.perf_counter() - began, 2)
    if arguments.json:
        terminal.result_json(msgspec.structs.asdict(summary) | {"seconds": seconds})
        return
    sizes = f"{counted(summary.files, 'file')}, {counted(summary.symbols, 'symbol')}"
    terminal.result(f"Indexed {summary.workspace} in {seconds:.1f} s: {sizes}. Watching for changes.")
    if summary.skipped:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in summary.skipped.items())
        terminal.result(f"Skipped {counted(sum(summary.skipped.values()), 'file')}: {reasons}.")
    if arguments.wait != "all" and not summary.vectors_complete and not summary.notices:
        terminal.notice("Vectors are filling in behind.")
