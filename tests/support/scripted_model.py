"""A model behind an OpenAI-compatible server on loopback, which says what a test has it say.

The guided policy asks small questions before it has the model write. They are told apart by their entries in
questions.toml and answered by name, so that no test depends on their wording or their order.
"""

import contextlib
import itertools
import json
import math
import re
from typing import NamedTuple

from hearth.services.agent.commit.style import WORDS as COMMIT_WORDS
from hearth.services.agent.context.questions import QUESTIONS
from tests.support.scripted_api import Failure, running_api

_IDS = itertools.count()
_BY_SYSTEM = {words["system"]: name for name, words in QUESTIONS.items() if "system" in words}
_BY_SYSTEM[COMMIT_WORDS["subject"]["system"]] = "subject"
# With these, a message is a question, and a plan that a test gives is taken at its word.
_DEFAULTS = {
    "kind": "question",
    "sequel": "task",
    "removal": "Condition: none\nRemove: nothing",
    "condition": "no",
    "discard": "keep",
    "commit": "yes",
    "addition": "function",
    "content": "new",
    "role": "no",
    "prose": "change",
    "dictated": "no",
    "item": "keep",
    "new_test": "no",
    "command": "true",
    "sentence": "It must change",
}
# What a model that gives a plan takes the message for, by the plan's first word. Any other is git's.
_KINDS = {verb: verb for verb in ("define", "test", "remove", "delete", "rename", "everywhere", "fix", "run")} | {
    "edit": {"change": 0.4, "setting": 0.3, "prose": 0.3},
    "document": "prose",
    "create": "define",
    "move": "rename",
    "merge": "rename",
}
# The questions that questions.toml does not hold: what must change, a commit's subject, and any other scored choice.
_OTHERS = ("sentence", "subject", "choice")


def call(tool, /, **arguments):
    return {"name": tool, "arguments": json.dumps(arguments)}


class Cut(NamedTuple):
    """Words that end at the length limit, or with no `reason` where the connection breaks."""

    text: str
    reason: str | None = "length"


def code(text):
    return f"```\n{text}\n```"


def removes(what, condition="none"):
    """An answer to the question `removal`."""
    return f"Condition: {condition}\nRemove: {what}"


def marks(find, put):
    """An answer to the question `marker`."""
    return f"Find: {find}\nPut: {put}"


def _newest(request):
    return request["messages"][-1]["content"]


def _question_in(request):
    first = request["messages"][0]
    if first["role"] == "system" and first["content"] in _BY_SYSTEM:
        return _BY_SYSTEM[first["content"]]
    if request.get("logprobs") or "response_format" in request:
        return "choice"
    if ". " in request.get("stop", ()):
        return "sentence"
    return None


def _next_of(replies):
    return replies.pop(0) if replies[1:] else replies[0]


def _written(reply):
    if isinstance(reply, Failure):
        return reply
    if isinstance(reply, Cut):
        return [{"choices": [{"index": 0, "delta": {"content": reply.text}, "finish_reason": reply.reason}]}]
    parts = reply if isinstance(reply, list) else [reply]
    calls = [part for part in parts if isinstance(part, dict)]
    delta = {
        "content": "".join(part for part in parts if isinstance(part, str)),
        "tool_calls": [{"index": at, "id": f"call{next(_IDS)}", "function": one} for at, one in enumerate(calls)],
    }
    return [{"choices": [{"index": 0, "delta": delta, "finish_reason": "tool_calls" if calls else "stop"}]}]


def _scored(odds):
    if not odds:
        return _written("Hmm.")
    best = max(odds, key=odds.get)
    (chunk,) = _written(best)
    rows = [{"token": word, "logprob": math.log(share)} for word, share in odds.items()]
    chunk["choices"][0]["logprobs"] = {"content": [{"token": best, "top_logprobs": rows}]}
    return [chunk]


class Script:
    def __init__(self, api):
        self._received = api.requests
        self.paths = api.paths
        self.requests = []  # those for a reply or for code
        self.questions = []  # the others, each as its name and its newest message
        self.replies = ["Done."]
        self._answers = {}
        self.facts = {"id": "scripted", "max_model_len": 16_000}
        api.pages["/v1/models"] = {"data": [self.facts]}

    def says(self, *replies):
        """Each is words, a call, a list of both, a Cut, a Failure or a function of the request. The last repeats."""
        self.replies = list(replies)

    def reads(self, **answers):
        """By question: a choice's name, odds by name, the text to write, or a list of these to give in turn.

        They replace all earlier answers. `choice`, or one of a tuple, is picked where it is offered; else the first is.
        """
        assert set(answers) <= {*QUESTIONS, *_OTHERS}
        if "plan" in answers:
            answers.setdefault("kind", _KINDS.get(answers["plan"].split()[0].rstrip(":"), "git"))
            answers.setdefault("dictated", "yes" if re.search('(?:commit|amend) "', answers["plan"]) else "no")
        self._answers = {name: list(one) if isinstance(one, list) else [one] for name, one in answers.items()}

    def pop(self, _first):
        request = self._received[-1]
        if name := _question_in(request):
            self.questions.append((name, _newest(request)))
            return self._answer(name, request)
        self.requests.append(request)
        reply = _next_of(self.replies)
        return _written(reply(request) if callable(reply) else reply)

    def _answer(self, name, request):
        answer = _next_of(self._answers.get(name, [_DEFAULTS.get(name, "")]))
        if name == "choice":
            offered = _newest(request).rpartition(":\n")[2].split("\n")
            wanted = answer if isinstance(answer, tuple) else (answer,)
            return _scored({next((one for one in wanted if one in offered), offered[0]): 1})
        if replies := QUESTIONS.get(name, {}).get("replies"):
            odds = answer if isinstance(answer, dict) else {answer or next(iter(replies)): 1}
            return _scored({replies[choice].split()[0].rstrip("."): share for choice, share in odds.items()})
        return _written(answer)

    def asked(self, name):
        """The newest message of each time that this question was put."""
        return [message for question, message in self.questions if question == name]

    @property
    def prompts(self):
        """The newest message of each request for a reply or for code."""
        return [_newest(request) for request in self.requests]

    @property
    def seen(self):
        """All that was sent, questions too."""
        return json.dumps(self._received)

    @property
    def was_used(self):
        return bool(self._received)

    def forget(self):
        for kept in (self._received, self.requests, self.questions):
            kept.clear()


@contextlib.contextmanager
def scripted_model():
    """Yields the script, and the environment that points Hearth at it."""
    with running_api() as api:
        api.script = Script(api)
        variables = {"OPENAI_BASE_URL": f"{api.url}/v1", "OPENAI_API_KEY": api.key, "HEARTH_MODEL": "openai:scripted"}
        yield api.script, variables
