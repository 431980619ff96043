"""Masks every part of a request to a model."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from hearth.bus.messages.inference import Generate, Message, ToolSpec
from hearth.services.lib.masking.placeholders import mask, secrets_in, unmask


def masked_request(request: Generate) -> Generate:
    # In an internal request, Hearth writes the assistant's messages too.
    messages = masked_messages(request.messages, is_conversation=not request.internal)
    return replace(
        request,
        messages=messages,
        tools=masked_tools(request.tools),
        prefill=mask(request.prefill),
        choices=tuple(map(mask, request.choices)),
        stop=tuple(map(mask, request.stop)),
    )


def masked_messages(messages: Sequence[Message], *, is_conversation: bool = True) -> list[Message]:
    """A value that the model was the first to write is no secret, and is shown to it wherever it comes back.

    A message is masked by what precedes it alone, so a cached prefix stays good.
    """
    given: dict[str, str] = {}
    own: dict[str, str] = {}
    shown = []
    for message in messages:
        if is_conversation and message.role == "assistant":
            arguments = (value for call in message.tool_calls for value in call.arguments.values())
            written = secrets_in("\n".join([message.content, *map(str, arguments)]))
            own |= {placeholder: value for placeholder, value in written.items() if placeholder not in given}
            is_quoting = not given.keys().isdisjoint(written)
            content = unmask(mask(message.content), own) if is_quoting else message.content
        else:
            content = mask(message.content)
            given |= secrets_in(message.content) if content != message.content else {}
            content = unmask(content, own)
        shown.append(replace(message, content=content))
    return shown


def masked_tools(tools: Sequence[ToolSpec]) -> tuple[ToolSpec, ...]:
    return tuple(replace(tool, description=mask(tool.description), schema=_masked(tool.schema)) for tool in tools)


def _masked(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _masked(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_masked(inner) for inner in value]
    return mask(value) if isinstance(value, str) else value
