"""Asks a server which models it has and what each can do."""

from hearth.configs.errors import Code, HearthError, nearest
from hearth.services.lib.models.providers import Server
from hearth.services.lib.models.served import anthropic, compatible, llama_server, ollama
from hearth.services.lib.models.served.asking import well_formed
from hearth.services.lib.models.served.model import Served


async def list_models(server: Server) -> list[Served]:
    """One that the server cannot describe has a `problem`."""
    with well_formed(server):
        if server.provider.kind == "anthropic":
            return await anthropic.list_models(server)
        if server.provider.kind == "ollama":
            return await ollama.list_models(server)
        return await compatible.list_models(server)


async def describe(server: Server, name: str) -> Served:
    """With no name, the server's only model. A router loads the model for this."""
    with well_formed(server):
        if name and server.provider.kind == "anthropic":
            return await anthropic.describe(server, name)
        if name and server.provider.kind == "ollama":
            return await ollama.describe(server, name)
        model = await _from_the_list(server, name)
        if "unloaded" in model.features:
            await llama_server.load(server, model.name)
            return await _from_the_list(server, name)
        return model


async def _from_the_list(server: Server, name: str) -> Served:
    provider = server.provider
    try:
        models = [model for model in await list_models(server) if not model.problem]
    except HearthError as error:
        if error.code != Code.NO_MODEL or not name:
            raise
        return compatible.from_row(server, {"id": name})  # not every compatible server has a list
    # A llama-server with one model answers to any name.
    if len(models) == 1 and (not name or models[0].features == {"llama.cpp"}):
        return models[0]
    if found := next((model for model in models if name in (model.name, *model.aliases)), None):
        return found
    if not models:
        raise HearthError(f"{provider.name} has no models. Load one there.", Code.NO_MODEL)
    meant = nearest(name, [model.name for model in models])
    raise HearthError(f"{provider.name} has no model '{name}'. Did you mean '{provider.name}:{meant}'?", Code.NO_MODEL)
