"""`hearth providers`."""

import argparse
import asyncio
import re
import time

import msgspec

from hearth.configs import editing
from hearth.configs.errors import UsageError
from hearth.configs.loader import read_toml
from hearth.configs.paths import find_home
from hearth.configs.shipped import shipped
from hearth.services.gateway.cli.results import report
from hearth.services.gateway.console import terminal
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.render.blocks import Table
from hearth.services.lib import network
from hearth.services.lib.models import providers


def show(arguments: argparse.Namespace) -> None:
    invocation = Invocation(arguments)
    invocation.share_environment()
    rows = []
    for provider in providers.all_providers(invocation.home, invocation.environment).values():
        _, origin = providers.find_key(provider, invocation.home, invocation.context)
        place = "cloud" if provider.is_cloud(invocation.settings) else "own"
        key = provider.key_variable and f"{provider.key_variable} ({origin or 'not set'})"
        rows.append({"name": provider.name, "kind": provider.kind, "url": provider.url, "place": place, "key": key})
    table = Table([list(row.values()) for row in rows], [name.upper() for name in rows[0]])
    report(arguments, {"providers": rows}, [table])


def add(arguments: argparse.Namespace) -> None:
    name, home = arguments.name, find_home()
    if not re.fullmatch(r"[a-z][a-z0-9_-]*", name) or name == "local":
        raise UsageError(f"'{name}' cannot name a provider. Use small letters, digits and dashes, and not 'local'.")
    if not re.fullmatch(r"(?:[A-Z_][A-Z0-9_]*)?", arguments.key_variable):
        raise UsageError("--key-variable takes the name of a variable, such as MY_API_KEY, and not the key itself.")
    if arguments.context < 0:
        raise UsageError("--context is a number of tokens, above 0.")
    guess = (
        "ollama" if "ollama" in name or ":11434" in arguments.url else "anthropic" if "anthropic" in name else "openai"
    )
    kind = arguments.kind or guess
    url = providers.full_url(arguments.url, kind, "URL")
    options = {"key_variable": arguments.key_variable, "cloud": arguments.cloud, "context": arguments.context}
    row = {"kind": kind, "url": url} | {option: value for option, value in options.items() if value}
    editing.update_file(providers.providers_file(home), {name: row})
    host, own_hosts = network.host_of(url), read_toml(home.config_file).get("own_hosts", [])
    if arguments.own and not network.is_own(host, own_hosts):
        editing.update_file(home.config_file, {"own_hosts": [*own_hosts, host]})
    if arguments.json:
        terminal.result_json({"name": name} | row)
        return
    terminal.result(f"{name} ({kind}) is at {url}. Try `hearth providers test {name}`, then `-m {name}:MODEL`.")
    if not (arguments.own or arguments.cloud or network.is_own(host, own_hosts)):
        terminal.notice("It counts as a cloud provider. If the machine is yours, add it again with --own.")


def remove(arguments: argparse.Namespace) -> None:
    name, home = arguments.name, find_home()
    if name not in providers.added_names(home):
        reason = "is built in, and does nothing until you use it" if name in shipped("providers") else "was never added"
        raise UsageError(f"The provider '{name}' {reason}. See `hearth providers`.")
    editing.update_file(providers.providers_file(home), {name: None})
    if name not in shipped("providers") and str(read_toml(home.config_file).get("model")).startswith(f"{name}:"):
        editing.update_file(home.config_file, {"model": None})
        terminal.notice("The default model was one of its. Hearth now takes the best for this machine.")
    report(arguments, {"removed": name}, f"{name} is removed.")


def test(arguments: argparse.Namespace) -> None:
    from hearth.services.gateway.operations.model_trial import try_model
    from hearth.services.lib.models import served

    invocation = Invocation(arguments)
    invocation.share_environment()
    name, colon, _ = arguments.name.partition(":")
    provider = providers.provider_named(name, invocation.home, invocation.environment)
    server, began = providers.open_server(provider, invocation.home, invocation.context), time.perf_counter()
    listed = asyncio.run(served.list_models(server))
    milliseconds = round((time.perf_counter() - began) * 1000)
    models = [model for model in listed if not model.problem]
    if not arguments.json:
        count = terminal.counted(len(models), "model")
        terminal.result(f"{name} answers at {provider.url} in {milliseconds} ms, with {count}.")
    for model in listed:
        if model.problem:
            terminal.warning(f"{model.name} is left out: {model.problem}")
    trial = None
    # A model that costs money is tried only when it is named.
    if colon or (len(models) == 1 and not (server.cloud or models[0].relayed)):
        tried = arguments.name if colon else f"{name}:{models[0].name}"
        invocation.use_model(tried)
        invocation.change("routing", fallback=False)
        terminal.progress(f"Trying {tried}")
        trial = invocation.run(lambda bus: try_model(bus, invocation.settings.inference.thinking))
        terminal.warning(*trial.notices)
    if arguments.json:
        found = {"name": name, "url": provider.url, "ms": milliseconds, "models": [model.name for model in models]}
        terminal.result_json(found | (msgspec.structs.asdict(trial) if trial else {"reply": None, "tool_call": None}))
    elif trial:
        how = "native" if trial.tool_call.native else "described in the prompt, as the server takes none for this model"
        terminal.result(f"{trial.model} says: {trial.reply.strip()}")
        terminal.result(f"Tools ({how}): {trial.tool_call.problem or 'It called one, and used its result.'}")
        terminal.result(f"Its context is {trial.context:,} tokens, and its policy is {trial.policy}.")
    elif models:
        terminal.notice(f"To try a reply and a tool call: hearth providers test {name}:{models[0].name}")
