"""llama-server's model, or in its router mode its many, each of which it loads when asked."""

import itertools
import json
from typing import Any
from urllib.parse import urlencode

from msgspec.structs import replace

from hearth.configs.errors import Code, HearthError
from hearth.services.lib.models.providers import Server
from hearth.services.lib.models.served.asking import LOAD_SECONDS, ask
from hearth.services.lib.models.served.model import Served


async def list_models(server: Server, rows: list[dict[str, Any]]) -> list[Served]:
    """Empty behind a proxy that passes on /v1 alone. Nothing is loaded."""
    properties = await _properties(server)
    if properties.get("role") == "router":
        return [await _routed(server, row) for row in rows]
    return [_with_properties(_named(row), properties) for row in rows] if _context(properties) else []


async def load(server: Server, name: str) -> None:
    """A router knows a model's context, size and template only while it runs."""
    try:
        await ask(server, f"/props?{urlencode({'model': name})}", seconds=LOAD_SECONDS)
    except HearthError as error:
        if error.code == Code.UNREACHABLE:  # it waits for ever for a model whose file is damaged
            raise HearthError(
                f"{server.provider.name} did not finish loading {name}. See its log.", error.code
            ) from None
        if error.code == Code.REFUSED:
            raise HearthError(f"{error} Load {name} there first.", Code.NO_MODEL) from None
        raise


async def _properties(server: Server, query: str = "") -> dict[str, Any]:
    try:
        return dict(await ask(server, f"/props{query}"))
    except HearthError as error:
        if error.code == Code.BAD_KEY:  # its list of models is open to all
            raise
        return {}


async def _routed(server: Server, row: dict[str, Any]) -> Served:
    model, status = replace(_named(row), features=frozenset({"router"})), row.get("status") or {}
    if status.get("value") == "loaded":
        properties = await _properties(server, f"?{urlencode({'model': model.name, 'autoload': 'false'})}")
        if _context(properties):
            return _with_properties(model, properties)
    size = dict(itertools.pairwise(status.get("args") or ())).get("--ctx-size", "")
    return replace(model, context=int(size) if size.isdigit() else 0, features=model.features | {"unloaded"})


def _named(row: dict[str, Any]) -> Served:
    parameters = (row.get("meta") or {}).get("n_params", 0)
    vision = "image" in (row.get("architecture") or {}).get("input_modalities", ())
    return Served(row["id"], parameters=parameters, vision=vision, aliases=tuple(row.get("aliases") or ()))


def _context(properties: dict[str, Any]) -> int:
    return int((properties.get("default_generation_settings") or {}).get("n_ctx") or 0)


def _with_properties(model: Served, properties: dict[str, Any]) -> Served:
    template = json.dumps(properties.get("chat_template", ""))
    return replace(
        model,
        context=_context(properties),
        tools="tools" in template,
        vision=(properties.get("modalities") or {}).get("vision", False),
        thinking="think" in template or "reasoning" in template,
        features=model.features | {"llama.cpp"},
    )
