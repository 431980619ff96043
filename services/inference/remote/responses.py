"""OpenAI's Responses API. Nothing is stored there, so reasoning comes encrypted, and goes back with each request."""

import json
from collections.abc import AsyncGenerator, Iterator
from typing import Any

from msgspec.structs import replace

from hearth.bus.messages.inference import Message, ModelEvent, StopReason, Text, Thinking, ThinkingBlock, Usage
from hearth.services.inference.markup import tool_call
from hearth.services.inference.remote import fields, scoring
from hearth.services.inference.remote.job import CUT_OFF, Job, TokenOdds, data_url, own_thinking
from hearth.services.inference.remote.openai_client import connected
from hearth.services.lib.models import failures

_FEWEST_OUTPUT_TOKENS = 16


async def stream(job: Job) -> AsyncGenerator[ModelEvent | TokenOdds]:
    reply, items = _Reply(job), [item for message in job.request.messages for item in _items(job, message)]
    optional = fields.accepted(job, _optional(job, items))
    async with (
        connected(job, optional) as client,
        await client.responses.create(
            model=job.model.name, store=False, stream=True, extra_body=fields.merged(_required(job, items), optional)
        ) as events,
    ):
        async for event in events:
            for part in reply.take(event.to_dict(warnings=False)):
                yield part


class _Reply:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._items: list[dict[str, Any]] = []
        self._refused = self._has_summary = False

    def take(self, event: dict[str, Any]) -> Iterator[ModelEvent | TokenOdds]:
        match event.get("type", "").removeprefix("response."):
            case "output_text.delta":
                yield from scoring.token_odds(event.get("logprobs"))
                yield Text(event["delta"])
            case "refusal.delta":
                self._refused = True
                yield Text(event["delta"])
            case "reasoning_summary_text.delta" | "reasoning_text.delta":
                self._has_summary = True
                yield Thinking(event["delta"])
            case "reasoning_summary_part.added" if self._has_summary:
                yield Thinking("\n\n")
            case "output_item.added" if event["item"]["type"] == "message" and self._has("message"):
                yield Text("\n\n")
            case "output_item.done":
                self._items.append(event["item"])
            case "completed" | "incomplete":
                yield from self._finish(event["response"])
            case "failed" | "error":
                error = event["response"]["error"] if "response" in event else event
                status = 429 if (error or {}).get("code") == "rate_limit_exceeded" else 200
                raise failures.refusal(self._job.server, status, error, {})

    def _has(self, kind: str) -> bool:
        return any(item["type"] == kind for item in self._items)

    def _finish(self, response: dict[str, Any]) -> Iterator[ModelEvent]:
        reason = (response.get("incomplete_details") or {}).get("reason")
        for position, item in enumerate(self._items):
            if item["type"] == "reasoning" and item.get("encrypted_content"):
                kept = {name: item[name] for name in ("type", "id", "summary", "encrypted_content") if name in item}
                yield ThinkingBlock(self._job.model.name, json.dumps(kept), position)
            elif item["type"] == "function_call":
                call = tool_call(item["call_id"], item["name"], item["arguments"])
                yield replace(call, error=CUT_OFF) if reason and item is self._items[-1] else call
        usage = response.get("usage") or {}
        if (usage.get("output_tokens_details") or {}).get("reasoning_tokens"):
            yield Thinking("")
        stop: StopReason = "tool_calls" if self._has("function_call") else "end"
        if self._refused or reason == "content_filter":
            stop = "refusal"
        elif reason:
            stop = "length"
        read = usage.get("input_tokens_details") or {}
        cached, written = read.get("cached_tokens") or 0, read.get("cache_write_tokens") or 0
        yield Usage(usage.get("input_tokens", 0), cached, usage.get("output_tokens", 0), 0, 0, stop, written)


def _required(job: Job, items: list[dict[str, Any]]) -> dict[str, Any]:
    body: dict[str, Any] = {"input": items}
    if job.output_tokens != job.model.max_output:  # a limit counts against the account's tokens a minute
        body["max_output_tokens"] = max(job.output_tokens, _FEWEST_OUTPUT_TOKENS)
    if job.has_native_tools:
        # A strict tool, the default, has no optional arguments.
        body["tools"] = [
            {"type": "function", "name": t.name, "description": t.description, "parameters": t.schema, "strict": False}
            for t in job.request.tools
        ]
    return body


def _optional(job: Job, items: list[dict[str, Any]]) -> fields.OptionalFields:
    request, optional = job.request, fields.OptionalFields()
    if job.effort:
        optional[f"effort {job.effort}"] = {"reasoning": {"effort": job.effort}}
    if job.thinks:
        optional["include"] = {"include": ["reasoning.encrypted_content"]}
    else:
        optional["temperature"] = {"temperature": request.temperature}
    if request.thinking != "off":  # an organization that is not verified is refused these
        optional["summary"] = {"reasoning": {"summary": "auto"}}
    if any(item.get("type") == "reasoning" for item in items):  # which only the account that got it can send back
        optional["earlier reasoning"] = {}
    if request.require_tool and job.forces_tools:
        optional["tool_choice"] = {"tool_choice": "required"}
    if job.scoring == "logprobs":
        optional["logprobs"] = {"include": ["message.output_text.logprobs"], "top_logprobs": scoring.TOP_LOGPROBS}
    if job.scoring == "schema":
        form = {"type": "json_schema", "name": "choice", "strict": True, "schema": scoring.schema(request.choices)}
        optional["schema"] = {"text": {"format": form}}
    return optional


def _items(job: Job, message: Message) -> list[dict[str, Any]]:
    if message.role == "tool":
        return [{"type": "function_call_output", "call_id": message.tool_call_id, "output": _content(message)}]
    if message.role != "assistant":
        return [{"role": message.role, "content": _content(message)}]
    items: list[dict[str, Any]] = []
    if message.content:
        phase = "commentary" if message.tool_calls else "final_answer"
        items.append({"role": "assistant", "content": message.content, "phase": phase})
    items += [
        {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": json.dumps(call.arguments)}
        for call in message.tool_calls
    ]
    if items and "earlier reasoning" not in job.refused:
        for position, thought in own_thinking(message, job.model.name):
            if isinstance(thought, dict) and thought.get("type") == "reasoning":
                items.insert(min(position, len(items) - 1), thought)  # it is refused with nothing after it
    return items


def _content(message: Message) -> str | list[dict[str, str]]:
    images = [{"type": "input_image", "image_url": data_url(image), "detail": "auto"} for image in message.images]
    return [*images, {"type": "input_text", "text": message.content}] if images else message.content
