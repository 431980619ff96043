"""A command for a request, from one that carried out a similar request in this workspace."""

from typing import NamedTuple

from hearth.services.agent.context.questions import reply_to
from hearth.services.agent.context.turn_context import TurnContext
from hearth.services.agent.context.words import code_names, flags_in, is_file_name
from hearth.services.agent.extensions.matching import closeness_of, content_words

_RELATED, _THE_SAME = 0.45, 0.6  # two requests, by meaning or by the share of their words
_TOKENS = 100


class Earlier(NamedTuple):
    request: str
    command: str
    closeness: float

    @property
    def asks_the_same(self) -> bool:
        return self.closeness >= _THE_SAME


async def nearest(turn: TurnContext, request: str) -> Earlier | None:
    """A request that spells its own command out needs none."""
    if not (runs := turn.briefing.experience.runs) or "`" in request:
        return None
    embedder, requests = turn.call.context.settings.embedding.model, [run.request for run in runs]
    near = await closeness_of(turn.call.bus, embedder, request, requests) or _by_words(request, requests)
    closeness, run = max(zip(near, runs, strict=True), key=lambda pair: pair[0])
    return Earlier(run.request, run.command, closeness) if closeness >= _RELATED else None


def _by_words(request: str, others: list[str]) -> list[float]:
    words = content_words(request)
    return [len(words & theirs) / max(1, len(words | theirs)) for theirs in map(content_words, others)]


async def adapted(turn: TurnContext, request: str, earlier: Earlier | None) -> str:
    """What the model writes with the earlier request as its only example, if code can vouch for that."""
    if not earlier:
        return ""
    reply = await reply_to(turn, "command", " ".join(request.split()), _TOKENS, only=[earlier[:2]])
    command = reply.text.strip()
    return command if not reply.cut and _follows(earlier, request, command) else ""


def _follows(earlier: Earlier, request: str, command: str) -> bool:
    """It is the earlier command, with at most some arguments changed to words of the request.

    A small model copies its example too readily, so a name or number in the request must be in the command.
    """
    before, now = earlier.command.split(), command.split()
    said = {word.strip(".,;:?!") for word in request.split()}
    if len(before) != len(now) or before[:1] != now[:1] or "\n" in command:
        return False
    values = [word for word in said if word.isdigit() or "/" in word or is_file_name(word)]
    particulars = [*code_names(request), *flags_in(request), *values]
    if not all(word in command or word in earlier.request for word in particulars):
        return False
    changed = [new for old, new in zip(before, now, strict=True) if old != new]
    return said.difference(before).issuperset(changed) if changed else earlier.asks_the_same
