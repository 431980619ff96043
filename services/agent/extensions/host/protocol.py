"""What the agent and a host say to each other, a line of JSON each. The first line is a PythonFile or a Server."""

from typing import Any, Literal

from msgspec import Raw, Struct

MAX_LINE_BYTES = 32 * 2**20
MAX_OUTPUT_CHARACTERS = 2**20


class PythonFile(Struct, frozen=True, tag=True):
    path: str
    digest: str  # of it and its helpers, so that an edit gets a new process
    offline: bool
    own_hosts: tuple[str, ...]


class Server(Struct, frozen=True, tag=True):
    transport: Literal["stdio", "http", "sse"]
    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}  # the command's, or the proxy variables for a URL
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = {}
    digest: str = ""  # of the scripts that it runs
    offline: bool = False
    own_hosts: tuple[str, ...] = ()


class ToolOffer(Struct, frozen=True):
    name: str
    description: str
    schema: dict[str, Any]
    trunk: Literal["LOOK", "DO", "SPEAK"]
    network: bool = False


class LayerOffer(Struct, frozen=True):
    name: str
    description: str
    priority: int
    guard: bool
    internal: bool
    methods: tuple[str, ...]


class Offers(Struct, frozen=True):
    """The reply to the first line."""

    tools: list[ToolOffer] = []
    layers: list[LayerOffer] = []
    problems: list[str] = []  # of those that were left out


class Order(Struct, frozen=True):
    action: Literal["offers", "tool", "before", "each_line", "after"]
    name: str = ""
    given: Any = None


class Reply(Struct, frozen=True):
    value: Raw = Raw(b"null")
    error: str = ""
    usage: bool = False  # the arguments were at fault
    fatal: bool = False  # the host is of no more use
