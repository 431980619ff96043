"""One attempt at a reply from a server, made to look like any other provider's."""

import time
from collections.abc import AsyncGenerator, Iterable, Iterator
from contextlib import aclosing

from msgspec.structs import replace

from hearth.bus.messages.inference import ModelEvent, Text, Thinking, ThinkingBlock, ToolCall, Usage
from hearth.services.inference.markup import Splitter
from hearth.services.inference.remote import scoring, stand_ins, tokens
from hearth.services.inference.remote.echo import Echo
from hearth.services.inference.remote.job import Adapter, Job, TokenOdds
from hearth.services.lib.models import failures
from hearth.services.lib.tokens import tokens_for

# A server that goes on past a stop string is heard out for this long, because its last words are the exact usage.
_CHARACTERS_PAST_STOP = 200


class Attempt:
    def __init__(self, adapter: Adapter, job: Job) -> None:
        meant, sent = stand_ins.as_meant(job), stand_ins.as_sent(job)
        self.usage: Usage | None = None
        self.overthought = False  # it was given up, because the thinking went past its allowance
        self.has_output = False
        self._adapter = adapter
        self._job = replace(job, request=sent)
        self._prefill = meant.prefill
        self._is_anthropic = job.server.provider.kind == "anthropic"  # which keeps to a budget, and marks its thinking
        # The text passes through these three in turn: a stop string counts only after the repeated prefill.
        self._thoughts = Splitter(may_think=not self._is_anthropic)
        may_echo = not sent.prefill or "llama.cpp" in job.model.features
        self._echo = Echo(meant.prefill if may_echo else "", continued=bool(sent.prefill))
        # A server whose parser does not suit its model passes calls on as text. These two never do, and their models
        # may well be writing about such calls.
        self._text_tools = () if job.model.tools and job.protocol in ("anthropic", "responses") else meant.tools
        self._splitter = Splitter(may_think=False, tools=self._text_tools, stop=meant.stop)
        if meant.require_tool:  # its prefill is the start of the call, which gives no event yet
            list(self._splitter.feed(meant.prefill))
        self._odds: list[TokenOdds] = []
        self._choice = ""  # the reply to a request with choices, which is not passed on
        self._thought = ""
        self._has_hidden_thought = self._has_answer = False
        self._said = self._past_stop = 0  # characters

    async def events(self) -> AsyncGenerator[ModelEvent]:
        """All but the Usage, which is left in `usage`. What only a kept reply may have comes at its end."""
        held: list[ModelEvent] = []
        async with aclosing(self._events()) as events:
            async for event in events:
                if isinstance(event, ToolCall | ThinkingBlock):
                    held.append(event)
                else:
                    yield event
        for event in held if self.usage and not self.only_thought else ():
            yield event

    async def _events(self) -> AsyncGenerator[ModelEvent]:
        began, first_at, usage = time.perf_counter(), 0.0, None
        async with aclosing(self._adapter.stream(self._job)) as events:
            async for event in events:
                first_at = first_at or time.perf_counter()
                if isinstance(event, Usage):
                    usage = event
                elif isinstance(event, TokenOdds):
                    self._odds.append(event)
                else:
                    for part in self._take(event):
                        yield part
                thought = tokens_for(len(self._thought))
                if not self._is_anthropic and 0 < self._job.thinking_tokens < thought:
                    self.overthought = True
                    return
                if self._past_stop > _CHARACTERS_PAST_STOP:
                    usage = self.estimated_usage()
                    break
        for part in self._finish(cut=usage is None or usage.stop not in ("end", "tool_calls")):
            yield part
        if usage is None:
            raise failures.cut_short(self._job.server)
        stop = usage.stop
        if stop == "end" and not self._has_answer and (calls := self._calls_in_thought()):
            self._has_answer, stop = True, "tool_calls"
            for call in calls:
                yield call
        if self._splitter.stopped:
            stop = "stop_string"
        elif self._splitter.called and stop == "end":
            stop = "tool_calls"
        elif self._job.scoring and stop == "length":  # it was given room only to tell the choices apart
            stop = "end"
        self.usage = replace(
            usage if usage.prompt_tokens else self.estimated_usage(),
            read_s=usage.read_s or first_at - began,
            write_s=usage.write_s or time.perf_counter() - first_at,
            stop=stop,
        )

    @property
    def has_thought(self) -> bool:
        return self._has_hidden_thought or bool(self._thought.strip())

    @property
    def only_thought(self) -> bool:
        """Whether a finished reply was all thinking."""
        if self._is_anthropic or not self.usage or self.usage.stop in ("refusal", "context"):
            return False
        return self.has_thought and not self._has_answer and not (self._job.scoring and any(self.scores.weights))

    @property
    def scores(self) -> scoring.Scores:
        """Of a finished reply to a request with choices."""
        request = self._job.request
        if self._odds and not self.has_thought:  # else they are the odds of its thinking
            scores = scoring.from_logprobs(request.choices, self._odds, "" if request.prefill else self._prefill)
            if any(scores.weights):
                return scores
        # LM Studio holds the thinking to the schema, and so gives the answer as thinking.
        is_in_thought = self._job.scoring == "schema" and not self._has_answer and self._thought.lstrip()[:1] == "{"
        return scoring.from_text(request.choices, self._thought if is_in_thought else self._choice, self._prefill)

    @property
    def lacks_logprobs(self) -> bool:
        """Some servers ignore the field, and a model that always thinks has none for its answer."""
        return bool(self.has_thought or (self._choice.removeprefix(self._prefill) and not self._odds))

    def estimated_usage(self) -> Usage:
        request = self._job.request
        prompt = tokens.estimate_prompt(request.messages, request.tools)
        return Usage(prompt, 0, tokens_for(self._said) + 1, 0, 0, "end")

    def _take(self, event: ModelEvent) -> Iterator[ModelEvent]:
        self.has_output = True
        if event == Thinking(""):
            self._has_hidden_thought = True
            return
        if isinstance(event, Text | Thinking):
            self._said += len(event.text)
            self._past_stop += len(event.text) if self._splitter.stopped else 0
        yield from self._passed(self._thoughts.feed(event.text) if isinstance(event, Text) else [event])

    def _finish(self, *, cut: bool) -> Iterator[ModelEvent]:
        yield from self._passed(self._thoughts.finish())
        yield from self._splitter.feed(self._echo.finish())
        yield from self._splitter.finish(cut=cut)

    def _calls_in_thought(self) -> list[ToolCall]:
        """The calls that end a reply whose thinking was never closed, which a server reports as all thinking."""
        splitter = Splitter(may_think=False, tools=self._text_tools)
        calls: list[ToolCall] = []
        for part in [*splitter.feed(self._thought), *splitter.finish()]:
            if isinstance(part, ToolCall):
                calls.append(part)
            elif part.text.strip():  # it thought on, so they were drafts
                calls.clear()
        return calls

    def _passed(self, parts: Iterable[ModelEvent]) -> Iterator[ModelEvent]:
        for part in parts:
            if isinstance(part, Thinking):
                self._thought += part.text
            elif isinstance(part, ToolCall) or (isinstance(part, Text) and part.text.strip()):
                self._has_answer = True
            if self._job.scoring:
                self._choice += part.text if isinstance(part, Text) else ""
            elif isinstance(part, Text):
                yield from self._splitter.feed(self._echo.feed(part.text))
            else:
                yield part
