"""Serves the models of other providers: limits, waits and costs. Requests do not wait for each other."""

import asyncio
import importlib
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import NamedTuple, cast

from msgspec.structs import replace

from hearth.bus.call import Call
from hearth.bus.messages.inference import Generate, Message, ModelEvent, ModelInfo, Notice, Reading, ToolSpec, Waiting
from hearth.configs.loader import shipped_values
from hearth.configs.paths import Home
from hearth.services.inference import gate
from hearth.services.inference.choices import verdict
from hearth.services.inference.pace import Pace
from hearth.services.inference.remote import fields, retries, stand_ins, tokens
from hearth.services.inference.remote.attempt import Attempt
from hearth.services.inference.remote.job import Adapter, Job, UnaskedThinking
from hearth.services.lib.models import catalog, failures, providers, served, spending
from hearth.services.lib.models.providers import Server
from hearth.services.lib.models.served import asking, ollama
from hearth.services.lib.models.served.model import Served
from hearth.services.lib.tokens import tokens_in

_REMEMBER_SECONDS = 600.0
_MOST_WAITS = 4
_LONGEST_TEMPLATE = 1024  # tokens
# Tokens a second, until measured. A cloud service's first token waits for other things than reading.
_CLOUD_READ_RATE, _SERVER_READ_RATE = 5000.0, 100.0


class _Learnt(NamedTuple):
    """What a model's replies and refusals have shown."""

    refused: frozenset[str] = frozenset()
    unasked_thinking: UnaskedThinking = "unseen"


