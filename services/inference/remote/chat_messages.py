"""A conversation in the form of Chat Completions."""

import json
from typing import Any

from hearth.bus.messages.inference import Message
from hearth.services.inference.remote.job import Job, data_url, own_thinking


def chat_messages(job: Job, messages: list[Message]) -> list[dict[str, Any]]:
    turns: list[dict[str, Any]] = []
    pictures: list[dict[str, Any]] = []
    for message, following in zip(messages, [*messages[1:], None], strict=True):
        turn: dict[str, Any] = {"role": message.role, "content": message.content} | _reasoning(job, message)
        turns.append(turn)
        pictures += [{"type": "image_url", "image_url": {"url": data_url(image)}} for image in message.images]
        if message.tool_calls:
            turn["tool_calls"] = [
                {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": json.dumps(c.arguments)}}
                for c in message.tool_calls
            ]
        if message.role == "tool":
            turn["tool_call_id"] = message.tool_call_id
            if pictures and (following is None or following.role != "tool"):  # a result holds only text
                turns.append({"role": "user", "content": pictures})
                pictures = []
        elif pictures:
            turn["content"], pictures = [*pictures, {"type": "text", "text": message.content}], []
    # DeepSeek wants the field on every reply, also on one that was made without thinking or by another model.
    if _returns_reasoning(job) and ("deepseek" in job.model.features or any("reasoning_content" in t for t in turns)):
        for turn in turns:
            if turn["role"] == "assistant":
                turn.setdefault("reasoning_content", "")
    return turns


def _returns_reasoning(job: Job) -> bool:
    """Without tools, a server ignores or refuses earlier reasoning."""
    return job.has_native_tools and "earlier reasoning" not in job.refused


def _reasoning(job: Job, message: Message) -> dict[str, Any]:
    """In the field that the server sent it in."""
    for _, thought in own_thinking(message, job.model.name):
        if isinstance(thought, list):
            return {"reasoning_details": thought}
        if "reasoning_content" in thought and _returns_reasoning(job):
            return {"reasoning_content": thought["reasoning_content"]}
    return {}
