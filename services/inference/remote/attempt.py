"""One attempt at a reply from a server, made to look like any other provider's."""

import time
from collections.abc import AsyncGenerator, Iterable, Iterator
from contextlib import aclosing

from msgspec.structs import replace

from hearth.bus.messages.inference import ModelEvent, Text, Thinking, Usage
from hearth.services.inference.markup import Splitter
from hearth.services.inference.remote import scoring, stand_ins, tokens
from hearth.services.inference.remote.echo import Echo
from hearth.services.inference.remote.job import Adapter, Job, TokenOdds
from hearth.services.lib.models import failures

_CHARACTERS_PER_TOKEN = 4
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
        self._splitter = Splitter(may_think=False, tools=() if job.model.tools else meant.tools, stop=meant.stop)
        if meant.require_tool:  # its prefill is the start of the call, which gives no event yet
            list(self._splitter.feed(meant.prefill))
        self._odds: list[TokenOdds] = []
        self._choice = ""  # the reply to a request with choices, which is not passed on
        self._thought = self._said = self._past_stop = 0  # characters

    async def events(self) -> AsyncGenerator[ModelEvent]:
        """All but the Usage, which is left in `usage`."""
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
                if not self._is_anthropic and 0 < self._job.thinking_tokens < self._thought / _CHARACTERS_PER_TOKEN:
                    self.overthought = True
                    return
                if self._past_stop > _CHARACTERS_PAST_STOP:
                    usage = self.estimated_usage()
                    break
        for part in self._finish():
            yield part
        if usage is None:
            raise failures.cut_short(self._job.server)
        stop = usage.stop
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
    def scores(self) -> scoring.Scores:
        """Of a finished reply to a request with choices."""
        request = self._job.request
        if self._odds and not self._thought:  # else they are the odds of its thinking
            scores = scoring.from_logprobs(request.choices, self._odds, "" if request.prefill else self._prefill)
            if any(scores.weights):
                return scores
        return scoring.from_text(request.choices, self._choice, self._prefill)

    @property
    def lacks_logprobs(self) -> bool:
        """Some servers ignore the field, and a model that always thinks has none for its answer."""
        return bool(self._thought or (self._choice.removeprefix(self._prefill) and not self._odds))

    def estimated_usage(self) -> Usage:
        request = self._job.request
        prompt = tokens.estimate_prompt(request.messages, request.tools)
        return Usage(prompt, 0, self._said // _CHARACTERS_PER_TOKEN + 1, 0, 0, "end")

    def _take(self, event: ModelEvent) -> Iterator[ModelEvent]:
        self.has_output = True
        if isinstance(event, Text | Thinking):
            self._said += len(event.text)
            self._past_stop += len(event.text) if self._splitter.stopped else 0
        yield from self._passed(self._thoughts.feed(event.text) if isinstance(event, Text) else [event])

    def _finish(self) -> Iterator[ModelEvent]:
        yield from self._passed(self._thoughts.finish())
        yield from self._splitter.feed(self._echo.finish())
        yield from self._splitter.finish()

    def _passed(self, parts: Iterable[ModelEvent]) -> Iterator[ModelEvent]:
        for part in parts:
            self._thought += len(part.text) if isinstance(part, Thinking) else 0
            if self._job.scoring:
                self._choice += part.text if isinstance(part, Text) else ""
            elif isinstance(part, Text):
                yield from self._splitter.feed(self._echo.feed(part.text))
            else:
                yield part
