"""The fields of a request that a server may not know. One that it refuses is left out, and something stands in."""

import re
from collections.abc import Mapping
from typing import Any

from hearth.configs.errors import Code, HearthError, UsageError
from hearth.services.inference.remote.job import EFFORTS, Job
from hearth.services.lib.models import failures

# The fields that go together, under the name by which `Job.refused` knows them.
OptionalFields = dict[str, dict[str, Any]]
# A refusal of these says something of one request, and nothing of the model.
NOT_REMEMBERED = frozenset({"limit", "earlier reasoning"})
# These are suspected when a refusal names no field.
_UNUSUAL = frozenset({"logprobs", "schema", "grammar", "prefill", "tool_choice"})
# These share a field with others, so a refusal is of them only if it has these words, and then of them alone.
_KNOWN_BY = {"summary": r"reasoning[. ]summar", "logprobs": r"logprobs"}
_BAD_GRAMMAR = re.compile(r"(?:parse|parsing|invalid|compile) (?:the )?grammar|grammar error", re.IGNORECASE)
# `tools[0]` is a complaint about one tool.
_NO_TOOLS = re.compile(r"\btools\b(?![\[.]\w)")
# Ollama passes on the bare error of whichever parser the model has.
_MALFORMED_CALL = re.compile(
    r"tool[ _]call|XML|expected element|failed to parse|invalid character|end of JSON|^EOF$", re.IGNORECASE
)
_SHORTEST_USEFUL_REPLY = 512  # tokens


class Refused(Exception):
    """The request is worth making again without these."""

    def __init__(self, names: frozenset[str]) -> None:
        self.names = names


class Unaffordable(Exception):
    """The account cannot pay for the longest reply that was asked for, though it can for one of `tokens`."""

    def __init__(self, tokens: int) -> None:
        self.tokens = tokens


class MalformedCall(Exception):
    """The server could not read a tool call that the model wrote. The argument is its reason."""


def accepted(job: Job, optional: OptionalFields) -> OptionalFields:
    return {name: group for name, group in optional.items() if name not in job.refused}


def merged(body: dict[str, Any], optional: OptionalFields) -> dict[str, Any]:
    body = dict(body)
    for group in optional.values():
        for field, value in group.items():
            body[field] = body[field] | value if field in body else value
    return body


def refusal(
    job: Job, sent: OptionalFields, status: int, body: Any, headers: Mapping[str, str]
) -> Refused | Unaffordable | MalformedCall | HearthError:
    """What to raise for an HTTP status, or for an error in mid-stream, whose status is 200."""
    error, said = failures.refusal(job.server, status, body, headers), str(body)
    if name := _known_refusal(job, sent, status, said):
        return Refused(frozenset({name}))
    afforded = re.search(r"can only afford (\d{1,9})", said) if status == 402 else None  # OpenRouter's words
    if afforded and _SHORTEST_USEFUL_REPLY <= int(afforded[1]) < job.output_tokens:
        return Unaffordable(int(afforded[1]))
    if job.has_native_tools and status in (200, 500):
        reason = failures.reason(job.server, body)
        return MalformedCall(reason) if _MALFORMED_CALL.search(reason) else error
    if error.code == Code.CONTEXT_FULL and "limit" in sent and "llama.cpp" not in job.model.features:
        return Refused(frozenset({"limit"}))  # with none, the server allows what the prompt leaves
    if status not in (400, 422) or error.code != Code.REFUSED:
        return error
    if "grammar" in sent and _BAD_GRAMMAR.search(said):
        return UsageError(f"The grammar is not valid GBNF with a root rule. {error}")
    suspects = _suspects(job, sent, said)
    return Refused(suspects) if suspects else error


def _known_refusal(job: Job, sent: OptionalFields, status: int, said: str) -> str:
    """Those that are not all a 400, or that name other things than what must be left out."""
    if status not in (400, 404, 405, 500):
        return ""
    if job.has_native_tools and re.search("--tool-call-parser|--jinja", said):  # vLLM's option, and llama-server's
        return "tools"
    if "earlier reasoning" in sent and re.search(r"reasoning_content|[Ee]ncrypted.content|'rs_\w+'", said):
        return "earlier reasoning"
    if job.protocol == "openai" and "responses" not in job.refused and "v1/responses" in said:
        return "chat completions"
    if job.protocol != job.server.provider.protocol and status in (404, 405):
        return "responses"
    return ""


def _suspects(job: Job, sent: OptionalFields, said: str) -> frozenset[str]:
    named = {name for name, group in sent.items() if _is_named(name, group, said)}
    named = (named & _KNOWN_BY.keys()) or named
    if (effort := f"effort {job.effort}") in named:
        named = named - {effort} | _refused_efforts(job.effort, said)
    if not named and job.protocol == "openai" and job.has_native_tools and _NO_TOOLS.search(said):
        return frozenset({"tools"})
    return frozenset(named) or _UNUSUAL.intersection(sent)


def _is_named(name: str, group: dict[str, Any], said: str) -> bool:
    if name in _KNOWN_BY:
        return bool(re.search(_KNOWN_BY[name], said))
    return any(re.search(rf"\b{field}\b", said, re.IGNORECASE) for field in group)


def _refused_efforts(sent: str, said: str) -> set[str]:
    """A refusal may list the efforts that would do, or name only the one that was sent, or be of the field itself."""
    every = set(EFFORTS["off"])
    named = {effort for effort in every if re.search(rf"""['"`]{effort}\b""", said)}
    if named - {sent}:
        refused = every - named | {sent}
    elif named or sent == "none":
        refused = {sent}
    else:
        refused = every
    return {f"effort {effort}" for effort in refused}
