"""Anthropic's Messages API."""

import json
import re
from collections.abc import AsyncGenerator, Iterator
from typing import Any

import anthropic
import httpx2
from msgspec.structs import replace

from hearth.bus.messages.inference import Message, ModelEvent, StopReason, Text, Thinking, ThinkingBlock, Usage
from hearth.configs.errors import Code, HearthError
from hearth.services.inference.markup import tool_call
from hearth.services.inference.remote import fields, scoring
from hearth.services.inference.remote.job import CUT_OFF, Job, encoded, own_thinking
from hearth.services.lib.models import failures

_STOPS: dict[str, StopReason] = {
    "end_turn": "end",
    "max_tokens": "length",
    "stop_sequence": "stop_string",
    "tool_use": "tool_calls",
    "refusal": "refusal",
    "model_context_window_exceeded": "context",
}
_SMALLEST_BUDGET = 1024
_MOST_PAUSES = 5
_CACHED = {"cache_control": {"type": "ephemeral"}}


async def stream(job: Job) -> AsyncGenerator[ModelEvent]:
    try:
        async with _client(job) as client:
            try:
                reply = _Reply(job, _parameters(job))
                events = await reply.ask(client)
            except anthropic.BadRequestError as error:
                messages = job.request.messages
                if not any(m.thinking or m.tool_calls for m in messages) or not re.search(
                    "thinking|signature", str(error)
                ):
                    raise
                # Thinking is bound to the prompt before it, which has changed, or another model began this turn.
                plain = replace(job.request, messages=[replace(m, thinking=()) for m in messages], thinking="off")
                reply = _Reply(job, _parameters(replace(job, request=plain)))
                events = await reply.ask(client)
            for pauses_left in reversed(range(_MOST_PAUSES + 1)):
                async with events:
                    async for event in events:
                        for part in reply.take(event):
                            yield part
                if reply.stop != "pause_turn" or not pauses_left:
                    break
                events = await reply.ask(client)
    except anthropic.APIStatusError as error:
        raise fields.refusal(job, _optional(job), error.status_code, error.body, error.response.headers) from None
    except anthropic.APIConnectionError as error:
        raise failures.broken(job.server, error.__cause__) from None
    except (httpx2.HTTPError, ValueError) as error:
        raise failures.broken(job.server, error) from None
    if reply.stop:
        for part in reply.finish():
            yield part


async def measure(job: Job) -> int | None:
    parameters = {name: value for name, value in _parameters(job).items() if name != "max_tokens"}
    try:
        async with _client(job) as client:
            return (await client.messages.count_tokens(**parameters, timeout=10)).input_tokens
    except anthropic.APIError:
        return None


def _client(job: Job) -> anthropic.AsyncAnthropic:
    # The SDK would retry in silence, and the user is to see the wait.
    server, http = job.server, job.client()
    return anthropic.AsyncAnthropic(
        api_key=server.key or "none",
        base_url=server.provider.url,
        http_client=http,
        timeout=http.timeout,
        max_retries=0,
    )


class _Reply:
    """Puts a message together from its events. After a pause, the message so far goes back and is continued."""

    def __init__(self, job: Job, parameters: dict[str, Any]) -> None:
        self.stop = ""
        self._job = job
        self._parameters = parameters
        self._blocks: list[dict[str, Any]] = []
        self._counts: list[dict[str, int]] = []

    async def ask(self, client: anthropic.AsyncAnthropic) -> Any:
        self.stop = ""
        so_far = [{"role": "assistant", "content": self._blocks}] if self._blocks else []
        messages: Any = [*self._parameters["messages"], *so_far]
        return await client.messages.create(**self._parameters | {"messages": messages}, stream=True)

    def take(self, event: Any) -> Iterator[ModelEvent]:
        if event.type == "message_start":
            self._counts.append(event.message.usage.to_dict(exclude_none=True))
        elif event.type == "message_delta":
            self._counts[-1] |= event.usage.to_dict(exclude_none=True)
            self.stop = event.delta.stop_reason or ""
        elif event.type == "content_block_start":
            self._blocks.append(event.content_block.to_dict(exclude_none=True))
        elif event.type == "content_block_delta":
            block = self._blocks[-1]
            for field in ("text", "thinking", "signature", "partial_json"):
                if more := getattr(event.delta, field, None):
                    block[field] = block.get(field, "") + more
                    if field in ("text", "thinking"):
                        yield Text(more) if field == "text" else Thinking(more)

    def finish(self) -> Iterator[ModelEvent]:
        if self.stop == "schema_enforcement_failed":
            raise HearthError("The model could not write a reply in the required form. Ask again.", Code.SERVER_FAILED)
        for position, block in enumerate(self._blocks):
            if block["type"] == "redacted_thinking" or block.get("signature"):
                yield ThinkingBlock(self._job.model.name, json.dumps(block), position)
            elif block["type"] == "tool_use" and self.stop != "refusal":
                call = tool_call(block["id"], block["name"], block.get("partial_json") or block.get("input"))
                cut = self.stop != "tool_use" and block is self._blocks[-1]
                yield replace(call, error=CUT_OFF) if cut else call
        fresh, cached, written, output = (
            sum(counts.get(f"{kind}_tokens", 0) for counts in self._counts)
            for kind in ("input", "cache_read_input", "cache_creation_input", "output")
        )
        stop = _STOPS.get(self.stop, "length" if self.stop == "pause_turn" else "end")
        yield Usage(fresh + cached + written, cached, output, 0, 0, stop, written)


