"""Tools for long-term memory."""

from hearth.bus.contract import Context
from hearth.bus.messages.memory import Add, Recall
from hearth.services.agent.context.tool import Count, Text, tool
from hearth.services.agent.safety.permissions.approvals import Wish
from hearth.services.agent.tools.tool_context import ToolContext

_LONGEST_HIT = 400
_SEARCHED = 20  # beyond those asked for, since questions and receipts are passed over


def _missing(context: Context) -> str:
    return "" if context.settings.memory.enabled else "Run `hearth config set memory.enabled true`."


@tool("DO", missing=_missing)
def remember(ctx: ToolContext, text: Text) -> str:
    """Keep something that the user said for later conversations, in their own words."""
    ctx.permit(Wish("Remember this?", text, free=True))
    added = ctx.request(Add(text))
    ended = [f"No longer true: {fact.text}" for fact in added.closed]
    return "\n".join(
        [f"Remembered as {added.id}.", *ended, *(["A secret in it was left out."] if added.redacted else [])]
    )


@tool("LOOK", missing=_missing, if_empty="Nothing is remembered about that.")
def recall(ctx: ToolContext, query: Text, k: Count = 5) -> str:
    """Search long-term memory for what was said in earlier conversations."""
    # A turn that is not private may be shown to a cloud model, now or after a switch.
    # And a local model may have read private records before it wrote the query.
    asked = Recall(query, min(k + _SEARCHED, 200), shareable=not ctx.settings.private, relevant_only=True, private=True)
    found = ctx.request(asked)
    ctx.notices += found.notices
    stated = {fact.source for fact in found.facts}
    hits = [hit for hit in found.hits if hit.id not in stated][:k]
    lines = [f"[{fact.source}] {fact.text}" for fact in found.facts]
    for hit in hits:
        text = " ".join(hit.text.split())[:_LONGEST_HIT]
        lines.append(f"[{hit.id}] {hit.time[:10]} {hit.speaker}: {text}{' (no longer true)' if hit.outdated else ''}")
    return "\n".join(lines)
