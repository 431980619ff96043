"""Saved turns as the messages of a prompt. The same turns always give the same messages, so a cache of them holds."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from hearth.bus.messages.inference import Image, Message, ModelInfo
from hearth.services.agent.context.exchange import Exchange
from hearth.services.agent.context.shipped import PROMPTS

_WORDS = PROMPTS["history"]
_LONGEST_FOR_A_SMALL_MODEL = 1200  # characters of a larger model's reply
_SHORT = 300  # characters of a result or an argument that are never worth leaving out


def visible(exchange: Exchange, model: ModelInfo) -> bool:
    return not (exchange.private and model.cloud)


def images_of(exchange: Exchange, model: ModelInfo) -> tuple[Image, ...]:
    """Not those of a turn that failed before any reply, since they may be what the provider refused."""
    return exchange.images if model.vision and (exchange.reply or exchange.ending != "failed") else ()


def mark_of(exchange: Exchange) -> str:
    """What the model is told of a turn that did not come to its end."""
    return "" if exchange.complete else str(_WORDS[exchange.ending or "abandoned"])


def in_words(exchange: Exchange, model: ModelInfo) -> list[Message]:
    """The question and the reply alone, for a prompt without tools."""
    asked, reply = exchange.request if exchange.trace.messages else exchange.prompt, exchange.reply
    if exchange.trace.messages and model.policy != "native" and len(reply) > _LONGEST_FOR_A_SMALL_MODEL:
        reply = f"…{reply[-_LONGEST_FOR_A_SMALL_MODEL:]}"
    reply = "\n".join(filter(None, [reply, mark_of(exchange)]))
    return [Message("user", asked, images_of(exchange, model)), Message("assistant", reply or _WORDS["silent"])]


def closed(messages: Sequence[Message]) -> list[Message]:
    """As every provider takes them: each call has its result, no reply is empty, and a reply comes last."""
    whole: list[Message] = []
    unanswered: list[str] = []
    for message in messages:
        if message.role == "tool":
            unanswered = [call for call in unanswered if call != message.tool_call_id]
        else:
            whole += map(_no_result, unanswered)
            unanswered = [call.id for call in message.tool_calls]
        is_silent = message.role == "assistant" and not (message.content.strip() or message.tool_calls)
        whole.append(Message("assistant", _WORDS["silent"]) if is_silent else message)
    whole += map(_no_result, unanswered)
    return whole if whole and whole[-1].role == "assistant" else [*whole, Message("assistant", _WORDS["silent"])]


def _no_result(call: str) -> Message:
    return Message("tool", _WORDS["no_result"], tool_call_id=call, is_error=True)


def shortened(message: Message) -> Message:
    """Without a long result or long arguments. What was said, and which calls were made, stays."""
    if message.role == "tool":
        return replace(message, content=_WORDS["dropped"]) if len(message.content) > _SHORT else message
    calls = [
        replace(call, arguments={name: _brief(value) for name, value in call.arguments.items()})
        for call in message.tool_calls
    ]
    return replace(message, tool_calls=tuple(calls))


def _brief(value: Any) -> Any:
    if not isinstance(value, str) or len(value) <= 2 * _SHORT:
        return value
    return _WORDS["clipped"].format(start=value[: _SHORT // 2], count=len(value) - _SHORT // 2)


def characters_in(message: Message) -> int:
    return len(message.content) + sum(len(str(call.arguments)) for call in message.tool_calls)
