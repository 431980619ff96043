"""Ollama's models."""

import asyncio
import contextlib
import re

from msgspec.structs import replace

from hearth.configs.errors import HearthError
from hearth.services.lib.models.providers import Server
from hearth.services.lib.models.served.asking import LOAD_SECONDS, ask, well_formed
from hearth.services.lib.models.served.model import Served

_AT_ONCE = 4  # each answer reads a model's file, and a queue of them would pass for a server that is down
_LISTING_SECONDS = 10.0


async def list_models(server: Server) -> list[Served]:
    turns = asyncio.Semaphore(_AT_ONCE)

    async def one(name: str) -> Served:
        try:
            with well_formed(server):
                async with turns:
                    return await describe(server, name, seconds=_LISTING_SECONDS)
        except HearthError as error:  # such as a cloud model while Ollama's cloud is off, or a damaged file
            return Served(name, problem=str(error))

    names = [row["name"] for row in (await ask(server, "/api/tags"))["models"] or ()]
    return [model for model in await asyncio.gather(*map(one, names)) if "embedding" not in model.features]


async def describe(server: Server, name: str, *, seconds: float = 0.0) -> Served:
    shown = await ask(server, "/api/show", {"model": name}, seconds=seconds)
    facts, able = shown.get("model_info") or {}, frozenset(shown.get("capabilities") or ())
    trained = facts.get(f"{facts.get('general.architecture')}.context_length", 0)
    # A Modelfile's value outranks the server's. Go prints a large one with an exponent.
    found = re.search(r"(?m)^num_ctx\s+([\d.e+]+)", shown.get("parameters") or "")
    configured = int(float(found[1])) if found else 0
    return Served(
        name,
        trained,
        parameters=facts.get("general.parameter_count", 0),
        tools="tools" in able,
        vision="vision" in able,
        thinking="thinking" in able,
        relayed=bool(shown.get("remote_host")) or name.endswith((":cloud", "-cloud")),
        features=able,
        always_thinks="gpt-oss" in name,
        default_context=min(configured, trained or configured),
    )


async def with_default_context(server: Server, model: Served) -> Served:
    """Ollama shows the context that its own settings give a model only once it has loaded it."""
    if model.default_context or model.relayed:
        return model
    # If the load fails, so will the request for a reply, with the reason. An old Ollama shows no context.
    with contextlib.suppress(HearthError):
        # With another `shift` than that request has, the model would be loaded twice.
        await ask(server, "/api/generate", {"model": model.name, "shift": False, "stream": False}, seconds=LOAD_SECONDS)
        for row in (await ask(server, "/api/ps"))["models"] or ():
            if _short(row["name"]) == _short(model.name):
                return replace(model, default_context=row.get("context_length", 0))
    return model


def _short(name: str) -> str:
    return name.lower().removeprefix("registry.ollama.ai/").removeprefix("library/").removesuffix(":latest")
