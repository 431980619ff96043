"""A model's tokenizer and chat template. They load without the weights, and any thread may use them."""

import ctypes
import functools
import re
import secrets
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import llama_cpp
from llama_cpp.llama_chat_format import CHATML_CHAT_TEMPLATE, Jinja2ChatFormatter

from hearth.bus.messages.inference import Image, Message, ToolCall, ToolSpec
from hearth.configs.errors import Code, HearthError
from hearth.services.inference.local.weights import open_model
from hearth.services.inference.markup import THINKING_TAGS, open_thinking
from hearth.services.inference.plain_tools import as_function
from hearth.services.inference.prefixes import shared_start
from hearth.services.lib.call_syntax import CALL_CLOSES, CALL_OPENS, HEADS, OPENING_TAGS, Form, read_calls

# With those that follow a call's first tag before it is plain that this is a call.
_TAGS = (*OPENING_TAGS, CALL_CLOSES, "<param", "<parameter=", "</function>", *THINKING_TAGS, *THINKING_TAGS.values())
# By architecture, for models whose own template is at fault. Each file says how.
_TEMPLATES = Path(__file__).with_name("templates")
_PROBE = "\u2603"  # a message that no other starts like
_PROBE_TOOL = ToolSpec(
    "probe_tool", "probe description", {"type": "object", "properties": {"text": {"type": "string", "description": ""}}}
)
_PROBE_CALL = ToolCall("probe0001", _PROBE_TOOL.name, {"text": _PROBE})
_PROBE_STEP = (Message("assistant", "", tool_calls=(_PROBE_CALL,)), Message("tool", _PROBE, tool_call_id="probe0001"))


class Prompt(NamedTuple):
    parts: list[list[int] | Image]
    prefix: int = 0  # the tokens that every prompt with this system message and these tools starts with
    opening: int = 0  # the tokens at its end that open the reply
    thinking_until: str = ""  # the closing tag, if it opens the model's thinking
    endings: tuple[list[int], ...] = ()  # for each choice, its tokens after those that all the choices share
    history: int = 0  # the tokens before the text of the last message, if that is the user's
    step: int = 0  # with tools, the tokens at its end that are not kept when a call and its result follow
    after_result: bool = False  # whether the last message is a tool's

    @property
    def text_tokens(self) -> list[int]:
        return [token for part in self.parts if not isinstance(part, Image) for token in part]


