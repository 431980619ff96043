"""Commands about the model. What they switch lasts until the chat ends."""

import asyncio
from collections.abc import Iterator
from typing import Any

from hearth.bus.contract import Confirm
from hearth.bus.messages.inference import ChooseModel, Needs
from hearth.services.gateway.console.terminal import counted
from hearth.services.gateway.render.blocks import Block, Line, Markdown, Note, Table
from hearth.services.gateway.session.slash.registry import command, one_of
from hearth.services.gateway.session.state import ChatState, Option
from hearth.services.gateway.setup import provision
from hearth.services.lib.images import load_images
from hearth.services.lib.models import catalog
from hearth.services.lib.models.catalog import AUTO, MB, size_text


def local_options(state: ChatState) -> Iterator[Option]:
    """The installed models, then those that can be downloaded."""
    folder = state.invocation.models
    present = catalog.installed_chat_models(folder)
    for name in present:
        yield Option(name, "installed; " + ", ".join(catalog.chat_model(name, folder).all_roles))
    for model in catalog.chat_models().values():
        if model.name not in present:
            yield Option(model.name, f"{size_text(model.download_mb * MB)} to download; {', '.join(model.all_roles)}")


async def _all_options(state: ChatState, *, refresh: bool) -> tuple[list[Option], list[Block]]:
    from hearth.services.gateway.setup import servers

    state.front.progress("Asking the providers")
    invocation = state.invocation
    asked = (servers.listing(invocation, provider, refresh=refresh) for provider in servers.in_use(invocation))
    served, problems = list[Option](), list[Block]()
    for found in await asyncio.gather(*asked):
        place = "cloud" if found.provider.is_cloud(state.settings) else "your server"
        for model in found.models:
            about = f"{'cloud' if model.relayed else place}; {', '.join(servers.roles_of(model))}"
            served.append(Option(f"{found.provider.name}:{model.name}", about))
        if found.problem:
            problems.append(Note(f"{found.provider.name}: {found.problem.replace('hearth models', '/models')}"))
    local, present = list(local_options(state)), len(catalog.installed_chat_models(invocation.models))
    return [*local[:present], *served, *local[present:]], problems


@command("/model [NAME|auto|why]", words="auto why", complete=local_options)
async def model(state: ChatState, argument: str) -> list[Block]:
    """Switch the model; bare, pick one.

    `auto` chooses for each turn, and `why` gives the reason for the present choice. A model that is not installed is
    downloaded, after asking.
    """
    if argument.lower() == "why":
        return await _why(state)
    if not argument and state.front.attended:
        options = [Option(AUTO, "choose for each turn"), *(await _all_options(state, refresh=False))[0]]
        argument = await state.front.choose("Which model?", options, state.settings.model) or ""
    if argument:
        await _use(state, argument)
    return [Note(f"The model is {state.settings.model}.")]


async def _use(state: ChatState, written: str) -> None:
    folder = state.invocation.models
    name = provision.canonical_model(AUTO if written.lower() == AUTO else written)
    if name != AUTO and not catalog.is_remote(name):
        entry = catalog.chat_models().get(name)
        if entry and not entry.location(folder).exists():
            question = Confirm(f"Download {name} ({size_text(entry.download_mb * MB)}) from {entry.repo}?")
            if not state.settings.offline and await state.front.answer(question):
                await state.front.install(entry)
        catalog.weights_of(name, folder)
    state.invocation.use_model(name)
    state.route = None


async def _why(state: ChatState) -> list[Block]:
    name = state.settings.model
    if name == AUTO and state.route:
        return [Line(f"For the last turn, auto took {state.route.model}: {state.route.reason}.")]
    choice = await state.call(ChooseModel(Needs(bool(state.images), False, state.settings.inference.thinking != "off")))
    notes: list[Block] = [Note(choice.notice, "warning")] if choice.notice else []
    if name == AUTO:
        return [Line(f"auto would take {choice.model.name}: {choice.reason}."), *notes]
    configured, origin = state.invocation.values["model"]
    if configured and provision.canonical_model(configured) == name:
        reason = "it was given with -m" if origin == "flag" else f"it is set in {origin}"
    elif name == state.first_model:
        reason = "none is set, and it is the best that this machine has"
    else:
        reason = "you chose it in this chat"
    return [Line(f"The model is {name}, because {reason}."), *notes]


@command("/models [--refresh|default [NAME]]", words="--refresh default")
async def models(state: ChatState, argument: str) -> list[Block]:
    """List the models, or save a default.

    `--refresh` asks the cloud providers too. `default` saves the present model, or NAME, for later chats.
    """
    verb, _, name = argument.partition(" ")
    if verb == "default":
        from hearth.configs import editing

        if name.strip():
            await _use(state, name.strip())
        editing.update_file(state.invocation.home.config_file, {"model": state.settings.model})
        return [Note(f"{state.settings.model} is now the default.")]
    options, problems = await _all_options(state, refresh=bool(one_of("/models", argument)))
    rows = [(o.value + (" *" if o.value == state.settings.model else ""), *o.detail.split("; ")) for o in options]
    return [Table(rows, ("MODEL", "WHERE", "ROLES")), *problems, Note("/model switches to one.")]


@command("/thinking [off|low|high|show]", words="off low high show")
async def thinking(state: ChatState, argument: str) -> list[Block]:
    """Set how much the model thinks first.

    `show` prints what it thought in the last turn.
    """
    effort: Any = one_of("/thinking", "low" if argument.lower() == "on" else argument)
    if effort == "show":
        thought = state.last.thinking if state.last else ""
        return [Markdown(thought) if thought else Note("The last turn had no thinking.")]
    if effort:
        state.invocation.change("inference", thinking=effort)
    return [Note(f"Thinking is {state.settings.inference.thinking}.")]


@command("/image [FILE]", path=True)
async def image(state: ChatState, argument: str) -> list[Block]:
    """Attach a picture to the next message.

    Bare, it drops those attached.
    """
    said: list[str] = []
    if argument:
        state.images += await asyncio.to_thread(load_images, [str(state.path_of(argument))], said.append)
    else:
        state.images = ()
    return [*map(Note, said), Note(f"The next message has {counted(len(state.images), 'image')}.")]


@command("/network [on|off]", words="on off")
async def network(state: ChatState, argument: str) -> list[Block]:
    """Show or switch the use of the network.

    Off is [offline mode](offline.md): Hearth connects to nothing but your own machines.
    """
    if wish := one_of("/network", {"online": "on", "offline": "off", "status": ""}.get(argument.lower(), argument)):
        state.invocation.set_offline(wish == "off")
    return _network_now(state)


@command("/offline [on|off]", words="on off")
async def offline(state: ChatState, argument: str) -> list[Block]:
    """Go offline, or with `off` back online."""
    state.invocation.set_offline(one_of("/offline", argument) != "off")
    return _network_now(state)


def _network_now(state: ChatState) -> list[Block]:
    if state.settings.offline:
        return [Note("Offline mode is on: Hearth connects to nothing but your own machines.")]
    local = " This workspace is local-only, so no cloud model is used." if state.settings.local_only else ""
    return [Note(f"Offline mode is off: Hearth is online.{local}")]
