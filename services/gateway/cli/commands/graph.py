"""`hearth graph`."""

import argparse
import time
from typing import Any

import msgspec

from hearth.bus.client import Client
from hearth.bus.messages.retriever import DrawMap, GraphEdge, GraphResult, ListEdges, Node, QueryGraph
from hearth.services.gateway.cli.commands.index import run_indexed
from hearth.services.gateway.cli.results import report
from hearth.services.gateway.console import piped, terminal
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.render import mermaid


def query(arguments: argparse.Namespace) -> None:
    async def work(bus: Client) -> None:
        async def ask(symbol: str) -> GraphResult:
            return await bus.call(QueryGraph(arguments.verb, symbol, arguments.depth, arguments.direction))

        async def as_json(symbol: str) -> dict[str, Any]:
            began = time.perf_counter()
            return msgspec.structs.asdict(await ask(symbol)) | {"ms": round((time.perf_counter() - began) * 1000, 2)}

        if arguments.symbol == "-":
            await piped.answer_each(as_json)
        elif arguments.json or arguments.format == "json":
            terminal.result_json(await as_json(arguments.symbol))
        else:
            _show(await ask(arguments.symbol), arguments.symbol, arguments.format)

    run_indexed(Invocation(arguments), work)


def _line(node: Node) -> str:
    place = terminal.styled(f"{node.path}:{node.start}-{node.end}", "cyan")
    doubt = "" if node.certain else terminal.styled("  (uncertain)", "yellow")
    return f"{terminal.visible(node.symbol)}  {place}{doubt}\n"


def _show(result: GraphResult, asked: str, style: str) -> None:
    if result.candidates:
        terminal.result(f"'{asked}' is ambiguous. Give one of these names, or its path:line:")
        terminal.write("".join(f"  {_line(node)}" for node in result.candidates))
    elif not result.hits and not result.target:
        advice = f" Did you mean {', '.join(result.suggestions)}?" if result.suggestions else ""
        terminal.result(f"No symbol is named '{asked}'.{advice} {result.unparsed}".rstrip())
    elif style == "mermaid":
        terminal.result(mermaid.of_result(result))
    elif result.target is None:
        for node in result.hits:
            terminal.write(_line(node))
            details = [*(f"@{name}" for name in node.decorators), node.signature, node.doc.partition("\n")[0]]
            terminal.write("".join(f"    {terminal.visible(detail)}\n" for detail in details if detail))
    else:
        _show_related(result, result.target)


def _show_related(result: GraphResult, target: Node) -> None:
    terminal.write(_line(target))
    groups: dict[str, list[Node]] = {}
    for node in result.hits:
        groups.setdefault(f"Depth {node.depth}" if result.verb == "blast" else _HEADINGS[node.relation], []).append(
            node
        )
    if result.verb == "blast":
        groups["Tests affected"] = result.tests
    for heading, nodes in groups.items():
        terminal.result(f"{heading} ({len(nodes)}):")
        terminal.write("".join("  " * (1 if result.verb == "blast" else node.depth) + _line(node) for node in nodes))
    if not groups:
        terminal.result("Nothing in this workspace.")
    if result.truncated:
        terminal.warning(f"Only the first {len(result.hits):,} are shown. Lower --depth.")


_HEADINGS = {
    "caller": "Called by",
    "user": "Used by",
    "callee": "Calls",
    "base": "Inherits from",
    "subclass": "Inherited by",
    "imported": "Imports",
    "importer": "Imported by",
}


def edges(arguments: argparse.Namespace) -> None:
    async def work(bus: Client) -> list[GraphEdge]:
        return [edge async for chunk in bus.stream(ListEdges(tuple(arguments.kind))) for edge in chunk]

    found = run_indexed(Invocation(arguments), work)
    if arguments.json or arguments.format == "json":
        terminal.result_json({"edges": found})
    elif arguments.format == "mermaid":
        terminal.result(mermaid.flowchart([(e.source, e.kind, e.target, e.certain) for e in found]))
    elif found:
        terminal.result(
            "\n".join(f"{e.source} {e.kind} {e.target}{'' if e.certain else '  (uncertain)'}" for e in found)
        )


def repository_map(arguments: argparse.Namespace) -> None:
    drawn = run_indexed(Invocation(arguments), lambda bus: bus.call(DrawMap(arguments.tokens)))
    report(arguments, {"map": drawn.text, "tokens": drawn.tokens}, drawn.text)
