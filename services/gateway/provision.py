"""Sees to it that the models a command needs are there, saying what is downloaded before it is.

This happens in the user's own process, which has their proxy settings and hub token. The daemon has neither.
"""

import contextlib
import functools
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path

from hearth.configs import hardware
from hearth.configs.errors import Code, HearthError
from hearth.configs.paths import find_home, find_models
from hearth.services.gateway import terminal
from hearth.services.gateway.invocation import Invocation
from hearth.services.lib import voice_extra
from hearth.services.lib.models import catalog, choice
from hearth.services.lib.models.catalog import MB, ChatModel, Entry, SttModel, size_text

BEGINNING = "Looking up"  # the first stage of each download
# Where progress goes in place of the terminal: the model's name, the stage, and the bytes done and in all.
REPORT: ContextVar[Callable[[str, str, int, int], None] | None] = ContextVar("report", default=None)


def install(invocation: Invocation, entry: Entry, folder: Path | None = None, *, again: bool = False) -> Path:
    folder = folder or invocation.models
    if entry.location(folder).exists() and not again:
        return entry.location(folder)
    if invocation.settings.offline:
        raise HearthError(
            f"Hearth is offline, so it does not download {entry.name}. Pull it when online, or on another device.",
            Code.OFFLINE,
        )
    if isinstance(entry, ChatModel) and entry.quantize and not choice.has_llama():
        raise HearthError(choice.NO_LLAMA, Code.NO_MODEL)
    if isinstance(entry, SttModel):  # its runtime converts it
        voice_extra.require(*voice_extra.HEARING)
    from hearth.services.lib.models.pull import pull

    terminal.notice(announcement(entry))
    try:
        with _progress(entry.name) as report:
            return pull(entry, folder, report, again=again)
    except HearthError as error:
        if isinstance(entry, ChatModel) and error.code == Code.NETWORK:
            raise HearthError(f"{error} Or give a GGUF file with -m.", error.code) from None
        raise


def install_in_loop(invocation: Invocation, entry: Entry) -> None:
    """It holds up the event loop, since only on the main thread can Ctrl-C stop a download."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        install(invocation, entry)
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
    return f"Downloading {entry.name}{size} from {entry.repo}{converted}."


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
    present = catalog.installed_chat_models(invocation.models) if choice.has_llama() else []
    if not model or (model == catalog.AUTO and not present and not settings.routing.remote):
        model = _first_choice(invocation, present)
    elif catalog.is_path(model):
        catalog.weights_of(model, invocation.models)
    elif model != catalog.AUTO and not catalog.is_remote(model):
        if not choice.has_llama():
            raise HearthError(choice.NO_LLAMA, Code.NO_MODEL)
        install(invocation, catalog.chat_model(model, invocation.models))
    invocation.use_model(model)


def _first_choice(invocation: Invocation, present: list[str]) -> str:
    if not any(is_useful(catalog.chat_model(name, invocation.models)) for name in present):
        from hearth.services.gateway.first_run import model_from_ollama

        if model := model_from_ollama(invocation):
            return model
    if not choice.has_llama():
        raise HearthError(choice.NO_LLAMA, Code.NO_MODEL)
    return best_for_this_machine(invocation).name


def is_useful(model: ChatModel) -> bool:
    return bool(model.merit) or model.name not in catalog.chat_models()


def best_for_this_machine(invocation: Invocation) -> ChatModel:
    """The best installed model. If there is none worth using, one is downloaded."""
    folder = invocation.models
    present = [catalog.chat_model(name, folder) for name in catalog.installed_chat_models(folder)]
    useful = [model for model in present if is_useful(model)]
    if len(useful) == 1:
        return useful[0]
    memory, machine = hardware.memory(), choice.this_machine(invocation.settings.inference)
    fitting = choice.candidates(machine, invocation.settings.inference.context)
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
            install(invocation, model)
            return model
        except HearthError as error:
            failure = error
            if error.code != Code.REFUSED or model is fitting[-1]:
                break
            terminal.warning(f"{str(error).partition('. ')[0].rstrip('.')}. Taking the next best model.")
    if not present:
        raise failure
    terminal.warning(f"{failure} Using {present[0].name}, which is too small to answer well.")
    return present[0]


@contextlib.contextmanager
def _progress(name: str) -> Iterator[Callable[[str, int, int], None]]:
    """A bar on a terminal; elsewhere a line for each quarter."""
    if report := REPORT.get():
        report(name, BEGINNING, 0, 0)
        yield functools.partial(report, name)
        return
    if not sys.stderr.isatty():
        said = set()

        def in_lines(stage: str, done: int, total: int) -> None:
            line = f"{stage} {name}: {done * 4 // total * 25}%" if total else f"{stage} {name}"
            if line not in said:
                said.add(line)
                terminal.notice(line)

        yield in_lines
        return
    from rich import console, progress

    columns = ("{task.description}", progress.BarColumn(), progress.DownloadColumn(), progress.TransferSpeedColumn())
    with progress.Progress(
        *columns, progress.TimeRemainingColumn(), console=console.Console(stderr=True), transient=True
    ) as bars:
        tasks: dict[str, progress.TaskID] = {}

        def in_bars(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(f"{stage} {name}", total=total or None, completed=done)
            bars.update(tasks[stage], completed=done)

        yield in_bars