def _parameters(job: Job) -> dict[str, Any]:
    request = job.request
    turns: list[dict[str, Any]] = []
    for message in request.messages:
        role = "assistant" if message.role == "assistant" else "user"
        if message.role != "system" and (blocks := _blocks(message, job.model.name)):
            if not turns or turns[-1]["role"] != role:
                turns.append({"role": role, "content": []})
            turns[-1]["content"] += blocks
    # One mark ends the fixed prefix. The other two let the next request find this one, however many blocks it adds.
    for turn in [turn for turn in turns if turn["role"] == "user"][-2:]:
        turn["content"].sort(key=lambda block: block["type"] != "tool_result")
        turn["content"][-1] |= _CACHED
    parameters = {"model": job.model.name, "max_tokens": job.output_tokens, "messages": turns} | _thinking(job)
    if system := "\n\n".join(message.content for message in request.messages if message.role == "system").strip():
        parameters["system"] = [{"type": "text", "text": system} | _CACHED]
    if request.tools:
        parameters["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.schema} for tool in request.tools
        ]
    if stops := [text for text in request.stop if text.strip()]:
        parameters["stop_sequences"] = stops
    return fields.merged(parameters, _optional(job))


def _optional(job: Job) -> fields.OptionalFields:
    optional: fields.OptionalFields = {}
    if job.request.require_tool and job.forces_tools:  # which a model that always thinks refuses
        optional["tool_choice"] = {"tool_choice": {"type": "any"}}
    if job.scoring == "schema":
        form = {"type": "json_schema", "schema": scoring.schema(job.request.choices)}
        optional["schema"] = {"output_config": {"format": form}}
    return optional


def _thinking(job: Job) -> dict[str, Any]:
    effort, able = job.request.thinking, job.model.features
    if effort == "off":
        kind = next((kind for kind in ("disabled", "between_tools") if kind in able), None)
        if kind or not job.model.thinking:
            return {"thinking": {"type": kind}} if kind else {}
        # This model always thinks, and needs room for that.
        return _thinking(replace(job, request=replace(job.request, thinking="low")))
    if "adaptive" in able:
        adaptive = {"thinking": {"type": "adaptive", "display": "summarized"}, "max_tokens": job.output_tokens}
        return adaptive | ({"output_config": {"effort": effort}} if "effort" in able else {})
    total = max(_SMALLEST_BUDGET, job.thinking_tokens) + job.request.max_tokens
    total = min(total, job.model.max_output or total)
    budget = max(_SMALLEST_BUDGET, total - job.request.max_tokens)
    return {"thinking": {"type": "enabled", "budget_tokens": budget}, "max_tokens": total}


def _blocks(message: Message, model: str) -> list[dict[str, Any]]:
    blocks: list[dict[str, Any]] = [
        {"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": encoded(image)}}
        for image in message.images
    ]
    if message.content.strip():  # the API refuses empty text
        blocks.append({"type": "text", "text": message.content})
    if message.role == "tool":
        result = {"type": "tool_result", "tool_use_id": _id(message.tool_call_id), "is_error": message.is_error}
        return [result | {"content": blocks or [{"type": "text", "text": "(no output)"}]}]
    blocks += [{"type": "tool_use", "id": _id(c.id), "name": c.name, "input": c.arguments} for c in message.tool_calls]
    for position, thought in own_thinking(message, model) if blocks else ():
        if isinstance(thought, dict) and thought.get("type") in ("thinking", "redacted_thinking"):
            blocks.insert(position, thought)
    return blocks


def _id(call_id: str) -> str:
    """Another provider may have made it."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", call_id)
