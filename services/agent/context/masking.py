"""Masks what a model wrote, before it is saved. Everything else in a turn was masked on its way to the model."""

import json
from typing import Any

from msgspec.structs import replace

from hearth.bus.messages.inference import Message
from hearth.services.lib.masking.placeholders import mask, secrets_in


def as_saved(message: Message, *, saw_images: bool) -> Message:
    """The words stay as the user saw them, unless the model may have read a secret off an image."""
    if message.role != "assistant":
        return message
    calls = [
        replace(call, arguments={name: _masked(name, value) for name, value in call.arguments.items()})
        for call in message.tool_calls
    ]
    # Thinking is signed, so it can be left out but not changed.
    thinking = [block for block in message.thinking if not secrets_in(block.data.replace('\\"', '"'))]
    content = mask(message.content) if saw_images else message.content
    return replace(message, content=content, tool_calls=tuple(calls), thinking=tuple(thinking))


def _masked(name: str, value: Any) -> Any:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    masked = mask(text)
    for placeholder, secret in secrets_in(json.dumps({name: masked[:200]})).items():  # one that only its name shows
        masked = masked.replace(secret, placeholder)
    return value if masked == text else masked
