"""Serves the models of other providers: limits, waits and costs. Requests do not wait for each other."""

import asyncio
import importlib
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import cast

from msgspec.structs import replace

from hearth.bus.call import Call
from hearth.bus.messages.inference import Generate, Message, ModelEvent, ModelInfo, Notice, Reading, ToolSpec, Waiting
from hearth.configs.paths import Home
from hearth.services.inference import gate
from hearth.services.inference.choices import verdict
from hearth.services.inference.pace import Pace
from hearth.services.inference.remote import fields, stand_ins, tokens
from hearth.services.inference.remote.attempt import Attempt
from hearth.services.inference.remote.job import Adapter, Job
from hearth.services.lib.models import catalog, failures, providers, served, spending
from hearth.services.lib.models.served import Served

_REMEMBER_SECONDS = 600.0
_MOST_WAITS = 4
# Tokens a second, until measured. A cloud service's first token waits for other things than reading.
_CLOUD_READ_RATE, _SERVER_READ_RATE = 5000.0, 100.0


class RemoteModels:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._known: dict[tuple[providers.Provider, str], tuple[float, Served]] = {}
        self._pace = Pace()
        self._ledger = spending.Ledger(home)
        self._unpriced: set[str] = set()
        self._noticed: set[str] = set()
        self._refused: dict[tuple[providers.Provider, str], frozenset[str]] = {}

    async def describe(self, call: Call, *, fresh: bool = False) -> ModelInfo:
        job = await self._job(Generate([], 1), call, fresh=fresh)
        model, name = job.model, _name(job)
        cloud = job.server.cloud or model.relayed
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
            policy=catalog.default_policy(model.tools, model.parameters),
            max_output=model.max_output,
        )

    async def count(self, texts: list[str], call: Call) -> list[int]:
        if gate.may_have_guards(call, self._home):  # a server is sent nothing that they have not seen
            return [tokens.estimate(text) for text in texts]
        job = await self._job(Generate([], 1), call)
        return [await tokens.count(job, text) for text in texts]

    async def measure(self, messages: list[Message], tools: tuple[ToolSpec, ...], call: Call) -> int:
        if gate.may_have_guards(call, self._home):
            return tokens.estimate_prompt(messages, tools)
        return await tokens.measure(await self._job(Generate(messages, 1, tools=tools), call))

    async def generate(self, request: Generate, call: Call) -> AsyncGenerator[ModelEvent]:
        job, limits = await self._job(request, call), call.context.settings.cloud
        name, cloud = _name(job), job.server.cloud or job.model.relayed
        price = spending.price_of(name, self._home, told=job.model.price, cloud=cloud)
        if price is None and cloud and name not in self._unpriced:
            self._unpriced.add(name)
            yield Notice(
                f"{name} has no price, so the daily cap misses it. Add it to {spending.prices_file(self._home)}."
            )
        waits: list[float] = []
        cost = 0.0
        async with call.queued():  # the client's timeouts are the deadline
            module = f"{__package__}.{job.server.provider.kind}"
            adapter = cast(Adapter, await asyncio.to_thread(importlib.import_module, module))
            while True:
                if price:
                    self._ledger.check(limits.daily_cap)
                for text in stand_ins.notices(job, name):
                    if text not in self._noticed:
                        self._noticed.add(text)
                        yield Notice(text)
                attempt = Attempt(adapter, job)
                if not cloud:  # which may be silent for a long while
                    yield Reading(0, attempt.estimated_usage().prompt_tokens)
                try:
                    async with aclosing(attempt.events()) as events:
                        async for event in events:
                            yield event
                except fields.Refused as refused:
                    job = replace(job, refused=job.refused | refused.names)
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
                    job = replace(job, request=replace(request, thinking="off"))
                if not attempt.usage:
                    continue
                if job.scoring != "logprobs":
                    break
                if attempt.lacks_logprobs:
                    job = replace(job, refused=job.refused | {"logprobs"})
                if any(attempt.scores.weights):
                    break
                job = replace(job, skip_logprobs=True)
        # Only now is it known that the request was at fault in nothing else.
        self._refused[job.server.provider, job.model.name] = job.refused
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
        # The user's own server may have been given another model since the last turn.
        if model is None or time.monotonic() - learnt_at > _REMEMBER_SECONDS or (fresh and not server.cloud):
            model = await served.describe(server, name)
            self._known[provider, name] = (time.monotonic(), model)
        elif fresh:
            await served.check_reachable(server)
        if model.relayed:
            providers.refuse_cloud(f"the cloud model {name}", settings)
        context = model.context or settings.inference.context
        if provider.kind == "ollama" and not model.relayed:  # which gives a model whatever context is asked for
            context = min(context, provider.context or settings.inference.context)
        return Job(server, model, request, context, self._refused.get((provider, model.name), frozenset()))


def _name(job: Job) -> str:
    return f"{job.server.provider.name}:{job.model.name}"
