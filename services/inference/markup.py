"""Splits a model's raw text, as it arrives, into answer, thinking and tool calls."""

import re
import secrets
from collections.abc import Iterator, Sequence
from typing import Any

from hearth.bus.messages.inference import Text, Thinking, ToolCall, ToolSpec
from hearth.services.lib.call_syntax import (
    LAST_OPENING,
    OPENING,
    OPENING_TAGS,
    WrittenCall,
    read_calls,
    with_arguments,
)

THINKING_TAGS = {"<think>": "</think>", "[THINK]": "[/THINK]", "<|channel>thought": "<channel|>"}
_LONGEST_OPENING = 160  # characters, from a tag to where it is plain that a call follows
_MOST_CALLS = 200
Part = Text | Thinking | ToolCall


class _CodeSpans:
    """Whether Markdown that is read piece by piece is now inside a fence or backticks."""

    def __init__(self) -> None:
        self._fence = self._start = ""  # the open fence, and the start of the current line
        self._ticks = 0
        self.quotes_a_tag = False  # backticks around one go on past a line's end; any others are taken for a slip

    @property
    def inside(self) -> bool:
        return bool(self._fence) or self._ticks % 2 == 1

    def read(self, text: str) -> None:
        for number, piece in enumerate(text.split("\n")):
            if number:
                self._end_line()
            self._start = (self._start + piece).lstrip()[:16]
            self._ticks += piece.count("`")

    def _end_line(self) -> None:
        if fence := re.match(r"`{3,}|~{3,}", self._start):
            if self._fence:
                self._fence = "" if fence[0].startswith(self._fence) else self._fence
            elif self._ticks == fence[0].count("`"):
                self._fence = fence[0]
        self.quotes_a_tag = self.quotes_a_tag and self._ticks % 2 == 1 and bool(self._start) and not fence
        self._start, self._ticks = "", int(self.quotes_a_tag)


