"""`hearth config`. Changing a file does not load it, so a broken value can be corrected."""

import argparse
import json
from pathlib import Path
from typing import Any

from hearth.configs import editing, keys, trust, trust_answers
from hearth.configs.errors import UsageError
from hearth.configs.exposure import exposure
from hearth.configs.paths import find_home
from hearth.configs.settings import WORKSPACE_KEYS
from hearth.configs.workspace import find_workspace, needs_trust, workspace_file
from hearth.services.gateway.cli.results import report
from hearth.services.gateway.invocation import Invocation, current_folder
from hearth.services.gateway.render.blocks import Table
from hearth.services.gateway.setup import provision
from hearth.services.lib import vector_servers
from hearth.services.lib.models import catalog


def _as_toml(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def show(arguments: argparse.Namespace) -> None:
    values = Invocation(arguments).values
    table = Table([(key, _as_toml(v.value), v.origin) for key, v in values.items()], ("SETTING", "VALUE", "FROM"))
    report(arguments, {"settings": {key: {"value": v.value, "source": v.origin} for key, v in values.items()}}, [table])


def get_value(arguments: argparse.Namespace) -> None:
    keys.type_of(arguments.key, "config get")
    entry = Invocation(arguments).values[arguments.key]
    said = entry.value if isinstance(entry.value, str) else _as_toml(entry.value)
    report(arguments, {"key": arguments.key, "value": entry.value, "source": entry.origin}, said)


def set_value(arguments: argparse.Namespace) -> None:
    path = _file(arguments)
    value = checked_value(arguments.key, arguments.value, path)
    key = arguments.key
    if arguments.workspace and key not in WORKSPACE_KEYS and not (needs_trust(key) and _is_trusted()):
        until = " until `hearth trust`" if needs_trust(key) else ""
        raise UsageError(f"A workspace may not set '{key}'{until}. Leave out --workspace to set it for yourself.")
    _change(arguments, path, value)


def unset_value(arguments: argparse.Namespace) -> None:
    path = _file(arguments)
    if not editing.has_key(path, arguments.key):  # a misspelt key in the file can be removed too
        keys.type_of(arguments.key, str(path))
    _change(arguments, path, None)


def _is_trusted() -> bool:
    home = find_home()
    return trust.check(home, find_workspace(current_folder()), trust_answers.listed_in(home)).trusted


def _file(arguments: argparse.Namespace) -> Path:
    return workspace_file(find_workspace(current_folder())) if arguments.workspace else find_home().config_file


def checked_value(key: str, text: str, path: Path) -> Any:
    value = keys.from_text(key, text, str(path))
    if key == "memory.vector_url":
        vector_servers.check_url(value)
    if key == "model":
        return provision.canonical_model(value)
    return catalog.embedding_model(value).name if key == "embedding.model" and value else value


def _change(arguments: argparse.Namespace, path: Path, value: Any) -> None:
    stays_trusted = arguments.workspace and _is_trusted()  # the change is the user's own
    editing.update_file(path, {arguments.key: value})
    if stays_trusted:
        home, workspace = find_home(), find_workspace(current_folder())
        trust_answers.record(home, workspace, exposure(home, workspace), trusted=True)
    said = f"{arguments.key} {'is unset' if value is None else '= ' + _as_toml(value)} in {path}"
    report(arguments, {"key": arguments.key, "value": value, "path": str(path)}, said)
