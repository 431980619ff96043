"""The middleware that ships: secrets are taken out of each prompt, and out of each reply as it streams."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from msgspec.structs import replace

from hearth.bus.messages.extensions import Extension
from hearth.bus.messages.inference import Generate, ModelEvent, Text, Thinking, ToolCall, Usage
from hearth.services.agent.context.plugin import Model
from hearth.services.lib.redact import StreamRedactor, redact

LISTED = Extension("middleware", "redact", "Takes secrets out of prompts and replies", "shipped", "", detail="guard")


def redacting(model: Model) -> Model:
    def generate(request: Generate) -> AsyncGenerator[ModelEvent]:
        # What the model itself wrote stays as it is, or its cache would be lost.
        messages = [m if m.role == "assistant" else replace(m, content=redact(m.content)) for m in request.messages]
        reply = model(replace(request, messages=messages))
        # The model was shown no secret, so one in its code is made up, and a mark there would break the file.
        return reply if request.internal else _redacted(reply)

    return generate


async def _redacted(reply: AsyncGenerator[ModelEvent]) -> AsyncGenerator[ModelEvent]:
    redactor = StreamRedactor()
    kind: type[Text | Thinking] = Text
    async with aclosing(reply):
        async for event in reply:
            if isinstance(event, Text | Thinking | ToolCall | Usage) and type(event) is not kind:
                if rest := redactor.finish():
                    yield kind(rest)
                redactor = StreamRedactor()
            if not isinstance(event, Text | Thinking):
                yield event
                continue
            kind = type(event)
            if text := redactor.feed(event.text):
                yield kind(text)
    if rest := redactor.finish():
        yield kind(rest)
