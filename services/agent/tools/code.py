"""Tools that ask the index."""

from typing import Annotated

from msgspec import Meta

from hearth.bus.messages.indexer import Index, IndexSummary
from hearth.bus.messages.retriever import MAX_DEPTH, Direction, DrawMap, MeasureEntropy, QueryGraph, Search, Verb
from hearth.services.agent.context.tool import Count, Positive, Text, tool
from hearth.services.agent.tools.tool_context import ToolContext

_LINES_PER_HIT = 12


def refresh_index(ctx: ToolContext) -> None:
    ctx.notices += [
        text for update in ctx.stream(Index()) if isinstance(update, IndexSummary) for text in update.notices
    ]


@tool("LOOK", core=True)
def search(ctx: ToolContext, query: Text, k: Count = 5, path: str = "") -> str:
    """Search the workspace's code by meaning or by name."""
    refresh_index(ctx)
    result = ctx.request(Search(query, k, paths=(path,) if path else ()))
    ctx.notices += result.notices
    return "\n\n".join(
        "\n".join([f"{hit.path}:{hit.start}-{hit.end} {hit.symbol or ''}", *hit.text.split("\n")[:_LINES_PER_HIT]])
        for hit in result.hits
        if not ctx.paths.is_secret(hit.path)
    )


@tool("LOOK", if_empty="The graph has nothing for that. Try search or grep.")
def graph(
    ctx: ToolContext,
    verb: Verb,
    symbol: Text,
    depth: Annotated[int, Meta(ge=0, le=MAX_DEPTH)] = 0,
    direction: Direction = "both",
) -> str:
    """Ask the code graph where a symbol is defined, for its callers, callees, bases or imports, or what a change to
    it could affect (blast)."""
    refresh_index(ctx)
    result = ctx.request(QueryGraph(verb, symbol, depth, direction))
    if result.suggestions:
        ctx.notices.append(f"No symbol is named '{symbol}'. Did you mean {', '.join(result.suggestions)}?")
    if result.unparsed:
        ctx.notices.append(result.unparsed)
    if result.truncated:
        ctx.more = "There are more. Lower the depth."
    lines = [f"'{symbol}' is ambiguous. Name one of these:"] if result.candidates else []
    for node in result.candidates or result.hits:
        if not ctx.paths.is_secret(node.path):
            notes = [
                node.relation or node.signature,
                "test" if node.test else "",
                "uncertain" if not node.certain else "",
            ]
            lines.append(f"{node.path}:{node.start}-{node.end} {node.symbol} ({', '.join(filter(None, notes))})")
    return "\n".join(lines)


@tool("LOOK", if_empty="The workspace has no indexed files.")
def repository_map(ctx: ToolContext, tokens: Positive = 600) -> str:
    """Give an overview of the project: its most used symbols, by file."""
    refresh_index(ctx)
    lines, hidden = [], False
    for line in ctx.request(DrawMap(tokens)).text.split("\n"):
        if not line.startswith(" "):
            hidden = ctx.paths.is_secret(line.rstrip(":"))
        lines += [line] if not hidden else []
    return "\n".join(lines)


@tool("LOOK")
def entropy(ctx: ToolContext) -> str:
    """Find dead code, unused dependencies, orphan files and stale .env keys."""
    refresh_index(ctx)
    report = ctx.request(MeasureEntropy())
    ctx.notices += report.notices
    lines = [f"Entropy score: {report.score} of 100, where 0 is clean."]
    for kind in ("unused_dependencies", "dead_exports", "orphan_files", "stale_env_keys"):
        shown = [found for found in getattr(report, kind) if not ctx.session.rules.hides(found.path)]
        lines += [f"{kind.replace('_', ' ')}: {found.path}:{found.line} {found.name}" for found in shown]
    return "\n".join(lines)
