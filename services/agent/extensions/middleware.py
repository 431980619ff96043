"""The user's middleware, as layers around the model. Each runs in its file's host."""

import asyncio
import secrets
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Any, TypeVar

from msgspec.structs import replace

from hearth import extending
from hearth.bus.messages.inference import Generate, Message, ModelEvent, Text, Thinking, ToolCall, ToolSpec, Usage
from hearth.configs.errors import Code, HearthError
from hearth.configs.exposure import SAYS_IT_GUARDS
from hearth.services.agent.context.plugin import Model, PluginContext
from hearth.services.agent.extensions.host.protocol import LayerOffer, Order
from hearth.services.agent.extensions.hosts import Host, host_for, python_charge
from hearth.services.agent.safety.discovery import BrokenError, Discovery, Item

T = TypeVar("T")
NO_LAYERS = "{} has no middleware. Define a subclass of hearth.Middleware, or start the file's name with _."


class Layer:
    def __init__(
        self, plugin_context: PluginContext, host: Host, offer: LayerOffer, warn: Callable[[str], None]
    ) -> None:
        self.offer = offer
        self._plugin_context, self._host, self._warn = plugin_context, host, warn
        self._skipped = False

    def around(self, model: Model) -> Model:
        return lambda request: self._generate(model, request)

    async def _generate(self, model: Model, request: Generate) -> AsyncGenerator[ModelEvent]:
        changed, answer = None, None
        shown = _with_parts_as_messages(request) if self.offer.guard else request
        if "before" in self.offer.methods:
            kind: Any = tuple[extending.Request | None, extending.Response | None]
            changed, answer = await self._ask("before", [self._view(shown)], kind, (None, None))
        if answer:
            if request.internal and not self.offer.internal:  # it is meant for the user, and is no plan
                raise HearthError(answer.text, Code.DECLINED)
            for event in _events(answer, Usage(0, 0, 0, 0.0, 0.0, "end")):
                yield event
            return
        if changed:
            try:
                applied = _applied(shown, changed)
                request = applied if shown is request else _with_parts_back(request, applied, changed)
            except ValueError as error:
                self._failed(f"{self._host.charge.title} left a request that cannot be sent: {error}.")
        reply = model(request)
        if self.offer.internal or not request.internal:
            reply = self._by_line(reply) if "each_line" in self.offer.methods else reply
            reply = self._whole(request, reply) if "after" in self.offer.methods else reply
        async with aclosing(reply):
            async for event in reply:
                yield event

    async def _by_line(self, reply: AsyncGenerator[ModelEvent]) -> AsyncGenerator[ModelEvent]:
        held: dict[type[Text | Thinking], str] = {Thinking: "", Text: ""}
        async with aclosing(reply):
            async for event in reply:
                ready: list[tuple[type[Text | Thinking], str]] = []
                if isinstance(event, Text | Thinking | ToolCall | Usage):
                    ready = [(kind, text) for kind, text in held.items() if text and kind is not type(event)]
                    held |= {kind: "" for kind, _ in ready}
                if isinstance(event, Text | Thinking):
                    *lines, held[type(event)] = (held[type(event)] + event.text).split("\n")
                    ready += [(type(event), f"{line}\n") for line in lines]
                for kind, line in ready:
                    if text := await self._ask("each_line", line, str, line):
                        yield kind(text)
                if not isinstance(event, Text | Thinking):
                    yield event

    async def _whole(self, request: Generate, reply: AsyncGenerator[ModelEvent]) -> AsyncGenerator[ModelEvent]:
        response = extending.Response("")
        unchecked = self.offer.guard and "each_line" not in self.offer.methods  # it never sees the thinking
        async with aclosing(reply):
            async for event in reply:
                if isinstance(event, Text):
                    response.text += event.text
                elif isinstance(event, ToolCall) and not event.error:
                    response.tool_calls.append(extending.ToolCall(event.name, event.arguments, event.id))
                elif isinstance(event, Usage):
                    response = await self._ask("after", [self._view(request), response], extending.Response, response)
                    for last in _events(response, event):
                        yield last
                elif not (unchecked and isinstance(event, Thinking)):
                    yield event

    async def _ask(self, method: Any, given: Any, kind: type[T], if_skipped: T) -> T:
        if not self._skipped:
            try:
                async with self._plugin_context.call.queued():
                    seconds = self._host.discovery.settings.timeout_seconds
                    return await self._host.ask(Order(method, self.offer.name, given), kind, seconds)
            except BrokenError as error:
                self._failed(str(error))
        return if_skipped

    def _failed(self, problem: str) -> None:
        if self.offer.guard:
            raise _closed(self.offer.name, problem)
        self._skipped = True
        self._warn(f"The middleware {self.offer.name} is skipped. {problem}")

    def _view(self, request: Generate) -> extending.Request:
        return extending.Request(
            [extending.Message(m.role, m.content, at, len(m.images)) for at, m in enumerate(request.messages)],
            [extending.ToolSpec(tool.name, tool.description, tool.schema) for tool in request.tools],
            request.max_tokens,
            request.temperature,
            request.thinking,
            list(request.stop),
            self._plugin_context.question,
            self._plugin_context.call.context.settings.model,
            request.internal,
        )


