"""The agent's part in `hearth doctor` and `hearth repair`: the sandbox, conversations and undo."""

import sys
from collections.abc import Iterator
from pathlib import Path

from hearth.bus.contract import Context
from hearth.configs.paths import private_folder
from hearth.services.agent.history import conversations
from hearth.services.agent.safety.sandbox import backends
from hearth.services.agent.safety.sandbox.environment import trusted_program
from hearth.services.agent.safety.undo import store
from hearth.services.lib.checkups import Finding, Order, of_data, serve
from hearth.services.lib.salvage import damaged_copies


def examine(order: Order) -> Iterator[Finding]:
    if not order.repair:
        yield _sandbox(order.context)
    yield of_data("conversations", Path(order.home.data, "conversations.db"), conversations.FORMAT, order)
    each = [_undo(path, order) for path in store.store_files(order.home)]
    problems = [finding for finding in each if finding.status != "ok"]
    yield from problems or [Finding("undo", "ok", "Every snapshot is intact." if each else "Nothing is stored yet.")]


def _undo(path: Path, order: Order) -> Finding:
    finding, copies = of_data("undo", path, store.FORMAT, order), path.with_suffix("") / "copies"
    if finding.status == "repaired" and copies.is_dir():  # nothing refers to them now, so tidying would delete them
        copies.rename(private_folder(copies.with_name("undone")) / damaged_copies(path)[-1].stem)
    return finding


def _sandbox(context: Context) -> Finding:
    wanted, backend = context.settings.tools.sandbox, backends.choose_backend(context)
    reset = "Run `hearth config unset tools.sandbox`."
    if wanted == "none":
        return Finding("sandbox", "warning", "It is turned off, so each command is asked about.", reset)
    if backend.hides_within_workspace:
        return Finding("sandbox", "ok", f"A command ran under {backend.name}.")
    if sys.platform == "darwin":
        fix = "Start Hearth outside any other sandbox: macOS does not nest them."
    elif trusted_program("bwrap", context.environment, Path(context.workspace)):
        fix = "Allow bubblewrap to make user namespaces. On Ubuntu, that takes an AppArmor profile for bwrap."
    else:
        fix = "Install bubblewrap, as with `sudo apt install bubblewrap`."
    if backend is not backends.NONE:
        return Finding("sandbox", "warning", "Landlock works, but cannot hide a workspace's secret files.", fix)
    if wanted == "auto":
        return Finding("sandbox", "warning", "None works here, so each command is asked about.", fix)
    return Finding("sandbox", "failed", f"tools.sandbox is {wanted}, which does not work here.", f"{reset} Or: {fix}")


if __name__ == "__main__":
    serve("agent", examine)
