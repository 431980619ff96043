"""`hearth pull`."""

import argparse
import shutil
from pathlib import Path

import msgspec

from hearth.configs.errors import HearthError, UsageError
from hearth.services.gateway.cli.commands import models
from hearth.services.gateway.cli.results import report
from hearth.services.gateway.console import terminal
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.setup import provision
from hearth.services.gateway.voice import assets
from hearth.services.lib import voice_extra
from hearth.services.lib.models import catalog, choice, llama
from hearth.services.lib.models.catalog import ChatModel, Entry


def pull(arguments: argparse.Namespace) -> None:
    invocation = Invocation(arguments)
    if arguments.list:
        rows = [row for row in models.local_rows(invocation) if row.repo]
        if arguments.json:
            terminal.result_json({"models": rows})
        else:
            models.show(rows, invocation.settings.model)
        return
    if arguments.name == llama.NAME:
        _pull_llama(invocation, arguments)
        return
    entries = _needed(invocation, arguments) if arguments.all_needed else [_named(arguments.name, arguments.projector)]
    folder = Path(arguments.to).expanduser().absolute() if arguments.to else invocation.models
    paths = {entry.name: str(_put(invocation, entry, folder, again=arguments.force)) for entry in entries}
    for entry in _for_voice(invocation) if arguments.all_needed else ():
        try:
            paths[entry.name] = str(_put(invocation, entry, folder, again=arguments.force))
        except HearthError as error:
            terminal.warning(f"Voice will not work without {entry.name}. {error}")
    listed = [{"name": name, "path": path} for name, path in paths.items()]
    said = "\n".join(f"{name} is installed at {path}" for name, path in paths.items())
    if arguments.all_needed:
        said += f"\nFor a device without a network, copy {folder} there and point HEARTH_MODELS at the copy."
    report(arguments, {"folder": str(folder), "models": listed} if arguments.all_needed else listed[0], said)


def _pull_llama(invocation: Invocation, arguments: argparse.Namespace) -> None:
    if arguments.to or arguments.projector:
        raise UsageError(f"{llama.NAME} is built for one machine, so it takes no --to or --projector. Pull it there.")
    is_replaced = arguments.force and choice.has_llama()
    provision.install_llama(invocation, again=arguments.force)
    path = llama.location()
    report(arguments, {"name": llama.NAME, "path": path}, f"{llama.NAME} is installed at {path}")
    if is_replaced:
        terminal.notice("If Hearth is running, `hearth restart inference` makes it use the new build.")


def _named(name: str, projector: str) -> Entry:
    if catalog.is_remote(name):
        raise UsageError(f"{name} is a server's model, and is installed there. For Ollama, use `ollama pull`.")
    entry = catalog.entry_named(name)
    if projector and ("/" not in name or not isinstance(entry, ChatModel)):
        raise UsageError("--projector goes with OWNER/REPOSITORY:FILE. A catalog model brings its own.")
    return msgspec.structs.replace(entry, projector=projector) if projector else entry


def _needed(invocation: Invocation, arguments: argparse.Namespace) -> list[Entry]:
    model, embedding = invocation.settings.model, invocation.settings.embedding.model
    chat: Entry
    if catalog.is_path(model):
        raise UsageError(f"The model is the file {model}. Copy it yourself, or name a catalog model with -m.")
    if model and model != catalog.AUTO and not catalog.is_remote(model):
        chat = catalog.chat_model(model, invocation.models)
    else:
        chat = provision.best_for_this_machine(
            invocation, to_run=not arguments.to and provision.can_run_models(invocation)
        )
    return [chat, *([catalog.embedding_model(embedding)] if embedding else [])]


def _for_voice(invocation: Invocation) -> list[Entry]:
    if voice_extra.missing(*voice_extra.SPEAKING, *voice_extra.HEARING):
        return []
    return [entry for entry in (assets.tts_entry(invocation), assets.stt_entry(invocation)) if entry]


def _put(invocation: Invocation, entry: Entry, folder: Path, *, again: bool) -> Path:
    """Into another folder, an installed model is copied and not downloaded again."""
    source, target = entry.location(invocation.models), entry.location(folder)
    again = again and bool(entry.repo)  # a file that the user put there has no source
    if again or target.exists() or not source.exists():
        to_run = folder == invocation.models and provision.can_run_models(invocation)
        return provision.install(invocation, entry, folder, again=again, to_run=to_run)
    folder.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.part")
    if source.is_dir():
        shutil.copytree(source, draft, dirs_exist_ok=True)
    else:
        if catalog.projector_of(source).exists():
            shutil.copyfile(catalog.projector_of(source), catalog.projector_of(target))
        shutil.copyfile(source, draft)
    return draft.replace(target)
