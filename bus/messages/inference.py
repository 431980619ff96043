"""Language models. Each request is about the model that its context's settings name, whoever provides it."""

from collections.abc import Iterable
from typing import Any, ClassVar, Literal

from msgspec import Struct

from hearth.bus.contract import Request, Stream
from hearth.configs.settings import Effort

MAX_IMAGE_BYTES = 10 * 2**20  # of all the images in a prompt, which travels as one message
# How the agent gets actions from a model: by its own tool calls, by one small question at a time, or not at all.
Policy = Literal["native", "guided", "none"]
StopReason = Literal["end", "tool_calls", "stop_string", "length", "context", "repetition", "refusal"]


class Image(Struct, frozen=True):
    media_type: Literal["image/png", "image/jpeg"]
    data: bytes


class ToolSpec(Struct, frozen=True):
    name: str
    description: str
    schema: dict[str, Any]  # a JSON schema of its arguments
    network: bool = False  # such a tool is left out of the prompt when offline


class ToolCall(Struct, frozen=True, tag=True):
    id: str
    name: str
    arguments: dict[str, Any]
    error: str = ""  # why this call must not be run; send it back as the call's result


class ThinkingBlock(Struct, frozen=True, tag=True):
    """Finished thinking, which goes back unchanged on the assistant's message. Only its own model is shown it."""

    model: str
    data: str
    position: int = 0  # among the blocks of that message


class Message(Struct, frozen=True, omit_defaults=True):
    role: Literal["system", "user", "assistant", "tool"]
    content: str
    images: tuple[Image, ...] = ()
    tool_calls: tuple[ToolCall, ...] = ()  # of an assistant
    thinking: tuple[ThinkingBlock, ...] = ()  # of an assistant
    tool_call_id: str = ""  # of a tool's result
    is_error: bool = False  # of a tool's result


class ModelInfo(Struct, frozen=True):
    name: str
    context: int
    read_rate: float  # prompt tokens a second: estimated at first, then measured
    reference: str = ""  # what the `model` setting must be to get this model
    provider: str = "local"
    tools: bool = False  # natively; any other model is told of its tools in the system message
    vision: bool = False
    thinking: bool = False
    grammar: bool = False  # whether it enforces `grammar`; otherwise the reply is free, and a Notice says so
    cloud: bool = False  # whether prompts leave the user's own machines
    parameters: int = 0  # 0 where the provider does not say
    prefill: bool = False  # whether it goes on from a `prefill` token by token, and is not just asked to repeat it
    policy: Policy = "guided"
    max_output: int = 0  # the longest reply that the provider allows, thinking included; 0 where only the context does


class DescribeModel(Request[ModelInfo], frozen=True):
    """Quick: it reads the vocabulary and not the weights."""

    service: ClassVar[str] = "inference"
    idempotent: ClassVar[bool] = True


class Needs(Struct, frozen=True):
    vision: bool = False
    tools: bool = False  # a preference for native tools
    thinking: bool = False
    tokens: int = 0  # about how large the prompt is


class Choice(Struct, frozen=True):
    model: ModelInfo
    reason: str = ""  # why `auto` took it
    notice: str = ""  # set if this is not what the user asked for


class ChooseModel(Request[Choice], frozen=True):
    """The model to use now: it resolves `auto`, and replaces one that is forbidden or out of reach by a local one."""

    service: ClassVar[str] = "inference"
    idempotent: ClassVar[bool] = True
    needs: Needs = Needs()


class CountTokens(Request[list[int]], frozen=True):
    """By the model's own tokenizer where it can be asked, and otherwise a generous estimate."""

    service: ClassVar[str] = "inference"
    idempotent: ClassVar[bool] = True
    texts: list[str]


class MeasurePrompt(Request[int], frozen=True):
    """The tokens of these messages in the model's chat template."""

    service: ClassVar[str] = "inference"
    idempotent: ClassVar[bool] = True
    messages: list[Message]
    tools: tuple[ToolSpec, ...] = ()


class LoadModel(Request[None], frozen=True):
    """Load a local model ahead of need, and read what prompts with this system message and these tools start with."""

    service: ClassVar[str] = "inference"
    idempotent: ClassVar[bool] = True
    system: str = ""
    tools: tuple[ToolSpec, ...] = ()


class Notice(Struct, frozen=True, tag=True):
    text: str


class Loading(Struct, frozen=True, tag=True):
    model: str


class Reading(Struct, frozen=True, tag=True):
    done: int
    total: int


class Waiting(Struct, frozen=True, tag=True):
    """The provider is busy, and is asked again after this long."""

    seconds: float
    reason: str


class Text(Struct, frozen=True, tag=True, omit_defaults=True):
    text: str
    evidence: bool = False  # in a turn: the quoted code that stands under the answer


class Thinking(Struct, frozen=True, tag=True):
    """To be shown apart from the answer."""

    text: str


class Scored(Struct, frozen=True, tag=True):
    """How likely each of a request's `choices` is."""

    probabilities: list[float]  # in their order, summing to 1; all 0 if a server's reply named none of them
    exact: bool  # from the model's own probabilities; otherwise the choice that it wrote has 1


class Usage(Struct, frozen=True, tag=True):
    """The last event of a reply."""

    prompt_tokens: int  # the cached ones included
    cached_tokens: int
    output_tokens: int  # thinking included
    read_s: float
    write_s: float
    stop: StopReason
    cache_written_tokens: int = 0  # where a provider charges for those
    cost: float | None = None  # in US dollars, for a model with a price
    day_cost: float | None = None


ModelEvent = Notice | Loading | Reading | Waiting | Text | Thinking | ThinkingBlock | ToolCall | Scored | Usage


class Generate(Stream[ModelEvent], frozen=True):
    service: ClassVar[str] = "inference"
    idempotent: ClassVar[bool] = True
    messages: list[Message]
    max_tokens: int  # thinking has its own allowance
    temperature: float = 0.0
    tools: tuple[ToolSpec, ...] = ()
    thinking: Effort = "off"
    stop: tuple[str, ...] = ()  # the reply ends before the first of these
    grammar: str = ""  # GBNF for what follows the prefill; see ModelInfo.grammar
    prefill: str = ""  # what the reply starts with; the Text events hold only what follows it
    internal: bool = False  # the reply is a plan or code that Hearth reads, and the user does not
    background: bool = False  # gives way to other requests, and stays off the cloud unless the user opted in
    # The reply is one of these, after the prefill and without thinking: Scored, then the likeliest as Text, then Usage.
    choices: tuple[str, ...] = ()
    require_tool: bool = False  # the reply starts with a call of one of `tools`
    guarded: bool = False  # it has passed the user's middleware; any other request is handed to their guards first


class GenerateGuarded(Stream[ModelEvent], frozen=True):
    """A request from outside a turn, which the agent passes through the user's guards and back."""

    service: ClassVar[str] = "agent"
    request: Generate


def assistant_message(events: Iterable[ModelEvent], prefill: str = "") -> Message:
    """A reply's events as the message that stands for it in the next prompt."""
    events = list(events)
    return Message(
        "assistant",
        prefill + "".join(event.text for event in events if isinstance(event, Text)),
        tool_calls=tuple(event for event in events if isinstance(event, ToolCall)),
        thinking=tuple(event for event in events if isinstance(event, ThinkingBlock)),
    )
