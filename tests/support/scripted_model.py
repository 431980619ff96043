"""A model behind an OpenAI-compatible server on loopback, which says what a test has it say."""

import contextlib
import itertools
import json

from tests.support.scripted_api import running_api

_IDS = itertools.count()


def call(tool, /, **arguments):
    return {"name": tool, "arguments": json.dumps(arguments)}


def code(text):
    return f"```\n{text}\n```"


class Script:
    """Each reply is words, a call, a list of both, or a function of the request. The last is given again and again."""

    def __init__(self, api):
        self.requests = api.requests
        self.replies = ["Done."]
        self.facts = {"id": "scripted", "max_model_len": 16_000}
        api.pages["/v1/models"] = {"data": [self.facts]}

    def says(self, *replies):
        self.replies = list(replies)

    def pop(self, _first):
        reply = self.replies.pop(0) if self.replies[1:] else self.replies[0]
        reply = reply(self.requests[-1]) if callable(reply) else reply
        parts = reply if isinstance(reply, list) else [reply]
        calls = [part for part in parts if isinstance(part, dict)]
        delta = {
            "content": "".join(part for part in parts if isinstance(part, str)),
            "tool_calls": [{"index": at, "id": f"call{next(_IDS)}", "function": one} for at, one in enumerate(calls)],
        }
        return [{"choices": [{"index": 0, "delta": delta, "finish_reason": "tool_calls" if calls else "stop"}]}]

    @property
    def prompts(self):
        """The newest message of each request."""
        return [request["messages"][-1]["content"] for request in self.requests]

    @property
    def seen(self):
        return json.dumps(self.requests)


@contextlib.contextmanager
def scripted_model():
    """Yields the script, and the environment that points Hearth at it."""
    with running_api() as api:
        api.script = Script(api)
        variables = {"OPENAI_BASE_URL": f"{api.url}/v1", "OPENAI_API_KEY": api.key, "HEARTH_MODEL": "openai:scripted"}
        yield api.script, variables
