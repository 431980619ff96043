"""Hands each request to its model's provider, having applied the rules that hold for all of them."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator
from contextlib import aclosing
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from msgspec.structs import replace

from hearth.bus.call import Call
from hearth.bus.messages.inference import (
    CountTokens,
    Generate,
    LoadModel,
    MeasurePrompt,
    Message,
    ModelEvent,
    ModelInfo,
    Needs,
    ToolSpec,
)
from hearth.configs.errors import Code, HearthError, UsageError
from hearth.configs.paths import Home
from hearth.services.inference import gate, plain_tools
from hearth.services.inference.forgetting import delete_states
from hearth.services.inference.routing import Router
from hearth.services.lib import network, tombstones
from hearth.services.lib.masking.placeholders import mask
from hearth.services.lib.masking.prompts import masked_messages, masked_tools
from hearth.services.lib.models import catalog, choice, providers

if TYPE_CHECKING:
    from hearth.services.inference.local.models import LocalModels


class Models(Protocol):
    """Each method is about the model that the call's settings name."""

    async def describe(self, call: Call, *, fresh: bool = False) -> ModelInfo:
        """With `fresh`, fail unless the model can be used right now."""

    async def count(self, texts: list[str], call: Call) -> list[int]: ...

    async def measure(self, messages: list[Message], tools: tuple[ToolSpec, ...], call: Call) -> int: ...

    def generate(self, request: Generate, call: Call) -> AsyncGenerator[ModelEvent]:
        """`request.tools` are for the prompt only if the model has native tools, and always for reading the reply."""


class Inference:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._local: LocalModels | None = None
        self._remote: Models | None = None
        with contextlib.suppress(OSError):
            delete_states(home, tombstones.waiting(home, "inference"))

    def is_cloud(self, model: str, call: Call) -> bool:
        """As far as is known without asking its server."""
        if not catalog.is_remote(model):
            return False
        provider = providers.provider_named(model.partition(":")[0], self._home, call.context.environment)
        return provider.is_cloud(call.context.settings)

    def local(self) -> "LocalModels":
        if self._local is None:
            if not choice.has_llama():
                raise HearthError(choice.NO_LLAMA, Code.NO_MODEL)
            from hearth.services.inference.local.models import LocalModels

            self._local = LocalModels(self._home)
        return self._local

    async def _provider(self, call: Call) -> Models:
        model = call.context.settings.model
        if model == catalog.AUTO:
            await Router(self, call, Needs()).choose()
            model = call.context.settings.model
        if not catalog.is_remote(model):
            return self.local()
        if self._remote is None:
            from hearth.services.inference.remote.models import RemoteModels

            self._remote = RemoteModels(self._home)
        return self._remote

    async def describe(self, call: Call, *, fresh: bool = False) -> ModelInfo:
        return await (await self._provider(call)).describe(call, fresh=fresh)

    async def count(self, request: CountTokens, call: Call) -> list[int]:
        return await (await self._provider(call)).count([mask(text) for text in request.texts], call)

    async def measure(self, request: MeasurePrompt, call: Call) -> int:
        model = await self.describe(call)
        messages, tools = _as_shown(masked_messages(request.messages), masked_tools(request.tools), model, call)
        return await (await self._provider(call)).measure(messages, tools if model.tools else (), call)

    async def load(self, request: LoadModel, call: Call) -> None:
        model = await self.describe(call)
        if model.provider == "local":
            system = [Message("system", mask(request.system))] if request.system else []
            await self.local().load(*_as_shown(system, masked_tools(request.tools), model, call), call)

    def generate(self, request: Generate, call: Call) -> AsyncGenerator[ModelEvent]:
        return gate.through_the_gate(request, call, self._home, lambda passed: self._generate(passed, call))

    async def _generate(self, request: Generate, call: Call) -> AsyncGenerator[ModelEvent]:
        _check(request)
        model = await self.describe(call)
        if request.background and model.cloud and not call.context.settings.cloud.background:
            message = f"Background work does not use {model.name}, a cloud model. Set cloud.background to allow it."
            raise HearthError(message, Code.REFUSED)
        if not model.vision and any(message.images for message in request.messages):
            advice = choice.advice("vision", call.context.settings.inference, Path(call.context.models))
            raise HearthError(f"{model.name} cannot see images. {advice}", Code.NO_MODEL)
        messages, tools = _as_shown(request.messages, request.tools, model, call)
        if request.require_tool and not tools:
            raise UsageError("A request that requires a tool call needs a tool that can be used.")
        thinking = request.thinking if model.thinking and not (request.choices or request.require_tool) else "off"
        shown = replace(request, messages=messages, tools=tools, thinking=thinking)
        withheld = {tool.name: tool for tool in request.tools if tool not in tools}
        async with aclosing((await self._provider(call)).generate(shown, call)) as events:
            async for event in events:
                yield plain_tools.vetted(event, tools, withheld, call.context.settings)

    async def forget(self, call: Call) -> None:
        waiting = tombstones.waiting(self._home, "inference")
        if self._local:
            await self._local.forget(call, lambda: delete_states(self._home, waiting))
        else:
            delete_states(self._home, waiting)

    async def until_stopped(self) -> None:
        try:
            await asyncio.Event().wait()
        finally:
            if self._local:
                await self._local.save()


def _check(request: Generate) -> None:
    if not request.messages or request.max_tokens < 1:
        raise UsageError("A request for a reply needs a message, and room for at least one token.")
    if "" in request.choices or len(set(request.choices)) < len(request.choices):
        raise UsageError("The choices must differ from each other, and none can be empty.")
    if request.choices and request.grammar:
        raise UsageError("A request cannot have both choices and a grammar.")
    if request.require_tool and (request.choices or request.grammar or request.prefill):
        raise UsageError("A request that requires a tool call cannot have choices, a grammar or a prefill.")


def _as_shown(
    messages: list[Message], tools: tuple[ToolSpec, ...], model: ModelInfo, call: Call
) -> tuple[list[Message], tuple[ToolSpec, ...]]:
    tools = network.offered(tools, call.context.settings)
    return messages if model.tools else plain_tools.spelt_out(messages, tools), tools
