"""What an adapter is given, and what it must offer."""

import base64
from collections.abc import AsyncGenerator
from typing import Literal, Protocol

import httpx2
import msgspec

from hearth.bus.messages.inference import Generate, Image, ModelEvent
from hearth.services.lib import network
from hearth.services.lib.models.providers import Server
from hearth.services.lib.models.served import Served

_CONNECT_SECONDS = 5.0
# A server without a GPU is silent for as long as it reads the prompt.
_SILENCE_SECONDS = 600.0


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
        if not (has_none or self.skip_logprobs or "logprobs" in self.refused):
            return "logprobs"
        return "text" if "schema" in self.refused else "schema"

    @property
    def _is_inference_engine(self) -> bool:
        return bool(self.model.features & {"llama.cpp", "vllm"})

    @property
    def thinking_tokens(self) -> int:
        return self.server.context.settings.inference.thinking_allowance(self.request.thinking)

    @property
    def output_tokens(self) -> int:
        wanted = self.request.max_tokens + self.thinking_tokens
        return min(wanted, self.model.max_output or wanted)

    def client(self) -> httpx2.AsyncClient:
        timeout = httpx2.Timeout(_SILENCE_SECONDS, connect=_CONNECT_SECONDS)
        return network.http_client(self.server.provider.url, self.server.context, timeout)


class Adapter(Protocol):
    """A module in this folder."""

    def stream(self, job: Job) -> AsyncGenerator[ModelEvent | TokenOdds]:
        """One attempt. It ends with a Usage only if the server finished the reply; times of 0 are filled in later.

        The request holds only what the server can honour: `stand_ins.as_sent` has dealt with the rest.
        """


def encoded(image: Image) -> str:
    return base64.b64encode(image.data).decode()
