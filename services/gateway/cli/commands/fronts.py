"""`hearth mcp`, `hearth rpc` and `hearth web`. Each imports its own libraries, which are slow to load."""

import argparse
import asyncio

from hearth.services.gateway.console import terminal
from hearth.services.gateway.fronts.stdio import Stdio
from hearth.services.gateway.invocation import Invocation


def mcp(arguments: argparse.Namespace) -> None:
    from hearth.services.gateway.fronts.mcp.server import serve

    invocation = Invocation(arguments)
    invocation.share_environment()  # memory may need the password of a server
    asyncio.run(serve(invocation, _stdio()))


def rpc(arguments: argparse.Namespace) -> None:
    from hearth.services.gateway.fronts.acp.agent import Agent

    asyncio.run(Agent(arguments, _stdio()).serve())


def web(arguments: argparse.Namespace) -> None:
    from hearth.services.gateway.fronts.web.server import serve

    serve(Invocation(arguments), arguments.port, open_browser=not arguments.no_browser)


def _stdio() -> Stdio:
    if terminal.is_interactive():
        terminal.notice("This is for an editor to start: it reads JSON-RPC from stdin. Ctrl-D ends it.")
    return Stdio()