class Vocabulary:
    def __init__(self, path: Path) -> None:
        model = open_model(path, vocabulary_only=True)
        weakref.finalize(self, llama_cpp.llama_model_free, model)
        vocab = llama_cpp.llama_model_get_vocab(model)
        assert vocab is not None
        self.handle = vocab
        self.size = llama_cpp.llama_vocab_n_tokens(vocab)
        self.parameters = llama_cpp.llama_model_n_params(model)
        architecture = _metadata(model, "general.architecture")
        self.trained_context = int(_metadata(model, f"{architecture}.context_length") or 2048)
        self.kv_bytes = _kv_bytes(model, architecture)
        self.recurrent_bytes = _recurrent_bytes(model, architecture)
        self._bos = llama_cpp.llama_vocab_bos(vocab)
        template = _template(model, architecture)
        try:
            self._format = Jinja2ChatFormatter(
                template, self._text_of(llama_cpp.llama_vocab_eos(vocab)), self._text_of(self._bos)
            )
        except jinja2.TemplateError as error:
            raise HearthError(f"The chat template in {path} is broken: {error}.", Code.BAD_MODEL) from None
        self._wants_parts = False
        probe = [{"role": "user", "content": _PROBE}]
        self._wants_parts = _PROBE not in self._render(probe, (), False)  # some vision templates skip plain text
        thinking = self._render(probe, (), True)
        self.thinks = (
            thinking != self._render(probe, (), False) or bool(open_thinking(thinking)) or "[THINK]" in template
        )
        self.call_form = self._find_call_form(probe)

    @property
    def has_tools(self) -> bool:
        return self.call_form is not None

    def _find_call_form(self, question: list[Any]) -> Form | None:
        """The form in which the template writes a call, if it shows tools and its calls can be read."""
        try:
            text = self._render([*question, *(self._turn(one, "") for one in _PROBE_STEP)], [_PROBE_TOOL], False)
        except HearthError:
            return None
        if _PROBE_TOOL.description not in text:
            return None
        probe = (_PROBE_CALL.name, _PROBE_CALL.arguments, "")
        for form, pattern in HEADS.items():
            for head in pattern.finditer(text):
                is_wrapped_otherwise = form == "xml" and not head[0].startswith(CALL_OPENS)
                if not is_wrapped_otherwise and read_calls(text, head.start(), {})[0] == [probe]:
                    return form
        # Some ask for calls, and do not show earlier ones.
        return "json" if CALL_OPENS in text and text.count(_PROBE) < len(_PROBE_STEP) + 1 else None

    def tokenize(self, text: str, *, markup: bool = False) -> list[int]:
        """With `markup`, text such as `<|im_end|>` becomes the control token; without, it stays text."""
        data = text.encode()
        tokens = (llama_cpp.llama_token * (len(data) + 8))()
        count = llama_cpp.llama_tokenize(self.handle, data, len(data), tokens, len(tokens), False, markup)
        return list(tokens[:count])

    def piece(self, token: int, *, markup: bool = False) -> bytes:
        buffer = ctypes.create_string_buffer(512)
        size = llama_cpp.llama_token_to_piece(self.handle, token, buffer, len(buffer), 0, markup)
        return buffer.raw[: max(size, 0)]

    def visible_piece(self, token: int) -> bytes:
        """Of control tokens, only those that mark thinking or a tool call have text."""
        if piece := self.piece(token):
            return piece
        control = self._text_of(token)
        return control.encode() if any(tag.startswith(control) for tag in _TAGS) else b""

    def ends_reply(self, token: int) -> bool:
        return bool(llama_cpp.llama_vocab_is_eog(self.handle, token))

    def prompt(
        self,
        messages: Sequence[Message],
        tools: Sequence[ToolSpec] = (),
        *,
        thinking: bool = False,
        prefill: str = "",
        choices: Sequence[str] = (),
    ) -> Prompt:
        """The messages in the model's own template. Control tokens come from the template, never from a message."""
        fence = f"\ue000{secrets.token_hex(8)}\ue000"
        turns = [self._turn(message, fence) for message in messages]
        text = self._render(turns, tools, thinking)
        closing = open_thinking(text)
        if closing and not thinking:
            text, closing = f"{text}\n{closing}\n\n", ""

        def starting_with(reply: str) -> list[list[int] | Image]:
            opening = reply if reply in OPENING_TAGS else self._fenced(reply, fence)  # which may be a control token
            return self._parts(text + opening, fence, [i for m in messages for i in m.images])

        parts = starting_with(prefill)
        # A choice can merge with the text before it into one token, so each is tokenized in its place.
        wholes = [Prompt(starting_with(prefill + choice)[-1:]).text_tokens for choice in choices]
        shared = min((shared_start(wholes[0], whole) for whole in wholes), default=0)
        if wholes:
            parts[-1] = wholes[0][:shared]
        tokens = Prompt(parts).text_tokens

        def shared_with(other: list[Any]) -> int:
            return shared_start(
                tokens, Prompt(self._parts(self._render(other, tools, thinking), fence, [])).text_tokens
            )

        question, answer = ({"role": role, "content": _PROBE} for role in ("user", "assistant"))
        prefix = shared_with([turns[0], question]) if turns[0]["role"] == "system" else 0
        history = shared_with([*turns[:-1], question]) if len(turns) > 2 and turns[-1]["role"] == "user" else 0
        before_images = len(parts[0]) if isinstance(parts[0], list) else 0
        settled = shared_with([*turns, answer, question]) if turns[-1]["role"] != "assistant" else len(tokens)
        step = [self._turn(message, fence) for message in _PROBE_STEP]
        has_steps = bool(tools) and turns[-1]["role"] != "assistant"
        return Prompt(
            parts,
            min(prefix, before_images),
            max(1, len(tokens) - settled),
            closing,
            tuple(whole[shared:] for whole in wholes),
            min(history, before_images),
            max(1, len(tokens) - shared_with([*turns, *step])) if has_steps else 0,
            turns[-1]["role"] == "tool",
        )

    def _turn(self, message: Message, fence: str) -> dict[str, Any]:
        # Two fences with nothing between them stand for an image.
        content = fence * 2 * len(message.images) + self._fenced(message.content, fence)
        turn: dict[str, Any] = {"role": message.role, "content": content}
        if message.tool_calls:
            turn["tool_calls"] = [
                {
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": self._all_fenced(call.arguments, fence)},
                }
                for call in message.tool_calls
            ]
        return turn | {"tool_call_id": message.tool_call_id} if message.tool_call_id else turn

    def _parts(self, text: str, fence: str, images: list[Image]) -> list[list[int] | Image]:
        parts: list[list[int] | Image] = []
        tokens: list[int] = []
        for number, piece in enumerate(text.split(fence)):
            if number % 2 and not piece and images:
                parts += [tokens, images.pop(0)]
                tokens = []
            else:
                tokens += self.tokenize(piece, markup=number % 2 == 0)
        parts.append(tokens)
        first = parts[0]
        if llama_cpp.llama_vocab_get_add_bos(self.handle) and isinstance(first, list) and first[:1] != [self._bos]:
            first.insert(0, self._bos)
        return parts

    def _fenced(self, text: str, fence: str) -> str:
        if "<" not in text and "[" not in text:
            return text
        controls = {
            self._text_of(token)
            for token in set(self.tokenize(text, markup=True))
            if llama_cpp.llama_vocab_is_control(self.handle, token)
        }
        return re.sub("|".join(map(re.escape, controls)), lambda m: fence + m[0] + fence, text) if controls else text

    def _all_fenced(self, arguments: dict[str, Any], fence: str) -> dict[str, Any]:
        return {key: self._fenced(one, fence) if isinstance(one, str) else one for key, one in arguments.items()}

    def _render(self, turns: list[Any], tools: Sequence[ToolSpec], thinking: bool) -> str:
        shown = (
            [t | {"content": [{"type": "text", "text": t["content"]}]} for t in turns] if self._wants_parts else turns
        )
        functions: Any = [as_function(tool) for tool in tools] or None
        try:
            return self._format(messages=shown, tools=functions, enable_thinking=thinking).prompt
        except (ValueError, TypeError, jinja2.TemplateError) as error:
            if len(turns) < 2 or turns[0]["role"] != "system":
                raise HearthError(f"The model's chat template refused the messages: {error}", Code.BAD_MODEL) from None
        # Some templates have no system role.
        system, first, *rest = turns
        return self._render([first | {"content": f"{system['content']}\n\n{first['content']}"}, *rest], tools, thinking)

    def _text_of(self, token: int) -> str:
        return self.piece(token, markup=True).decode(errors="replace") if token >= 0 else ""


