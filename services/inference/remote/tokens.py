"""Token counts for a model on a server: the server's own where it offers them, else an estimate that errs high."""

import asyncio
import contextlib
import importlib
import io
import json
from collections.abc import Sequence

from hearth.bus.messages.inference import Image, Message, ToolSpec
from hearth.configs.errors import HearthError
from hearth.services.inference.plain_tools import as_function
from hearth.services.inference.remote.chat_messages import chat_messages
from hearth.services.inference.remote.job import Job
from hearth.services.lib.models.served.asking import ask
from hearth.services.lib.tokens import tokens_for, tokens_in

_MESSAGE_TOKENS = 8
_PIXELS_PER_TOKEN = 750
_LEAST_IMAGE_TOKENS = 600  # some models scale every picture to one size
_MOST_IMAGE_TOKENS = 1600


def estimate_prompt(messages: Sequence[Message], tools: Sequence[ToolSpec]) -> int:
    return _beside_the_text(messages) + tokens_in(_all_text(messages, tools))


async def count(job: Job, text: str) -> int:
    if job.model.features & {"llama.cpp", "vllm"}:
        body = {"model": job.model.name, "content": text, "prompt": text, "add_special_tokens": False}
        try:
            return len((await ask(job.server, "/tokenize", body))["tokens"])
        except (HearthError, KeyError, TypeError):
            pass  # behind a proxy that passes on /v1 alone
    return tokens_in(text)


async def measure(job: Job) -> int:
    messages, tools = job.request.messages, job.request.tools
    if "vllm" in job.model.features and not any(message.images for message in messages):
        # It counts the template too, which can be hundreds of tokens, and refuses a request that is one too long.
        body = {"model": job.model.name, "messages": chat_messages(job, messages)}
        body |= {"tools": [as_function(tool) for tool in tools]} if tools else {}
        with contextlib.suppress(HearthError, KeyError, TypeError):
            return int((await ask(job.server, "/tokenize", body))["count"])
    size = _beside_the_text(messages) + await count(job, _all_text(messages, tools))
    # Asking costs a round trip, so it is done only where the answer could matter.
    if job.server.provider.kind == "anthropic" and size > job.context // 2:
        adapter = await asyncio.to_thread(importlib.import_module, f"{__package__}.anthropic")
        return await adapter.measure(job) or size
    return size


def _beside_the_text(messages: Sequence[Message]) -> int:
    thinking = tokens_for(sum(len(block.data) for message in messages for block in message.thinking))
    return thinking + sum(_MESSAGE_TOKENS + sum(map(_image_tokens, message.images)) for message in messages)


def _image_tokens(image: Image) -> int:
    from PIL import Image as Pillow

    try:
        with Pillow.open(io.BytesIO(image.data), formats=("PNG", "JPEG")) as opened:  # which reads only the header
            pixels = opened.width * opened.height
    except (OSError, ValueError, Pillow.DecompressionBombError):  # the server will say what is wrong with it
        return _MOST_IMAGE_TOKENS
    return max(_LEAST_IMAGE_TOKENS, min(pixels // _PIXELS_PER_TOKEN, _MOST_IMAGE_TOKENS))


def _all_text(messages: Sequence[Message], tools: Sequence[ToolSpec]) -> str:
    calls = (json.dumps([call.name, call.arguments]) for message in messages for call in message.tool_calls)
    return "\n".join([*(m.content for m in messages), *calls, *(json.dumps(as_function(tool)) for tool in tools)])
