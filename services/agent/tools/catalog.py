"""Every tool, by name."""

import functools
import importlib
from collections.abc import Mapping

from hearth.bus.contract import Context
from hearth.configs.errors import Code, HearthError, UsageError, nearest
from hearth.services.agent.context.tool import Tool
from hearth.services.lib import network

_MODULES = """reading finding editing renaming running jobs git code summaries inspecting calculator evaluating web
    database language_server memory meta locate.tool""".split()


@functools.cache
def all_tools() -> dict[str, Tool]:
    modules = [importlib.import_module(f"{__package__}.{name}") for name in _MODULES]
    return {found.name: found for module in modules for found in vars(module).values() if isinstance(found, Tool)}


def tool_named(name: str, tools: Mapping[str, Tool]) -> Tool:
    if name not in tools:
        raise UsageError(f"There is no tool '{name[:100]}'. Did you mean '{nearest(name[:100], tools)}'?")
    return tools[name]


def obstacle(tool: Tool, context: Context) -> HearthError | None:
    """Why this tool is neither offered nor run."""
    if tool.name in context.settings.tools.disabled:
        return HearthError(f"{tool.name} is turned off. Take it out of tools.disabled to use it.", Code.BLOCKED)
    try:
        network.check_tool(tool.spec, context.settings)
    except HearthError as error:
        return error
    if advice := tool.missing(context):
        return HearthError(f"{tool.name} is not set up. {advice}", Code.UNAVAILABLE)
    return None


def available(context: Context, tools: Mapping[str, Tool] | None = None) -> list[Tool]:
    return [tool for tool in (tools or all_tools()).values() if not obstacle(tool, context)]