def _template(model: llama_cpp.llama_model_p, architecture: str) -> str:
    for replacement in _TEMPLATES.iterdir():
        if replacement.stem == architecture:
            return replacement.read_text()
    return _metadata(model, "tokenizer.chat_template") or CHATML_CHAT_TEMPLATE


def _metadata(model: llama_cpp.llama_model_p, key: str) -> str:
    buffer = ctypes.create_string_buffer(2**17)
    found = llama_cpp.llama_model_meta_val_str(model, key.encode(), buffer, len(buffer))
    return buffer.value.decode(errors="replace") if found >= 0 else ""


def _number(model: llama_cpp.llama_model_p, architecture: str, key: str, default: int) -> int:
    text = _metadata(model, f"{architecture}.{key}")
    return int(text) if text.isdigit() and int(text) else default


def _recurrent_bytes(model: llama_cpp.llama_model_p, architecture: str) -> int:
    """At most what one copy of the recurrent layers' state takes. 0 for a model that has none."""
    number = functools.partial(_number, model, architecture)
    layer = number("ssm.inner_size", 0) * number("ssm.state_size", 0)
    layer += number("shortconv.l_cache", 0) * number("embedding_length", 0)
    layers = number("block_count", 32)
    return (layers - layers // number("full_attention_interval", layers + 1)) * layer * 4


def _kv_bytes(model: llama_cpp.llama_model_p, architecture: str) -> int:
    """The cache that one token takes at 16 bits."""
    number = functools.partial(_number, model, architecture)
    heads = number("attention.head_count", 32)
    size = number("attention.key_length", number("embedding_length", 4096) // heads)
    layers = number("block_count", 32) * number("num_loops", 1) // number("full_attention_interval", 1)
    return (
        layers * number("attention.head_count_kv", min(heads, 8)) * (size + number("attention.value_length", size)) * 2
    )
