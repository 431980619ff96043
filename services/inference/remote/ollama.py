"""Ollama's own API. Its OpenAI-compatible one cannot set the context, and cuts a long prompt in silence."""

import json
from collections.abc import AsyncGenerator
from typing import Any

import httpx2

from hearth.bus.messages.inference import Message, ModelEvent, StopReason, Text, Thinking, Usage
from hearth.services.inference.markup import tool_call
from hearth.services.inference.plain_tools import as_function
from hearth.services.inference.remote import fields, scoring
from hearth.services.inference.remote.job import Job, TokenOdds, encoded
from hearth.services.lib.models import failures, served


async def stream(job: Job) -> AsyncGenerator[ModelEvent | TokenOdds]:
    server, called = job.server, False
    url, headers = f"{server.provider.url}/api/chat", served.headers_for(server)
    optional = fields.accepted(job, _optional(job))
    body = fields.merged(_body(job), optional)
    try:
        async with job.client() as client, client.stream("POST", url, json=body, headers=headers) as response:
            if not response.is_success:
                await response.aread()
                raise fields.refusal(job, optional, response.status_code, served.body_of(response), response.headers)
            async for line in response.aiter_lines():
                chunk = json.loads(line or "{}")
                if "error" in chunk:
                    raise failures.refusal(server, 200, chunk, {})
                for odds in scoring.token_odds(chunk.get("logprobs")):
                    yield odds
                message = chunk.get("message") or {}
                if thought := message.get("thinking"):
                    yield Thinking(thought)
                if text := message.get("content"):
                    yield Text(text)
                for call in message.get("tool_calls") or ():
                    called = True
                    yield tool_call(call.get("id", ""), call["function"]["name"], call["function"].get("arguments"))
                if chunk.get("done"):
                    yield _usage(chunk, called, job.context)
    except (httpx2.HTTPError, ValueError) as error:
        raise failures.broken(server, error) from None


def _usage(chunk: dict[str, Any], called: bool, context: int) -> Usage:
    read, written = chunk.get("prompt_eval_count", 0), chunk.get("eval_count", 0)
    stop: StopReason = "tool_calls" if called else "end"
    if chunk.get("done_reason") == "length":
        stop = "context" if read + written >= context else "length"
    times = (chunk.get(name, 0) / 1e9 for name in ("prompt_eval_duration", "eval_duration"))
    return Usage(read, chunk.get("prompt_eval_cached_count", 0), written, next(times), next(times), stop)


def _body(job: Job) -> dict[str, Any]:
    request, model = job.request, job.model
    thinks = request.thinking != "off"
    options: dict[str, Any] = {"num_ctx": job.context, "num_predict": job.output_tokens}
    if request.temperature or not thinks:  # thinking models loop at 0, so they keep the server's own value
        options["temperature"] = request.temperature
    if request.stop:
        options["stop"] = list(request.stop)
    names = {call.id: call.name for message in request.messages for call in message.tool_calls}
    turns = [_turn(message, names) for message in request.messages]
    if request.prefill:
        turns.append({"role": "assistant", "content": request.prefill})
    body = {"model": model.name, "messages": turns, "options": options, "truncate": False, "shift": False}
    if model.thinking:  # any other model answers this field with an error
        body["think"] = (request.thinking if thinks else "low") if "gpt-oss" in model.name else thinks
    if request.tools and model.tools:
        body["tools"] = [as_function(tool) for tool in request.tools]
    return body


def _optional(job: Job) -> fields.Optional:
    optional: fields.Optional = {}
    if job.scoring == "logprobs":
        optional["logprobs"] = {"logprobs": True, "top_logprobs": scoring.TOP_LOGPROBS}
    if job.scoring == "schema":
        optional["schema"] = {"format": scoring.schema(job.request.choices)}
    if job.request.prefill:
        optional["prefill"] = {}
    return optional


def _turn(message: Message, tool_names: dict[str, str]) -> dict[str, Any]:
    extras = {
        "images": [encoded(image) for image in message.images],
        "tool_calls": [
            {"id": c.id, "function": {"name": c.name, "arguments": c.arguments}} for c in message.tool_calls
        ],
        "tool_call_id": message.tool_call_id,
        "tool_name": tool_names.get(message.tool_call_id),
    }
    return {"role": message.role, "content": message.content} | {name: value for name, value in extras.items() if value}
