"""The Chat Completions protocol: OpenAI, OpenRouter, vLLM, LM Studio and llama-server."""

import json
from collections.abc import AsyncGenerator, Iterator
from typing import Any

import httpx2
import openai

from hearth.bus.messages.inference import Message, ModelEvent, StopReason, Text, Thinking, ThinkingBlock, Usage
from hearth.services.inference.markup import tool_call
from hearth.services.inference.plain_tools import as_function
from hearth.services.inference.remote import fields, scoring
from hearth.services.inference.remote.job import Job, TokenOdds, encoded
from hearth.services.lib.models import failures

_STOPS: dict[str, StopReason] = {"length": "length", "content_filter": "refusal"}
_MOST_STOP_STRINGS = 4


async def stream(job: Job) -> AsyncGenerator[ModelEvent | TokenOdds]:
    server, http, reply = job.server, job.client(), _Reply(job)
    optional = fields.accepted(job, _optional(job))
    body = fields.merged(_required(job), optional)
    model, messages = body.pop("model"), body.pop("messages")
    try:
        # The SDK would retry in silence, and the user is to see the wait.
        async with (
            openai.AsyncOpenAI(
                api_key=server.key or "none",
                base_url=server.provider.url,
                http_client=http,
                timeout=http.timeout,
                max_retries=0,
            ) as client,
            await client.chat.completions.create(
                model=model, messages=messages, stream=True, extra_body=body
            ) as chunks,
        ):
            async for chunk in chunks:
                for event in reply.take(chunk.to_dict(warnings=False)):
                    yield event
    except openai.APIStatusError as error:
        raise fields.refusal(job, optional, error.status_code, error.body, error.response.headers) from None
    except openai.APIConnectionError as error:
        raise failures.broken(server, error.__cause__) from None
    except openai.APIError as error:
        raise failures.refusal(server, 200, error.body or error.message, {}) from None
    except (httpx2.HTTPError, ValueError) as error:
        raise failures.broken(server, error) from None
    for event in reply.finish():
        yield event


class _Reply:
    def __init__(self, job: Job) -> None:
        self._model = job.model.name
        self._calls: dict[Any, dict[str, str]] = {}
        self._reasoning: list[Any] = []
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
        if self._stop in ("", "error"):
            return
        if self._reasoning:
            yield ThinkingBlock(self._model, json.dumps(self._reasoning))
        for call in self._calls.values():
            yield tool_call(call["id"], call["name"], call["arguments"])
        usage, timings = self._usage, self._timings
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
    body: dict[str, Any] = {
        "model": model.name,
        "messages": chat_messages(messages, model.name),
        "max_completion_tokens" if "openai" in model.features else "max_tokens": job.output_tokens,
    }
    if job.has_native_tools:
        body["tools"] = [as_function(tool) for tool in request.tools]
    return body


def _optional(job: Job) -> fields.OptionalFields:
    """Models differ in which of these they take, and only a refusal tells."""
    request, model = job.request, job.model
    optional: fields.OptionalFields = {"usage": {"stream_options": {"include_usage": True}}}
    thinks = request.thinking != "off"
    if request.temperature or not thinks:  # thinking models loop at 0, so they keep the server's own value
        optional["temperature"] = {"temperature": request.temperature}
    if request.stop:
        optional["stop"] = {"stop": list(request.stop[:_MOST_STOP_STRINGS])}
    # Each effort has a name of its own, because a model that refuses one may take another.
    effort = request.thinking if thinks else "none"
    if model.features & {"llama.cpp", "vllm"}:
        optional["thinking"] = {"chat_template_kwargs": {"enable_thinking": thinks}}
    elif model.thinking and "openrouter" in model.features:
        optional[f"effort {effort}"] = {"reasoning": {"effort": effort}}
    elif thinks or (model.thinking and "openai" in model.features):
        optional[f"effort {effort}"] = {"reasoning_effort": effort}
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


def chat_messages(messages: list[Message], model: str) -> list[dict[str, Any]]:
    turns: list[dict[str, Any]] = []
    pictures: list[dict[str, Any]] = []
    for message, following in zip(messages, [*messages[1:], None], strict=True):
        turn: dict[str, Any] = {"role": message.role, "content": message.content}
        turns.append(turn)
        pictures += [
            {"type": "image_url", "image_url": {"url": f"data:{image.media_type};base64,{encoded(image)}"}}
            for image in message.images
        ]
        if message.tool_calls:
            turn["tool_calls"] = [
                {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": json.dumps(c.arguments)}}
                for c in message.tool_calls
            ]
        for thought in message.thinking:
            if thought.model == model:
                turn["reasoning_details"] = json.loads(thought.data)
        if message.role == "tool":
            turn["tool_call_id"] = message.tool_call_id
            if pictures and (following is None or following.role != "tool"):  # a result holds only text
                turns.append({"role": "user", "content": pictures})
                pictures = []
        elif pictures:
            turn["content"], pictures = [*pictures, {"type": "text", "text": message.content}], []
    return turns
