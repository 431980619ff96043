"""The first run, with the terminal's questions and offers."""

import asyncio
import copy
from typing import Any

import msgspec

from hearth.bus.messages.memory import SetIdentity
from hearth.configs import hardware
from hearth.configs.errors import UsageError
from hearth.configs.settings import Temperament
from hearth.services.gateway.fronts.web.exchange import Asked, Emit
from hearth.services.gateway.fronts.web.site import Site
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.setup import first_run, provision
from hearth.services.gateway.setup.downloads import provisioning
from hearth.services.lib import identity
from hearth.services.lib.models import catalog, choice


class Wanted(Asked, frozen=True):
    offline: bool = False


class Chosen(Asked, frozen=True):
    model: str
    offline: bool | None = None  # here and below, None leaves the setting as it is
    user: str | None = None
    assistant: str | None = None
    temperament: Temperament | None = None


class Saved(msgspec.Struct, frozen=True, tag=True):
    path: str


def _listed(offers: dict[str, str]) -> list[dict[str, str]]:
    return [{"name": name, "detail": detail} for name, detail in offers.items()]


def _is_held_offline(invocation: Invocation) -> bool:
    """By a flag, a variable or the workspace, and not by the file that set-up writes."""
    return invocation.settings.offline and invocation.values["offline"].origin != str(invocation.home.config_file)


async def offers(site: Site, asked: Wanted) -> object:
    await site.follow_settings()
    invocation, settings = site.invocation, site.invocation.settings
    is_fixed = _is_held_offline(invocation)
    offline, choosing = asked.offline or is_fixed, copy.copy(invocation)
    choosing.change(offline=settings.offline and offline)  # listing them needs no network
    models = await asyncio.to_thread(first_run.offered_models, choosing, offline=offline)
    if settings.offline:  # asking for its models does
        models.pop(first_run.CLAUDE, None)
    if settings.model and settings.model not in models:
        models = {settings.model: "in use"} | models
    machine = await asyncio.to_thread(choice.this_machine, settings.inference)
    return {
        "machine": {"cores": machine.cores, "memory_bytes": hardware.memory().total, "gpu": machine.gpu},
        "networks": _listed({} if is_fixed else first_run.WAYS),
        "offline": settings.offline,
        "models": _listed(models),
        "problem": "" if models else first_run.NO_MODEL,
        "temperaments": _listed(first_run.TEMPERAMENTS),
        "identity": settings.identity,
    }


async def claudes(site: Site, asked: Asked) -> object:
    """Apart from the offers, so that Anthropic hears nothing until the user picks it."""
    names = await asyncio.to_thread(first_run.claudes, site.invocation)
    return {"models": _listed({f"anthropic:{name}": "" for name in names})}


async def finish(site: Site, asked: Chosen, emit: Emit) -> None:
    """The settings are written last, so a set-up that is broken off starts again next time."""
    invocation = site.invocation
    answers: dict[str, Any] = {} if asked.offline is None else {"offline": asked.offline}
    answers |= identity.changes(SetIdentity(asked.user, asked.assistant, asked.temperament))
    if "\0" in asked.model or not (model := provision.canonical_model(asked.model)):
        raise UsageError("That names no model. Choose one of those offered.")
    if asked.offline is False and invocation.settings.offline and not _is_held_offline(invocation):
        first_run.save(invocation, {"offline": False})  # or nothing could be downloaded
        await site.follow_settings()
    if catalog.is_path(model):
        catalog.weights_of(model, invocation.models)
    elif model != catalog.AUTO:
        await provisioning(lambda: first_run.fetch(invocation, model), emit)
    first_run.save(invocation, answers | {"model": model})
    await site.follow_settings()
    invocation.use_model(model)
    site.warm_up()
    emit(Saved(str(invocation.home.config_file)))
