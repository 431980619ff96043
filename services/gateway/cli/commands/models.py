"""`hearth models`."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import msgspec

from hearth.configs import editing
from hearth.configs.errors import Code, HearthError, UsageError
from hearth.configs.paths import find_home, find_models
from hearth.services.gateway.cli.results import report
from hearth.services.gateway.console import terminal
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.setup import provision
from hearth.services.lib.models import catalog, choice
from hearth.services.lib.models.catalog import MB, size_text


class Row(msgspec.Struct, frozen=True):
    name: str
    provider: str
    kind: str
    roles: tuple[str, ...]
    installed: bool
    context: int = 0
    repo: str = ""
    download_mb: int = 0
    memory_mb: int = 0  # weights, and the cache for the context in the settings
    aliases: tuple[str, ...] = ()


def models(arguments: argparse.Namespace) -> None:
    from hearth.services.gateway.setup import servers

    if arguments.vram is not None and not arguments.vram > 0:
        raise UsageError("--vram is a size in gigabytes, above 0.")
    invocation = Invocation(arguments)
    rows, problems = list(local_rows(invocation)), dict[str, str]()
    if arguments.vram:
        rows = [row for row in rows if row.memory_mb <= arguments.vram * 1000]
    else:
        for found in servers.listings(invocation, servers.in_use(invocation), refresh=arguments.refresh):
            provider = found.provider.name
            problems |= {provider: found.problem} if found.problem else {}
            for model in found.models:
                roles, context = servers.roles_of(model), model.default_context or model.context
                rows.append(Row(f"{provider}:{model.name}", provider, "chat", roles, True, context))
    rows = [row for row in rows if arguments.role in (None, *row.roles)]
    if arguments.json:
        terminal.result_json({"models": rows, "problems": problems})
        return
    for number, provider in enumerate(dict.fromkeys(row.provider for row in rows)):
        terminal.write("\n" if number else "")
        show([row for row in rows if row.provider == provider], invocation.settings.model)
    if not rows:
        terminal.notice("No model matches.")
    for provider, problem in problems.items():
        terminal.notice(f"{provider}: {problem}")


def local_rows(invocation: Invocation) -> Iterator[Row]:
    folder, context = invocation.models, invocation.settings.inference.context
    for chat in catalog.chat_models().values():
        memory = choice.memory_needed(chat, min(context, chat.context)) // MB
        facts = (chat.context, chat.repo, chat.download_mb, memory, chat.aliases)
        yield Row(chat.name, "local", "chat", chat.all_roles, chat.location(folder).exists(), *facts)
    for name in catalog.installed_chat_models(folder):
        if name not in catalog.chat_models():
            path = catalog.weights_of(name, folder)
            roles = ("chat", "vision") if catalog.projector_of(path).exists() else ("chat",)
            yield Row(name, "local", "chat", roles, True, memory_mb=(path.stat().st_size + choice.OVERHEAD_BYTES) // MB)
    for entry in catalog.embedding_models().values():
        present, size = entry.location(folder).exists(), entry.download_mb
        yield Row(entry.name, "local", "embedding", ("embedding",), present, 0, entry.repo, size, size)
    for voice in catalog.known_voices(folder):
        present, size = voice.location(folder).exists(), voice.download_mb
        yield Row(voice.name, "local", "tts", ("tts",), present, 0, voice.repo, size, size)
    for whisper in catalog.stt_models().values():
        present, size = whisper.location(folder).exists(), whisper.download_mb
        yield Row(whisper.name, "local", "stt", ("stt",), present, 0, whisper.repo, size, whisper.size_mb)


def show(rows: list[Row], default: str) -> None:
    """The models of one provider."""
    local = rows[0].provider == "local"
    more = ["DOWNLOAD", "MEMORY", "INSTALLED", "ALIASES"] if local else []
    lines = [[rows[0].provider.upper(), "CONTEXT", "ROLES", *more]]
    for row in rows:
        sizes = [size_text(size * MB) if size else "" for size in (row.download_mb, row.memory_mb)]
        more = [*sizes, "yes" if row.installed else "", " ".join(row.aliases)] if local else []
        name = row.name + (" (default)" if row.name == default else "")
        lines.append([name, f"{row.context:,}" if row.context else "", " ".join(row.roles), *more])
    terminal.table(lines)


def default(arguments: argparse.Namespace) -> None:
    name = provision.canonical_model(arguments.name)
    if catalog.is_path(name):
        catalog.weights_of(name, find_models())
    editing.update_file(find_home().config_file, {"model": name})
    report(arguments, {"default": name}, f"{name or 'The best model for this machine'} is now the default.")
    if name in catalog.chat_models() and name not in catalog.installed_chat_models(find_models()):
        terminal.notice(f"It is downloaded when first used, or by `hearth pull {name}`.")


def remove(arguments: argparse.Namespace) -> None:
    from hearth.services.lib.models import pull

    invocation, name = Invocation(arguments), arguments.name
    if catalog.is_remote(name) or Path(name).is_absolute():
        raise UsageError(f"Hearth removes only the models that it downloaded. Delete {name} where it is kept.")
    is_other = name in catalog.installed_chat_models(invocation.models)
    entry = catalog.chat_model(name, invocation.models) if is_other else catalog.entry_named(name)
    if not pull.remove(entry, invocation.models):
        raise HearthError(f"{entry.name} is not installed. See `hearth models`.", Code.NO_MODEL)
    if invocation.values["model"] == (entry.name, str(invocation.home.config_file)):
        editing.update_file(invocation.home.config_file, {"model": None})
        terminal.notice("It was the default. Hearth now takes the best model for this machine.")
    report(arguments, {"removed": entry.name}, f"{entry.name} is removed.")
