"""A stand-in for Anthropic's paid API. It answers 400 to a request that breaks one of the API's documented rules."""

import base64
import hashlib
import json
import re
from typing import NamedTuple

from tests.support.scripted_api import Failure, Handler, running_api

THINKING_TYPES = {
    "claude-sonnet-5-5": {"adaptive", "disabled"},
    "claude-fable-5-2": {"adaptive"},
    "claude-haiku-4-5": {"enabled", "disabled"},
}
MAX_TOKENS = 64_000
_FIELDS = {
    "model",
    "max_tokens",
    "messages",
    "system",
    "tools",
    "thinking",
    "output_config",
    "stop_sequences",
    "stream",
}
_MAGIC = {"image/png": b"\x89PNG", "image/jpeg": b"\xff\xd8"}


class Reply(NamedTuple):
    blocks: list
    stop: str = "end_turn"  # or "cut" or "overloaded", to break off
    input_tokens: int = 100
    output_tokens: int = 10


def says(text, stop="end_turn", **counts):
    return Reply([{"type": "text", "text": text}], stop, **counts)


def _model(name):
    kinds = {kind: {"supported": kind in THINKING_TYPES[name]} for kind in ("adaptive", "enabled", "disabled")}
    able = {"image_input": {"supported": True}, "thinking": {"supported": True, "types": kinds}}
    return {
        "id": name,
        "max_input_tokens": 200_000,
        "max_tokens": MAX_TOKENS,
        "capabilities": able | {"effort": kinds["adaptive"]},
    }


def _digest(body, messages, *more):
    """Of a prefix. Cache marks are no part of it."""
    text = json.dumps([body["model"], body.get("tools"), body.get("system"), messages, more])
    return hashlib.sha256(text.replace(', "cache_control": {"type": "ephemeral"}', "").encode()).hexdigest()


def _broken_rules(body):
    yield from (f"{name}: Extra inputs are not permitted" for name in body.keys() - _FIELDS)
    thinking, messages = body.get("thinking", {}), body["messages"]
    if thinking and thinking["type"] not in THINKING_TYPES[body["model"]]:
        yield "thinking.type is not supported for this model"
    if "output_config" in body and "adaptive" not in THINKING_TYPES[body["model"]]:
        yield "effort is not supported for this model"
    if not 0 < body["max_tokens"] <= MAX_TOKENS:
        yield "max_tokens is out of range"
    if thinking.get("type") == "enabled" and not 1024 <= thinking["budget_tokens"] < body["max_tokens"]:
        yield "budget_tokens must be at least 1024 and less than max_tokens"
    if json.dumps(body).count('"cache_control"') > 4:
        yield "A maximum of 4 blocks with cache_control may be provided"
    if any(not text.strip() for text in body.get("stop_sequences", ())):
        yield "each stop sequence must contain non-whitespace"
    if messages[0]["role"] != "user" or {message["role"] for message in messages} - {"user", "assistant"}:
        yield "the first message must be the user's, and system is a top-level parameter"
    owed = []
    for number, message in enumerate(messages):
        blocks = message["content"]
        if not blocks or any(block["type"] == "text" and not block["text"].strip() for block in blocks):
            yield "text content blocks must be non-empty"
        results = [block.get("tool_use_id") for block in blocks if block["type"] == "tool_result"]
        if sorted(results) != sorted(owed) or any(block["type"] != "tool_result" for block in blocks[: len(owed)]):
            yield "each tool_use needs its tool_result first in the next message"
        owed = [block["id"] for block in blocks if block["type"] == "tool_use"]
        if not all(re.fullmatch(r"[a-zA-Z0-9_-]+", call_id) for call_id in owed):
            yield "tool_use.id does not match the pattern"
        if (
            owed
            and number == len(messages) - 2
            and thinking.get("type") == "enabled"
            and "thinking" not in blocks[0]["type"]
        ):
            yield "a final assistant message must start with a thinking block"
        for block in blocks:
            if block["type"] == "thinking" and block["signature"] != _digest(
                body, messages[:number], block["thinking"]
            ):
                yield "Invalid `signature` in `thinking` block"
            if block["type"] == "image" and not base64.b64decode(block["source"]["data"]).startswith(
                _MAGIC[block["source"]["media_type"]]
            ):
                yield "Image does not match the provided media type"


class AnthropicHandler(Handler):
    def serve(self, body):
        api, path = self.server, self.path.partition("?")[0]
        api.paths.append(path)
        name = body["model"] if body else path.rpartition("/")[2]
        if self.headers["Authorization"] != f"Bearer {api.key}" or not self.headers["anthropic-version"]:
            return self.fail(Failure(401, f"invalid key {self.headers['Authorization']}"))
        if path == "/v1/models":
            return self.send_json(200, {"data": [_model(name) for name in THINKING_TYPES], "has_more": False})
        if name not in THINKING_TYPES:
            return self.fail(Failure(404, f"model: {name}"))
        if body is None:
            return self.send_json(200, _model(name))
        if path.endswith("count_tokens"):
            return self.send_json(200, {"input_tokens": len(json.dumps(body["messages"])) // 4})
        api.requests.append(body)
        broken = list(_broken_rules(body))
        if body["messages"][-1]["role"] != "user" and not api.pages.pop("paused", False):
            broken.append("This model does not support assistant message prefill")
        reply = Failure(400, "; ".join(broken)) if broken else api.script.pop(0) if api.script else says("Hello.")
        if isinstance(reply, Failure):
            return self.fail(reply)
        api.pages["paused"] = reply.stop == "pause_turn"
        self.begin(200, "text/event-stream")
        events = self.events(body, reply)
        return self.wfile.write("".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events).encode())

    def events(self, body, reply):
        messages, cache = body["messages"], self.server.pages.setdefault("cache", set())
        prefixes = {
            _digest(body, messages[: n + 1]): "cache_control" in m["content"][-1] for n, m in enumerate(messages)
        }
        usage = {"input_tokens": reply.input_tokens, "output_tokens": 1}
        usage["cache_read_input_tokens"] = 1000 if cache & prefixes.keys() else 0
        cache |= {prefix for prefix, marked in prefixes.items() if marked}
        yield {"type": "message_start", "message": {"id": "msg_1", "role": "assistant", "content": [], "usage": usage}}
        for index, block in enumerate(reply.blocks):
            start, deltas = dict(block), []
            if block["type"] == "tool_use":
                text = block["input"] if isinstance(block["input"], str) else json.dumps(block["input"])
                start["input"] = {}
                deltas = [{"type": "input_json_delta", "partial_json": half} for half in (text[:5], text[5:])]
            elif (kind := block["type"]) in ("text", "thinking"):
                start[kind] = ""
                deltas = [{"type": f"{kind}_delta", kind: half} for half in (block[kind][:3], block[kind][3:])]
            if block["type"] == "thinking":
                deltas.append({"type": "signature_delta", "signature": _digest(body, messages, block["thinking"])})
            yield {"type": "content_block_start", "index": index, "content_block": start}
            yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
            yield {"type": "content_block_stop", "index": index}
        if reply.stop == "overloaded":
            yield {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
        elif reply.stop != "cut":
            yield {
                "type": "message_delta",
                "delta": {"stop_reason": reply.stop},
                "usage": {"output_tokens": reply.output_tokens},
            }
            yield {"type": "message_stop"}


def running_anthropic():
    return running_api(AnthropicHandler)
