"""Tools about the conversation itself: finding more tools, and speaking to the user."""

from hearth.services.agent.context.tool import Text, tool
from hearth.services.agent.tools.catalog import available
from hearth.services.agent.tools.tool_context import ToolContext
from hearth.services.lib.codeindex.words import stems

_MOST_LOADED = 3


@tool("LOOK", core=True)
def tools_available(ctx: ToolContext) -> str:
    """Name every tool that can be loaded."""
    tools = available(ctx.context, ctx.session.tools)
    trunks = dict.fromkeys(found.trunk for found in tools)
    return "\n".join(f"{trunk}: {', '.join(t.name for t in tools if t.trunk == trunk)}" for trunk in trunks)


@tool("LOOK", core=True, if_empty="No tool fits those words. tools_available names them all.")
def tool_search(ctx: ToolContext, query: Text) -> str:
    """Load the tools that fit a name or a need."""
    tools, wanted = available(ctx.context, ctx.session.tools), set(stems(query[:1000].replace("_", " ")))
    named = {t.name: set(stems(t.name.replace("_", " "))) for t in tools}
    words = {t.name: named[t.name].union(stems(t.description)) for t in tools}
    rarity = {word: 1 / max(1, sum(word in known for known in words.values())) for word in wanted}
    scores = {n: sum(rarity[word] * (1 + (word in named[n])) for word in wanted & words[n]) for n in words}
    best = sorted((t for t in tools if scores[t.name]), key=lambda t: -scores[t.name])[:_MOST_LOADED]
    found = [t for t in tools if t.name == query.strip()] or best
    ctx.session.loaded += [t.name for t in found]
    return "\n".join(f"{t.usage}: {t.description}" for t in found)


@tool("SPEAK")
def send_message(_ctx: ToolContext, text: Text) -> str:
    """Say something to the user."""
    return text
