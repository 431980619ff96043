"""Splits a model's raw text, as it arrives, into answer, thinking and tool calls."""

import json
import re
import secrets
from collections.abc import Iterator, Sequence
from typing import Any

from hearth.bus.messages.inference import Text, Thinking, ToolCall, ToolSpec
from hearth.services.lib.loose_json import loosely, sendable

THINKING_TAGS = {"<think>": "</think>", "[THINK]": "[/THINK]", "<|channel>thought": "<channel|>"}
CALL_OPENS, CALL_CLOSES = "<tool_call>", "</tool_call>"
_FUNCTION = re.compile(r"\s*<function=([^>\n]+)>")
_PARAMETER = re.compile(r"<parameter=([^<>\n]+)>\n?(.*)", re.DOTALL)
Part = Text | Thinking | ToolCall


class Splitter:
    def __init__(
        self, *, may_think: bool, tools: Sequence[ToolSpec] = (), stop: Sequence[str] = (), thinking_until: str = ""
    ) -> None:
        """`thinking_until` is the closing tag, if the prompt has already opened the thinking."""
        self.thinking_until = thinking_until
        self.stopped = False
        self.called = False
        self._tools = tools
        self._stop = [text for text in stop if text]
        # Only a reply's start opens thinking. Later, the tag is something that the answer talks about.
        self._at_start = may_think and not thinking_until
        self._in_call = self._skip_space = False
        self._held = ""
        self._call: list[str] = []  # the open call so far, which is not searched again

    def feed(self, text: str) -> Iterator[Part]:
        self._held += text
        while self._held and not self.stopped:
            if self._at_start and not self._decide_start():
                return
            if self._skip_space:
                self._held = self._held.lstrip()
                self._skip_space = not self._held
            if self._in_call:
                body, closed = self._take_until([CALL_CLOSES])
                self._call.append(body)
                if not closed:
                    return
                self._in_call, self._skip_space = False, True
                yield from self._calls()
                continue
            tags = [self.thinking_until] if self.thinking_until else self._stop + [CALL_OPENS] * bool(self._tools)
            before, tag = self._take_until(tags)
            if before:
                yield Thinking(before) if self.thinking_until else Text(before)
            if not tag:
                return
            if self.thinking_until:
                self.thinking_until, self._skip_space = "", True
            elif tag in self._stop:
                self.stopped = True
            else:
                self._in_call = True

    def finish(self) -> Iterator[Part]:
        held, self._held = self._held, ""
        if self._in_call:
            self._call.append(held)
            yield from self._calls()
        elif held and not self.stopped:
            yield Thinking(held) if self.thinking_until else Text(held)

    def _decide_start(self) -> bool:
        start = self._held.lstrip()
        for opens, closes in THINKING_TAGS.items():
            if start.startswith(opens):
                self._held, self.thinking_until, self._skip_space = start.removeprefix(opens), closes, True
            elif opens.startswith(start):
                return False
        self._at_start = False
        return True

    def _take_until(self, tags: Sequence[str]) -> tuple[str, str]:
        """The text before the first tag, and that tag. Without one, all that cannot be the start of one."""
        held = self._held
        if found := [(held.index(tag), tag) for tag in tags if tag in held]:
            at, tag = min(found)
            self._held = held[at + len(tag) :]
            return held[:at], tag
        doubtful = max((size for tag in tags for size in range(1, len(tag)) if held.endswith(tag[:size])), default=0)
        self._held = held[len(held) - doubtful :]
        return held[: len(held) - doubtful], ""

    def _calls(self) -> Iterator[ToolCall]:
        body, self._call, self.called = "".join(self._call), [], True
        if function := _FUNCTION.match(body):
            schema = next((tool.schema for tool in self._tools if tool.name == function[1]), {})
            kinds = schema.get("properties", {})
            given = filter(None, map(_PARAMETER.search, body.split("</parameter>")[:-1]))
            yield tool_call(
                "", function[1], {m[1]: _typed(m[2].removesuffix("\n"), kinds.get(m[1], {})) for m in given}
            )
            return
        parsed = loosely(body)
        for call in parsed if isinstance(parsed, list) else [parsed]:
            if isinstance(call, dict) and isinstance(call.get("name"), str):
                yield tool_call("", call["name"], call.get("arguments", call.get("parameters")))
            else:
                yield ToolCall(_new_id(), "unknown", {}, 'A tool call must be JSON with "name" and "arguments".')


def open_thinking(prompt: str) -> str:
    """The closing tag, if the prompt ends by opening the model's thinking."""
    return next((closes for opens, closes in THINKING_TAGS.items() if prompt.rstrip().endswith(opens)), "")


def tool_call(call_id: str, name: str, arguments: Any) -> ToolCall:
    """`arguments` is an object or the JSON of one. Anything else makes a call that carries an error."""
    parsed = loosely(arguments) if isinstance(arguments, str) and arguments else sendable(arguments or {})
    if not isinstance(parsed, dict):
        return ToolCall(call_id or _new_id(), name, {}, f"The arguments of {name} are not a whole JSON object.")
    return ToolCall(call_id or _new_id(), name, parsed)


def _new_id() -> str:
    return secrets.token_hex(5)[:9]  # some templates insist on nine letters or digits


def _typed(text: str, schema: dict[str, Any]) -> Any:
    try:
        return text if schema.get("type", "string") == "string" else json.loads(text)
    except (ValueError, RecursionError):
        return {"True": True, "False": False}.get(text, text)
