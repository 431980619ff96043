"""The words that a request gives for a commit, a tag or a stash."""

from hearth.services.agent.context.questions import clipped, odds_of, reply_to
from hearth.services.agent.context.words import quotes_in
from hearth.services.agent.edit.workspace import Workspace
from hearth.services.agent.task.order import Order
from hearth.services.agent.task.policies.guided.listing import spans_of

_TOKENS = 60


async def message_in(workspace: Workspace, order: Order, *, amends: bool) -> str:
    """Empty if it gives none. They are the user's own, letter for letter."""
    turn, request = workspace.turn, clipped(" ".join(order.text.split()))
    written = "".join(new for _, _, new in workspace.history)
    quotes = [one for one in quotes_in(order.text) if not workspace.resolve(one) and one not in written]
    if (await odds_of(turn, "dictated", order.english or request))["yes"] < (0.15 if quotes else 0.7):
        return ""
    if quotes:
        return quotes[-1]
    if amends and workspace.files_named(request):  # it adds those, and a wrong guess would lose the old message
        return ""
    grammar = "\n".join(["root ::= text", *spans_of(request)])
    words = (await reply_to(turn, "message", request, _TOKENS, grammar=grammar)).text.strip()
    at = request.lower().rfind(words.lower())
    return request[at : at + len(words)] if at > 0 else ""
