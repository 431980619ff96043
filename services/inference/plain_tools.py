"""Tools for a model that has no native ones: they are described, called and answered in plain messages."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from hearth.bus.messages.inference import Generate, Message, ModelEvent, ToolCall, ToolSpec
from hearth.configs.errors import HearthError
from hearth.configs.settings import Settings
from hearth.services.lib import network
from hearth.services.lib.call_syntax import CALL_OPENS

_HOW = 'To use a tool, reply <tool_call>{"name": "...", "arguments": {...}}</tool_call>. The tools:'


def as_function(tool: ToolSpec) -> dict[str, Any]:
    """The shape that chat templates, OpenAI and Ollama all take."""
    function = {"name": tool.name, "description": tool.description, "parameters": tool.schema}
    return {"type": "function", "function": function}


def spelt_out(messages: list[Message], tools: Sequence[ToolSpec]) -> list[Message]:
    plain: list[Message] = []
    for before, message in zip([None, *messages], messages, strict=False):
        if message.role == "tool":
            text = f"<tool_response>\n{message.content}\n</tool_response>"
            if before and before.role == "tool":  # many templates want the roles to alternate
                last = plain.pop()
                plain.append(Message("user", f"{last.content}\n{text}", last.images + message.images))
            else:
                plain.append(Message("user", text, message.images))
        else:
            calls = (json.dumps({"name": call.name, "arguments": call.arguments}) for call in message.tool_calls)
            text = message.content + "".join(f"<tool_call>{call}</tool_call>" for call in calls)
            plain.append(replace(message, content=text, tool_calls=()))
    if tools:
        system = [plain.pop(0).content] if plain and plain[0].role == "system" else []
        plain.insert(0, Message("system", "\n".join([*system, _HOW, *map(_signature, tools)])))
    return plain


def forced_call(request: Generate) -> Generate:
    """The request with a call already begun."""
    # The quote after the colon belongs to the grammar, because tokenizers join it to the space before it.
    starts = (json.dumps(f' "{tool.name}", "arguments":') for tool in request.tools)
    return replace(request, prefill=CALL_OPENS + '{"name":', grammar=f"root ::= ({' | '.join(starts)}) .*")


def _signature(tool: ToolSpec) -> str:
    """A fraction of the tokens that the JSON schema takes."""
    required = tool.schema.get("required", ())
    arguments = (
        f"{name}{'' if name in required else '?'}: {'|'.join(map(str, kind.get('enum', [kind.get('type', 'any')])))}"
        for name, kind in tool.schema.get("properties", {}).items()
    )
    return f"{tool.name}({', '.join(arguments)}): {tool.description}"


def vetted(
    event: ModelEvent, offered: Sequence[ToolSpec], withheld: Mapping[str, ToolSpec], settings: Settings
) -> ModelEvent:
    """Marks a call of a tool that the model was not offered."""
    if not isinstance(event, ToolCall) or event.error or any(tool.name == event.name for tool in offered):
        return event
    try:
        if event.name in withheld:
            network.check_tool(withheld[event.name], settings)
    except HearthError as error:
        return replace(event, error=str(error))
    return replace(event, error=f"There is no tool '{event.name}'. Use one of: {', '.join(t.name for t in offered)}.")
