"""Sees to it that the models a command needs are there, and llama.cpp for a local one, saying so beforehand.

This happens in the user's own process, which has their proxy settings and hub token. The daemon has neither.
"""

import contextlib
import os
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from hearth.configs import hardware
from hearth.configs.errors import Code, HearthError
from hearth.configs.paths import find_home, find_models
from hearth.services.gateway.console import terminal
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.setup import download_progress
from hearth.services.gateway.setup.download_progress import REPORT, Report
from hearth.services.gateway.setup.offers import model_from_ollama
from hearth.services.lib import voice_extra
from hearth.services.lib.models import catalog, choice, llama
from hearth.services.lib.models.catalog import MB, ChatModel, Entry, SttModel, size_text

if TYPE_CHECKING:
    from hearth.services.lib.models.llama.installation import Installation

BEGINNING = "Looking up"  # the first stage of each download


def install(
    invocation: Invocation, entry: Entry, folder: Path | None = None, *, again: bool = False, to_run: bool = True
) -> Path:
    """A chat model brings llama.cpp with it, unless it is not `to_run` here and needs no converting."""
    folder = folder or invocation.models
    if entry.location(folder).exists() and not again:
        if isinstance(entry, ChatModel) and to_run:
            ensure_llama(invocation)
        return entry.location(folder)
    if invocation.settings.offline:
        raise HearthError(
            f"Hearth is offline, so it does not download {entry.name}. Pull it when online, or on another device.",
            Code.OFFLINE,
        )
    with_llama = isinstance(entry, ChatModel) and bool(to_run or entry.quantize) and not choice.has_llama()
    if with_llama:
        _check_llama_is_wanted(invocation)
    if isinstance(entry, SttModel):  # its runtime converts it
        voice_extra.require(*voice_extra.HEARING)
    terminal.notice(announcement(entry))
    with download_progress.shown() as report:
        if not with_llama:
            return _pull(entry, folder, report, None, again=again)
        with _installing_llama(invocation, report) as installation:
            return _pull(entry, folder, report, installation, again=again)


def _pull(entry: Entry, folder: Path, report: Report, beside: "Installation | None", *, again: bool) -> Path:
    from hearth.services.lib.models.pull import pull

    def progress(stage: str, done: int, total: int) -> None:
        report(entry.name, stage, done, total)
        if beside:
            beside.poll()

    if REPORT.get():
        report(entry.name, BEGINNING, 0, 0)
    try:
        return pull(entry, folder, progress, again=again, await_llama=beside.wait if beside else None)
    except HearthError as error:
        if isinstance(entry, ChatModel) and error.code == Code.NETWORK and not isinstance(error, llama.NotInstalled):
            raise HearthError(f"{error} Or give a GGUF file with -m.", error.code) from None
        raise


def ensure_llama(invocation: Invocation) -> None:
    if not choice.has_llama():
        _check_llama_is_wanted(invocation)
        install_llama(invocation)


def install_llama(invocation: Invocation, *, again: bool = False) -> None:
    """At the user's own word, which also takes back `scripts/setup --no-llama`."""
    if again or not choice.has_llama():
        _check_online(invocation)
        with download_progress.shown() as report, _installing_llama(invocation, report, again=again):
            pass
    if llama.REFUSAL.exists():
        llama.REFUSAL.unlink()


def can_run_models(invocation: Invocation) -> bool:
    """Whether llama.cpp is there, or would be installed."""
    return choice.has_llama() or not (invocation.settings.offline or llama.REFUSAL.exists())


def _check_llama_is_wanted(invocation: Invocation) -> None:
    if llama.REFUSAL.exists():
        raise llama.NotInstalled(choice.NO_LLAMA, Code.NO_MODEL)
    _check_online(invocation)


def _check_online(invocation: Invocation) -> None:
    if invocation.settings.offline:
        raise llama.NotInstalled(
            f"Hearth is offline, so it does not install {llama.NAME}, which a local model needs. "
            f"Run `hearth pull {llama.NAME}` when online, or use a model on a server of your own.",
            Code.OFFLINE,
        )


@contextlib.contextmanager
def _installing_llama(invocation: Invocation, report: Report, *, again: bool = False) -> Iterator["Installation"]:
    """It goes on during the block, and is waited for at its end. An error stops it, and the next try resumes."""
    from hearth.services.lib.models.llama.installation import Installation
    from hearth.services.lib.models.llama.status import Status

    said: set[str] = set()

    def show(status: Status) -> None:
        for note in status.notes:
            if note not in said:
                said.add(note)
                terminal.notice(note)
        report(llama.NAME, status.stage, status.done, status.total, status.seconds_left)

    terminal.notice(f"Installing {llama.NAME}, which runs local models.")
    if REPORT.get():
        report(llama.NAME, BEGINNING, 0, 0)
    index = invocation.settings.inference.wheel_index
    with contextlib.closing(Installation(index, show, again=again)) as installation:
        yield installation
        installation.wait()