class Splitter:
    """All from the first call on is held until the reply ends, since only then is it known where a value ends."""

    def __init__(
        self, *, may_think: bool, tools: Sequence[ToolSpec] = (), stop: Sequence[str] = (), thinking_until: str = ""
    ) -> None:
        """`thinking_until` is the closing tag, if the prompt has already opened the thinking."""
        self.thinking_until = thinking_until
        self.stopped = False
        self.called = False
        self.calling: list[str] = []  # the reply from its first call on, in pieces
        self._schemas = {tool.name: tool.schema for tool in tools}
        self._stop = [text for text in stop if text]
        # Only a reply's start opens thinking. Later, the tag is something that the answer talks about.
        self._at_start = may_think and not thinking_until
        self._skip_space = False
        self._held = ""
        self._code = _CodeSpans()
        self._unclosed_thinking = ""  # the closing tag, if the first call came before it

    def feed(self, text: str) -> Iterator[Part]:
        if self.calling:
            self.calling.append(text)
        elif not self.stopped:
            self._held += text
            if not self._at_start or self._decide_start():
                yield from self._words(ended=False)

    def finish(self, *, cut: bool = False) -> Iterator[Part]:
        """`cut` says that a limit ended the reply, and not the model."""
        if not (self.calling or self.stopped):
            yield from self._words(ended=True)
        parts = list(self._calls_and_words(cut))
        for part in self._without_drafts(parts, cut) if self._unclosed_thinking else parts:
            self.called = self.called or isinstance(part, ToolCall)
            yield part

    def _decide_start(self) -> bool:
        start = self._held.lstrip()
        for opens, closes in THINKING_TAGS.items():
            if start.startswith(opens):
                self._held, self.thinking_until, self._skip_space = start.removeprefix(opens), closes, True
            elif opens.startswith(start):
                return False
        self._at_start = False
        return True

    def _words(self, *, ended: bool) -> Iterator[Part]:
        """Passes on the held text, up to a call or to what may yet turn out to be a tag."""
        held, at = self._held, 0
        while at < len(held) and not self.stopped:
            if self._skip_space:
                at = len(held) - len(held[at:].lstrip())
                self._skip_space = at == len(held)
            tags = [self.thinking_until] if self.thinking_until else self._stop
            end, tag = _next_tag(held, at, [*tags, *(OPENING_TAGS if self._schemas else ())], ended)
            yield from self._said(held[at:end])
            at = end
            if not tag:
                break
            if tag in tags:
                self.stopped = not self.thinking_until
                at, self.thinking_until, self._skip_space, self._code = at + len(tag), "", True, _CodeSpans()
                continue
            ahead = held[at : at + _LONGEST_OPENING]
            is_last = len(ahead) < _LONGEST_OPENING
            if not self._code.inside:
                if OPENING.match(ahead) or (ended and is_last and LAST_OPENING.match(ahead)):
                    self.calling, at = [held[at:]], len(held)
                    if self.thinking_until:
                        self._unclosed_thinking, self.thinking_until = self.thinking_until, ""
                    break
                if is_last and not ended:
                    break
            self._code.quotes_a_tag = self._code.inside
            yield from self._said(tag)
            at += len(tag)
        self._held = held[at:]

    def _said(self, text: str) -> Iterator[Part]:
        if text:
            self._code.read(text)
            yield Thinking(text) if self.thinking_until else Text(text)

    def _calls_and_words(self, cut: bool) -> Iterator[Part]:
        for _ in range(_MOST_CALLS):
            if not self.calling:
                return
            text, self.calling = "".join(self.calling), []
            calls, end = read_calls(text, 0, self._schemas, cut=cut)
            yield from (_sent("", call) for call in calls)
            self._held, self._skip_space, self._code = text[end:], True, _CodeSpans()
            yield from self._words(ended=True)
        if self.calling:
            yield _sent("", WrittenCall("unknown", {}, f"A reply may have {_MOST_CALLS} calls. The rest were not run."))

    def _without_drafts(self, parts: list[Part], cut: bool) -> Iterator[Part]:
        """A call inside the thinking counts unless the model thought on to an answer, or made other calls after it."""
        closing = self._unclosed_thinking
        thought, answer = parts, list[Part]()
        for at, part in enumerate(parts):
            if isinstance(part, Text) and closing in part.text:
                before, _, after = part.text.partition(closing)
                thought, answer = [*parts[:at], Text(before)], [Text(after.lstrip()), *parts[at + 1 :]]
                break
        words = [at for at, part in enumerate(thought) if isinstance(part, Text) and part.text.strip()]
        yield from (Thinking(part.text) for part in thought if isinstance(part, Text) and part.text.strip())
        first = max(words, default=0) if answer or cut else 0
        if not any(isinstance(part, ToolCall) for part in answer):
            yield from (part for part in thought[first:] if isinstance(part, ToolCall))
        yield from (part for part in answer if part != Text(""))


def _next_tag(text: str, at: int, tags: Sequence[str], ended: bool) -> tuple[int, str]:
    """Where the first tag is, and which. Without one, where the text stops that cannot be the start of one."""
    if tags and (found := re.compile("|".join(map(re.escape, tags))).search(text, at)):
        return found.start(), found[0]
    sizes = (size for tag in tags for size in range(1, len(tag)) if text.endswith(tag[:size], at))
    return len(text) - (0 if ended else max(sizes, default=0)), ""


def open_thinking(prompt: str) -> str:
    """The closing tag, if the prompt ends by opening the model's thinking."""
    return next((closes for opens, closes in THINKING_TAGS.items() if prompt.rstrip().endswith(opens)), "")


def tool_call(call_id: str, name: str, arguments: Any) -> ToolCall:
    """`arguments` is an object or the JSON of one. Anything else makes a call that carries an error."""
    return _sent(call_id, with_arguments(name, arguments))


def _sent(call_id: str, call: WrittenCall) -> ToolCall:
    return ToolCall(call_id or secrets.token_hex(5)[:9], *call)  # some templates insist on nine letters or digits
