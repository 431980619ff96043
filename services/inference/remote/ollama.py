"""Ollama's own API. Its OpenAI-compatible one cannot set the context, and cuts a long prompt in silence."""

import json
from collections.abc import AsyncGenerator, Iterator
from typing import Any

import httpx2

from hearth.bus.messages.inference import Message, ModelEvent, StopReason, Text, Thinking, ToolCall, Usage
from hearth.services.inference.markup import open_thinking, tool_call
from hearth.services.inference.plain_tools import as_function
from hearth.services.inference.remote import fields, scoring
from hearth.services.inference.remote.job import Job, TokenOdds, encoded
from hearth.services.lib.models import failures
from hearth.services.lib.models.served import asking


async def stream(job: Job) -> AsyncGenerator[ModelEvent | TokenOdds]:
    server, called, headers = job.server, False, asking.headers_for(job.server)
    optional = _optional(job)
    try:
        async with job.client() as client:
            url, body = f"{server.provider.url}/api/chat", _body(job)
            if job.request.prefill:
                url, body = f"{server.provider.url}/api/generate", await _continuing(job, client, body)
            async with client.stream("POST", url, json=fields.merged(body, optional), headers=headers) as response:
                await _check(job, optional, response)
                async for line in response.aiter_lines():
                    chunk = json.loads(line or "{}")
                    if "error" in chunk:
                        raise fields.refusal(job, optional, 200, chunk, {})
                    for event in _events(chunk):
                        called |= isinstance(event, ToolCall)
                        yield event
                    if chunk.get("done"):
                        yield _usage(chunk, called, job.context)
    except (httpx2.HTTPError, ValueError) as error:
        raise failures.broken(server, error) from None


async def _continuing(job: Job, client: httpx2.AsyncClient, chat: dict[str, Any]) -> dict[str, Any]:
    """The chat as a raw prompt that ends in the prefill.

    A last message of the assistant's would not do: many templates close it, and the model then starts a new reply.
    """
    # An Ollama that does not know this field writes a token, and shows no prompt.
    asked = chat | {"_debug_render_only": True, "stream": False, "options": chat["options"] | {"num_predict": 1}}
    response = await client.post(
        f"{job.server.provider.url}/api/chat", json=asked, headers=asking.headers_for(job.server)
    )
    await _check(job, {"prefill": {}}, response)
    shown = asking.body_of(response)
    prompt = (shown.get("_debug_info") or {}).get("rendered_template") if isinstance(shown, dict) else None
    if not prompt:
        raise fields.Refused(frozenset({"prefill"}))
    if closing := open_thinking(prompt):
        prompt += f"\n{closing}\n\n"
    kept = {name: value for name, value in chat.items() if name != "messages"}
    return kept | {"prompt": prompt + job.request.prefill, "raw": True}


async def _check(job: Job, sent: fields.OptionalFields, response: httpx2.Response) -> None:
    if not response.is_success:
        await response.aread()
        raise fields.refusal(job, sent, response.status_code, asking.body_of(response), response.headers)


def _events(chunk: dict[str, Any]) -> Iterator[ModelEvent | TokenOdds]:
    yield from scoring.token_odds(chunk.get("logprobs"))
    message = chunk.get("message") or {}
    if thought := message.get("thinking") or chunk.get("thinking"):
        yield Thinking(thought)
    if text := message.get("content") or chunk.get("response"):
        yield Text(text)
    for call in message.get("tool_calls") or ():
        yield tool_call(call.get("id", ""), call["function"]["name"], call["function"].get("arguments"))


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
    options: dict[str, Any] = {"num_predict": job.output_tokens}
    if job.context != model.default_context and not model.relayed:  # Ollama loads the model again for another value
        options["num_ctx"] = job.context
    if job.temperature is not None:
        options["temperature"] = job.temperature
    if request.stop:
        options["stop"] = list(request.stop)
    names = {call.id: call.name for message in request.messages for call in message.tool_calls}
    turns = [_turn(message, names) for message in request.messages]
    body = {"model": model.name, "messages": turns, "options": options, "truncate": False, "shift": False}
    if model.thinking:  # any other model answers this field with an error
        body["think"] = (request.thinking if thinks else "low") if model.always_thinks else thinks
    if request.tools and model.tools:
        body["tools"] = [as_function(tool) for tool in request.tools]
    return body


def _optional(job: Job) -> fields.OptionalFields:
    optional: fields.OptionalFields = {}
    if job.scoring == "logprobs":
        optional["logprobs"] = {"logprobs": True, "top_logprobs": scoring.TOP_LOGPROBS}
    if job.scoring == "schema":
        optional["schema"] = {"format": scoring.schema(job.request.choices)}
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