def _closed(name: str, problem: str) -> HearthError:
    return HearthError(f"The middleware {name} is a guard, so the turn stops. {problem}", Code.BLOCKED)


def _applied(request: Generate, view: extending.Request) -> Generate:
    if not view.messages or view.max_tokens < 1 or not 0 <= view.temperature <= 2:
        raise ValueError("it needs a message, max_tokens above 0, and a temperature from 0 to 2")
    old: dict[int | None, Message] = dict(enumerate(request.messages))
    network = {tool.name for tool in request.tools if tool.network}

    def changed(message: extending.Message) -> Message:
        was = old.get(message.origin, Message("user", ""))
        return replace(was, role=message.role, content=message.content, images=was.images[: message.images])

    return replace(
        request,
        messages=list(map(changed, view.messages)),
        tools=tuple(ToolSpec(tool.name, tool.description, tool.schema, tool.name in network) for tool in view.tools),
        max_tokens=view.max_tokens,
        temperature=view.temperature,
        thinking=view.thinking,
        stop=tuple(view.stop),
    )


def _parts_of(request: Generate) -> list[str]:
    """The texts that a model gets beside the messages."""
    return [request.prefill, request.grammar, *request.choices]


def _with_parts_as_messages(request: Generate) -> Generate:
    """For a guard to check. They go before the last message, which so stays where a guard looks for it."""
    if not (parts := [Message("assistant", part) for part in _parts_of(request) if part]):
        return request
    return replace(request, messages=[*request.messages[:-1], *parts, request.messages[-1]])


def _with_parts_back(request: Generate, applied: Generate, view: extending.Request) -> Generate:
    first, count = len(request.messages) - 1, sum(map(bool, _parts_of(request)))
    places = [at for at, message in enumerate(view.messages) if message.origin in range(first, first + count)]
    if not places and len(view.messages) == len(request.messages) + count:  # it made each message anew
        places = list(range(first, first + count))
    if len(places) != count:
        raise ValueError("it dropped the message that holds the start, the grammar or a choice of the reply")
    checked = iter(view.messages[at].content for at in places)
    prefill, grammar, *choices = (next(checked) if part else "" for part in _parts_of(request))
    messages = [message for at, message in enumerate(applied.messages) if at not in places]
    return replace(applied, messages=messages, prefill=prefill, grammar=grammar, choices=tuple(choices))


def _events(response: extending.Response, usage: Usage) -> list[ModelEvent]:
    calls = [ToolCall(c.id or f"call_{secrets.token_hex(6)}", c.name, c.arguments) for c in response.tool_calls]
    if usage.stop in ("end", "tool_calls"):
        usage = replace(usage, stop="tool_calls" if calls else "end")
    return [Text(response.text), *calls, usage] if response.text else [*calls, usage]


async def layers(plugin_context: PluginContext, discovery: Discovery, warn: Callable[[str], None]) -> list[Layer]:
    """The outermost first."""

    async def of_file(item: Item) -> list[Layer]:
        host = host_for(discovery, python_charge(discovery, item))
        try:
            offers = (await host.offers()).layers
        except BrokenError as error:
            if _may_guard(discovery, item):
                raise _closed(item.name, str(error)) from None
            warn(f"The middleware {item.name} is skipped. {error}")
            return []
        if not offers:
            warn(NO_LAYERS.format(item.shown))
        return [Layer(plugin_context, host, offer, warn) for offer in offers]

    if waiting := next(iter(discovery.lapsed_guards("middleware")), None):
        raise _closed(waiting, discovery.trust.reason)
    async with plugin_context.call.queued():
        found = await asyncio.gather(*map(of_file, discovery.usable("middleware")))
    return sorted((layer for some in found for layer in some), key=lambda layer: layer.offer.priority)


def _may_guard(discovery: Discovery, item: Item) -> bool:
    """A file that does not load cannot say so itself."""
    try:
        return bool(SAYS_IT_GUARDS.search(discovery.read(item)))
    except BrokenError:
        return True
