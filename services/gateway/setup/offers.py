"""Offering a choice at the terminal, and the models of a running Ollama."""

import asyncio

from hearth.services.gateway.console import terminal
from hearth.services.gateway.invocation import Invocation

_MOST_OFFERED = 9


def pick_one(title: str, offers: dict[str, str]) -> str:
    from hearth.services.gateway.console.picker import Item, pick

    items = [Item(label, detail) for label, detail in offers.items()]
    chosen = asyncio.run(pick(title, items, hint="↑↓ to choose · Enter takes it · Esc leaves"))
    if chosen is None:
        raise KeyboardInterrupt
    terminal.notice("")
    return items[chosen].label


def ollama_models(invocation: Invocation, *, private: bool = False) -> list[str]:
    from hearth.services.gateway.setup import servers
    from hearth.services.lib.models import providers

    ollama = providers.provider_named("ollama", invocation.home, invocation.environment)
    if (private or invocation.settings.private) and ollama.is_cloud(invocation.settings):
        return []
    (found,) = servers.listings(invocation, [ollama], refresh=True)
    ranked = sorted(found.models, key=lambda model: (not model.tools, -model.parameters))
    return [f"ollama:{model.name}" for model in ranked if not model.relayed][:_MOST_OFFERED]


def model_from_ollama(invocation: Invocation) -> str | None:
    """With nobody to ask, the first is taken for this run, since that costs nothing and can be undone."""
    from hearth.configs import editing

    if not (names := ollama_models(invocation)):
        return None
    if not terminal.is_interactive():
        terminal.notice(f"Ollama is running, so Hearth uses {names[0]}. `hearth models default NAME` chooses another.")
        return names[0]
    offers = dict.fromkeys(names, "nothing to download") | {"Download": "a model for Hearth itself"}
    name = names[0] if invocation.yes else pick_one("Ollama is running. Which model should Hearth use?", offers)
    if name not in names:
        return None
    editing.update_file(invocation.home.config_file, {"model": name})
    terminal.notice(f"{name} is now the default. `hearth models default NAME` changes that.")
    return name
