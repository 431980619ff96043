"""The requests behind `hearth extensions` and the chat's commands, and the guards for work outside a turn."""

import asyncio
from collections.abc import AsyncGenerator
from typing import get_args

from msgspec.structs import replace

from hearth.bus.call import Call
from hearth.bus.messages.extensions import ExpandCommand, Extension, Kind, ListExtensions, State
from hearth.bus.messages.inference import GenerateGuarded, ModelEvent
from hearth.configs.paths import Home
from hearth.services.agent.context.plugin import PluginContext
from hearth.services.agent.extensions import commands, documents
from hearth.services.agent.extensions.briefing import PLAIN_PERSONA
from hearth.services.agent.extensions.hooks import read_hooks
from hearth.services.agent.extensions.hosts import host_for, python_charge
from hearth.services.agent.extensions.middleware import NO_LAYERS
from hearth.services.agent.extensions.offers import suppliers
from hearth.services.agent.extensions.plugin import Extensions
from hearth.services.agent.extensions.servers import read_servers
from hearth.services.agent.safety.discovery import MAX_OF_A_KIND, BrokenError, Discovery, Item
from hearth.services.lib.masking.prompts import masked_request
from hearth.services.lib.redact import redact

_GATE = Extension("middleware", "redact", "Masks secrets in all that goes to a model", "shipped", "", detail="guard")


def generate_guarded(asked: GenerateGuarded, call: Call, home: Home) -> AsyncGenerator[ModelEvent]:
    extensions = Extensions(PluginContext(call, home, "", "", lambda _event: None))
    return extensions.around(call.bus.stream, only_guards=True)(masked_request(asked.request))


async def expand_command(request: ExpandCommand, call: Call, home: Home) -> str:
    return commands.expand(Discovery(call.context, home), request.name, request.arguments)


async def list_extensions(request: ListExtensions, call: Call, home: Home) -> list[Extension]:
    discovery = Discovery(call.context, home)
    async with call.queued():
        found = await asyncio.gather(*(_of_kind(discovery, kind) for kind in request.kinds or get_args(Kind)))
    return [
        replace(one, state="off", problem="") if one is not _GATE and discovery.is_off(one.kind, one.name) else one
        for some in found
        for one in some
    ]


async def _of_kind(discovery: Discovery, kind: Kind) -> list[Extension]:
    by_file = await asyncio.gather(*(_of_file(discovery, item) for item in discovery.items(kind)[:MAX_OF_A_KIND]))
    listed, first = [], dict[str, Extension]()
    for one in (one for some in by_file for one in some):
        if kind not in ("instructions", "hook", "middleware") and first.setdefault(one.name, one) is not one:
            one = replace(one, state="off", problem=f"{one.path} gives way to {first[one.name].path}.")
        listed.append(one)
    if kind == "persona" and PLAIN_PERSONA not in first:
        listed.insert(0, Extension(kind, PLAIN_PERSONA, "Brief and exact", "shipped", ""))
    if kind == "middleware":  # in their order, outermost first
        listed = [*sorted(listed, key=lambda one: int(one.detail.partition(",")[0][9:] or 0)), _GATE]
    return listed


async def _of_file(discovery: Discovery, item: Item) -> list[Extension]:
    if discovery.is_off(item.kind, item.name):
        return [item.listed(state="off")]
    held = discovery.is_held(item)
    try:
        if item.kind == "hook":
            listed = _hooks(discovery, item)
        elif item.kind == "mcp" and held:
            listed = [item.listed(entry.about, name=entry.name) for entry in read_servers(discovery, item)]
        elif held:
            listed = [item.listed()]
        elif item.kind in ("tool", "mcp"):
            listed = await _tools(discovery, item)
        elif item.kind == "middleware":
            listed = await _layers(discovery, item)
        elif item.kind == "instructions":
            listed = [item.listed(f"{len(discovery.read(item).split()):,} words in {item.shown}")]
        else:
            document = documents.parse(discovery, item)
            listed = [item.listed(document.description, detail=document.fields.get("argument-hint", ""))]
    except BrokenError as error:
        listed = [item.listed("", "broken", str(error))]
    return [replace(one, state="untrusted", problem=discovery.trust.reason) for one in listed] if held else listed


def _hooks(discovery: Discovery, item: Item) -> list[Extension]:
    return [
        item.listed(
            redact(hook.command),
            "broken" if hook.problem else "ready",
            hook.problem,
            name=hook.event,
            detail=", ".join(hook.tools) if hook.event.endswith("_tool") else "",
        )
        for hook in read_hooks(discovery, item)
    ]


async def _layers(discovery: Discovery, item: Item) -> list[Extension]:
    layers = (await host_for(discovery, python_charge(discovery, item)).offers(fresh=True)).layers
    if not layers:
        raise BrokenError(NO_LAYERS.format(item.shown))
    return [
        item.listed(
            layer.description, name=layer.name, detail=f"priority {layer.priority}" + (", guard" if layer.guard else "")
        )
        for layer in layers
    ]


async def _tools(discovery: Discovery, item: Item) -> list[Extension]:
    listed = []
    for entry, tools, problems in await suppliers(discovery, [item], fresh=True):
        if item.kind == "mcp":
            state: State = "off" if entry.off else "broken" if problems and not tools else "ready"
            names = ", ".join(tool.offer.name for tool in tools)
            listed.append(
                item.listed(entry.about, state, entry.off or " ".join(problems), name=entry.name, detail=names)
            )
        else:
            listed += [item.listed(tool.offer.description, name=tool.name, detail=tool.offer.trunk) for tool in tools]
            listed += [item.listed("", "broken", problem) for problem in problems]
    return listed
