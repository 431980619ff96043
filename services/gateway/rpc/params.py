"""What clients send. Fields that Hearth has no use for are passed over, as the protocol wants."""

from typing import Any

from msgspec import Struct


class Params(Struct, frozen=True, rename="camel"):
    pass


class Initialize(Params, frozen=True):
    protocol_version: int
    client_capabilities: dict[str, Any] | None = None


class Variable(Params, frozen=True):
    name: str
    value: str


class McpServer(Params, frozen=True):
    name: str
    type: str = "stdio"
    url: str = ""
    headers: list[Variable] = []
    command: str = ""
    args: list[str] = []
    env: list[Variable] = []


class NewSession(Params, frozen=True):
    cwd: str
    mcp_servers: list[McpServer] | None = None


class LoadSession(Params, frozen=True):
    session_id: str
    cwd: str
    mcp_servers: list[McpServer] | None = None


class ListSessions(Params, frozen=True):
    cwd: str | None = None
    cursor: str | None = None


class OfSession(Params, frozen=True):
    session_id: str


class Place(Params, frozen=True):
    """Which workspace a lookup is about. With neither, it is the one that Hearth was started in."""

    session_id: str | None = None
    cwd: str | None = None


class SetMode(OfSession, frozen=True):
    mode_id: str


class SetOption(OfSession, frozen=True):
    config_id: str
    value: str


class Text(Params, frozen=True, tag="text"):
    text: str


class Picture(Params, frozen=True, tag="image"):
    data: bytes  # base64 on the wire


class Link(Params, frozen=True, tag="resource_link"):
    uri: str


class Contents(Params, frozen=True):
    uri: str
    text: str | None = None
    blob: bytes = b""
    mime_type: str | None = None


class Embedded(Params, frozen=True, tag="resource"):
    resource: Contents


Block = Text | Picture | Link | Embedded


class Prompt(OfSession, frozen=True):
    prompt: list[Block]
