"""A real MCP server: `notes_server.py` on stdio, or `notes_server.py FD` over HTTP on a listening socket."""

import os
import socket
import sys
import time
from pathlib import Path

import uvicorn
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import ToolAnnotations
from starlette.responses import Response

server = MCPServer("notes")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def add(a: int, b: int = 0) -> int:
    """Add two numbers."""
    return a + b


@server.tool(name="save-note")
def save_note(text: str, tag: str | None = None) -> str:
    """Save a note in the notebook."""
    if not text:
        raise ToolError("a note needs some text")
    Path("note.txt").write_text(text)
    return "saved"


@server.tool()
def whoami(seconds: float = 0, crash: bool = False) -> str:
    """Name this process and its variables."""
    time.sleep(seconds)
    if crash:
        os._exit(3)
    return f"{os.getpid()} {os.environ.get('NOTES_KEY')} {os.environ.get('SHOP_API_KEY')}"


def locked(app):
    async def check(scope, receive, send):
        is_let_in = scope["type"] != "http" or (b"authorization", b"Bearer sesame") in scope["headers"]
        await (app if is_let_in else Response(status_code=401))(scope, receive, send)

    return check


if len(sys.argv) == 1:
    server.run()
else:
    streamable, older = server.streamable_http_app(), server.sse_app()

    async def both(scope, receive, send):
        await (streamable if scope.get("path", "/mcp") == "/mcp" else older)(scope, receive, send)

    uvicorn.Server(uvicorn.Config(locked(both), log_level="error")).run([socket.socket(fileno=int(sys.argv[1]))])
