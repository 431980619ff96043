"""Fits a question and the conversation before it into the model's context."""

from collections.abc import Sequence
from typing import NamedTuple

from hearth.bus.call import Call
from hearth.bus.messages.inference import MAX_IMAGE_BYTES, Image, MeasurePrompt, Message, ModelInfo, ToolSpec
from hearth.configs.errors import Code, HearthError
from hearth.services.agent.context import limits
from hearth.services.agent.context.exchange import Exchange
from hearth.services.agent.context.shipped import REPLIES
from hearth.services.agent.history import replay
from hearth.services.agent.history.compaction import summary_of
from hearth.services.lib.tokens import tokens_for

_MOST_CHARACTERS_PER_TOKEN = 12


class NoRoomForTools(HearthError):
    """A question's pictures fill the context that the tools leave."""


class Fitted(NamedTuple):
    messages: list[Message]
    first_kept: int  # the oldest exchange that is still in the prompt
    left_out: list[str]  # what the user must be told that the model does not see
    private: bool  # the newest message sums up turns that a cloud model must not see


class PromptFitter:
    def __init__(
        self,
        call: Call,
        model: ModelInfo,
        system: Message,
        images: tuple[Image, ...] = (),
        tools: tuple[ToolSpec, ...] = (),
    ) -> None:
        self._bus = call.bus
        self._model = model
        self._images = images
        self._system = system
        self.tools = tools
        self.room = limits.prompt_tokens(model, call.context.settings)
        self.reserved = 0  # tokens, for what will be put ahead of the question

    async def spare(self, question: str) -> int:
        """The tokens left for sources and history, which are fewer than none if the question does not fit."""
        if len(question) > self.room * _MOST_CHARACTERS_PER_TOKEN:
            return self.room - tokens_for(len(question))
        return self.room - self.reserved - await self.measure([self._system, Message("user", question, self._images)])

    async def check_question(self, question: str) -> int:
        """As `spare`. Nothing is cut in silence: a question that is too long fails."""
        if (spare := await self.spare(question)) < 0:
            raise (NoRoomForTools if self._images and self.tools else HearthError)(
                f"The question is too long: {self.room - spare} tokens, and {self._model.name} has room for "
                f"{self.room} in its context of {self._model.context}. Shorten it, or raise inference.context if the "
                "model allows.",
                Code.CONTEXT_FULL,
            )
        return spare

    async def with_history(self, history: Sequence[Exchange], first_kept: int, message: str) -> Fitted:
        """History only grows, so that the model reads each token once. When it is full, its start is compacted."""
        start, model, characters = first_kept, self._model, self.room // 2
        while True:
            older, shown = self._visible(history[:start]), self._visible(history[start:])
            # In the newest message, the summary leaves the kept turns where a local model can reuse them.
            summary = summary_of(older, characters)
            summary = "" if any(summary in e.prompt and not e.trace.messages for e in shown) else summary
            messages = [self._system, *(one for exchange in shown for one in replay.in_words(exchange, model))]
            messages.append(Message("user", f"{summary}\n\n{message}" if summary else message, self._images))
            if not (shown or summary) or (_pictures_fit(messages) and await self.measure(messages) <= self.room):
                break
            if shown:
                start = max(start + 1, self._recent(history))
            else:
                characters //= 2
        left_out = [REPLIES["compacted"]] if start > first_kept else []
        return Fitted(messages, start, left_out, bool(summary) and any(exchange.private for exchange in older))

    def _visible(self, exchanges: Sequence[Exchange]) -> list[Exchange]:
        return [exchange for exchange in exchanges if replay.visible(exchange, self._model)]

    def _recent(self, history: Sequence[Exchange]) -> int:
        """Where the turns start that are kept whole. A server reads them again, so they get a quarter of the room."""
        sizes = [sum(len(one.content) + 20 for one in replay.in_words(e, self._model)) for e in history]
        start = len(history) - 1
        while start and sum(sizes[start - 1 :]) <= self.room:
            start -= 1
        return start

    async def measure(self, messages: list[Message]) -> int:
        return await self._bus.call(MeasurePrompt(messages, self.tools))


def _pictures_fit(messages: list[Message]) -> bool:
    return sum(len(image.data) for message in messages for image in message.images) <= MAX_IMAGE_BYTES
