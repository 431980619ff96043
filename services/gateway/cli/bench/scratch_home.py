"""A Hearth of its own for the tasks, so that the user's memory, conversations, indexes and undo never see them."""

import asyncio
import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from hearth.bus import launcher
from hearth.bus.contract import Context
from hearth.bus.rendezvous import Launch
from hearth.configs.loader import load_settings
from hearth.configs.paths import Home, find_home, private_folder
from hearth.configs.settings import Settings
from hearth.services.gateway.invocation import Invocation
from hearth.services.lib.models import catalog, providers, spending

# What says how the model runs, and what may leave the machine. The rest is as shipped, so that results compare.
_KEPT = ("model", "offline", "local_only", "own_hosts", "inference", "cloud", "embedding", "tools")


class ScratchHome(NamedTuple):
    launch: Launch
    context: Context  # its workspace is the folder for the tasks' workspaces


@contextlib.contextmanager
def scratch_home(invocation: Invocation) -> Iterator[ScratchHome]:
    with tempfile.TemporaryDirectory(prefix="hearth-bench-", ignore_cleanup_errors=True) as name:
        folder = Path(name).resolve()
        home = find_home({"HEARTH_HOME": str(private_folder(folder / "home"))})
        resolved = load_settings(home, flags={"tier": invocation.settings.tier}, environ={})
        context = replace(
            invocation.context,
            workspace=str(private_folder(folder / "work")),
            settings=_settings(resolved.settings, invocation.settings),
        )
        if catalog.is_remote(context.settings.model):
            context = replace(context, environment=context.environment | _share_provider(invocation, home))
        daemon = {"daemon.transport": invocation.settings.daemon.transport}
        try:
            yield ScratchHome(Launch(home, resolved.for_daemon | daemon), context)
        finally:
            asyncio.run(launcher.stop(home))


def _settings(shipped: Settings, own: Settings) -> Settings:
    return replace(
        shipped,
        **{name: getattr(own, name) for name in _KEPT},
        routing=replace(own.routing, fallback=False),
        permissions=replace(shipped.permissions, deny=("*(network)",)),
        memory=replace(shipped.memory, enabled=False),
    )


def _share_provider(invocation: Invocation, home: Home) -> dict[str, str]:
    """Returns its key as a variable, so that no copy of a .env file is made."""
    for file_of in (providers.providers_file, spending.prices_file):
        if file_of(invocation.home).exists():
            shutil.copyfile(file_of(invocation.home), file_of(home))
    # What the tasks cost counts towards the daily cap.
    for one in (invocation.home, home):
        private_folder(spending.ledger_file(one).parent)
    spending.ledger_file(home).symlink_to(spending.ledger_file(invocation.home))
    name = invocation.settings.model.partition(":")[0]
    provider = providers.provider_named(name, invocation.home, invocation.environment)
    key, _ = providers.find_key(provider, invocation.home, invocation.context)
    return {provider.key_variable: key} if key else {}
