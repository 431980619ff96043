"""The tools. The SDK speaks the protocol, in whichever version the client has."""

import itertools
from collections.abc import AsyncGenerator
from typing import Any, cast

import msgspec
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

import hearth
from hearth.bus.messages.indexer import IndexProgress
from hearth.configs.errors import Code, HearthError, nearest
from hearth.services.gateway.fronts.stdio import MAX_OPEN_REQUESTS, TOO_MANY, Stdio
from hearth.services.gateway.invocation import Invocation
from hearth.services.gateway.operations import lookups
from hearth.services.gateway.operations.lookups import LOOKUPS, Answer, Asker
from hearth.services.gateway.render.failures import explained
from hearth.services.gateway.setup import trust_question

_INSTRUCTIONS = (
    "A live index of {workspace}, and the user's long-term memory. Use search before reading files, and callers, "
    "callees or blast for how code is connected. Paths are relative to that folder, and lines count from 1."
)


def _described(name: str) -> types.Tool:
    kind = LOOKUPS[name]
    schema = msgspec.json.schema(kind)["$defs"][kind.__name__]
    del schema["title"]
    for about in schema["properties"].values():
        about.setdefault("type", "string")  # some clients refuse an enum that has none
    hints = types.ToolAnnotations(read_only_hint=kind.reads_only, destructive_hint=False, open_world_hint=False)
    description = " ".join(schema.pop("description").split())
    return types.Tool(name=name, description=description, input_schema=schema, annotations=hints)


async def _answer(invocation: Invocation, request: ServerRequestContext[Any], name: str, arguments: object) -> Answer:
    await trust_question.settle(invocation, None)  # an editor may keep this server for days
    lookup, settings, steps = lookups.checked(name, arguments), invocation.settings, itertools.count(1)
    lookups.require_on(name, settings)
    if settings.local_only and not settings.offline:
        raise HearthError(
            "This workspace is local-only, and Hearth cannot tell where this client's model runs. "
            "If it runs on your own machines, start the server as `hearth mcp --offline`.",
            Code.BLOCKED,
        )

    async def report(update: IndexProgress) -> None:
        # The protocol wants a number that only grows, and each stage counts from nought.
        await request.session.report_progress(next(steps), None, f"Indexing {update.stage}: {update.done:,}")

    async with invocation.connected() as bus:
        return await lookup.answer(Asker(invocation, bus, report, may_be_cloud=not settings.offline))


async def serve(invocation: Invocation, stdio: Stdio) -> None:
    open_calls = 0

    async def lines() -> AsyncGenerator[bytes]:
        async for line in stdio.lines():
            yield line
        await stdio.linger(lambda: open_calls)

    async def list_tools(_request: ServerRequestContext[Any], _page: object) -> types.ListToolsResult:
        await trust_question.settle(invocation, None)
        return types.ListToolsResult(
            tools=[_described(name) for name in LOOKUPS if lookups.is_on(name, invocation.settings)]
        )

    async def call_tool(request: ServerRequestContext[Any], call: types.CallToolRequestParams) -> types.CallToolResult:
        nonlocal open_calls
        if open_calls >= MAX_OPEN_REQUESTS:
            raise MCPError(types.INTERNAL_ERROR, TOO_MANY)
        if (name := call.name[:100]) not in LOOKUPS:
            raise MCPError(types.INVALID_PARAMS, f"There is no tool '{name}'. Did you mean '{nearest(name, LOOKUPS)}'?")
        open_calls += 1
        try:
            answer = await _answer(invocation, request, name, call.arguments or {})
        except Exception as caught:  # as a result, so that the client's model can read it and try again
            return types.CallToolResult(content=[types.TextContent(text=str(explained(caught)))], is_error=True)
        finally:
            open_calls -= 1
        text = msgspec.json.encode(answer).decode()
        return types.CallToolResult(content=[types.TextContent(text=text)], structured_content=answer)

    server: Server[Any] = Server(
        "hearth",
        version=hearth.__version__,
        instructions=_INSTRUCTIONS.format(workspace=invocation.workspace),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    async with stdio_server(cast(Any, lines()), cast(Any, stdio)) as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())
