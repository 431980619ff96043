"""The Chat Completions protocol: OpenRouter, DeepSeek, vLLM, LM Studio, llama-server and their like."""

import json
from collections.abc import AsyncGenerator, Iterator
from typing import Any

from msgspec.structs import replace

from hearth.bus.messages.inference import Message, ModelEvent, StopReason, Text, Thinking, ThinkingBlock, Usage
from hearth.services.inference.markup import tool_call
from hearth.services.inference.plain_tools import as_function
from hearth.services.inference.remote import fields, scoring
from hearth.services.inference.remote.chat_messages import chat_messages
from hearth.services.inference.remote.job import CUT_OFF, Job, TokenOdds
from hearth.services.inference.remote.openai_client import connected

_STOPS: dict[str, StopReason] = {"length": "length", "content_filter": "refusal"}
_MOST_STOP_STRINGS = 4


async def stream(job: Job) -> AsyncGenerator[ModelEvent | TokenOdds]:
    reply, body = _Reply(job), _required(job)
    optional = fields.accepted(job, _optional(job, body["messages"]))
    body = fields.merged(body, optional)
    model, messages = body.pop("model"), body.pop("messages")
    async with (
        connected(job, optional) as client,
        await client.chat.completions.create(model=model, messages=messages, stream=True, extra_body=body) as chunks,
    ):
        async for chunk in chunks:
            for event in reply.take(chunk.to_dict(warnings=False)):
                yield event
    for event in reply.finish():
        yield event


class _Reply:
    def __init__(self, job: Job) -> None:
        self._model = job.model.name
        self._calls: dict[Any, dict[str, str]] = {}
        self._reasoning: list[Any] = []
        self._reasoning_content = ""
        self._usage: dict[str, Any] = {}
        self._timings: dict[str, Any] = {}
        self._stop = ""
        self._refused = False

    def take(self, chunk: dict[str, Any]) -> Iterator[ModelEvent | TokenOdds]:
        self._usage = chunk.get("usage") or self._usage
        self._timings = chunk.get("timings") or self._timings
        for choice in chunk.get("choices") or ():
            delta = choice.get("delta") or {}
            self._stop = choice.get("finish_reason") or self._stop
            self._refused |= bool(delta.get("refusal"))
            self._reasoning += delta.get("reasoning_details") or ()
            self._reasoning_content += delta.get("reasoning_content") or ""
            yield from scoring.token_odds((choice.get("logprobs") or {}).get("content"))
            if thought := delta.get("reasoning_content") or delta.get("reasoning"):
                yield Thinking(thought)
            if text := delta.get("content") or delta.get("refusal"):
                yield Text(text)
            for piece in delta.get("tool_calls") or ():
                call = self._calls.setdefault(
                    piece.get("index", piece.get("id")), {"id": "", "name": "", "arguments": ""}
                )
                function = piece.get("function") or {}
                call["id"] = piece.get("id") or call["id"]
                call["name"] = function.get("name") or call["name"]
                call["arguments"] += function.get("arguments") or ""

    def finish(self) -> Iterator[ModelEvent]:
        if self._stop in ("", "error", "insufficient_system_resource"):
            return
        if self._reasoning:
            yield ThinkingBlock(self._model, json.dumps(self._reasoning))
        elif self._reasoning_content:
            yield ThinkingBlock(self._model, json.dumps({"reasoning_content": self._reasoning_content}))
        calls = [tool_call(call["id"], call["name"], call["arguments"]) for call in self._calls.values()]
        if calls and self._stop in _STOPS:  # a server may close what was cut off, so that it looks whole
            calls[-1] = replace(calls[-1], error=CUT_OFF)
        yield from calls
        usage, timings = self._usage, self._timings
        if (usage.get("completion_tokens_details") or {}).get("reasoning_tokens"):
            yield Thinking("")
        yield Usage(
            usage.get("prompt_tokens") or 0,
            (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or timings.get("cache_n", 0),
            usage.get("completion_tokens") or 0,
            timings.get("prompt_ms", 0) / 1000,
            timings.get("predicted_ms", 0) / 1000,
            "refusal" if self._refused else _STOPS.get(self._stop, "tool_calls" if self._calls else "end"),
        )


def _required(job: Job) -> dict[str, Any]:
    request, model = job.request, job.model
    messages = [*request.messages, Message("assistant", request.prefill)] if request.prefill else request.messages
    body: dict[str, Any] = {"model": model.name, "messages": chat_messages(job, messages)}
    if job.has_native_tools:
        body["tools"] = [as_function(tool) for tool in request.tools]
    return body


def _optional(job: Job, turns: list[dict[str, Any]]) -> fields.OptionalFields:
    """Models differ in which of these they take, and only a refusal tells."""
    request, model = job.request, job.model
    optional: fields.OptionalFields = {"usage": {"stream_options": {"include_usage": True}}}
    optional["limit"] = {"max_completion_tokens" if "openai" in model.features else "max_tokens": job.output_tokens}
    if job.temperature is not None:
        optional["temperature"] = {"temperature": job.temperature}
    if request.stop:
        optional["stop"] = {"stop": list(request.stop[:_MOST_STOP_STRINGS])}
    if model.features & {"llama.cpp", "vllm"}:
        optional["thinking"] = {"chat_template_kwargs": {"enable_thinking": request.thinking != "off"}}
    elif "deepseek" in model.features:
        optional["thinking"] = {"thinking": {"type": "disabled" if request.thinking == "off" else "enabled"}}
    if effort := job.effort:  # each has a name of its own, because a model that refuses one may take another
        is_nested = "openrouter" in model.features
        optional[f"effort {effort}"] = {"reasoning": {"effort": effort}} if is_nested else {"reasoning_effort": effort}
    if any("reasoning_content" in turn for turn in turns):
        optional["earlier reasoning"] = {}
    if request.prefill:
        optional["prefill"] = {"continue_final_message": True, "add_generation_prompt": False}
    if request.grammar and "vllm" in model.features:  # which renamed the field in 0.12, and ignores the other name
        optional["grammar"] = {"structured_outputs": {"grammar": request.grammar}, "guided_grammar": request.grammar}
    elif request.grammar:
        optional["grammar"] = {"grammar": request.grammar}
    if request.require_tool and job.forces_tools:
        optional["tool_choice"] = {"tool_choice": "required"}
    if job.scoring == "logprobs":
        optional["logprobs"] = {"logprobs": True, "top_logprobs": scoring.TOP_LOGPROBS}
    if job.scoring == "schema":
        schema = {"name": "choice", "strict": True, "schema": scoring.schema(request.choices)}
        optional["schema"] = {"response_format": {"type": "json_schema", "json_schema": schema}}
    return optional
