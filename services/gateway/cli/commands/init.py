"""`hearth init`: the names, the temperament and the model, by questions or by flags."""

import argparse
from typing import Any

from hearth.bus.messages.memory import SetIdentity
from hearth.configs import editing
from hearth.configs.paths import find_home
from hearth.services.gateway.cli.commands.config import checked_value
from hearth.services.gateway.cli.results import report
from hearth.services.gateway.console import terminal
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.setup import first_run
from hearth.services.lib import identity


def init(arguments: argparse.Namespace) -> None:
    path = find_home().config_file
    changes: dict[str, Any] = {
        key: checked_value(key, text, path) for key in ("model", "tier") if (text := getattr(arguments, key))
    }
    changes |= identity.changes(SetIdentity(arguments.name, arguments.assistant, arguments.temperament))
    if not (changes or arguments.yes or arguments.json) and terminal.is_interactive():
        invocation = Invocation(arguments)
        invocation.share_environment()
        changes = first_run.ask_identity(invocation)
        changes["model"] = first_run.choose_model(invocation, offline=invocation.settings.offline)
    created = editing.create_template(path)
    if changes:
        editing.update_file(path, changes)
    said = f"{'Wrote' if created else 'Updated'} {path}. Change it there, or with `hearth config set`."
    if not (created or changes):
        said = f"{path} exists and is unchanged. `hearth config --show` lists the settings in force."
    report(arguments, {"path": str(path), "created": created, "changed": changes}, said)
