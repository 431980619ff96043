"""Whether a message asks for a review, a commit message or a shell command, and for nothing to be changed."""

from hearth.services.agent.context.reading import read
from hearth.services.agent.context.turn_context import TurnContext
from hearth.services.agent.context.words import prose_and_pasted
from hearth.services.agent.task.order import Work
from hearth.services.agent.task.roles.table import ROLES

_TAGS = ("+review", "+message", "+command")


async def small_job(turn: TurnContext) -> Work | None:
    """Does the job, if the message asks for one."""
    text = prose_and_pasted(turn.question)[0]
    reading = await read(turn, text)
    tag, is_for_a_role = max(_TAGS, key=reading.of), any(role in text.lower() for role in ROLES)
    if reading.of(tag) < 0.5 or reading.acts >= 0.5 or is_for_a_role or turn.request.images:
        return None
    from hearth.services.agent.task.small_jobs import in_words  # an answer needs no tools or parsers

    return await in_words.take(turn, tag)
