"""Joins the SDK's server to the wire. Its own stdio has no size limit, and leaves a line of bad JSON unanswered."""

from typing import Any

import anyio
from mcp import types
from mcp.server import Server
from mcp.shared.message import SessionMessage

from hearth.services.gateway.wire import (
    INTERNAL_ERROR,
    INVALID_REQUEST,
    MAX_OPEN_REQUESTS,
    TOO_MANY,
    RpcError,
    Wire,
    is_id,
    is_reply,
    rejection,
)


async def run_over(wire: Wire, server: Server[Any]) -> None:
    to_server, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
    outgoing, from_server = anyio.create_memory_object_stream[SessionMessage]()
    owed: set[object] = set()

    async def take(message: Any) -> None:
        if reply := rejection(message):
            return wire.send(reply)
        is_request = "id" in message and not is_reply(message)
        try:
            parsed = types.jsonrpc_message_adapter.validate_python(message, by_name=False)
        except ValueError:
            if is_request:
                wire.send(RpcError(INVALID_REQUEST, "A request needs an object as its params.").reply(message["id"]))
            return None
        if is_request:
            if len(owed) >= MAX_OPEN_REQUESTS:
                return wire.send(RpcError(INTERNAL_ERROR, TOO_MANY).reply(message["id"]))
            owed.add(message["id"])
        elif message.get("method") == "notifications/cancelled":  # such a request need get no reply
            cancelled = (message.get("params") or {}).get("requestId")
            owed.discard(cancelled if is_id(cancelled) else None)
        return await to_server.send(SessionMessage(parsed))

    async def read() -> None:
        async with to_server:  # closing it cancels whatever is still running
            async for message in wire.messages():
                await take(message)
            await wire.linger(lambda: owed)

    async def write() -> None:
        async for item in from_server:
            message = item.message.model_dump(mode="json", by_alias=True, exclude_unset=True)
            wire.send(message)
            if is_reply(message):
                owed.discard(message.get("id"))

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(read)
        tasks.start_soon(write)
        await server.run(incoming, outgoing, server.create_initialization_options())
