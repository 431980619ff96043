"""What an adapter is given, and what it must offer."""

import base64
import json
from collections.abc import AsyncGenerator, Iterator
from typing import Any, Literal, Protocol

import httpx2
import msgspec

from hearth.bus.messages.inference import Generate, Image, Message, ModelEvent
from hearth.services.lib import network
from hearth.services.lib.models.providers import Server
from hearth.services.lib.models.served.model import Served

_CONNECT_SECONDS = 5.0
# A server without a GPU is silent for as long as it reads the prompt.
_SILENCE_SECONDS = 600.0
CUT_OFF = "The call was cut off before its end. Make a shorter one."
# The reasoning efforts that can stand for each of Hearth's, the nearest first.
EFFORTS = {
    "off": ("none", "minimal", "low", "medium", "high"),
    "low": ("low", "medium", "high"),
    "high": ("high", "medium"),
}


# Whether a model has been seen to think with thinking off: when its server was told nothing, or even when told not to.
UnaskedThinking = Literal["unseen", "by default", "always"]


class TokenOdds(msgspec.Struct, frozen=True):
    """One token of a reply, and the likeliest that could have stood in its place."""

    token: str
    logprobs: dict[str, float]


class Job(msgspec.Struct, frozen=True):
    server: Server
    model: Served
    request: Generate
    context: int
    refused: frozenset[str] = frozenset()  # the optional fields that this model has turned down; see `fields.py`
    skip_logprobs: bool = False  # they were tried for this request, and held none of its choices
    unasked_thinking: UnaskedThinking = "unseen"
    room: int = 0  # the longest reply that the context or the account's credit allows, where that is known

    @property
    def protocol(self) -> str:
        """The name of its adapter. A relay to OpenAI may refuse Chat Completions, or have nothing else."""
        if "chat completions" in self.refused and "responses" not in self.refused:
            return "responses"
        return self.server.provider.protocol

    @property
    def continues(self) -> bool:
        """Whether the server goes on from an unfinished reply."""
        if "prefill" in self.refused:
            return False
        if self.server.provider.kind != "ollama":
            return self._is_inference_engine
        # Ollama is sent the prompt as plain text, which leaves no way to pass images, or to read calls and channels.
        has_images = any(message.images for message in self.request.messages)
        return not (self.model.relayed or has_images or self.has_native_tools or "gpt-oss" in self.model.name)

    @property
    def enforces_grammar(self) -> bool:
        # A server holds tool calls to a grammar of its own, and takes no second one.
        return self._is_inference_engine and "grammar" not in self.refused and not self.has_native_tools

    @property
    def forces_tools(self) -> bool:
        return self.has_native_tools and self.server.provider.kind != "ollama" and "tool_choice" not in self.refused

    @property
    def has_native_tools(self) -> bool:
        return bool(self.request.tools) and self.model.tools

    @property
    def scoring(self) -> Literal["logprobs", "schema", "text"] | None:
        """How the request's choices are scored, if it has any."""
        if not self.request.choices:
            return None
        # llama-server streams none in a request with tools.
        has_none = self.server.provider.kind == "anthropic" or (
            "llama.cpp" in self.model.features and self.has_native_tools
        )
        if not (has_none or self.thinks or self.skip_logprobs or "logprobs" in self.refused):
            return "logprobs"
        return "text" if "schema" in self.refused else "schema"

    @property
    def _is_inference_engine(self) -> bool:
        return bool(self.model.features & {"llama.cpp", "vllm"})

    @property
    def thinking_tokens(self) -> int:
        return self.server.context.settings.inference.thinking_allowance(self.request.thinking)

    @property
    def effort(self) -> str:
        """The reasoning effort to ask for by name, of those that the model has not refused. Empty if there is none."""
        model, wanted = self.model, self.request.thinking
        if self.server.provider.kind in ("anthropic", "ollama") or self._is_inference_engine or not model.thinking:
            return ""
        # Many servers refuse the field, so one that Hearth does not know is not sent it without need.
        takes_none = self.unasked_thinking != "unseen" or model.features & {"openai", "openrouter", "thinks by default"}
        if wanted == "off" and not (takes_none or self.protocol == "responses"):
            return ""
        for effort in EFFORTS[wanted]:
            is_offered = not model.always_thinks if effort == "none" else effort in (model.efforts or [effort])
            if is_offered and f"effort {effort}" not in self.refused:
                return effort
        return ""

    @property
    def thinks(self) -> bool:
        """Whether the reply is expected to begin with thinking, asked for or not."""
        if self.request.thinking != "off":
            return True
        if self.request.prefill and self.continues:
            return False
        return self.model.always_thinks or self.unasked_thinking == "always" or self.effort not in ("", "none")

    @property
    def output_tokens(self) -> int:
        wanted = self.request.max_tokens
        if self.thinks:
            wanted += self.thinking_tokens or self.server.context.settings.inference.thinking_tokens
        return min(wanted, self.model.max_output or wanted, self.room or wanted)

    @property
    def temperature(self) -> float | None:
        """Thinking models loop at 0, so they keep the server's own value."""
        return None if self.thinks and not self.request.temperature else self.request.temperature

    def client(self) -> httpx2.AsyncClient:
        timeout = httpx2.Timeout(_SILENCE_SECONDS, connect=_CONNECT_SECONDS)
        return network.http_client(self.server.provider.url, self.server.context, timeout)


class Adapter(Protocol):
    """A module in this folder."""

    def stream(self, job: Job) -> AsyncGenerator[ModelEvent | TokenOdds]:
        """One attempt. It ends with a Usage only if the server finished the reply; times of 0 are filled in later.

        The request holds only what the server can honour: `stand_ins.as_sent` has dealt with the rest. An empty
        Thinking stands for thinking that the server does not show.
        """


def encoded(image: Image) -> str:
    return base64.b64encode(image.data).decode()


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{encoded(image)}"


def own_thinking(message: Message, model: str) -> Iterator[tuple[int, Any]]:
    """The position and value of each block that this model wrote. It may have done so through another protocol."""
    for block in message.thinking:
        if block.model == model:
            try:
                yield block.position, json.loads(block.data)
            except ValueError:  # a secret in it was masked when the conversation was saved
                continue
