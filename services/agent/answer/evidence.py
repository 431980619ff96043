"""A turn's evidence as the user gets it: at once, and again under the reply with any doubts about that."""

from collections.abc import Sequence

from hearth.bus.messages.agent import Sources
from hearth.services.agent.answer import citations, claims
from hearth.services.agent.answer.forms import CHOSEN, COUNTED, NOT_OF_THE_CODE, Form
from hearth.services.agent.answer.passages import Passage
from hearth.services.agent.answer.retrieval import Findings
from hearth.services.agent.context.selection import policy_of
from hearth.services.agent.context.shipped import REPLIES
from hearth.services.agent.context.turn_context import TurnContext, joined


class Evidence:
    def __init__(self, turn: TurnContext, form: Form, found: Findings) -> None:
        self._turn, self.form, self.found = turn, form, found
        self.passages: Sequence[Passage] = ()  # those that were shown
        self.computed = ""  # a query over the piped input, with its result
        self.is_expected = False  # the reply must rest on something, though this turn found nothing

    @property
    def exists(self) -> bool:
        return bool(self.passages or self.computed or self.found.outline or self.is_expected)

    @property
    def _sizes(self) -> tuple[int, int]:
        return citations.FULL if self.form.name in ("how", "why") else citations.USUAL

    def show(self, passages: Sequence[Passage]) -> None:
        """Before the model has read anything."""
        turn, self.passages = self._turn, passages
        sizes = citations.BRIEF if self.found.outline or self.form.name in (*CHOSEN, "other") else self._sizes
        turn.sources = citations.sources_of(passages, self.found.query, sizes)
        turn.sources += citations.sources_of(self.found.further, self.found.query, citations.BRIEF)
        turn.meter.note_sources()
        turn.emit(Sources(turn.sources))

    def unsupported(self, reply: str, *, has_looked: bool = False) -> list[str]:
        turn = self._turn
        is_native = policy_of(turn.model, turn.call.context.settings) == "native"
        if not (self.exists or is_native):
            return []
        read = [turn.system.content, turn.attachment, turn.briefing.notes, turn.exchange.request, self.computed]
        read += [self.found.outline, self.found.answer, turn.exchange.prompt if has_looked else ""]
        earlier = turn.conversation.exchanges[turn.first_kept :]
        read += [exchange.prompt for exchange in earlier]
        for message in (one for exchange in (*earlier, turn.exchange) for one in exchange.trace.messages):
            read += (
                [str(call.arguments) for call in message.tool_calls]
                if message.role == "assistant"
                else [message.content]
            )
        may_propose = not self.exists or self.form.name in NOT_OF_THE_CODE or (is_native and self.form.name == "usage")
        found = claims.unsupported(reply, self.passages, "\n".join(read), may_propose=may_propose)
        return [claim for claim in found if len(claim) > 1 or not is_native]  # a capable model can count to nine

    def note_before_a_retry(self, reply: str, doubted: Sequence[str]) -> None:
        self._close_a_fence(reply)
        self._turn.say_apart(_note_on(doubted) + REPLIES["another_try"])

    def put_under(self, reply: str, *, has_looked: bool) -> None:
        """Of a model that `has_looked` with tools, the excerpts are no longer the sources."""
        notes = _note_on(self.unsupported(reply, has_looked=has_looked))
        if self.passages and not has_looked and self.form.name in ("items", *COUNTED):
            notes = joined(notes, REPLIES["may_be_partial"])
        quoted, self.computed = joined(self.computed, "" if has_looked else self._quoted(reply)), ""
        if notes or quoted:
            self._close_a_fence(reply)
        self._turn.say_apart(notes)
        self._turn.quote(quoted)

    def _quoted(self, reply: str) -> str:
        form, found = self.form.name, self.found
        if form in ("how", "why") and not found.outline:
            quoted = citations.in_markdown(self.passages, found.query, self._sizes, as_steps=form == "how")
            return joined(quoted, citations.places_of(found.further, "See also"))
        supporting = citations.supporting(reply, self._turn.question, self.passages)
        if form == "other" or found.outline:  # no line decides an order or an overview
            return joined(found.outline, citations.places_of(supporting))
        return citations.in_markdown(supporting, found.query, self._sizes)

    def _close_a_fence(self, reply: str) -> None:
        if reply.count("```") % 2:
            self._turn.say("\n```")


def _note_on(doubted: Sequence[str]) -> str:
    if not doubted:
        return ""
    return REPLIES["unsupported"].format(claims=", ".join(doubted), verb="are" if doubted[1:] else "is")
