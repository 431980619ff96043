"""What the custom tools' files and the MCP servers offer, without loading the agent's own tools."""

import asyncio
import re
from collections.abc import Callable
from typing import NamedTuple

from hearth.services.agent.extensions.host.protocol import ToolOffer
from hearth.services.agent.extensions.hosts import Host, host_for, python_charge
from hearth.services.agent.extensions.servers import Entry, read_servers
from hearth.services.agent.safety.discovery import BrokenError, Discovery, Item

MCP_PREFIX = "mcp__"
_LONGEST_NAME = 64  # what providers accept


class Offered(NamedTuple):
    name: str  # as rules and models know it
    offer: ToolOffer
    host: Host
    server: str = ""
    remote: bool = False


class Supplier(NamedTuple):
    """A file of tools, or one server."""

    entry: Entry
    tools: list[Offered]
    problems: list[str]


async def suppliers(discovery: Discovery, files: list[Item], *, fresh: bool = False) -> list[Supplier]:
    """Unless `fresh`, one is started only if what it offers is not remembered."""
    entries = [Entry(item, item.name, charge=python_charge(discovery, item)) for item in files if item.kind == "tool"]
    servers: dict[str, Entry] = {}
    for entry in (entry for item in files if item.kind == "mcp" for entry in read_servers(discovery, item)):
        servers.setdefault(entry.name, entry)
    return await asyncio.gather(*(_supplier(discovery, entry, fresh) for entry in [*entries, *servers.values()]))


async def _supplier(discovery: Discovery, entry: Entry, fresh: bool) -> Supplier:
    if entry.charge is None:
        return Supplier(entry, [], [entry.problem] if entry.problem else [])
    host = host_for(discovery, entry.charge)
    try:
        offers = await host.offers(remembered=True, fresh=fresh)
    except BrokenError as error:
        return Supplier(entry, [], [str(error)])
    server = entry.name if entry.item.kind == "mcp" else ""
    problems = [f"{entry.charge.title}: {problem.rstrip('.')}." for problem in offers.problems]
    if not (offers.tools or problems or server):
        problems = [f"{entry.item.shown} has no tool. Mark a function with @hearth.tool, or start the name with _."]
    wanted = [offer for offer in offers.tools if entry.offers(offer.name)]
    tools = [Offered(_name(server, offer.name), offer, host, server, entry.remote) for offer in wanted]
    return Supplier(entry, [tool for tool in tools if not discovery.is_off("tool", tool.name)], problems)


def _name(server: str, tool: str) -> str:
    name = re.sub(r"\W", "_", f"{MCP_PREFIX}{server}__{tool}" if server else tool, flags=re.ASCII)
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else name[:half] + name[-half:]


async def offered_tools(discovery: Discovery, warn: Callable[[str], None], *, fresh: bool = False) -> list[Offered]:
    found: dict[str, Offered] = {}
    for supplier in await suppliers(discovery, [*discovery.usable("tool"), *discovery.usable("mcp")], fresh=fresh):
        for problem in supplier.problems:
            warn(problem if supplier.tools else f"Skipped: {problem}")
        for tool in supplier.tools:
            if found.setdefault(tool.name, tool) is not tool:
                warn(f"{supplier.entry.item.shown} has a second tool named {tool.name}, which is skipped. Rename it.")
    return list(found.values())