class RemoteModels:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._known: dict[tuple[providers.Provider, str], tuple[float, Served]] = {}
        self._pace = Pace()
        self._ledger = spending.Ledger(home)
        self._warned_of_price: set[str] = set()  # in this turn
        self._noticed: set[str] = set()
        self._learnt: dict[tuple[providers.Provider, str], _Learnt] = {}

    async def describe(self, call: Call, *, fresh: bool = False) -> ModelInfo:
        job = await self._job(Generate([], 1), call, fresh=fresh)
        model, name = job.model, _name(job)
        cloud = job.server.cloud or model.relayed
        if fresh:
            self._warned_of_price.discard(name)
        return ModelInfo(
            name,
            job.context,
            _CLOUD_READ_RATE if cloud else self._pace.of(name, _SERVER_READ_RATE),
            call.context.settings.model,
            job.server.provider.name,
            model.tools,
            model.vision,
            model.thinking,
            grammar=job.enforces_grammar,
            cloud=cloud,
            parameters=model.parameters,
            prefill=job.continues,
            policy=catalog.default_policy(model.tools or "tools" in job.refused, model.parameters),
            max_output=model.max_output,
        )

    async def count(self, texts: list[str], call: Call) -> list[int]:
        if gate.may_have_guards(call, self._home):  # a server is sent nothing that they have not seen
            return [tokens_in(text) for text in texts]
        job = await self._job(Generate([], 1), call)
        return [await tokens.count(job, text) for text in texts]

    async def measure(self, messages: list[Message], tools: tuple[ToolSpec, ...], call: Call) -> int:
        if gate.may_have_guards(call, self._home):
            return tokens.estimate_prompt(messages, tools)
        return await tokens.measure(await self._job(Generate(messages, 1, tools=tools), call))

    async def generate(self, request: Generate, call: Call) -> AsyncGenerator[ModelEvent]:
        job, limits = await self._job(request, call), call.context.settings.cloud
        name, cloud = _name(job), job.server.cloud or job.model.relayed
        price, caveat = spending.quote(name, self._home, told=job.model.price, cloud=cloud)
        if caveat and name not in self._warned_of_price:
            self._warned_of_price.add(name)
            yield Notice(caveat)
        waits: list[float] = []
        cost, retry = 0.0, retries.Retries(name)
        async with call.queued():  # the client's timeouts are the deadline
            while True:
                if price:
                    self._ledger.check(limits.daily_cap)
                for text in stand_ins.notices(job, name):
                    if text not in self._noticed:
                        self._noticed.add(text)
                        yield Notice(text)
                adapter = await asyncio.to_thread(importlib.import_module, f"{__package__}.{job.protocol}")
                attempt = Attempt(cast(Adapter, adapter), await _with_room(job))
                if not cloud:  # which may be silent for a long while
                    yield Reading(0, attempt.estimated_usage().prompt_tokens)
                try:
                    async with aclosing(attempt.events()) as events:
                        async for event in events:
                            yield event
                except fields.Refused as refused:
                    job = retries.without_fields(job, refused.names)
                except fields.Unaffordable as afforded:
                    job = replace(job, room=afforded.tokens)
                except fields.MalformedCall as malformed:
                    job = retry.after_malformed_call(job, str(malformed))
                    yield Notice(f"The server could not read a tool call ({malformed}), so the model is asked again.")
                except failures.Busy as busy:
                    waits.append(busy.seconds or 2.0 ** len(waits))
                    if attempt.has_output or len(waits) > _MOST_WAITS or sum(waits) > limits.wait_seconds:
                        raise
                    yield Waiting(waits[-1], str(busy).partition(". ")[0])
                    await asyncio.sleep(waits[-1])
                finally:
                    # A reply that was cut or cancelled is paid for too.
                    if price and (attempt.usage or attempt.has_output):
                        cost += self._ledger.add(name, price.of(attempt.usage or attempt.estimated_usage()))
                if attempt.overthought:
                    yield Notice("The thinking went past inference.thinking_tokens, so the model answers without it.")
                    job = retries.without_thinking(job)
                if not attempt.usage:
                    continue
                if attempt.only_thought:
                    job = retry.after_only_thinking(job)
                    if not request.choices:
                        yield Notice("The reply was all thinking, so the model is asked again.")
                    continue
                scored_by_logprobs = job.scoring == "logprobs"
                if attempt.has_thought:
                    job = retries.with_unasked_thinking(job)
                if not scored_by_logprobs:
                    break
                if attempt.lacks_logprobs:
                    job = replace(job, refused=job.refused | {"logprobs"})
                if any(attempt.scores.weights):
                    break
                job = replace(job, skip_logprobs=True)
        # Only now is it known that the request was at fault in nothing else.
        learnt = _Learnt(job.refused - fields.NOT_REMEMBERED, job.unasked_thinking)
        self._learnt[job.server.provider, job.model.name] = learnt
        if request.choices:
            for event in verdict(request.choices, attempt.scores.weights, exact=attempt.scores.exact):
                yield event
        if attempt.usage.cached_tokens or len(request.messages) <= 2:  # else an unreported cache may flatter it
            self._pace.learn(name, attempt.usage)
        yield replace(attempt.usage, cost=cost, day_cost=self._ledger.today()) if price else attempt.usage

    async def _job(self, request: Generate, call: Call, *, fresh: bool = False) -> Job:
        settings = call.context.settings
        provider_name, _, name = settings.model.partition(":")
        provider = providers.provider_named(provider_name, self._home, call.context.environment)
        server = providers.open_server(provider, self._home, call.context)
        learnt_at, model = self._known.get((provider, name), (0.0, None))
        # The user's own server may have been given another model, or other settings, since the last turn.
        is_changeable = fresh and not server.cloud
        if model is None or time.monotonic() - learnt_at > _REMEMBER_SECONDS or is_changeable:
            async with call.queued():  # the server may have to load it
                model = await served.describe(server, name)
                if provider.kind == "ollama" and not _chosen_context(server):
                    model = await ollama.with_default_context(server, model)
            self._known[provider, name] = (time.monotonic(), model)
        elif fresh:
            await asking.check_reachable(server)
        if model.relayed:
            providers.refuse_cloud(f"the cloud model {name}", settings)
        learnt = self._learnt.get((provider, model.name), _Learnt())
        if is_changeable:
            learnt = self._learnt[provider, model.name] = learnt._replace(refused=learnt.refused - {"tools"})
        if "tools" in learnt.refused:
            model = replace(model, tools=False)
        context = _context(server, model)
        return Job(server, model, request, context, learnt.refused, unasked_thinking=learnt.unasked_thinking)


def _chosen_context(server: Server) -> int:
    """The context that the user has told Hearth to use, or 0."""
    settings = server.context.settings
    is_set = settings.inference.context != shipped_values(settings.tier)["inference.context"].value
    return server.provider.context or (settings.inference.context if is_set else 0)


def _context(server: Server, model: Served) -> int:
    usual = server.context.settings.inference.context
    if server.provider.kind != "ollama" or model.relayed:
        return model.context or usual
    wanted = _chosen_context(server) or model.default_context or usual  # Ollama gives whatever is asked for
    return min(wanted, model.context or wanted)


async def _with_room(job: Job) -> Job:
    """vLLM and most hosts refuse a limit on the reply that the prompt leaves no room for."""
    if job.protocol != "openai" or "llama.cpp" in job.model.features or not job.model.context:
        return job
    sent = stand_ins.as_sent(job)
    sent = replace(sent, tools=sent.tools if job.has_native_tools else ())
    # The estimate knows nothing of the template.
    if tokens.estimate_prompt(sent.messages, sent.tools) + job.output_tokens + _LONGEST_TEMPLATE <= job.context:
        return job
    size = await tokens.measure(replace(job, request=sent)) + tokens_in(sent.prefill)
    left = job.context - size
    return replace(job, room=left) if 0 < left < job.output_tokens else job


def _name(job: Job) -> str:
    return f"{job.server.provider.name}:{job.model.name}"
