"""The first run: a short guided set-up for a chat."""

import asyncio
from typing import Any

from hearth.configs.errors import HearthError
from hearth.services.gateway.console import terminal
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.setup import provision
from hearth.services.gateway.setup.offers import ollama_models, pick_one
from hearth.services.lib.models import catalog, choice, llama
from hearth.services.lib.models.catalog import MB, size_text

_DOWNLOADS_OFFERED = 3
CLAUDE = "Claude"
_LONGEST_NAME = 60
_NAMES = {"identity.user": "What is your name? ", "identity.assistant": "What is the assistant's? "}
WAYS = {
    "Online": "may download models; code leaves only for a cloud model you pick",
    "Offline": "connects to nothing but your own machines",
}
NO_MODEL = (
    "There is no model to use. Start Ollama, or copy the folder that `hearth pull --all-needed --to FOLDER` "
    "makes on another machine, and point HEARTH_MODELS at it."
)
TEMPERAMENTS = {
    "balanced": "no leaning",
    "curious": "looks around more",
    "deliberate": "leans to tools that look",
    "builder": "leans to tools that change things",
}


def is_new(invocation: Invocation) -> bool:
    """Whoever has a settings file, names a model or passes --yes has made their choices."""
    return not (invocation.settings.model or invocation.yes or invocation.home.config_file.exists())


def guide(invocation: Invocation) -> None:
    """It only writes the settings file, and that at the end, so a set-up that is broken off starts again next time."""
    invocation.share_environment()
    terminal.notice("Welcome to Hearth. A few questions set it up.\n")
    answers: dict[str, Any] = {}
    if not invocation.settings.offline:
        answers["offline"] = pick_one("Should Hearth use the network?", WAYS) == "Offline"
    answers["model"] = choose_model(invocation, offline=answers.get("offline", True))
    answers |= ask_identity(invocation)
    save(invocation, answers)
    terminal.notice(f"Saved in {invocation.home.config_file}. `hearth config` changes any answer.\n")


def save(invocation: Invocation, answers: dict[str, Any]) -> None:
    from hearth.configs import editing

    editing.create_template(invocation.home.config_file)
    editing.update_file(invocation.home.config_file, answers)


def ask_identity(invocation: Invocation) -> dict[str, str]:
    """Enter keeps a name as it is."""
    from hearth.services.gateway.console.picker import read_line

    answers = {}
    for key, question in _NAMES.items():
        usual = invocation.values[key].value
        if (typed := asyncio.run(read_line(question, usual or "Enter skips this"))) is None:
            raise KeyboardInterrupt
        answers[key] = " ".join(typed.split())[:_LONGEST_NAME] or usual
    terminal.notice("")
    return answers | {"identity.temperament": pick_one("Which temperament?", TEMPERAMENTS)}


def choose_model(invocation: Invocation, *, offline: bool) -> str:
    offers, failure = offered_models(invocation, offline=offline), HearthError(NO_MODEL)
    while offers:
        name = pick_one("Which model?", offers)
        try:
            if name == CLAUDE:
                return "anthropic:" + pick_one("Which Claude?", dict.fromkeys(claudes(invocation), ""))
            fetch(invocation, name)
            return name
        except HearthError as error:
            del offers[name]
            if isinstance(error, llama.NotInstalled):
                offers = {
                    other: about for other, about in offers.items() if other == CLAUDE or catalog.is_remote(other)
                }
            failure = error
            if offers:
                terminal.warning(str(error))
    raise failure


def fetch(invocation: Invocation, name: str) -> None:
    """Install an offered model and llama.cpp, unless they are there already or the model is served from elsewhere."""
    if not catalog.is_remote(name):
        entry = catalog.chat_model(name, invocation.models)
        is_new_here = not (entry.location(invocation.models).exists() and choice.has_llama())
        provision.install(invocation, entry)
        if is_new_here:
            provision.ensure_embedder(invocation)


def offered_models(invocation: Invocation, *, offline: bool) -> dict[str, str]:
    """Best first: what is there already, then downloads, the cloud, and last what is too small to be of use."""
    from hearth.services.lib.models import providers

    folder, inference = invocation.models, invocation.settings.inference
    present, fitting = [], []
    if provision.can_run_models(invocation):
        machine = choice.this_machine(inference)
        present = [catalog.chat_model(name, folder) for name in catalog.installed_chat_models(folder)]
        present.sort(key=lambda model: choice.preference(model, machine))
        fitting = [model for model in choice.candidates(machine, inference.context) if model not in present]
    also = "" if choice.has_llama() else "; needs llama.cpp, which Hearth adds now"
    offers = {model.name: f"installed{also}" for model in present if provision.is_useful(model)}
    offers |= dict.fromkeys(ollama_models(invocation, private=offline), "in your Ollama; nothing to download")
    if not invocation.settings.offline and not (offline and offers):
        for number, model in enumerate(fitting[:_DOWNLOADS_OFFERED]):
            about = f"download {size_text(model.download_mb * MB)}"
            if not choice.has_llama():
                about += " and llama.cpp"
            if offline:
                about += " now, then go offline"
            offers[model.name] = about if number else f"{about}; suits this machine"
    anthropic = providers.provider_named("anthropic", invocation.home, invocation.environment)
    if (
        not (offline or invocation.settings.private)
        and providers.find_key(anthropic, invocation.home, invocation.context)[0]
    ):
        offers[CLAUDE] = f"paid, with your {anthropic.key_variable}; code goes to Anthropic"
    return offers | {model.name: "installed; too small to answer well" for model in present if model.name not in offers}


def claudes(invocation: Invocation) -> list[str]:
    from hearth.services.gateway.setup import servers
    from hearth.services.lib.models import providers

    anthropic = providers.provider_named("anthropic", invocation.home, invocation.environment)
    (found,) = servers.listings(invocation, [anthropic], refresh=True)
    if not found.models:
        raise HearthError(found.problem or "Anthropic lists no model for this key.")
    return [model.name for model in found.models]
