"""What the providers have, for the commands that list or offer it."""

import asyncio
import contextlib
from pathlib import Path
from typing import NamedTuple

import msgspec

from hearth.configs.errors import HearthError
from hearth.configs.textfile import write_atomically
from hearth.services.gateway.invocation import Invocation
from hearth.services.lib.models import providers, served
from hearth.services.lib.models.providers import Provider
from hearth.services.lib.models.served.model import Served


class Listing(NamedTuple):
    provider: Provider
    models: list[Served]
    problem: str = ""


def roles_of(model: Served) -> tuple[str, ...]:
    able = {"chat": True, "tools": model.tools, "reasoning": model.thinking, "vision": model.vision}
    return tuple(role for role, has in able.items() if has)


async def listing(invocation: Invocation, provider: Provider, *, refresh: bool = True) -> Listing:
    """The user's own servers are always asked. Others only with `refresh`; otherwise their last answer stands."""
    saved = Path(invocation.home.cache, "providers", f"{provider.name}.json")
    try:
        server = providers.open_server(provider, invocation.home, invocation.context)
        if server.cloud and not refresh:
            with contextlib.suppress(OSError, msgspec.DecodeError):
                return Listing(provider, msgspec.json.decode(saved.read_bytes(), type=list[Served]))
            return Listing(provider, [], "Not asked yet. Run `hearth models --refresh`.")
        listed = await served.list_models(server)
    except HearthError as error:
        return Listing(provider, [], str(error))
    models = [model for model in listed if not model.problem]
    if server.cloud:
        write_atomically(saved, msgspec.json.encode(models))
    return Listing(provider, models, " ".join(f"{m.name} is left out: {m.problem}" for m in listed if m.problem))


def in_use(invocation: Invocation) -> list[Provider]:
    """Leaves out a shipped provider that has been given neither a key nor an address."""
    invocation.share_environment()
    added = providers.added_names(invocation.home)
    return [
        provider
        for provider in providers.all_providers(invocation.home, invocation.environment).values()
        if provider.name in added
        or not provider.key_variable
        or invocation.environment.get(provider.url_variable)
        or providers.find_key(provider, invocation.home, invocation.context)[0]
    ]


def listings(invocation: Invocation, wanted: list[Provider], *, refresh: bool) -> list[Listing]:
    async def ask_all() -> list[Listing]:
        return await asyncio.gather(*(listing(invocation, provider, refresh=refresh) for provider in wanted))

    return asyncio.run(ask_all())