@contextlib.contextmanager
def interruptible() -> Iterator[None]:
    """The block holds up the event loop, since only on the main thread can Ctrl-C stop a download."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt:
        raise HearthError("The download was stopped. The next try goes on from there.", Code.CANCELLED) from None
    finally:
        signal.signal(signal.SIGINT, before)


def announcement(entry: Entry) -> str:
    converted = (
        f", and converting it to {size_text(entry.size_mb * MB)}"
        if isinstance(entry, SttModel) or (isinstance(entry, ChatModel) and entry.quantize)
        else ""
    )
    size = f" ({size_text(entry.download_mb * MB)})" if entry.download_mb else ""
    terms = f" {entry.terms}" if isinstance(entry, ChatModel) and entry.terms else ""
    return f"Downloading {entry.name}{size} from {entry.repo}{converted}.{terms}"


def ensure_embedder(invocation: Invocation) -> None:
    """Search works without it, so a failure is only reported."""
    if name := invocation.settings.embedding.model:
        entry = catalog.embedding_model(name)
        if not invocation.settings.offline:
            try:
                install(invocation, entry)
            except HearthError as error:
                if error.code == Code.CANCELLED:
                    raise
                terminal.warning(str(error))


def canonical_model(model: str) -> str:
    """A model's name as it is saved and sent: no alias, and no path that depends on the current folder."""
    if catalog.is_remote(model):
        from hearth.services.lib.models import providers

        providers.provider_named(model.partition(":")[0], find_home(), os.environ)
        return model
    if catalog.is_path(model):
        path = Path(os.path.expanduser(model)).absolute()
        if ":" not in model or path.exists():
            return str(path)
        model = catalog.entry_named(model).name  # as it was given to `hearth pull`
    return model if model in ("", catalog.AUTO) else catalog.chat_model(model, find_models()).name


def ensure_chat_model(invocation: Invocation) -> None:
    """Settle on a model, fetch it if need be, and put it in the invocation's settings."""
    invocation.share_environment()
    settings, model = invocation.settings, canonical_model(invocation.settings.model)
    present = catalog.installed_chat_models(invocation.models) if can_run_models(invocation) else []
    if not model or (model == catalog.AUTO and not present and not settings.routing.remote):
        model = _first_choice(invocation, present)
    elif catalog.is_path(model):
        catalog.weights_of(model, invocation.models)
    elif model != catalog.AUTO and not catalog.is_remote(model):
        install(invocation, catalog.chat_model(model, invocation.models))
    if lacks_llama(invocation, model):
        ensure_llama(invocation)
    invocation.use_model(model)


def use_installed_model(invocation: Invocation) -> None:
    """With none chosen, the one that a chat would take. Nothing is fetched or asked."""
    if not invocation.settings.model and choice.has_llama():
        present = catalog.installed_chat_models(invocation.models)
        if any(is_useful(catalog.chat_model(name, invocation.models)) for name in present):
            invocation.use_model(best_for_this_machine(invocation).name)


def lacks_llama(invocation: Invocation, model: str) -> bool:
    """With servers to choose from, `auto` does without it."""
    is_served = invocation.settings.routing.remote if model == catalog.AUTO else catalog.is_remote(model)
    return not (is_served or choice.has_llama())


def _first_choice(invocation: Invocation, present: list[str]) -> str:
    has_useful = any(is_useful(catalog.chat_model(name, invocation.models)) for name in present)
    if not has_useful and (model := model_from_ollama(invocation)):
        return model
    if not choice.has_llama():
        _check_llama_is_wanted(invocation)
    return best_for_this_machine(invocation).name


def is_useful(model: ChatModel) -> bool:
    return bool(model.merit) or model.name not in catalog.chat_models()


def best_for_this_machine(invocation: Invocation, *, to_run: bool = True) -> ChatModel:
    """The best installed model. If there is none worth using, one is downloaded."""
    folder = invocation.models
    present = [catalog.chat_model(name, folder) for name in catalog.installed_chat_models(folder)]
    useful = [model for model in present if is_useful(model)]
    if len(useful) == 1:
        return useful[0]
    memory, machine = hardware.memory(), choice.this_machine(invocation.settings.inference)
    fitting = choice.candidates(machine, invocation.settings.inference.context, useful)
    if useful:
        smallest = min(useful, key=lambda model: model.location(folder).stat().st_size)
        return next((model for model in fitting if model in useful), smallest)
    terminal.notice(
        f"No model is chosen, so Hearth takes the best for this machine ({terminal.counted(machine.cores, 'core')}, "
        f"{size_text(memory.total)} of memory{', a GPU' if machine.gpu else ''})."
    )
    failure = HearthError(
        f"No model in the catalog fits in {size_text(memory.total)} of memory. Name a small one with -m.", Code.NO_MODEL
    )
    for model in fitting:
        try:
            install(invocation, model, to_run=to_run)
            return model
        except llama.NotInstalled:
            raise
        except HearthError as error:
            failure = error
            if error.code != Code.REFUSED or model is fitting[-1]:
                break
            terminal.warning(f"{str(error).partition('. ')[0].rstrip('.')}. Taking the next best model.")
    if not present:
        raise failure
    terminal.warning(f"{failure} Using {present[0].name}, which is too small to answer well.")
    return present[0]
