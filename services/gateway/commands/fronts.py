"""`hearth mcp`, `hearth rpc` and `hearth web`. Each imports its own libraries, which are slow to load."""

import argparse
import asyncio

from hearth.services.gateway import terminal
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.wire import Wire


def mcp(arguments: argparse.Namespace) -> None:
    from hearth.services.gateway.mcp_server.server import serve

    invocation = Invocation(arguments)
    invocation.share_environment()  # memory may need the password of a server
    asyncio.run(serve(invocation, _wire()))


def rpc(arguments: argparse.Namespace) -> None:
    from hearth.services.gateway.rpc.agent import Agent

    asyncio.run(Agent(arguments, _wire()).serve())


def web(arguments: argparse.Namespace) -> None:
    from hearth.services.gateway.web.server import serve

    serve(Invocation(arguments), arguments.port, open_browser=not arguments.no_browser)


def _wire() -> Wire:
    if terminal.is_interactive():
        terminal.notice("This is for an editor to start: it reads JSON-RPC from stdin. Ctrl-D ends it.")
    return Wire()
