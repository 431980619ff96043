"""`hearth index`."""

import argparse
import time

import msgspec

from hearth.bus.client import Client
from hearth.bus.messages.indexer import Forget, Index, IndexSummary
from hearth.configs.errors import Code, HearthError
from hearth.services.gateway.console import terminal
from hearth.services.gateway.console.terminal import counted
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.render import events
from hearth.services.gateway.setup import provision


async def run_indexer(invocation: Invocation, bus: Client, request: Index) -> IndexSummary:
    async for update in bus.stream(request, answerer=invocation.answer):
        if not isinstance(update, IndexSummary):
            terminal.progress(str(events.doing(update)))
    assert isinstance(update, IndexSummary)
    for text in update.notices:
        terminal.warning(text)
    if not update.chunks:
        terminal.warning(update.empty_notice)
    return update


async def ensure_index(
    invocation: Invocation, bus: Client, vectors_seconds: float = 0.0, *, graph: bool = True
) -> None:
    try:
        await run_indexer(invocation, bus, Index("words" if graph else "text", first_vectors_seconds=vectors_seconds))
    except HearthError as error:
        if error.code not in (Code.UNAVAILABLE, Code.DISK_FULL):
            raise
        terminal.warning(f"The index may be out of date. {error}")


def index(arguments: argparse.Namespace) -> None:
    invocation = Invocation(arguments, arguments.path)
    if arguments.forget:
        existed = invocation.run(lambda bus: bus.call(Forget()))
        if arguments.json:
            terminal.result_json({"workspace": str(invocation.workspace), "forgotten": existed})
        else:
            terminal.result(f"Forgot {invocation.workspace}." if existed else f"{invocation.workspace} has no index.")
        return
    provision.ensure_embedder(invocation)
    began = time.perf_counter()
    summary = invocation.run(lambda bus: run_indexer(invocation, bus, Index(arguments.wait, explicit=True)))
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
