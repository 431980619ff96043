"""Speaks to one MCP server, through the SDK."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator
from types import SimpleNamespace
from typing import Any

import httpx2
import mcp_types as types
import msgspec
from mcp import Client, MCPError
from mcp.client.sse import sse_client
from mcp.client.stdio import StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

import hearth
from hearth.services.agent.extensions.host.channel import Channel
from hearth.services.agent.extensions.host.protocol import MAX_OUTPUT_CHARACTERS, Offers, Server, ToolOffer
from hearth.services.lib import network

MAX_TOOLS = 500
_MOST_PAGES = 100


def serve(server: Server, channel: Channel) -> None:
    logging.disable()  # stderr is kept for the server's own words
    asyncio.run(_serve(server, channel))


async def _serve(server: Server, channel: Channel) -> None:
    try:
        async with _connected(server) as client:
            channel.give(await _offers(client))
            while True:
                order = await asyncio.to_thread(channel.order)
                try:
                    if order.action == "offers":
                        channel.give(await _offers(client))
                    elif (result := await client.call_tool(order.name, order.given)).is_error:
                        channel.fail(_text(result) or "it gave no reason")
                    else:
                        channel.give(_text(result))
                except MCPError as error:
                    if error.code == types.CONNECTION_CLOSED:
                        raise
                    channel.fail(str(error), usage=error.code == types.INVALID_PARAMS)
    except Exception as error:
        channel.fail(_explained(error), fatal=True)


@contextlib.asynccontextmanager
async def _connected(server: Server) -> AsyncIterator[Client]:
    async with contextlib.AsyncExitStack() as stack:
        target: Any
        if server.transport == "stdio":
            target = StdioServerParameters(
                command=server.command, args=list(server.args), env=server.env, cwd=server.cwd
            )
        else:
            context: Any = SimpleNamespace(settings=server, environment=server.env)  # all that the client reads
            # The agent keeps the time, and ends this process when it is up.
            http = network.http_client(server.url, context, httpx2.Timeout(None))
            http.headers.update(server.headers)
            http.event_hooks["response"].append(_refuse_login)
            if server.transport == "sse":
                target = sse_client(server.url, httpx_client_factory=lambda *_, **__: http)
            else:
                target = streamable_http_client(server.url, http_client=await stack.enter_async_context(http))
        about = types.Implementation(name="hearth", version=hearth.__version__)
        yield await stack.enter_async_context(Client(target, client_info=about, cache=None))


async def _refuse_login(response: httpx2.Response) -> None:
    if response.status_code in (401, 403) and response.request.method == "POST":
        raise PermissionError(f"it answered HTTP {response.status_code}, so check the key in its `headers`")


async def _offers(client: Client) -> Offers:
    tools: list[types.Tool] = []
    cursor = None
    for _ in range(_MOST_PAGES if client.server_capabilities.tools else 0):
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        if not (cursor := page.next_cursor) or len(tools) > MAX_TOOLS:
            break
    offers = [
        ToolOffer(
            tool.name,
            tool.description or tool.title or tool.name,
            tool.input_schema,
            "LOOK" if tool.annotations and tool.annotations.read_only_hint else "DO",
        )
        for tool in tools[:MAX_TOOLS]
    ]
    return Offers(offers, [], [f"only its first {MAX_TOOLS} tools are used"] if len(tools) > MAX_TOOLS else [])


def _text(result: types.CallToolResult) -> str:
    parts = []
    for block in result.content:
        inner = block.resource if isinstance(block, types.EmbeddedResource) else block
        if isinstance(inner, types.TextContent | types.TextResourceContents):
            parts.append(inner.text)
        else:
            parts.append(f"[{getattr(inner, 'uri', None) or getattr(inner, 'mime_type', block.type)}: not text]")
    if not parts and result.structured_content is not None:
        parts.append(msgspec.json.encode(result.structured_content).decode())
    return "\n".join(parts)[:MAX_OUTPUT_CHARACTERS].encode(errors="replace").decode()


def _explained(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, httpx2.HTTPStatusError):  # its text has the address, which may hold a key
        return f"it answered HTTP {error.response.status_code}"
    return str(error) or type(error).__name__
