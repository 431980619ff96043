"""The small questions of questions.toml, put to the turn's model."""

from collections.abc import Sequence

from hearth.bus.messages.inference import Message
from hearth.services.agent.context.shipped import load
from hearth.services.agent.context.turn_context import Completion, TurnContext
from hearth.services.agent.context.words import sentences_in

QUESTIONS = load("context/questions.toml")
LONGEST_MESSAGE = 1200  # characters, in a question about it; an edit's prompt has all of it


def clipped(text: str, most: int = LONGEST_MESSAGE) -> str:
    return text if len(text) <= most else f"{text[: most * 2 // 3]} … {text[-most // 3 :]}"


def _turns(examples: Sequence[Sequence[str]]) -> list[Message]:
    return [one for asked, reply in examples for one in (Message("user", asked), Message("assistant", reply))]


async def odds_of(turn: TurnContext, question: str, message: str) -> dict[str, float]:
    """By choice. All are 0 if a server's reply named none."""
    words = QUESTIONS[question]
    replies, prefill = words["replies"], words["prefill"]
    before = _turns([(asked, f"{prefill} {replies[choice]}") for asked, choice in words["examples"]])
    starts = [reply.split()[0].rstrip(".") for reply in replies.values()]
    shown = clipped(" ".join(message.split()))
    odds = await turn.choose(shown, starts, system=words["system"], before=before, prefill=prefill)
    return dict(zip(replies, odds, strict=True))


async def odds_of_later(turn: TurnContext, message: str) -> float:
    """That one sentence of a message puts off the change that another speaks of."""
    return (await odds_of(turn, "now", message))["no"] if len(sentences_in(message)) > 1 else 0.0


async def reply_to(
    turn: TurnContext,
    question: str,
    message: str,
    tokens: int,
    *,
    grammar: str = "",
    prefill: str = "",
    more: Sequence[Sequence[str]] = (),
    only: Sequence[Sequence[str]] = (),
) -> Completion:
    """`more` are examples for this message alone, after the usual ones. `only` take their place."""
    words = QUESTIONS[question]
    before = _turns(only or [*words["examples"], *more])
    if (key := (question, message, grammar, prefill, repr(before))) not in turn.replies:
        turn.replies[key] = await turn.complete(
            clipped(message),
            tokens,
            system=words["system"],
            before=before,
            prefill=prefill,
            stop=("\n\n",),
            grammar=grammar,
        )
    return turn.replies[key]
