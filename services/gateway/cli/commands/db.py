"""`hearth db`. Changing the profiles does not load them, so that a wrong one can be replaced or removed."""

import argparse
import json
import os
from pathlib import Path

from hearth.bus.messages.tools import MAX_ARGUMENT_BYTES
from hearth.configs import editing, keys
from hearth.configs.errors import UsageError
from hearth.configs.loader import read_toml
from hearth.configs.paths import find_home
from hearth.services.gateway.cli.commands.tool import tool
from hearth.services.gateway.cli.results import report
from hearth.services.gateway.console import piped
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.render.blocks import Note, Table
from hearth.services.lib import database_profiles as profiles

_KEY = "sql.profiles"


def show(arguments: argparse.Namespace) -> None:
    rows = profiles.listing(Invocation(arguments).settings)
    table = Table([(name + (" (in use)" if used else ""), url) for name, url, used in rows], ("NAME", "ADDRESS"))
    listed = [{"name": name, "url": url, "in_use": used} for name, url, used in rows]
    nothing = Note("There are no databases. Add one with `hearth db add NAME URL`.")
    report(arguments, {"databases": listed}, [table if rows else nothing])


def _saved(path: Path) -> dict[str, str]:
    entries = keys.checked(_KEY, dict(keys.flatten(read_toml(path))).get(_KEY, []), str(path))
    return {entry.partition(":")[0].strip(): entry for entry in entries}


def _absolute(written: str) -> str:
    """A SQLite file as the shell found it, so that it means the same from any folder."""
    if not os.path.isfile(path := os.path.abspath(os.path.expanduser(written))):
        raise UsageError(f"There is no SQLite file {written}. Check the path.")
    return path


def add(arguments: argparse.Namespace) -> None:
    path, profile = find_home().config_file, profiles.checked(arguments.name, arguments.url)
    profile.check_shape()
    url = _absolute(profile.url) if profiles.is_path(profile.url) else profile.url
    saved = _saved(path) | {profile.name: f"{profile.name}: {url}"}
    first = {} if read_toml(path).get("database") else {"database": profile.name}
    editing.update_file(path, {_KEY: list(saved.values()), **first})
    sentence = f"{profile.name} is added{', and in use' if first else ''}. Try `hearth db test {profile.name}`."
    report(arguments, {"name": profile.name, "url": url}, sentence)


def remove(arguments: argparse.Namespace) -> None:
    saved = _saved(path := find_home().config_file)
    if not saved.pop(arguments.name, None):
        raise UsageError(f"There is no profile '{arguments.name}' in {path}. See `hearth db list`.")
    in_use = {"database": None} if read_toml(path).get("database") == arguments.name else {}
    editing.update_file(path, {_KEY: list(saved.values()), **in_use})
    report(arguments, {"removed": arguments.name}, f"{arguments.name} is removed.")


def use(arguments: argparse.Namespace) -> None:
    invocation = Invocation(arguments)
    name = profiles.profile_named(arguments.name, invocation.settings).name
    name = _absolute(name) if profiles.is_file_name(name) else name
    editing.update_file(invocation.home.config_file, {"database": name})
    report(arguments, {"database": name}, f"{name} is now in use.")


def run_tool(arguments: argparse.Namespace) -> None:
    given = {key: value for key in ("sql", "table") if (value := getattr(arguments, key, None)) is not None}
    if given.get("sql") == "-":
        given["sql"] = piped.text(MAX_ARGUMENT_BYTES // 4, UsageError("The statement is too long. Send less."))
    if name := arguments.database or getattr(arguments, "named", None):
        given["database"] = _absolute(name) if profiles.is_file_name(name) else name
        os.environ["HEARTH_DATABASE"] = given["database"]  # the tools are offered only while one is chosen
    tool(argparse.Namespace(**vars(arguments) | {"name": arguments.tool, "arguments": json.dumps(given)}))
