"""Turns what a server cannot be made to do into words that ask for it."""

from collections.abc import Iterator

from msgspec.structs import replace

from hearth.bus.messages.inference import Generate, Message
from hearth.services.inference.plain_tools import forced_call
from hearth.services.inference.remote import scoring
from hearth.services.inference.remote.job import Job
from hearth.services.lib.tokens import tokens_in

_SPARE_TOKENS = 32  # for words, a fence or JSON around what was asked for


def as_meant(job: Job) -> Generate:
    """The request whose prefill and stop strings the reply is read by."""
    request = job.request
    if request.require_tool and not job.model.tools and job.continues:
        return forced_call(request)
    return request


def as_sent(job: Job) -> Generate:
    """The request, with only what this server honours."""
    request = as_meant(job)
    if request.choices:
        return _for_choices(job)
    if not job.enforces_grammar:
        request = replace(request, grammar="")
    if job.thinks:  # the server would stop at a stop string in the thinking
        request = replace(request, stop=())
    if request.require_tool and not (job.forces_tools or request.prefill):
        request = asking(request, "Reply with a call of one of your tools, and nothing before it.")
    if request.prefill and not job.continues:
        request = asking(request, f"Begin your reply with exactly this:\n{request.prefill}")
        room = request.max_tokens + tokens_in(request.prefill) + _SPARE_TOKENS
        # The server would stop at a stop string in the repeated prefill.
        request = replace(request, prefill="", stop=(), max_tokens=room)
    return replace(request, thinking="off") if request.prefill or request.grammar else request


def notices(job: Job, name: str) -> Iterator[str]:
    request = job.request
    if request.tools and "tools" in job.refused:
        fix = " For native calls, start vLLM with --enable-auto-tool-choice and --tool-call-parser."
        fix = fix if "vllm" in job.model.features else ""
        yield f"The server of {name} refuses tools, so they are described in the prompt and called in text.{fix}"
    if request.grammar and not job.enforces_grammar:
        when = " in a request with tools" if job.has_native_tools else ""
        yield f"{name} cannot be held to a grammar{when}, so only the prompt guides the form of its reply."
    if request.require_tool and not (job.forces_tools or as_meant(job).prefill):
        yield f"{name} cannot be made to call a tool, so the prompt asks it to."


def _for_choices(job: Job) -> Generate:
    request = replace(job.request, stop=(), temperature=0.0)
    if job.scoring == "logprobs" and job.continues and request.prefill:
        return replace(request, max_tokens=scoring.tokens_to_tell_apart(request.choices))
    listed = "\n".join(choice.strip() for choice in request.choices)
    form = 'with JSON, {"choice": "..."}, that holds' if job.scoring == "schema" else "with"
    place = f"Your reply is what follows this:\n{request.prefill}\n\n" if request.prefill else ""
    request = asking(request, f"{place}Reply only {form} exactly one of these:\n{listed}")
    room = tokens_in(request.prefill) + max(map(tokens_in, request.choices))
    if job.scoring != "logprobs":
        room += _SPARE_TOKENS
    return replace(request, prefill="", max_tokens=room + 1)


def asking(request: Generate, wish: str) -> Generate:
    last = request.messages[-1]
    if last.role == "user":
        return replace(request, messages=[*request.messages[:-1], replace(last, content=f"{last.content}\n\n{wish}")])
    return replace(request, messages=[*request.messages, Message("user", wish)])
