"""What the user and the workspace add to Hearth: listing it, and expanding a custom slash command.

The persona in use is the `persona` setting, so it travels with each request. Trust decides which settings load, so it
is settled before any request is made: see `hearth.configs.trust`, and the gateway's `trust_question`.
"""

from typing import ClassVar, Literal

from msgspec import Struct

from hearth.bus.contract import Request

Kind = Literal["instructions", "persona", "command", "skill", "middleware", "hook", "tool", "mcp"]
Origin = Literal["shipped", "user", "workspace"]
State = Literal["ready", "untrusted", "broken", "off"]


class Extension(Struct, frozen=True):
    kind: Kind
    name: str  # a command's has no slash; a hook's is its event
    description: str  # one line; a hook's is its command
    origin: Origin
    path: str  # relative to the workspace if it lies there
    state: State = "ready"
    problem: str = ""  # why it is not ready, and the fix
    detail: str = ""  # a command's argument hint, a middleware's priority, a hook's tools, a server's tools


class ListExtensions(Request[list[Extension]], frozen=True):
    """Middleware, tools and MCP servers are started to be listed, so send the environment. Other kinds are quick."""

    service: ClassVar[str] = "agent"
    idempotent: ClassVar[bool] = True
    kinds: tuple[Kind, ...] = ()  # none means all


class ExpandCommand(Request[str], frozen=True):
    """The text of the turn that `/name arguments` stands for. The name is a custom command's, or else a skill's."""

    service: ClassVar[str] = "agent"
    idempotent: ClassVar[bool] = True
    name: str
    arguments: str = ""
