"""Inference's part in `hearth doctor` and `hearth repair`: llama.cpp, the models, and what paid ones have cost."""

from collections.abc import Iterator
from pathlib import Path

from hearth.bus.contract import Context
from hearth.bus.rendezvous import is_running
from hearth.configs import hardware
from hearth.configs.errors import HearthError
from hearth.services.lib.checkups import Finding, Order, failure, of_data, serve
from hearth.services.lib.models import catalog, choice, llama, spending
from hearth.services.lib.models.catalog import size_text
from hearth.services.lib.models.llama import instructions, plan


def examine(order: Order) -> Iterator[Finding]:
    if not order.repair:
        build = _build(order)
        yield build
        yield from _models(order, is_broken=build.status == "failed")
    yield of_data("spending", spending.ledger_file(order.home), spending.FORMAT, order)


def _build(order: Order) -> Finding:
    if not choice.has_llama():
        return _missing_build(order)
    again = f"Run `hearth pull --force {llama.NAME}`."
    try:
        build = instructions.of_build()
    except HearthError as error:
        return Finding(llama.NAME, "failed", f"It cannot be loaded: {error}.", again)
    processor = instructions.of_processor()
    if lacking := instructions.lacking(build, processor):
        detail = f"It was built for {instructions.listed(lacking)}, which this processor lacks, and would crash."
        return Finding(llama.NAME, "failed", detail, again)
    uses = f"It uses {'the GPU, and ' if build.gpu else ''}{instructions.listed(build.instructions)}"
    if not (unused := processor - build.instructions):
        return Finding(llama.NAME, "ok", f"{uses}: all that this processor has." if processor else f"{uses}.")
    detail = f"{uses}. This processor also has {instructions.listed(unused)}."
    if build.gpu:
        return Finding(llama.NAME, "ok", detail)
    fix = f"To compile it for them, run `CMAKE_ARGS=-DGGML_NATIVE=on hearth pull --force {llama.NAME}`."
    return Finding(llama.NAME, "warning" if unused & instructions.ESSENTIAL else "ok", detail, fix)


def _missing_build(order: Order) -> Finding:
    settings = order.context.settings
    if catalog.is_remote(settings.model) or (settings.model in ("", catalog.AUTO) and settings.routing.remote):
        return Finding(llama.NAME, "ok", "It is not installed, and a server's model does not need it.")
    if llama.REFUSAL.exists() or settings.offline:
        fix = f"Run `hearth pull {llama.NAME}` when online, or use a server's model."
        return Finding(llama.NAME, "failed", "It is not installed, so Hearth cannot run a model itself.", fix)
    fix = f"Hearth adds it when a local model first needs it, or run `hearth pull {llama.NAME}`."
    host = plan.this_host()
    if not (host.compiler or (settings.inference.wheel_index and plan.plan_for(host).variant)):
        fix = "It has to be compiled here: install build-essential or Xcode's command line tools."
    return Finding(llama.NAME, "warning", "It is not installed yet.", fix)


def _models(order: Order, *, is_broken: bool) -> Iterator[Finding]:
    settings, folder = order.context.settings, Path(order.context.models)
    present = catalog.installed_chat_models(folder)
    paths, chosen = [folder / f"{name}.gguf" for name in present], None
    automatic = settings.model in ("", catalog.AUTO)
    try:
        if catalog.is_remote(settings.model):
            yield _remote(order)
        elif not automatic:
            chosen = catalog.weights_of(settings.model, folder).absolute()
            paths = list(dict.fromkeys([chosen, *paths]))
        elif not present and not settings.routing.remote:
            fix = "Choose one from `hearth models`, and run `hearth pull NAME`."
            if not is_broken:
                fix = choice.advice("chat", settings.inference, folder).replace(", and use it with -m", "")
            yield Finding("model", "failed", f"No chat model is installed in {folder}.", fix)
    except HearthError as error:
        yield failure("model", error)
    for path in paths if choice.has_llama() and not is_broken else ():
        yield _local(path, order, needed=path == chosen or (automatic and len(paths) == 1))


def _remote(order: Order) -> Finding:
    from hearth.services.lib.models import providers

    model = order.context.settings.model
    provider = providers.provider_named(model.partition(":")[0], order.home, order.context.environment)
    providers.open_server(provider, order.home, order.context)  # which looks for the key, and connects to nothing
    return Finding("model", "ok", f"{model} is set up. `hearth providers test {provider.name}` asks its server.")


def _local(path: Path, order: Order, *, needed: bool) -> Finding:
    try:
        size = _memory_needed(path, order.context)
    except (HearthError, OSError) as error:
        return failure("model", error)
    takes = f"{path.stem} takes {size_text(size)} of memory"
    fix = "Choose a smaller model from `hearth models`, or lower inference.context."
    settings = order.context.settings.inference
    if size > (room := choice.free_memory(settings, hardware.memory().total)):
        return Finding("model", "failed" if needed else "warning", f"{takes}, and may have {size_text(room)}.", fix)
    # A running Hearth may hold the model already.
    if needed and not is_running(order.home) and size > (free := choice.free_memory(settings, 0)):
        return Finding("model", "warning", f"{takes}, and {size_text(free)} is free.", "Close other programs.")
    return Finding("model", "ok", f"{takes}, and its file is whole.")


def _memory_needed(path: Path, context: Context) -> int:
    """Opening it has llama.cpp check the header, and that every tensor lies within the file."""
    from hearth.services.inference.local.vocabulary import Vocabulary

    vocabulary, entry = Vocabulary(path), catalog.chat_models().get(path.stem)
    if entry and entry.projector and not catalog.projector_of(path).exists():
        raise HearthError(f"{path.stem} lacks the file that lets it see. Run `hearth pull --force {path.stem}`.")
    tokens = min(context.settings.inference.context, vocabulary.trained_context)
    per_token = entry.kv_kilobytes * 1024 if entry else vocabulary.kv_bytes
    return path.stat().st_size + per_token * tokens + choice.OVERHEAD_BYTES


if __name__ == "__main__":
    serve("inference", examine)
