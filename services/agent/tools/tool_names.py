"""The names that a permission rule may have beside those of the tools at hand."""

import contextlib
import re
from collections.abc import Collection

from msgspec.structs import replace

from hearth.bus.contract import Context
from hearth.configs.paths import Home
from hearth.services.agent.context.tool import DELEGATE_TOOL
from hearth.services.agent.safety.discovery import BrokenError, Discovery

SKILL_TOOL = "load_skill"
_FUNCTION = re.compile(r"^(?:async )?def (\w+)", re.MULTILINE)
_MCP_RULE = re.compile(r"\s*(mcp_[\w*]*)")


def known_elsewhere(context: Context, home: Home) -> Collection[str]:
    """A rule about a tool that is broken, offline or another workspace's is no mistake, and must not stop the rest."""
    from hearth.configs.trust_answers import listed_in  # a turn with no extensions does not load it

    rules = context.settings.permissions
    names = {SKILL_TOOL, DELEGATE_TOOL}
    names |= {found[1] for rule in (*rules.allow, *rules.ask, *rules.deny) if (found := _MCP_RULE.match(rule))}
    for workspace in {context.workspace, *context.settings.trusted_workspaces, *listed_in(home)}:
        discovery = Discovery(replace(context, workspace=workspace), home)
        for item in discovery.items("tool"):
            with contextlib.suppress(BrokenError):
                names |= set(_FUNCTION.findall(discovery.read(item)))
    return names
