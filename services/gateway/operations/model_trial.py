"""Tries a served model as a turn would use it: a reply, a tool call, and a reply to the call's result."""

import secrets

import msgspec

from hearth.bus.client import Client
from hearth.bus.messages.inference import (
    ChooseModel,
    DescribeModel,
    Generate,
    Message,
    Notice,
    Policy,
    ToolSpec,
    assistant_message,
)
from hearth.configs.settings import Effort

_CALL_TOKENS = 96
_SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
_TOOL = ToolSpec("read_file", "Read a file.", _SCHEMA)
_FILE = "port.txt"


class ToolTrial(msgspec.Struct, frozen=True):
    ok: bool  # the model made the call, and used its result
    native: bool  # otherwise the tool was described in the prompt
    problem: str


class Trial(msgspec.Struct, frozen=True):
    model: str
    context: int
    policy: Policy
    reply: str
    tool_call: ToolTrial
    notices: list[str]


async def try_model(bus: Client, thinking: Effort) -> Trial:
    notices: list[str] = []

    async def reply_to(request: Generate) -> Message:
        events = [event async for event in bus.stream(request)]
        notices.extend(event.text for event in events if isinstance(event, Notice))
        return assistant_message(events)

    async def problem_with_tools() -> str:
        messages = [Message("user", f"Use the {_TOOL.name} tool to read {_FILE}, and tell me the number in it.")]
        calling = await reply_to(Generate(messages, _CALL_TOKENS, tools=(_TOOL,), thinking=thinking))
        if not calling.tool_calls:
            return "It wrote words, and called no tool."
        if error := calling.tool_calls[0].error:
            return f"Its call could not be used. {error}"
        if _FILE not in str(calling.tool_calls[0].arguments.get("path")):
            return f"It called {_TOOL.name}, but not on {_FILE}."
        number = str(1000 + secrets.randbelow(9000))
        messages += [calling, *(Message("tool", number, tool_call_id=call.id) for call in calling.tool_calls)]
        answer = await reply_to(Generate(messages, _CALL_TOKENS, tools=(_TOOL,), thinking=thinking))
        return "" if number in answer.content else "It called the tool, but did not report its result."

    await bus.call(ChooseModel())  # which asks the server afresh
    greeting = await reply_to(Generate([Message("user", "Say hello.")], 16))
    problem = await problem_with_tools()
    model = await bus.call(DescribeModel())
    tools = ToolTrial(not problem, model.tools, problem)
    return Trial(model.name, model.context, model.policy, greeting.content, tools, notices)
