"""Stand-ins for servers that cannot be run here. Each plays a script, and refuses what the real one refuses."""

import json

from tests.support.scripted_api import Failure, Handler


def chunk(finish=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def chat_reply(text="", *, call=None, finish=None, **delta):
    """`call` is a tool's name and its arguments."""
    calls = [{"index": 0, "id": "c7", "function": {"name": call[0], "arguments": json.dumps(call[1])}}] if call else []
    return [chunk(**delta), chunk(finish or ("tool_calls" if call else "stop"), content=text, tool_calls=calls)]


def response(text="", *, call=None, reasoning="", logprobs=(), cut=False):
    """The events of one reply of the Responses API."""
    events, items = [], []
    if reasoning:
        events.append({"type": "response.reasoning_summary_text.delta", "delta": reasoning})
        items.append({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": OpenAi.sealed})
    if text:
        events.append({"type": "response.output_text.delta", "delta": text, "logprobs": list(logprobs)})
        items.append({"type": "message", "id": "msg_1", "role": "assistant"})
    if call:
        arguments = json.dumps(call[1])
        items.append({"type": "function_call", "id": "fc_1", "call_id": "c7", "name": call[0], "arguments": arguments})
    usage = {"input_tokens": 100, "input_tokens_details": {"cached_tokens": 60}, "output_tokens": 10}
    end = {"usage": usage, "incomplete_details": {"reason": "max_output_tokens"} if cut else None}
    events += [{"type": "response.output_item.done", "item": item} for item in items]
    return [*events, {"type": "response.incomplete" if cut else "response.completed", "response": end}]


class OpenAi(Handler):
    """The organization is not verified, and has zero data retention."""

    reply_paths = ("/chat/completions", "/responses")
    sealed = "gAAAAAB-sealed"
    efforts = (("gpt-6-luna", ("none", "low", "high")), ("gpt-6.3-astra", ("low", "medium", "high")))
    rows = tuple({"id": name, "owned_by": "system"} for name, _ in efforts)
    fields = frozenset(
        "model input store stream max_output_tokens tools tool_choice reasoning include temperature top_logprobs "
        "text".split()
    )

    def refusal(self, body):
        model = body["model"]
        effort = body.get("reasoning_effort") or body.get("reasoning", {}).get("effort") or "medium"
        if effort not in (known := dict(self.efforts)[model]) and effort != "medium":
            field = "reasoning_effort" if "messages" in body else "reasoning.effort"
            message = f"Unsupported value: '{effort}' is not supported with the '{model}' model."
            return Failure(400, f"{message} Supported values are: {', '.join(map(repr, known))}.", param=field)
        if "temperature" in body and effort != "none":
            return Failure(400, "Unsupported parameter: 'temperature' is not supported with this model.")
        if not self.path.endswith("/chat/completions"):
            return next((Failure(400, message) for message in self.faults(body, effort)), None)
        if "tools" in body and effort != "none":
            return Failure(
                400,
                f"Function tools with reasoning_effort are not supported for {model} in /v1/chat/completions. "
                "To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
            )
        return None

    def faults(self, body, effort):
        yield from (f"Unknown parameter: '{name}'." for name in body.keys() - self.fields)
        if body.get("store") is not False:
            yield "Store must be set to false"
        if body.get("max_output_tokens", 16) < 16:
            yield "Invalid 'max_output_tokens': integer below minimum value. Expected a value >= 16."
        if "summary" in body.get("reasoning", {}):
            yield "Your organization must be verified to generate reasoning summaries."
        if "top_logprobs" in body and effort != "none":
            yield "logprobs are not supported with reasoning models."
        if any("name" not in tool for tool in body.get("tools", ())):
            yield "Missing required parameter: 'tools[0].name'."
        items = body["input"]
        calls, results = (
            {item["call_id"] for item in items if item.get("type") == kind}
            for kind in ("function_call", "function_call_output")
        )
        yield from (f"No tool output found for function call {name}." for name in calls ^ results)
        for item, following in zip(items, [*items[1:], {"role": "user"}], strict=True):
            if item.get("type") == "reasoning" and item.get("encrypted_content") != self.sealed:
                yield f"The encrypted content for item {item['id']} could not be verified."
            if item.get("type") == "reasoning" and following.get("role") == "user":
                yield f"Item '{item['id']}' of type 'reasoning' was provided without its required following item."


class OpenRouter(Handler):
    rows = tuple(
        {
            "id": name,
            "context_length": 200_000,
            "top_provider": {"max_completion_tokens": 9000},
            "supported_parameters": ["tools", "reasoning"],
            "pricing": {"prompt": "0.000001", "completion": "0.000002"},
            "reasoning": reasoning,
        }
        for name, reasoning in {
            "a/always": {"mandatory": True, "supported_efforts": ["high", "medium"]},
            "a/unlabelled": None,
            "a/optional": {"mandatory": False},
        }.items()
    )

    def refusal(self, body):
        if body["model"] != "a/optional" and body.get("reasoning", {}).get("effort") == "none":
            return Failure(400, "Reasoning is mandatory for this endpoint and cannot be disabled.")
        if (wanted := body["max_tokens"]) > 7000:
            message = "This request requires more credits, or fewer max_tokens."
            return Failure(402, f"{message} You requested up to {wanted} tokens, but can only afford 7000.")
        return None


class DeepSeek(Handler):
    rows = ({"id": "deepseek-flash", "owned_by": "deepseek"},)

    def refusal(self, body):
        if body.get("response_format", {}).get("type") == "json_schema":
            return Failure(400, "This response_format type is unavailable now")
        if body.get("thinking", {}).get("type") == "disabled":  # it thinks by default
            return None
        if body.get("tool_choice") == "required":
            return Failure(400, "Thinking mode does not support this tool_choice")
        replies = [message for message in body["messages"] if message["role"] == "assistant"]
        if "tools" in body and any("reasoning_content" not in reply for reply in replies):
            return Failure(400, "The `reasoning_content` in the thinking mode must be passed back to the API.")
        return None


class PlainVllm(Handler):
    """Started with no options. A word is a token, and its template adds 300."""

    context = 2000
    rows = ({"id": "plain", "owned_by": "vllm", "max_model_len": context},)
    has_tokenize = True

    def serve(self, body):
        if self.path == "/tokenize" and self.has_tokenize:
            return self.send_json(200, {"count": self.count(body)})
        return super().serve(body)

    def count(self, body):
        return 300 + sum(len(message["content"].split()) for message in body["messages"])

    def refusal(self, body):
        if body.get("tool_choice") == "required":
            return Failure(400, 'tool_choice="required" requires --tool-call-parser to be set')
        if "tools" in body:
            return Failure(
                400, '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'
            )
        if self.count(body) + (wanted := body.get("max_tokens", 1)) > self.context:
            return Failure(
                400,
                f"This model's maximum context length is {self.context} tokens. However, you requested {wanted} "
                f"output tokens and your prompt contains at least {self.count(body)} input tokens.",
            )
        return None


class LmStudio(Handler):
    """Its model thinks for 600 tokens whatever it is told, and the limit and the stop strings count the thinking."""

    rows = ({"id": "qwen", "owned_by": "organization_owner"}, {"id": "embed", "owned_by": "organization_owner"})
    details = (
        {"key": "embed", "type": "embedding"},
        {
            "key": "qwen",
            "type": "llm",
            "params_string": "9B",
            "loaded_instances": [{"id": "qwen", "config": {"context_length": 20_000}}],
            "capabilities": {"trained_for_tool_use": True, "reasoning": {"allowed_options": ["off", "on"]}},
        },
    )

    def refusal(self, body):
        if body["max_tokens"] <= 600 or body.get("stop"):
            return chat_reply(reasoning_content="Let me see.", finish="stop" if body.get("stop") else "length")
        return None
