"""`hearth search`."""

import argparse
import os
import time
from pathlib import Path
from typing import Any

from hearth.bus.client import Client
from hearth.bus.messages.indexer import FIRST_VECTORS_SECONDS
from hearth.bus.messages.retriever import Hit, Search
from hearth.services.gateway.cli.commands.index import run_indexed
from hearth.services.gateway.console import piped, terminal
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.setup import provision
from hearth.services.lib.codeindex.routing import is_report, route

_PREVIEW_LINES = 3
_PREVIEW_WIDTH = 160


def search(arguments: argparse.Namespace) -> None:
    invocation = Invocation(arguments)
    provision.ensure_embedder(invocation)
    paths = tuple(_in_workspace(invocation, path) for path in arguments.path)
    said: set[str] = set()

    async def work(bus: Client) -> None:
        async def answer(query: str) -> dict[str, Any]:
            began = time.perf_counter()
            result = await bus.call(
                Search(query, arguments.k, arguments.strategy, paths=paths, languages=tuple(arguments.language))
            )
            elapsed = round((time.perf_counter() - began) * 1000, 2)
            terminal.warning(*(text for text in result.notices if text not in said))
            said.update(result.notices)
            return {"strategy": result.strategy, "ms": elapsed, "hits": result.hits}

        if arguments.query == ["-"]:
            await piped.answer_each(answer)
        elif arguments.json:
            terminal.result_json(await answer(" ".join(arguments.query)))
        else:
            _show((await answer(" ".join(arguments.query)))["hits"])

    run_indexed(invocation, work, FIRST_VECTORS_SECONDS, graph=_needs_graph(arguments))


def _needs_graph(arguments: argparse.Namespace) -> bool:
    query = " ".join(arguments.query)
    strategy = arguments.strategy or route(query).strategy
    return query == "-" or strategy in ("structural", "hybrid") or is_report(query)


def _in_workspace(invocation: Invocation, pattern: str) -> str:
    """A path that exists from the current folder is taken from there, as a shell's completion gives it."""
    path = Path(pattern).resolve() if os.path.exists(pattern) else None
    return (
        path.relative_to(invocation.workspace).as_posix()
        if path and path.is_relative_to(invocation.workspace)
        else pattern
    )


def _show(hits: list[Hit]) -> None:
    if not hits:
        terminal.notice("No results.")
    for hit in hits:
        place = terminal.styled(f"{hit.path}:{hit.start}-{hit.end}", "cyan")
        marks = (" ★" if hit.starred else "") + ("" if hit.certain else "  (uncertain)")
        terminal.write(f"{place}  {terminal.styled(hit.symbol or hit.title, 'bold')}{marks}".rstrip() + "\n")
        for line in [line.strip() for line in hit.text.split("\n") if line.strip()][:_PREVIEW_LINES]:
            terminal.result(f"    {line[:_PREVIEW_WIDTH]}")
