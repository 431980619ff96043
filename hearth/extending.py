"""What a Python extension is written with. It imports nothing else of Hearth, so an extension starts quickly."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeVar, overload

F = TypeVar("F", bound=Callable[..., Any])
Trunk = Literal["LOOK", "DO", "SPEAK"]
TOOL_MARK = "__hearth_tool__"


class ToolOptions(NamedTuple):
    trunk: Trunk
    network: bool


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(trunk: Trunk = "DO", *, network: bool = False) -> Callable[[F], F]: ...
def tool(trunk: Any = "DO", *, network: bool = False) -> Any:
    """Make a typed function a tool. Its signature is the schema, and its docstring the description.

    A LOOK or SPEAK tool runs unasked. A DO tool, or one that uses the `network`, needs approval.
    """
    if callable(trunk):
        return tool()(trunk)
    if trunk not in ("LOOK", "DO", "SPEAK"):
        raise ValueError(f"a tool's trunk is LOOK, DO or SPEAK, not {trunk!r}")

    def mark(function: F) -> F:
        setattr(function, TOOL_MARK, ToolOptions(trunk, network))
        return function

    return mark


@dataclass
class Message:
    role: Literal["system", "user", "assistant", "tool"]
    content: str
    # Ties it to the images and tool calls of the message that it stands for. Leave it out of a new one.
    origin: int | None = field(default=None, repr=False, compare=False)
    images: int = 0  # how many go with it; lower it to leave out the last ones


@dataclass
class ToolSpec:
    name: str
    description: str
    schema: dict[str, Any]


@dataclass
class ToolCall:
    name: str
    arguments: dict[str, Any]
    id: str = ""


@dataclass
class Request:
    """What a model is about to be asked. The last three fields are only for reading."""

    messages: list[Message]
    tools: list[ToolSpec]
    max_tokens: int
    temperature: float
    thinking: Literal["off", "low", "high"]
    stop: list[str]
    question: str  # what the user typed in this turn
    model: str
    internal: bool  # the reply is a plan or code that Hearth reads, and the user does not


@dataclass
class Response:
    text: str
    tool_calls: list[ToolCall] = field(default_factory=list)


class Middleware:
    """Subclass it, and override what you need. A method may be async, and may change its argument in place."""

    priority = 100  # the lowest is the outermost: first before a request, and last after it
    guard = False  # if it fails, stop the turn rather than go on without it
    internal = False  # also pass internal replies through `each_line` and `after`

    def before(self, request: Request) -> Any:
        """Return text or a Response to answer without the model, and else None or a Request."""

    def each_line(self, line: str) -> Any:
        """Return what to put for a line of the reply, as it streams. The line has its end, and None keeps it."""

    def after(self, request: Request, response: Response) -> Any:
        """Return text or a Response in its place, or None. The reply is held back until it is whole."""
