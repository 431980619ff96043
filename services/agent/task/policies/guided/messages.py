"""The words that a request gives for a commit, a tag or a stash."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

from hearth.services.agent.context.questions import clipped, odds_of, reply_to
from hearth.services.agent.context.turn_context import StepFailed
from hearth.services.agent.context.words import quotes_in
from hearth.services.agent.edit.workspace import Workspace
from hearth.services.agent.task.order import Order
from hearth.services.agent.task.policies.guided.listing import spans_of

_TOKENS = 60
_ALIKE = 0.8


def corrected(old: str, given: str, quotes: Sequence[str]) -> str:
    """A commit's message with one part put right, if the request is about a part. Otherwise `given` is all of it."""
    wrong = [quote for quote in quotes if re.search(rf"(?<!\w){re.escape(quote)}(?!\w)", old)]
    right = [quote for quote in quotes if quote not in wrong]
    if len(wrong) == len(right) == 1:
        return re.sub(rf"(?<!\w){re.escape(wrong[0])}(?!\w)", lambda _: right[0], old)
    words, length = old.partition("\n")[0].split(), len(given.split())
    parts = [" ".join(words[at : at + length]) for at in range(len(words) - length + 1)]
    if length == 1 and given in parts and parts[1:]:
        raise StepFailed(f'The last message has "{given}" already. Quote what it should say instead.')
    misspelt = [] if given in parts else get_close_matches(given, parts, 1, _ALIKE)
    return old.replace(misspelt[0], given, 1) if misspelt else given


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
