"""Asking whether to trust a workspace, and putting the answer to work in a command that is already running."""

from collections.abc import Awaitable, Callable
from typing import Any

from msgspec.structs import replace

from hearth.configs import trust, trust_answers
from hearth.configs.loader import load_settings
from hearth.services.gateway.console import terminal
from hearth.services.gateway.invocation import Invocation
from hearth.services.lib.redact import redact

QUESTION = "Trust this workspace? What is listed would run with your rights, outside the sandbox."


def listing(found: trust.Trust) -> list[str]:
    """What trust covers, a line each. The text is the workspace's, so show it through `terminal`."""
    lines = []
    for part in found.parts:
        lines.append(part.name + (" (changed)" if part.name in found.changed else ""))
        # A person must see all that they approve. With no terminal, this may be going to a log.
        shown = part.effects if terminal.is_interactive() else map(redact, part.effects)
        lines += ["    " + effect.strip("\n").replace("\n", "\n      ") for effect in shown]
    present = {part.name for part in found.parts}
    return lines + [f"{name} (removed)" for name in found.changed if name not in present]


async def settle(invocation: Invocation, confirm: Callable[[str, list[str]], Awaitable[bool | None]] | None) -> bool:
    """Call it before each turn: it is quick, and asks only about what is new. `--yes` must never answer.

    `confirm` gets the question and the listing, and gives None to leave it open. Returns whether the settings
    changed, in which case a client must be made from `invocation.context` again.
    """
    home, workspace = invocation.home, invocation.workspace
    changed = _reload(invocation)
    found = trust.check(home, workspace, invocation.settings.trusted_workspaces)
    if confirm and found.worth_asking and (answer := await confirm(QUESTION, listing(found))) is not None:
        if answer or not found.lapsed_guards:  # declining a changed guard must not lift it
            trust_answers.record(home, workspace, found.parts, trusted=answer)
        changed |= _reload(invocation)
    return changed


def _reload(invocation: Invocation) -> bool:
    """Take over what differs in the files, and keep what was chosen in this session."""
    before, old = invocation.settings, invocation.values
    flags = {key: entry.value for key, entry in old.items() if entry.origin == "flag"}
    new = load_settings(invocation.home, invocation.workspace, flags, running_tier=before.tier)
    settings = replace(before, trusted_workspaces=new.settings.trusted_workspaces)
    for key in (key for key, entry in new.values.items() if entry.value != old[key].value):
        section, _, name = key.rpartition(".")
        value: Any = getattr(getattr(new.settings, section) if section else new.settings, name)
        if section:
            value = replace(getattr(settings, section), **{name: value})
        settings = replace(settings, **{section or name: value})
    invocation.settings, invocation.values = settings, new.values
    if settings.offline and not before.offline:
        invocation.set_offline(True)
    return settings != before
